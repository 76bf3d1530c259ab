"""The diff command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import click

from tvmreg.cli import output
from tvmreg.cli.commands import Command, json_option
from tvmreg.cli.specs import (
    ResolvingOptions,
    complete_spec,
    read_target_or_build,
    resolving_options,
)
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.meaning import build_differences, target_differences
from tvmreg.model.target import Target

if TYPE_CHECKING:
    from typing_extensions import Unpack


@click.command(cls=Command)
@click.argument("a", shell_complete=complete_spec)
@click.argument("b", shell_complete=complete_spec)
@click.option("-f", "--file", metavar="FILE", help="Take A and B as the names of builds in FILE.")
@resolving_options
@json_option
def diff(
    a: str, b: str, file: str | None, as_json: bool, **choices: "Unpack[ResolvingOptions]"
) -> None:
    """Show what differs between two targets or builds.

    A and B are each a SPEC or a file. If both are builds, all their settings are compared.
    Otherwise only the targets are. The exit status is 0 whether or not they differ.

    The main target's keys have no prefix, as in mcpu and host.mcpu. Others have their path in the
    build, as in runtime.system-lib. For CPUs it also lists the features that are gained and lost.
    """
    if file:
        first, second = (read_target_or_build((), file, name, **choices) for name in (a, b))
    else:
        first, second = (read_target_or_build((spec,), **choices) for spec in (a, b))
    old, new = (side if isinstance(side, Target) else side.target for side in (first, second))
    if isinstance(first, BuildConfig) and isinstance(second, BuildConfig):
        what, found, is_spelt_alike = "builds", build_differences(first, second), first == second
    else:
        what, found, is_spelt_alike = "targets", target_differences(old, new), old == new
    changes = [change.as_json() for change in found]
    features = list(_feature_changes(old, new))
    if as_json:
        rows = [row._asdict() for row in features]
        output.as_json({"same": not changes, "changes": changes, "cpu_features": rows})
    elif changes:
        output.changes(changes, "a", "b")
        for row in features:
            _print_features(row)
    else:
        output.echo(f"The {what} are the same.")
        if not is_spelt_alike:
            output.echo("They are spelt differently, so their fingerprints differ.", err=True)


class _FeatureChange(NamedTuple):
    """`instructions` are those of the gained and lost features that generated code can use."""

    of: str
    gained: list[str]
    lost: list[str]
    instructions: list[str]


def _feature_changes(old: Target, new: Target) -> Iterator[_FeatureChange]:
    """For the target and for its host, where both sides are known."""
    for of, pair in {"target": (old, new), "host": (old.host, new.host)}.items():
        before, after = (target.cpu if target else None for target in pair)
        if before and after and before.features != after.features:
            gained, lost = after.features - before.features, before.features - after.features
            instructions = (before.instructions | after.instructions) & (gained | lost)
            yield _FeatureChange(of, sorted(gained), sorted(lost), sorted(instructions))


def _print_features(row: _FeatureChange) -> None:
    whose = "The host's" if row.of == "host" else "CPU"
    for way, names in ("gained", row.gained), ("lost", row.lost):
        if counted := [name for name in names if name in row.instructions]:
            output.paragraph(f"{whose} features {way}: {' '.join(counted)}")
    others = sorted({*row.gained, *row.lost}.difference(row.instructions))
    if others:
        signed = (f"{'+' if name in row.gained else '-'}{name}" for name in others)
        output.paragraph(f"Features that generated code does not need: {' '.join(signed)}")
