"""The JSON form of infos: its schema, and checking data against that."""

from typing import TypedDict, cast

from tvmreg.base.data import plain
from tvmreg.base.findings import ConfigError
from tvmreg.base.json_schema import DRAFT, Schema, closed_table, ref, when
from tvmreg.base.validator import Validator


class InfoJson(TypedDict, total=False):
    """Data that fits the schema, which says what keys each kind has."""

    kind: str
    dtype: str
    shape: list[int | str]
    values: list[int | str]
    ndim: int
    fields: list["InfoJson"]
    params: list["InfoJson"]
    ret: "InfoJson"
    derive: str
    pure: bool


def schema() -> Schema:
    sizes = {"type": "array", "items": {"type": ["integer", "string"], "minimum": 0}}
    sizes["description"] = "Whole numbers, or expressions of names with + - * // %."
    ndim = {"description": "The rank; -1 if unknown.", "type": "integer", "minimum": -1}
    dtype = {"description": 'A data type, such as "float32".', "type": "string"}
    several = {"type": "array", "items": ref("info")}
    parts: dict[str, dict[str, Schema]] = {
        "object": {},
        "prim": {"dtype": dtype},
        "shape": {"values": sizes, "ndim": ndim},
        "tensor": {"shape": sizes, "ndim": ndim, "dtype": dtype},
        "tuple": {"fields": several},
        "func": {
            "params": {"description": "Without these, the function is opaque.", **several},
            "ret": ref("info"),
            "derive": {"description": "The rule that gives the result.", "type": "string"},
            "pure": {"description": "By default, true unless opaque.", "type": "boolean"},
        },
    }
    tables = []
    for kind, own in parts.items():
        required = ["dtype"] if kind == "prim" else []
        table = closed_table({"$schema": {}, "kind": {}, **own}, required)
        tables.append({"if": when("kind", {"enum": [kind]}), "then": table})
    info = {"type": "object", **when("kind", {"enum": list(parts)}), "allOf": tables}
    return {"$schema": DRAFT, "title": "signature", **info, "definitions": {"info": info}}


_VALIDATOR = Validator(schema())


def checked(obj: object) -> InfoJson:
    """A plain copy. Raises ConfigError unless it fits the schema."""
    data = plain(obj)
    if errors := _VALIDATOR.errors(data):
        raise ConfigError(errors)
    return cast(InfoJson, data)
