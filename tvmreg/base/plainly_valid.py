"""A look at data that spares a short program the compiling of its schema: docs/performance.md.

It refuses nothing. Whatever it is not sure of, it leaves to the libraries.
"""

import re
from typing import Any

from tvmreg.base.json_schema import Schema

_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
_NOTES = ["$schema", "title", "description", "default", "definitions"]
_ON_VALUES = ["$ref", "type", "enum", "minimum", "maximum", "pattern", "items"]
_COMBINING = frozenset(["anyOf", "allOf", "if", "then", "else"])
_ON_TABLES = frozenset(["required", "properties", "patternProperties", "additionalProperties"])
_UNDERSTOOD = _COMBINING.union(_ON_TABLES, _ON_VALUES, _NOTES)


def is_plainly_valid(value: Any, schema: Schema | bool, root: Schema) -> bool:
    """False says only that it is not sure. `root` is the schema that has the definitions."""
    if not isinstance(schema, dict):
        return schema is True
    if type(value) not in _TYPES or not _UNDERSTOOD.issuperset(schema):
        return False
    if "$ref" in schema:
        name = schema["$ref"].removeprefix("#/definitions/")
        return is_plainly_valid(value, root.get("definitions", {}).get(name, False), root)
    if not _COMBINING.isdisjoint(schema) and not _meets_the_parts(value, schema, root):
        return False
    if "type" in schema and not _has_type(value, schema["type"]):
        return False
    if "enum" in schema and not _is_among(value, schema["enum"]):
        return False
    if type(value) is str:
        return "pattern" not in schema or re.search(schema["pattern"], value) is not None
    if type(value) is dict and not _ON_TABLES.isdisjoint(schema):
        return _is_valid_table(value, schema, root)
    if type(value) is list:
        return _are_valid(value, schema.get("items", True), root)
    if type(value) in (int, float):
        return bool(schema.get("minimum", value) <= value <= schema.get("maximum", value))
    return True


def _meets_the_parts(value: object, schema: Schema, root: Schema) -> bool:
    """Since no verdict here is a sure no, a value must meet both branches of an `if`."""
    if "anyOf" in schema and not any(is_plainly_valid(value, s, root) for s in schema["anyOf"]):
        return False
    branches = [schema[keyword] for keyword in ("then", "else") if keyword in schema]
    for part in [*schema.get("allOf", ()), *branches]:
        if not is_plainly_valid(value, part, root):
            return False
    return True


def _has_type(value: object, wanted: str | list[str]) -> bool:
    name = _TYPES[type(value)]
    return name == wanted if isinstance(wanted, str) else name in wanted


def _is_among(value: object, choices: list[object]) -> bool:
    """To Python, True is 1, and [True] is [1]. To a schema they differ."""
    if isinstance(value, list | dict):
        return False
    return any(type(choice) is type(value) and choice == value for choice in choices)


def _are_valid(items: list[object], schema: Schema | bool, root: Schema) -> bool:
    if schema == {"type": "string"}:  # A profile lists thousands of names.
        return set(map(type, items)) <= {str}
    return all(is_plainly_valid(item, schema, root) for item in items)


def _is_valid_table(table: dict[object, object], schema: Schema, root: Schema) -> bool:
    if any(key not in table for key in schema.get("required", ())):
        return False
    properties, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    for key, item in table.items():
        if type(key) is not str:
            return False
        parts = [properties[key]] if key in properties else []
        for pattern, part in patterns.items():
            if re.search(pattern, key):
                parts.append(part)
        for part in parts or [schema.get("additionalProperties", True)]:
            if not is_plainly_valid(item, part, root):
                return False
    return True
