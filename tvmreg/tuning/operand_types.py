"""The types that `set_call` gives to parameters, such as `loop` and `list[int|expr]`."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tvmreg.base.wording import series, show
from tvmreg.tuning.index_maps import IndexMap
from tvmreg.tuning.json_data import is_finite_float, is_int64
from tvmreg.tuning.operands import SORTS, Variable, as_python

# The variables that an instruction reads: each name, with the letters of the sorts that will do.
NeededVariables = list[tuple[str, str]]


class _Meaning(NamedTuple):
    """`takes` judges every value but a variable."""

    words: str
    takes: Callable[[object], bool]


def _is_index(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _is_access(value: object) -> bool:
    return type(value) is int and value in (0, 1)


def _is_buffer(value: object) -> bool:
    if not isinstance(value, list | tuple) or len(value) < 2:
        return False
    return _is_index(value[0]) and _is_access(value[1])


_TYPES = {
    "block": _Meaning("a block", lambda _: False),
    "loop": _Meaning("a loop", lambda _: False),
    "expr": _Meaning("a sampled value", lambda _: False),
    "int": _Meaning("a whole number", is_int64),
    "index": _Meaning("a number from 0 that fits in 32 bits", _is_index),
    "float": _Meaning("a number", lambda v: is_int64(v) or is_finite_float(v)),
    "bool": _Meaning("true, false, 0 or 1", lambda v: type(v) is bool or _is_access(v)),
    "str": _Meaning("text", lambda v: type(v) is str),
    "None": _Meaning("None", lambda v: v is None),
    "map": _Meaning("an index map", lambda v: type(v) is IndexMap),
    "ranges": _Meaning("an index map", lambda v: type(v) is IndexMap),
    "access": _Meaning("0 for read or 1 for write", _is_access),
    "buffer": _Meaning("a buffer's index, and 0 for read or 1 for write", _is_buffer),
    "any": _Meaning("data or a sampled value", lambda v: type(v) is not IndexMap),
}
_ACCESS = ("read", "write")
_ALTERNATIVE = re.compile(r"list\[([\w|]+)\]|(\w+)")


class Type:
    """One of `names`, or a list of `item`. Raises ValueError for text that is no type."""

    def __init__(self, text: str) -> None:
        self.names: list[str] = []
        self.item: Type | None = None
        alternatives = list(_ALTERNATIVE.finditer(text))
        for found in alternatives:
            if found[2]:
                self.names.append(found[2])
            elif self.item is None:
                self.item = Type(found[1])
        is_all_read = "|".join(found[0] for found in alternatives) == text
        # A buffer is two values of the JSON, so nothing can stand in its place.
        has_mixed_buffer = "buffer" in self.names and text != "buffer"
        if not is_all_read or has_mixed_buffer or set(self.names) - _TYPES.keys():
            raise ValueError(f"{show(text)} is no type")
        if "any" in self.names:
            self.item = self
        self.sorts = "".join(SORTS.get("expr" if n == "any" else n, "") for n in self.names)

    def __str__(self) -> str:
        words = [_TYPES[name].words for name in self.names]
        if self.item not in (None, self):
            words.append(f"a list, each item {self.item}")
        return series(words)

    def takes(self, value: object, needs: NeededVariables) -> bool:
        """The variables in the value are added to `needs`."""
        if type(value) is Variable:
            needs.append((str(value), self.sorts))
            return bool(self.sorts)
        if type(value) is list and self.item:
            return all(self.item.takes(item, needs) for item in value)
        return any(_TYPES[name].takes(value) for name in self.names)

    def argument(self, value: object) -> object:
        """A value that it takes, as the method takes it."""
        if type(value) is list and self.item:
            return list(map(self.item.argument, value))
        if "buffer" in self.names and isinstance(value, list | tuple):
            return _ACCESS[value[1]], value[0]
        if type(value) is not int or {"int", "index", "any"}.intersection(self.names):
            return value
        if "access" in self.names:
            return _ACCESS[value]
        return float(value) if "float" in self.names else bool(value)

    def as_python(self, argument: object) -> str:
        if type(argument) is IndexMap:
            return argument.as_python("ranges" in self.names)
        if type(argument) is bool and "bool" in self.names:
            return str(argument)
        return as_python(argument)
