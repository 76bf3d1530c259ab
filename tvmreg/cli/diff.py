"""The diff command."""

from typing import TYPE_CHECKING

import click

from tvmreg.base.data import differences
from tvmreg.builtin.llvm.view import feature_changes
from tvmreg.cli import output
from tvmreg.cli.commands import Command, json_option
from tvmreg.cli.specs import (
    ResolvingOptions,
    complete_spec,
    read_target,
    resolving_options,
)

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
    """Show what differs between two targets, CPU features included.

    A and B are each a SPEC or a file. The exit status is 0 whether or not they differ.
    """
    if file:
        old, new = (read_target((), file, name, **choices) for name in (a, b))
    else:
        old, new = (read_target((spec,), **choices) for spec in (a, b))
    changes = [change.as_json() for change in differences(old.export(), new.export())]
    features = list(feature_changes(old, new))
    if as_json:
        output.as_json({"same": old == new, "changes": changes, "cpu_features": features})
    elif changes:
        output.changes(changes, "a", "b")
        for row in features:
            for way in ("gained", "lost"):
                if row[way]:
                    whose = "The host's" if row["of"] == "host" else "CPU"
                    output.paragraph(f"{whose} features {way}: {' '.join(row[way])}")
    else:
        output.echo("The targets are the same.")
