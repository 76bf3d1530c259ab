"""Draft-07 schemas of options and of the tables that hold them."""

from tvmreg.base.data import INT_MAX, INT_MIN
from tvmreg.base.json_schema import SIZE, Schema
from tvmreg.base.wording import sentences
from tvmreg.catalog.defs.options import UNSET, Option, strict_end
from tvmreg.model.target import Target

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def option_schema(option: Option, target: Schema, added_by: str = "") -> Schema:
    """`target` is the schema for values that are targets themselves."""
    item: Schema = target if option.type is Target else {"type": _TYPES[option.type]}
    low, high = (INT_MIN, INT_MAX) if option.type is int else (None, None)
    limits = {
        "enum": option.choices,
        "minimum": low if option.minimum is None else option.minimum,
        "maximum": high if option.maximum is None else option.maximum,
        "pattern": option.pattern and strict_end(option.pattern),
    }
    item = {**item, **{key: limit for key, limit in limits.items() if limit is not None}}
    if option.names:
        item = {"enum": [*option.names, *item["enum"]]}
    elif option.unit and not option.choices:
        item.update(type=["integer", "string"], pattern=SIZE)
    schema = {"type": "array", "items": item} if option.is_list else item
    if "$ref" in schema:  # Draft-07 ignores whatever stands beside a $ref.
        schema = {"allOf": [schema]}
    if doc := sentences(option.doc, added_by and f"Added by {added_by}."):
        schema = {"description": doc, **schema}
    if option.default is not UNSET:
        schema["default"] = option.default
    return schema
