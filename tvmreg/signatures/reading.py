"""The JSON form of infos with its schema, and the text form."""

import ast
import re
from collections.abc import Callable
from typing import Any, cast

from tvmreg.base.data import MAX_DEPTH, plain, too_deep
from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.json_schema import DRAFT, Schema, closed_table, ref, when
from tvmreg.base.validator import Validator
from tvmreg.base.wording import did_you_mean, show
from tvmreg.signatures import infos
from tvmreg.signatures.dimensions import bad, syntax_tree
from tvmreg.signatures.infos import StructInfo

# By kind, the class and its name in the text form.
_SORTS: dict[str, tuple[Callable[..., StructInfo], str]] = {
    "object": (infos.ObjectStructInfo, "Object"),
    "prim": (infos.PrimStructInfo, "Prim"),
    "shape": (infos.ShapeStructInfo, "Shape"),
    "tensor": (infos.TensorStructInfo, "Tensor"),
    "tuple": (infos.TupleStructInfo, "Tuple"),
    "func": (infos.FuncStructInfo, "Callable"),
}
_BY_NAME = {"Any": _SORTS["object"][0], **{name: make for make, name in _SORTS.values()}}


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
    tables = [
        {
            "if": when("kind", {"enum": [kind]}),
            "then": closed_table({"$schema": {}, "kind": {}, **own}, ["dtype"] * (kind == "prim")),
        }
        for kind, own in parts.items()
    ]
    info = {"type": "object", **when("kind", {"enum": list(parts)}), "allOf": tables}
    return {"$schema": DRAFT, "title": "signature", **info, "definitions": {"info": info}}


_VALIDATOR = Validator(schema())


def from_json(obj: object) -> StructInfo:
    """Raises ConfigError."""
    data = plain(obj)
    if errors := _VALIDATOR.errors(data):
        raise ConfigError(finding for _, finding in errors)
    return cast(StructInfo, _from_json(data, ""))


def _from_json(data: Any, path: str) -> Any:
    report = Report()
    with report.gathering(), report.part(path):
        names = {"derive": "derive_func", "pure": "purity"}
        parts = {names.get(k, k): v for k, v in data.items() if k not in ("kind", "$schema")}
        for key in parts.keys() & {"params", "fields"}:
            parts[key] = [_from_json(item, f"{key}[{i}]") for i, item in enumerate(parts[key])]
        if "ret" in parts:
            parts["ret"] = _from_json(parts["ret"], "ret")
        return _SORTS[data["kind"]][0](**parts)


def parse(text: str) -> StructInfo:
    """Read the text form, and run none of it. Raises ConfigError."""
    if not isinstance(text, str):
        raise bad(f"expected text, got {show(text)}")
    text = text.replace("\n", " ")
    try:
        if "->" not in text:
            return _info(syntax_tree(text).body, 0)
        params, _, ret = text.partition("->")
        params = re.sub(r"(?<=[(,])\s*\w+\s*:", "", params)  # Their names say nothing.
        return infos.FuncStructInfo(
            _params(syntax_tree(params).body), _info(syntax_tree(ret).body, 1)
        )
    except RecursionError:
        raise too_deep() from None


def _params(node: Any) -> list[StructInfo]:
    return [_info(item, 1) for item in (node.elts if isinstance(node, ast.Tuple) else [node])]


def _info(node: Any, depth: int) -> StructInfo:
    if depth > MAX_DEPTH // 2:
        raise too_deep()
    if isinstance(node, ast.Tuple):
        raise bad(f"{show(ast.unparse(node))} is no type", "Several values are a Tuple(...).")
    head = node.func if isinstance(node, ast.Call) else node
    name = ast.unparse(head).removeprefix("R.")
    if name not in _BY_NAME:
        hint = did_you_mean(name, _BY_NAME) or 'Write one like Tensor((n, 4), "float32").'
        raise bad(f"{show(ast.unparse(node))} is no type", hint)
    is_nested = name in ("Tuple", "Callable")
    arguments = [_argument(a, depth, is_nested) for a in getattr(node, "args", ())]
    keywords = {k.arg: _argument(k.value, depth, is_nested) for k in getattr(node, "keywords", ())}
    try:
        return _BY_NAME[name](*([arguments] if name == "Tuple" else arguments), **keywords)
    except TypeError:
        raise bad(
            f"{show(ast.unparse(node))} does not have the arguments that {name} takes"
        ) from None


def _argument(node: Any, depth: int, is_nested: bool) -> Any:
    if isinstance(node, ast.Tuple | ast.List):
        return [_argument(item, depth + 1, is_nested) for item in node.elts]
    if isinstance(node, ast.Constant):
        return node.value
    if is_nested:
        return _info(node, depth + 1)
    text = ast.unparse(node)
    return -1 if text == "-1" else text
