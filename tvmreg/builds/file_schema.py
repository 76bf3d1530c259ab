"""The schema of build files, for editors."""

from tvmreg.base.json_schema import DRAFT, Schema, ref, when
from tvmreg.base.releases import NEWEST
from tvmreg.builds import attributes, keys
from tvmreg.builds.pools import pool_schema
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.schema.option_schemas import option_schema
from tvmreg.resolving import descriptions


def build_document(catalog: Catalog, release: int | None) -> Schema:
    """With no release it takes what any has, since each build in a file may choose its own."""
    definitions = descriptions.target_definitions(catalog, release, every_release=not release)
    # A file may declare tags of its own, so any name may be one.
    definitions["tags"] = {"anyOf": [definitions["tags"], {"type": "string"}]}
    for role in ("runtime", "executor"):
        definitions[role] = _component(catalog, role, release)
    for scope in ("module", "function"):
        entry = attributes.table_of(catalog, scope)
        properties = {
            name: option_schema(option, ref("override"), entry.added_by.get(name, ""))
            for name, option in entry.options.items()
        }
        definitions[scope] = {
            "type": "object",
            "properties": properties,
            "additionalProperties": True,
        }
    definitions["pool"] = pool_schema(release or NEWEST, ref("target"))
    definitions["build"] = keys.build_schema(ref)
    return {
        "$schema": DRAFT,
        "title": "tvmreg build file",
        **keys.file_schema(ref),
        "definitions": dict(sorted(definitions.items())),
    }


def _component(catalog: Catalog, role: str, release: int | None) -> Schema:
    entries = descriptions.current(catalog, role, release)
    names = {"enum": [entry.name for entry in entries]}
    tables = [
        {
            "if": when("name", {"const": entry.name}),
            "then": {**entry.shape(release).schema(ref("target")), "required": ["name"]},
        }
        for entry in entries
    ]
    return {
        "type": ["string", "object"],
        "if": {"type": "string"},
        "then": {"anyOf": [names, {"pattern": r"^\s*\{|\s-"}]},
        "else": {"properties": {"name": names}, "additionalProperties": True, "allOf": tables},
    }
