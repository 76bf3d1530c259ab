"""The installed TVM's own type for the JSON form of an info."""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from tvmreg.base.data import Table
from tvmreg.base.findings import refusal
from tvmreg.base.wording import describe_error
from tvmreg.bridge import relax_types
from tvmreg.signatures.dimensions import evaluate, syntax_tree

_OPERATORS: dict[str, Callable[[Any, Any], object]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
}


def tvm_type(info: Table, text: str, leaf: Callable[[int | str], object] | None = None) -> Any:
    """`text` stands for the info in messages. `leaf` makes TVM's number or variable."""
    # With the cache, one name is one variable throughout.
    atom = leaf or cache(relax_types.leaf)

    def join(symbol: str, left: object, right: object) -> object:
        return _OPERATORS[symbol](left, right)

    def size(written: int | str) -> object:
        return evaluate(syntax_tree(str(written)), atom, join)

    try:
        return relax_types.make_type(info, size)
    except ImportError:
        raise
    except Exception as error:
        raise refusal("refused-by-tvm", f"TVM refuses {text}: {describe_error(error)}") from error
