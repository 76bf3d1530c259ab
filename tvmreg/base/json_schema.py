"""The pieces that all of tvmreg's draft-07 schemas are made of."""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]

DRAFT = "http://json-schema.org/draft-07/schema#"
SIZE = r"^([0-9]+(?:\.[0-9]+)?) ?(B|KiB|MiB|GiB|TiB)$(?!\n)"


def closed_table(properties: dict[str, Schema], required: Iterable[str] = ()) -> Schema:
    schema: Schema = {"type": "object", "properties": properties, "additionalProperties": False}
    if names := list(required):
        schema["required"] = names
    return schema


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def when(key: str, value: Schema) -> Schema:
    """Holds for a table that has `key` with such a value. Tombi closes tables unless told."""
    return {"properties": {key: value}, "required": [key], "additionalProperties": True}
