"""The schema command."""

import os
from collections.abc import Callable

import click

from tvmreg.base.json_schema import Schema
from tvmreg.base.releases import NEWEST, minor
from tvmreg.builds.file_schema import build_document
from tvmreg.catalog.schema import editor_schemas
from tvmreg.catalog.unknown_names import not_in_release, unknown_name
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, tvm_option
from tvmreg.files.writing import replace_file
from tvmreg.resolving import descriptions
from tvmreg.signatures.json_form import schema as signature_schema

_FOLDERS = {"kind": "targets", "runtime": "runtimes", "executor": "executors"}


@click.command(cls=Command)
@click.argument("name", required=False, shell_complete=completing(*_FOLDERS))
@click.option("--out", metavar="DIR", help="Write into DIR: this schema, or with no NAME all.")
@tvm_option
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def schema(name: str | None, out: str | None, tvm: str | None) -> None:
    """Print a JSON Schema.

    NAME is a kind, a runtime, an executor, "signature", or "target" for any target. With no NAME,
    it prints the one for build files.
    """
    schemas = _schemas(name, minor(tvm))
    if out is None:
        output.as_json(next(iter(schemas.values())))
        return
    for file, document in schemas.items():
        path = os.path.join(out, f"{file}.json")
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        replace_file(path, output.json_text(document))
        output.say(path)


def _schemas(name: str | None, release: int | None) -> dict[str, Schema]:
    """By file name, less its suffix."""
    definitions = descriptions.target_definitions(catalog(), release)
    whole: dict[str, Callable[[], Schema]] = {
        "build": lambda: build_document(catalog(), release),
        "signature": signature_schema,
        "target": lambda: editor_schemas.target_document(definitions),
    }
    schemas = {key: make() for key, make in whole.items() if name in (None, key)}
    tables = {role: catalog().entries(role) for role in _FOLDERS}
    for role, table in tables.items():
        named = [table[name]] if name and name in table else []
        for entry in descriptions.current(catalog(), role, release) if name is None else named:
            if release and not entry.releases.has(release):
                raise not_in_release(f"{role} {name}", entry.releases, release, ())
            shape = entry.shape(release or entry.releases.nearest(NEWEST))
            schemas[f"{_FOLDERS[role]}/{entry.name}"] = editor_schemas.shape_document(
                shape, definitions
            )
    if not schemas:
        raise unknown_name(catalog(), tables, name or "", ())
    return schemas
