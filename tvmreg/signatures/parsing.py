"""The text form of infos. Python parses it, and never runs it."""

import ast
import re
from collections.abc import Callable

from tvmreg.base.data import MAX_DEPTH, too_deep
from tvmreg.base.wording import did_you_mean, show
from tvmreg.signatures import infos
from tvmreg.signatures.dimensions import bad, syntax_tree
from tvmreg.signatures.infos import StructInfo

_BY_NAME: dict[str, Callable[..., StructInfo]] = {
    "Any": infos.ObjectStructInfo,
    "Object": infos.ObjectStructInfo,
    "Prim": infos.PrimStructInfo,
    "Shape": infos.ShapeStructInfo,
    "Tensor": infos.TensorStructInfo,
    "Tuple": infos.TupleStructInfo,
    "Callable": infos.FuncStructInfo,
}


def parse(text: str) -> StructInfo:
    """Read the text form, and run none of it. Raises ConfigError."""
    if not isinstance(text, str):
        raise bad(f"expected text, got {show(text)}")
    text = text.replace("\n", " ")
    try:
        if "->" not in text:
            return _info(syntax_tree(text), 0)
        params, _, ret = text.partition("->")
        params = re.sub(r"(?<=[(,])\s*\w+\s*:", "", params)  # Their names say nothing.
        return infos.FuncStructInfo(_params(syntax_tree(params)), _info(syntax_tree(ret), 1))
    except RecursionError:
        raise too_deep() from None


def _params(node: ast.expr) -> list[StructInfo]:
    items = node.elts if isinstance(node, ast.Tuple) else [node]
    return [_info(item, 1) for item in items]


def _info(node: ast.expr, depth: int) -> StructInfo:
    if depth > MAX_DEPTH // 2:
        raise too_deep()
    if isinstance(node, ast.Tuple):
        raise bad(f"{show(ast.unparse(node))} is no type", "Several values are a Tuple(...).")
    # A bare name means the same as a call without arguments.
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    name = ast.unparse(call.func).removeprefix("R.")
    if name not in _BY_NAME:
        hint = did_you_mean(name, _BY_NAME) or 'Write one like Tensor((n, 4), "float32").'
        raise bad(f"{show(ast.unparse(node))} is no type", hint)
    is_nested = name in ("Tuple", "Callable")
    arguments = [_argument(item, depth, is_nested) for item in call.args]
    keywords = {item.arg or "**": _argument(item.value, depth, is_nested) for item in call.keywords}
    if name == "Tuple":
        arguments = [arguments]
    try:
        return _BY_NAME[name](*arguments, **keywords)
    except TypeError:
        message = f"{show(ast.unparse(node))} does not have the arguments that {name} takes"
        raise bad(message) from None


def _argument(node: ast.expr, depth: int, is_nested: bool) -> object:
    if isinstance(node, ast.Tuple | ast.List):
        return [_argument(item, depth + 1, is_nested) for item in node.elts]
    if isinstance(node, ast.Constant):
        return node.value
    if is_nested:
        return _info(node, depth + 1)
    text = ast.unparse(node)
    return -1 if text == "-1" else text
