"""The explain command."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

import click

from tvmreg.base.data import Json, thaw
from tvmreg.base.findings import ConfigError
from tvmreg.base.paths import Steps, path_text
from tvmreg.builds.assembling import build_from
from tvmreg.builds.tag_defaults import origin_at, tags_with_defaults
from tvmreg.cli import output
from tvmreg.cli.commands import json_option
from tvmreg.cli.specs import (
    SpecCommand,
    SpecOptions,
    choices_from,
    read_target_or_build,
    spec_options,
)
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.pools import POOLS
from tvmreg.model.target import Target
from tvmreg.model.value import Origin

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _ExplainedValue(TypedDict):
    path: str
    value: Json
    origin: str
    by: str


@click.command(cls=SpecCommand)
@spec_options
@json_option
def explain(as_json: bool, **source: "Unpack[SpecOptions]") -> None:
    """Show where each value of a target came from.

    If its tag has defaults for a build, the build's other keys follow, each after `build.`.
    """
    found = read_target_or_build(**source)
    rows = list(_origins(found if isinstance(found, Target) else found.target, ()))
    choices = choices_from(source)
    if isinstance(found, Target) and tags_with_defaults(choices.context, found):
        try:
            found = build_from(choices, {"target": found})
        except ConfigError as error:  # The target is sound, though its build is not.
            output.findings(
                [replace(f, severity="warning") for f in error.findings if f.severity == "error"]
            )
    if isinstance(found, BuildConfig):
        rows += _of_the_build(found)
    if as_json:
        output.as_json(rows)
        return
    cells = ([r["path"], output.value_text(r["value"]), _origin_text(r)] for r in rows)
    output.table(["key", "value", "from"], cells)


def _origins(target: Target, path: Steps) -> Iterator[_ExplainedValue]:
    for key, value in target.export().items():
        inner = target.host if key == "host" else target.attrs.get(key)
        here = (*path, key)
        if isinstance(inner, Target):
            yield from _origins(inner, here)
        elif isinstance(inner, tuple) and inner and isinstance(inner[0], Target):
            for index, part in enumerate(inner):
                yield from _origins(part, (*here, index))
        else:
            origin = target.origins.get(key, Origin("default"))
            yield {
                "path": path_text(here),
                "value": thaw(value),
                "origin": origin.source,
                "by": origin.name,
            }


def _of_the_build(build: BuildConfig) -> Iterator[_ExplainedValue]:
    origins = build.source.origins
    if any(origin.source == "tag" for origin in origins.values()):
        for steps, value in _values(build):
            if origin := origin_at(origins, steps):
                path = path_text(("build", *steps))
                yield {"path": path, "value": value, "origin": origin.source, "by": origin.name}


def _values(build: BuildConfig) -> Iterator[tuple[Steps, Json]]:
    """Apart from the targets. Of a pool it gives only the name and the size."""
    for key, value in build.export().items():
        if key in POOLS and value:
            for index, pool in enumerate(getattr(build, key)):
                yield (key, index, "pool_name"), pool.pool_name
                yield (key, index, "size_hint_bytes"), pool.size_hint_bytes
        elif key not in ("target", "host"):
            if isinstance(value, dict) and value:
                yield from (((key, inner), each) for inner, each in value.items())
            else:
                yield (key,), value


def _origin_text(row: _ExplainedValue) -> str:
    words = {"user": "you", "derived": "derived by", "repair": "repaired by"}
    return f"{words.get(row['origin'], row['origin'])} {row['by']}".strip()
