"""Draft-07 schemas of options: as they are once read, and as users may write them."""

from tvmreg.base.data import INT_MAX, INT_MIN
from tvmreg.base.json_schema import SIZE, Schema
from tvmreg.base.wording import sentences
from tvmreg.catalog.defs.options import UNSET, Option, strict_end
from tvmreg.catalog.schema.spellings import ANY_SIZE, any_spelling, or_null
from tvmreg.model.target import Target

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def read_option_schema(option: Option, target: Schema, added_by: str = "") -> Schema:
    """For validating. `target` is the schema for values that are targets themselves."""
    item = target if option.type is Target else _read_item(option)
    return _described(option, _whole(option, item), added_by)


def option_schema(option: Option, target: Schema, added_by: str = "") -> Schema:
    """For editors, which see a value before tvmreg has read it."""
    if option.type is Target:
        return _described(option, or_null(_whole(option, target)), added_by)
    return _described(option, _whole(option, _written_item(option)), added_by)


def _read_item(option: Option) -> Schema:
    if option.type is dict:  # Tombi takes a table as closed unless it is told otherwise.
        return {"type": "object", "additionalProperties": True}
    if option.names:
        return {"enum": [*option.names, *(option.choices or ())]}
    low, high = (INT_MIN, INT_MAX) if option.type is int else (None, None)
    keywords = {
        "type": _TYPES[option.type],
        "enum": option.choices,
        "minimum": low if option.minimum is None else option.minimum,
        "maximum": high if option.maximum is None else option.maximum,
        "pattern": option.pattern and strict_end(option.pattern),
    }
    item = {keyword: value for keyword, value in keywords.items() if value is not None}
    if option.unit and not option.choices:
        return {**item, "type": ["integer", "string"], "pattern": SIZE}
    return item


def _written_item(option: Option) -> Schema:
    item = _read_item(option)
    if option.type is bool and option.choices:
        return {"enum": [*option.choices, *(1 if choice else 0 for choice in option.choices)]}
    if option.type is bool:
        return {"type": ["boolean", "integer"], "minimum": 0, "maximum": 1}
    if option.unit and not option.choices:
        return {**item, "pattern": ANY_SIZE}
    forms = [item]
    if option.names:
        forms.append({"type": "string", "pattern": any_spelling(option.names)})
    if option.unit:
        forms.append({"type": "string", "pattern": ANY_SIZE})
    return {"anyOf": forms} if len(forms) > 1 else item


def _whole(option: Option, item: Schema) -> Schema:
    value = {"type": "array", "items": item} if option.is_list else item
    return {"type": "object", "additionalProperties": value} if option.is_table else value


def _described(option: Option, schema: Schema, added_by: str) -> Schema:
    if doc := sentences(option.doc, added_by and f"Added by {added_by}."):
        schema = {"description": doc, **schema}
    if option.default is not UNSET:
        schema = {**schema, "default": option.default}
    return schema
