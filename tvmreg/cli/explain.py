"""The explain command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypedDict

import click

from tvmreg.base.data import Json, thaw
from tvmreg.base.paths import Steps, path_text
from tvmreg.cli import output
from tvmreg.cli.commands import json_option
from tvmreg.cli.specs import (
    SpecCommand,
    SpecOptions,
    read_target,
    spec_options,
)
from tvmreg.model.target import Target
from tvmreg.model.value import Origin

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Row(TypedDict):
    path: str
    value: Json
    origin: str
    by: str


@click.command(cls=SpecCommand)
@spec_options
@json_option
def explain(as_json: bool, **source: "Unpack[SpecOptions]") -> None:
    """Show where each value of a target came from."""
    rows = list(_origins(read_target(**source), ()))
    if as_json:
        output.as_json(rows)
        return
    cells = ([r["path"], output.value_text(r["value"]), _origin_text(r)] for r in rows)
    output.table(["key", "value", "from"], cells)


def _origins(target: Target, path: Steps) -> Iterator[_Row]:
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


def _origin_text(row: _Row) -> str:
    words = {"user": "you", "derived": "derived by", "repair": "repaired by"}
    return f"{words.get(row['origin'], row['origin'])} {row['by']}".strip()
