"""The keys of a build file and of a build's table: their schemas, and reading them."""

import os
from collections.abc import Callable, Mapping
from itertools import islice

from tvmreg.base.data import Unread, refuse_wide, text_key
from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.json_schema import Schema, closed_table
from tvmreg.base.releases import choose, minor, names_a_profile
from tvmreg.base.validator import Validator
from tvmreg.base.wording import only_match, show
from tvmreg.resolving.coercion import without_curly_quotes
from tvmreg.resolving.draft import key_of

# The schema of a part by its name, such as "target" or "pool".
SchemaOfPart = Callable[[str], Schema]

_RELEASE = {
    "description": 'A TVM release in quotes, the path of a profile, or "installed".',
    "type": "string",
}
_IGNORE = {
    "description": "Finding codes to turn off.",
    "type": "array",
    "items": {"type": "string"},
}


def build_schema(part: SchemaOfPart) -> Schema:
    def described(description: str, name: str) -> Schema:
        return {"description": description, "allOf": [part(name)]}

    def pools(description: str) -> Schema:
        return {"description": description, "type": "array", "items": part("pool")}

    return closed_table(
        {
            "$schema": {"type": "string"},
            "extends": {"description": "The build to start from.", "type": "string"},
            "tvm": _RELEASE,
            "target": {
                "description": "The target, or a list of them.",
                "if": {"type": "array"},
                "then": {"items": part("target")},
                "else": part("override"),
            },
            "host": described("The host of all the targets.", "override"),
            "runtime": described("What the compiled code runs on.", "runtime"),
            "executor": described("What drives the compiled kernels.", "executor"),
            "workspace_memory_pools": pools("Memories for intermediate values."),
            "constant_memory_pools": pools("Memories for weights."),
            "attrs": {**described("Attributes of the module.", "module"), "type": "object"},
            "functions": {
                "description": "Attributes of functions, by the function's name.",
                "type": "object",
                "additionalProperties": part("function"),
            },
            "pipeline": {
                "description": "A declared pipeline, or one of TVM's. Unset, the target's own.",
                "type": "string",
            },
            "pass_context": {
                **described("For TVM's PassContext.", "pass_context"),
                "type": "object",
            },
            "tuning": {
                "description": "A MetaSchedule database's folder, relative to this file.",
                "type": "string",
            },
            "link": {**described("How the library is linked.", "link"), "type": "object"},
            "ignore": _IGNORE,
        }
    )


def file_schema(part: SchemaOfPart) -> Schema:
    def named(description: str, name: str) -> Schema:
        return {"description": description, "type": "object", "additionalProperties": part(name)}

    schema = closed_table(
        {
            "$schema": {"type": "string"},
            "tvm": _RELEASE,
            "ignore": _IGNORE,
            "tags": named("The project's own tags.", "target"),
            "builds": named("The builds, by name.", "build"),
        }
    )
    ignored = {"description": "Ignored by tvmreg. In YAML, a place for anchors."}
    return {**schema, "patternProperties": {r"^(x-|\.)": ignored}}


# Each part goes the whole way on its own, against its own schema.
BUILD = Validator(build_schema(lambda name: {}))
FILE = Validator(file_schema(lambda name: {}))

# How many items of a list or a table the schemas need, by its depth.
_MOST_ITEMS = (None, None, 12, 0)
_OTHER_NAMES = {"targets": "target", "target_host": "host", "build": "builds"}


def key_meant(written: str, validator: Validator) -> str | None:
    known = validator.schema["properties"]
    if written in known:
        return written
    if key := only_match(written, known):
        return key
    key = _OTHER_NAMES.get(only_match(written, _OTHER_NAMES) or "")
    return key if key in known else None


def read_keys(table: Mapping[str, object], validator: Validator, report: Report) -> Unread:
    """A new table with clean keys and a clean `tvm`, less what the schema refuses."""
    try:
        refuse_wide(table, "keys")
    except ConfigError as error:
        report.findings += error.findings
        return {}
    read: Unread = {}
    for written, value in table.items():
        key = key_meant(text_key(written), validator) or written
        if key != written and (key in table or key in read):
            report.error("repeated-key", (written,), f"{show(written)} repeats {show(key)}")
        elif key != written and report.respelt("repaired-name", (written,), written, key):
            read[key] = _container(value)
        else:
            read[written] = _container(value)
    for key in ("tvm", "ignore"):
        if key in read:
            read[key] = without_curly_quotes(read[key], (key,), report)
    if isinstance(code := read.get("ignore"), str):
        read["ignore"] = [code]
    if "tvm" in read:
        _read_release(read, report)
    if not validator.accepts(read):
        for finding in validator.errors(_clipped(read, 0)):
            report.findings.append(finding)
            read.pop(key_of(finding), None)
    return read


def table_at(read: Unread, key: str) -> Unread:
    """A table in what `read_keys` gave, or an empty one if the key is unset."""
    value = read.get(key)
    return value if isinstance(value, dict) else {}


def list_at(read: Unread, key: str) -> list[object]:
    value = read.get(key)
    return value if isinstance(value, list) else []


def ignored(read: Unread) -> frozenset[str]:
    return frozenset(map(str, list_at(read, "ignore")))


def _clipped(value: object, depth: int) -> object:
    """What these schemas look at. jsonschema would spell out all the rest, however large."""
    most = _MOST_ITEMS[min(depth, len(_MOST_ITEMS) - 1)]
    if isinstance(value, dict):
        pairs = islice(value.items(), most)
        return {_clipped(key, 3): _clipped(item, depth + 1) for key, item in pairs}
    if isinstance(value, list | tuple):
        items = [_clipped(item, depth + 1) for item in value[:most]]
        return items if isinstance(value, list) else tuple(items)
    return 10**41 if isinstance(value, int) and abs(value) > 10**41 else value


def _container(value: object) -> object:
    if isinstance(value, tuple | set | frozenset):
        return list(value)
    if isinstance(value, Mapping) and not isinstance(value, dict):
        return dict(value)
    return value


def _read_release(table: Unread, report: Report) -> None:
    release = written = table.pop("tvm")
    if names_a_profile(written):
        table["tvm"] = os.fsdecode(written) if isinstance(written, os.PathLike) else written
        return
    # As a number 0.27 has one meaning, but 0.20 has become 0.2.
    if isinstance(written, float) and (minor(str(written)) or 0) > 9:
        release = str(written)
    try:
        table["tvm"] = f"0.{choose(release)}"
    except ConfigError as error:
        report.findings += error.findings
        return
    if release is not written:
        report.respelt("repaired-value", ("tvm",), written, release)
