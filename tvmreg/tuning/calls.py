"""The notation of `set_call`: it matches an instruction's values with a method's parameters."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from tvmreg.base.data import INT_MAX, INT_MIN
from tvmreg.base.findings import refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import counted, series, show
from tvmreg.tuning.index_maps import IndexMap
from tvmreg.tuning.values import SORTS, Variable, as_python, read_map, spelled

# The variables that an instruction reads: each name, with the letters of the sorts that will do.
Needs = list[tuple[str, str]]


def _is_int(value: Any) -> bool:
    return type(value) is int and INT_MIN <= value <= INT_MAX


def _is_index(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _is_access(value: Any) -> bool:
    return type(value) is int and value in (0, 1)


_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "block": ("a block", lambda _: False),
    "loop": ("a loop", lambda _: False),
    "expr": ("a sampled value", lambda _: False),
    "int": ("a whole number", _is_int),
    "index": ("a number from 0 that fits in 32 bits", _is_index),
    "float": ("a number", lambda v: _is_int(v) or (type(v) is float and math.isfinite(v))),
    "bool": ("true, false, 0 or 1", lambda v: type(v) is bool or _is_access(v)),
    "str": ("text", lambda v: type(v) is str),
    "None": ("None", lambda v: v is None),
    "map": ("an index map", lambda v: type(v) is IndexMap),
    "ranges": ("an index map", lambda v: type(v) is IndexMap),
    "access": ("0 for read or 1 for write", _is_access),
    "buffer": (
        "a buffer's index, and 0 for read or 1 for write",
        lambda v: _is_index(v[0]) and _is_access(v[1]),
    ),
    "any": ("data or a sampled value", lambda v: type(v) is not IndexMap),
}
_ACCESS = ("read", "write")
_ALTERNATIVE = re.compile(r"list\[([\w|]+)\]|(\w+)")
_PARAMETER = re.compile(r"(@?)(?:(\w+)(\??): )?(\*?)(\S+)")


class Type:
    def __init__(self, text: str) -> None:
        found = _ALTERNATIVE.findall(text)
        self.names = [name for _, name in found if name]
        self.item: Type | None = next((Type(item) for item, _ in found if item), None)
        if "|".join(m[0] for m in _ALTERNATIVE.finditer(text)) != text or not all(
            name in _TYPES and (name != "buffer" or text == name) for name in self.names
        ):
            raise ValueError(f"{show(text)} is no type")
        self.item = self if "any" in self.names else self.item
        self.sorts = "".join(SORTS.get("expr" if n == "any" else n, "") for n in self.names)

    def __str__(self) -> str:
        listed = [f"a list, each item {self.item}"] if self.item not in (None, self) else []
        return series([*(_TYPES[name][0] for name in self.names), *listed])

    def takes(self, value: Any, needs: Needs) -> bool:
        if type(value) is Variable:
            needs.append((str(value), self.sorts))
            return bool(self.sorts)
        if type(value) is list and self.item:
            return all(self.item.takes(item, needs) for item in value)
        return any(_TYPES[name][1](value) for name in self.names)

    def argument(self, value: Any) -> Any:
        """The value as the method takes it."""
        if type(value) is list and self.item:
            return list(map(self.item.argument, value))
        if "buffer" in self.names:
            return _ACCESS[value[1]], value[0]
        if type(value) is not int or {"int", "index", "any"}.intersection(self.names):
            return value
        if "access" in self.names:
            return _ACCESS[value]
        return float(value) if "float" in self.names else bool(value)

    def as_python(self, argument: Any) -> str:
        if type(argument) is IndexMap:
            return argument.as_python("ranges" in self.names)
        return (
            str(argument)
            if "bool" in self.names and type(argument) is bool
            else as_python(argument)
        )


class Parameter(NamedTuple):
    is_attr: bool
    name: str
    may_be_left_out: bool
    spread: bool
    type: Type

    @property
    def width(self) -> int:
        """How many values of the JSON it takes, at least."""
        return 0 if self.spread else 2 if "buffer" in self.type.names else 1


class Call:
    """Raises ValueError for text that breaks the notation."""

    def __init__(self, text: str) -> None:
        found = re.fullmatch(r"(\w+)\((.*)\)(?: -> (list\[)?(block|loop|expr)(?(3)\]))?", text)
        if not found:
            raise ValueError(f"{show(text)} does not read as method(parameters) -> outputs")
        self.method = found[1]
        self.makes_list = bool(found[3])
        self.makes = SORTS.get(found[4], "")
        self.decision: Type | None = None
        self.parameters = []
        for word in filter(None, map(str.strip, re.sub(r" *\| *", "|", found[2]).split(","))):
            parts = _PARAMETER.fullmatch(word)
            if not parts or (parts[1] and parts[4]):
                raise ValueError(f"{show(word)} is no parameter")
            if parts[2] == "decision":
                self.decision = Type(parts[5])
                continue
            at, name, optional, star, type_ = parts.groups("")
            self.parameters.append(
                Parameter(bool(at), name, bool(optional), bool(star), Type(type_))
            )

    def bind(self, inputs: list[Any], attrs: Any, needs: Needs) -> Iterator[tuple[Parameter, Any]]:
        """Each parameter with its value. Raises ConfigError for a wrong count or type."""
        given = {"inputs": inputs, "attrs": list(attrs) if isinstance(attrs, tuple) else attrs}
        for part, values in given.items():
            own = [p for p in self.parameters if p.is_attr == (part == "attrs")]
            least, is_open = sum(p.width for p in own), any(p.spread for p in own)
            if not isinstance(values, list):
                raise refusal(
                    "bad-instruction", f"expected a list, got {show(values)}", path=(part,)
                )
            if len(values) < least or (len(values) > least and not is_open):
                wanted = "at least " * is_open + counted(least, part[:-1])
                names = ", ".join(p.name or str(p.type) for p in own)
                message = f"it takes {wanted}, but has {len(values)}"
                raise refusal("bad-instruction", message, names and f"They are: {names}.", (part,))
        done = dict.fromkeys(given, 0)
        for parameter in self.parameters:
            part = "attrs" if parameter.is_attr else "inputs"
            start = done[part]
            done[part] = len(inputs) if parameter.spread else start + parameter.width
            values = given[part][start : done[part]]
            if parameter.width == 2:
                values = [tuple(values)]
            values = [
                _matched(parameter, v, needs, (part, start + n)) for n, v in enumerate(values)
            ]
            yield parameter, values if parameter.spread else values[0]

    def check_outputs(self, outputs: list[str]) -> None:
        wanted = len(self.makes)
        if len(outputs) != wanted and not self.makes_list:
            message = f"it makes {counted(wanted, 'output')}, but has {len(outputs)}"
            raise refusal("bad-instruction", message, path=("outputs",))

    def check_decision(self, decision: Any) -> None:
        if self.decision is None:
            raise refusal("bad-decision", "it samples nothing, so it takes no decision")
        if not self.decision.takes(decision, []):
            message = f"the decision must be {self.decision}, but is {show(decision)}"
            raise refusal("bad-decision", message)

    def as_python(self, inputs: list[Any], attrs: Any, decision: Any, outputs: list[str]) -> str:
        words: list[str] = []
        for parameter, value in self.bind(inputs, attrs, []):
            if not parameter.name:
                words += map(parameter.type.as_python, value if parameter.spread else [value])
            elif value or not parameter.may_be_left_out:
                words.append(f"{parameter.name}={parameter.type.as_python(value)}")
        if decision is not None:
            words.append(f"decision={as_python(decision)}")
        names = ", ".join(outputs) + "," * (self.makes_list and len(outputs) == 1)
        return f"{names} = " * bool(outputs) + f"sch.{self.method}({', '.join(words)})"


def _matched(parameter: Parameter, value: Any, needs: Needs, path: Steps) -> Any:
    type_ = parameter.type
    if parameter.is_attr and "map" in type_.names and type(value) is str:
        value = read_map(value, path)
    if not type_.takes(value, needs):
        message = f"{parameter.name or 'an input'} must be {type_}, but is {spelled(value)}"
        raise refusal("bad-instruction", message, path=path)
    return type_.argument(value)


parse = cache(Call)
