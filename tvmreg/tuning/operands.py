"""An instruction's inputs and attrs, and how its JSON and its Python spell them.

An operand is JSON data, a Variable, an IndexMap or a list of operands. An attr may also be
whatever a plugin makes of its JSON.
"""

import json
from collections.abc import Callable, Iterable, Iterator

from tvmreg.base.data import Json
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


def read_map(written: str, path: Steps) -> IndexMap:
    try:
        return IndexMap(written)
    except ValueError as error:
        raise refusal("bad-instruction", f"no index map: {error}", path=path) from None


def read_inputs(written: Iterable[Json]) -> list[object]:
    return [read_input(item, ("inputs", number)) for number, item in enumerate(written)]


def read_input(written: Json, path: Steps = ()) -> object:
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


def leaves(value: object) -> Iterator[object]:
    if type(value) is list:
        for item in value:
            yield from leaves(item)
    else:
        yield value


def maps_in(values: list[object]) -> list[IndexMap]:
    return [value for value in leaves(values) if type(value) is IndexMap]


def mapped(value: object, change: Callable[[object], object]) -> object:
    """A value or a list of them, with each changed."""
    return [mapped(item, change) for item in value] if type(value) is list else change(value)


def spelled(value: object) -> str:
    """For messages."""
    if type(value) is IndexMap:
        return "an index map"
    return f"the variable {show(value)}" if type(value) is Variable else show(value)


def as_python(value: object) -> str:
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
