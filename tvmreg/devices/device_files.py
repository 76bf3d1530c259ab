"""The file that `detect --save` writes. docs/file-formats.md has the format."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import show
from tvmreg.files import documents
from tvmreg.files.documents import Document
from tvmreg.files.writing import replace_file
from tvmreg.resolving.detectors import FoundDevice

VERSION = 1

T = TypeVar("T")
_SORTS = {
    dict: "a table",
    list: "a list",
    str: "text",
    int: "a whole number",
    bool: "true or false",
}
# The facts that the built-in rules read. None stands for unknown.
_FACTS = {
    "glibc": str,
    "driver": str,
    "vector_bits": int,
    "max_shared_memory_optin": int,
    "extensions": list,
    "is_cpu": bool,
}


def is_one(document: Document) -> bool:
    return isinstance(document.data, dict) and "device_version" in document.data


def write(path: str, processors: Sequence[FoundDevice], sought: Iterable[str]) -> None:
    """Raises ConfigError rather than replace a file of another sort."""
    if os.path.isfile(path) and os.path.getsize(path) and not _holds_one(path):
        raise refusal("foreign-file", f"{path} is no device file", "Remove it, or name another.")
    rows = [{"target": options, "facts": facts} for options, facts in processors]
    data = {"device_version": VERSION, "sought": sorted(sought), "processors": rows}
    try:
        replace_file(path, json.dumps(data, indent=2) + "\n")
    except BrokenPipeError:
        raise
    except OSError as error:
        hint = "Name a file in it, such as device.json." if os.path.isdir(path) else ""
        raise refusal("unwritable-file", f"cannot write {path}: {error.strerror}", hint) from None


def _holds_one(path: str) -> bool:
    with suppress(ConfigError):
        return is_one(documents.read(path))
    return False


def read(document: Document) -> tuple[list[FoundDevice], list[str]]:
    """Each processor's config and facts, and the kinds that were sought. Raises ConfigError."""
    try:
        data = _typed(document.data, dict, ())
        version = _typed(data["device_version"], int, ("device_version",))
        if version != VERSION:
            message = f"it has the format {version}, not {VERSION}"
            raise refusal("bad-device", message, "Upgrade tvmreg.", ("device_version",))
        sought = _typed(data.get("sought"), list, ("sought",))
        rows = _typed(data.get("processors"), list, ("processors",))
        return (
            [_processor(row, ("processors", index)) for index, row in enumerate(rows)],
            [_typed(kind, str, ("sought", index)) for index, kind in enumerate(sought)],
        )
    except ConfigError as error:
        raise ConfigError(document.locate(error.findings)) from None


def _processor(given: object, path: Steps) -> FoundDevice:
    row = _typed(given, dict, path)
    config = _typed(row.get("target"), dict, (*path, "target"))
    _typed(config.get("kind"), str, (*path, "target", "kind"))
    facts = _typed(row.get("facts"), dict, (*path, "facts"))
    for name, sort in _FACTS.items():
        if facts.get(name) is not None:
            _typed(facts[name], sort, (*path, "facts", name))
    return FoundDevice(config, facts)


def _typed(value: object, sort: type[T], path: Steps) -> T:
    if type(value) is sort:
        return value
    found = "nothing" if value is None else show(value)
    hint = "Write the file anew with `tvmreg detect --save`."
    raise refusal("bad-device", f"expected {_SORTS[sort]}, got {found}", hint, path)
