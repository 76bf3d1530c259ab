"""The profile of a TVM as a file. `tvmreg schema profile` prints the format."""

import json
from dataclasses import replace
from typing import Any, TypedDict

from tvmreg.base.data import Json, Table
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.json_schema import Schema, closed_table, ref
from tvmreg.base.validator import Validator
from tvmreg.base.wording import show
from tvmreg.files import documents
from tvmreg.llvm.tables import LearnedLlvm

VERSION_KEY = "profile_version"
VERSION = 1
RELEARN = "Write it anew with `tvmreg learn`."


class LearnedOption(TypedDict, total=False):
    """Without `type`, TVM named one that tvmreg has no word for."""

    type: str
    default: Json


class LearnedEntry(TypedDict, total=False):
    """A kind, a runtime or an executor. All but `options` is for a kind."""

    options: dict[str, LearnedOption]
    device_type: int
    keys: list[str]
    external_codegen: bool


class Profile(TypedDict):
    """`version` is the TVM's own, and `release` the stock one that it is closest to.

    `codegens`, `llvm` and `pass_options` are None where they are not known.
    """

    profile_version: int
    version: str
    release: str
    kinds: dict[str, LearnedEntry]
    tags: dict[str, Table]
    codegens: list[str] | None
    llvm: LearnedLlvm | None
    runtimes: dict[str, LearnedEntry]
    executors: dict[str, LearnedEntry]
    pass_options: dict[str, str] | None
    pipelines: list[str]


def _by_name(value: Schema, doc: str = "") -> Schema:
    return {
        **({"description": doc} if doc else {}),
        "type": "object",
        "additionalProperties": value,
    }


def _or_null(schema: Schema, doc: str) -> Schema:
    return {**schema, "description": doc, "type": [schema["type"], "null"]}


def schema() -> Schema:
    text: Schema = {"type": "string"}
    names: Schema = {"type": "array", "items": text}
    item = r"(bool|int|float|str|dict|target)"
    type_name = {**text, "pattern": rf"^(list|{item}|list\[{item}\])$"}
    entry = closed_table(
        {
            "options": _by_name(closed_table({"type": type_name, "default": {}})),
            "device_type": {"type": "integer", "minimum": 1},
            "keys": names,
            "external_codegen": {"type": "boolean"},
        },
        ["options"],
    )
    backend = closed_table(
        {
            "cpus": names,
            "features": names,
            "cpu_features": _by_name(names),
            "implies": _by_name(names),
            "bits": {"type": "integer", "minimum": 1},
        }
    )
    llvm = closed_table({"version": text, "backends": _by_name(backend)}, ["version", "backends"])
    properties = {
        VERSION_KEY: {"enum": [VERSION]},
        "version": {**text, "description": "The version that this TVM gives."},
        "release": {
            **text,
            "pattern": r"^0\.[1-9][0-9]{1,2}$",
            "description": 'The stock release that it is closest to, as in "0.25".',
        },
        "kinds": _by_name(ref("entry"), "Its target kinds."),
        "tags": _by_name({"type": "object"}, "Its tags, each with its config."),
        "codegens": _or_null(names, "The names of its code generators."),
        "llvm": _or_null(llvm, "Its LLVM's backends, with their CPUs and features."),
        "runtimes": _by_name(ref("entry"), "The runtimes that its Relay lists."),
        "executors": _by_name(ref("entry"), "The executors that its Relay lists."),
        "pass_options": _or_null(
            _by_name(text), "Its pass options, with TVM's names for the types."
        ),
        "pipelines": {**names, "description": "Its Relax pipelines."},
    }
    table = closed_table({"$schema": text, **properties}, properties)
    return {"title": "tvmreg profile", **table, "definitions": {"entry": entry}}


def as_text(profile: Profile) -> str:
    return json.dumps(profile, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def read(path: str) -> Profile:
    """Raises ConfigError with the first mistake, placed in the file."""
    document = documents.read(path)
    data: Any = document.data
    try:
        _refuse_other_format(data)
        if findings := Validator(schema()).errors(data):
            raise ConfigError([replace(findings[0], code="bad-profile", hint=RELEARN)])
    except ConfigError as error:
        raise ConfigError(document.locate(error.findings)) from None
    profile: Profile = data
    return profile


def _refuse_other_format(data: object) -> None:
    version = data.get(VERSION_KEY) if isinstance(data, dict) else None
    if type(version) is int and version > VERSION:
        message = f"this profile has the format {show(version)}, and this tvmreg reads {VERSION}"
        raise refusal("bad-profile", message, "Upgrade tvmreg.", (VERSION_KEY,))
    if version is None:
        raise refusal("bad-profile", "this is no profile", "`tvmreg learn` writes one.")
