"""Infos as the installed TVM's own objects."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from tvmreg.base.findings import refusal
from tvmreg.base.wording import describe_error
from tvmreg.bridge import relax_types
from tvmreg.signatures.dimensions import OPERATORS, evaluate, syntax_tree
from tvmreg.signatures.infos import FuncStructInfo, StructInfo
from tvmreg.signatures.reading import from_json


def to_tvm(info: StructInfo, leaf: Any = None) -> Any:
    """One name is one variable throughout."""
    leaf = leaf or cache(relax_types.leaf)

    def size(written: int | str) -> Any:
        return evaluate(syntax_tree(str(written)).body, leaf, lambda op, a, b: OPERATORS[op](a, b))

    for function in _with_rules(info):
        relax_types.register_rule(str(function.derive_func), _as_rule(function))
    try:
        return relax_types.make_type(info.to_json(), size)
    except ImportError:
        raise
    except Exception as error:
        raise refusal("refused-by-tvm", f"TVM refuses {info}: {describe_error(error)}") from error


def _with_rules(info: Any) -> Iterator[FuncStructInfo]:
    if isinstance(info, FuncStructInfo) and info._rule:
        yield info
    for part in info._parts().values() if isinstance(info, StructInfo) else ():
        for inner in part if isinstance(part, tuple) else [part]:
            yield from _with_rules(inner)


def _as_rule(function: Any) -> Any:
    def rule(args: list[Any], ty_args: list[Any]) -> Any:
        return to_tvm(function._rule([*map(from_json, args)], [*map(from_json, ty_args)]))

    return rule
