"""The schema command."""

import os
from collections.abc import Callable, Iterable, Iterator

import click

from tvmreg.base.findings import ConfigError, Finding
from tvmreg.base.json_schema import Schema
from tvmreg.base.releases import NEWEST
from tvmreg.builds.file_schema import build_document
from tvmreg.catalog.schema.editor_schemas import (
    is_generated,
    named,
    shape_document,
    sharing_document,
    target_document,
)
from tvmreg.catalog.schema.shape import Shape
from tvmreg.catalog.unknown_names import not_in_release, unknown_name
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, release_in, tvm_option
from tvmreg.files import documents
from tvmreg.files.writing import folders_for, replace_file
from tvmreg.resolving import descriptions
from tvmreg.signatures.json_form import schema as signature_schema
from tvmreg.tvms import profile

_FOLDERS = {"kind": "targets", "runtime": "runtimes", "executor": "executors"}


@click.command(cls=Command)
@click.argument("name", required=False, shell_complete=completing(*_FOLDERS))
@click.option("--out", metavar="DIR", help="Write into DIR: this schema, or with no NAME all.")
@tvm_option
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def schema(name: str | None, out: str | None, tvm: str | None) -> None:
    """Print a JSON Schema.

    NAME is a kind, a runtime, an executor, "signature", "profile", or "target" for any target.
    With no NAME, it prints the one for build files.

    The files that --out writes into targets/ refer to target.json, so keep the folder together.
    Taplo cannot follow such a reference, so give it a printed schema.
    """
    if out is None:
        output.as_json(next(iter(_schemas(name or "build", release_in(tvm)).values())))
        return
    schemas = _schemas(name, release_in(tvm))
    by_path = {os.path.join(out, f"{file}.json"): schemas[file] for file in schemas}
    _refuse_to_lose(by_path)
    for path, document in by_path.items():
        with folders_for(path):
            replace_file(path, output.json_text(document))
        output.say(path)


def _refuse_to_lose(paths: Iterable[str]) -> None:
    message = "this is no schema of tvmreg's, so nothing was written"
    hint = "Move it away, or give --out a folder of its own."
    foreign = [path for path in paths if not _may_replace(path)]
    if foreign:
        raise ConfigError(Finding("foreign-file", "error", message, hint, file=f) for f in foreign)


def _may_replace(path: str) -> bool:
    if not os.path.isfile(path):
        return not os.path.lexists(path)
    try:
        return os.path.getsize(path) == 0 or is_generated(documents.read(path).data)
    except ConfigError:
        return False


def _schemas(name: str | None, release: int | None) -> dict[str, Schema]:
    """By file name, less its suffix. All of them together share the definitions in target.json."""
    definitions = descriptions.target_definitions(catalog(), release)
    whole: dict[str, Callable[[], Schema]] = {
        "build": lambda: build_document(catalog(), release),
        "profile": profile.schema,
        "signature": signature_schema,
        "target": lambda: target_document(definitions),
    }
    schemas = {file: named(file, make()) for file, make in whole.items() if name in (None, file)}
    for file, shape in _shapes(name, release):
        if name is None and shape.nested:
            schemas[file] = sharing_document(shape, "../target.json")
        else:
            schemas[file] = named(file, shape_document(shape, definitions))
    if not schemas:
        tables = {role: catalog().entries(role) for role in _FOLDERS}
        raise unknown_name(catalog(), tables, name or "", ())
    return schemas


def _shapes(name: str | None, release: int | None) -> Iterator[tuple[str, Shape]]:
    """The kinds, runtimes and executors of this name, or with None all, each after its file."""
    for role, folder in _FOLDERS.items():
        if name is None:
            entries = descriptions.current(catalog(), role, release)
        else:
            entries = [entry for key, entry in catalog().entries(role).items() if key == name]
        for entry in entries:
            if release and not entry.releases.has(release):
                raise not_in_release(catalog(), f"{role} {name}", entry.releases, release, ())
            yield f"{folder}/{entry.name}", entry.shape(release or entry.releases.nearest(NEWEST))
