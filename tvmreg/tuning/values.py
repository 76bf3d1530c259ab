"""The values in an instruction, and how its JSON and its Python spell them."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from tvmreg.base.data import INT_MAX, INT_MIN, MAX_DEPTH, too_deep
from tvmreg.base.findings import refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import show
from tvmreg.tuning.index_maps import IndexMap

# The letter that begins the name of each sort of variable.
SORTS = {"block": "b", "loop": "l", "expr": "v"}
# An output that has no value: a factor of a loop whose length is unknown.
NOTHING = "_"


class Variable(str):
    """The name of an earlier instruction's output."""


def check_data(value: Any, path: Steps, depth: int = 0) -> None:
    """Raise ConfigError for JSON data that TVM cannot hold."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if type(value) in (list, dict):
        for item in value.values() if type(value) is dict else value:
            check_data(item, path, depth + 1)
    elif (type(value) is int and not INT_MIN <= value <= INT_MAX) or (
        type(value) is float and not math.isfinite(value)
    ):
        raise refusal("out-of-range", f"{show(value)} does not fit in 64 bits", path=path)


def read_map(written: str, path: Steps) -> IndexMap:
    try:
        return IndexMap(written)
    except ValueError as error:
        raise refusal("bad-instruction", f"no index map: {error}", path=path) from None


def read_input(written: Any, path: Steps) -> Any:
    """In an input, plain text is a variable, and real text has a second pair of quotes."""
    if type(written) is list:
        return [read_input(item, path) for item in written]
    if type(written) is not str:
        return written
    if written.startswith("{"):
        return read_map(written, path)
    if len(written) > 1 and written[0] == written[-1] == '"':
        return written[1:-1]
    return None if written == "None" else Variable(written)


def leaves(value: Any) -> Iterator[Any]:
    if type(value) is list:
        for item in value:
            yield from leaves(item)
    else:
        yield value


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A value or a list of them, with each changed."""
    return [mapped(item, change) for item in value] if type(value) is list else change(value)


def spelled(value: Any) -> str:
    """For messages."""
    if type(value) is IndexMap:
        return "an index map"
    return f"the variable {show(value)}" if type(value) is Variable else show(value)


def as_python(value: Any) -> str:
    """As TVM prints it, but with text escaped, which TVM prints bare."""
    if type(value) is Variable or value is None:
        return str(value)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=not value.isprintable())
    if isinstance(value, dict):
        pairs = (f"{as_python(key)}: {as_python(value[key])}" for key in sorted(value))
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(as_python, value))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, IndexMap):
        return value.as_python()
    if isinstance(value, float):
        return f"{value:.17g}"
    return repr(int(value) if isinstance(value, bool) else value)
