"""The notation of `set_call`: it matches an instruction's operands with a method's parameters."""

import re
from functools import cache
from typing import NamedTuple

from tvmreg.base.data import Json
from tvmreg.base.findings import refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import counted, show
from tvmreg.tuning.operand_types import NeededVariables, Type
from tvmreg.tuning.operands import SORTS, as_python, read_map, spelled

_CALL = re.compile(r"(\w+)\((.*)\)(?: -> (list\[)?(block|loop|expr)(?(3)\]))?")
_PARAMETER = re.compile(r"(@?)(?:(\w+)(\??): )?(\*?)(\S+)")


class NotedParameter(NamedTuple):
    """`part` says where the JSON holds its value: in `inputs` or in `attrs`."""

    part: str
    name: str
    may_be_left_out: bool
    spread: bool
    type: Type

    @property
    def width(self) -> int:
        """How many values of the JSON it takes, at least."""
        if self.spread:
            return 0
        return 2 if "buffer" in self.type.names else 1


class BoundParameter(NamedTuple):
    """A parameter with its values. Unless it is spread, it has exactly one."""

    parameter: NotedParameter
    values: list[object]

    @property
    def value(self) -> object:
        return self.values if self.parameter.spread else self.values[0]


class CallNotation:
    """Raises ValueError for text that breaks the notation."""

    def __init__(self, text: str) -> None:
        found = _CALL.fullmatch(text)
        if not found:
            raise ValueError(f"{show(text)} does not read as method(parameters) -> outputs")
        self.method = found[1]
        self.makes_list = bool(found[3])
        self.makes = SORTS.get(found[4], "")
        self.decision: Type | None = None
        self.parameters: list[NotedParameter] = []
        for word in re.sub(r" *\| *", "|", found[2]).split(","):
            if word.strip():
                self._add_parameter(word.strip())

    def _add_parameter(self, word: str) -> None:
        found = _PARAMETER.fullmatch(word)
        if not found or (found[1] and found[4]):  # An attr cannot be spread.
            raise ValueError(f"{show(word)} is no parameter")
        at, name, optional, star, type_ = found.groups("")
        if name == "decision":
            self.decision = Type(type_)
            return
        if not (at or star) and any(earlier.spread for earlier in self.parameters):
            raise ValueError(f"{show(word)} follows a parameter that takes all the other inputs")
        part = "attrs" if at else "inputs"
        self.parameters.append(NotedParameter(part, name, bool(optional), bool(star), Type(type_)))

    def bind(
        self, inputs: list[object], attrs: object, needs: NeededVariables
    ) -> list[BoundParameter]:
        """Raises ConfigError for a wrong count or type."""
        self._check_count("inputs", inputs)
        if not isinstance(attrs, list | tuple):
            raise refusal("bad-instruction", f"expected a list, got {show(attrs)}", path=("attrs",))
        given = {"inputs": inputs, "attrs": list(attrs)}
        self._check_count("attrs", given["attrs"])
        done = {"inputs": 0, "attrs": 0}
        arguments = []
        for parameter in self.parameters:
            part = parameter.part
            start = done[part]
            done[part] = len(inputs) if parameter.spread else start + parameter.width
            written = given[part][start : done[part]]
            if parameter.width == 2:
                written = [tuple(written)]
            values = [
                _matched(parameter, value, needs, (part, number))
                for number, value in enumerate(written, start)
            ]
            arguments.append(BoundParameter(parameter, values))
        return arguments

    def _check_count(self, part: str, values: list[object]) -> None:
        own = [parameter for parameter in self.parameters if parameter.part == part]
        least = sum(parameter.width for parameter in own)
        is_open = any(parameter.spread for parameter in own)
        if len(values) == least or (is_open and len(values) > least):
            return
        wanted = counted(least, part.removesuffix("s"))
        if is_open:
            wanted = f"at least {wanted}"
        names = ", ".join(parameter.name or str(parameter.type) for parameter in own)
        hint = f"They are: {names}." if names else ""
        raise refusal("bad-instruction", f"it takes {wanted}, but has {len(values)}", hint, (part,))

    def check_outputs(self, outputs: list[str]) -> None:
        wanted = 1 if self.makes else 0
        if len(outputs) != wanted and not self.makes_list:
            message = f"it makes {counted(wanted, 'output')}, but has {len(outputs)}"
            raise refusal("bad-instruction", message, path=("outputs",))

    def check_decision(self, decision: Json) -> None:
        if self.decision is None:
            raise refusal("bad-decision", "it samples nothing, so it takes no decision")
        if not self.decision.takes(decision, []):
            message = f"the decision must be {self.decision}, but is {show(decision)}"
            raise refusal("bad-decision", message)

    def as_python(
        self, inputs: list[object], attrs: object, decision: Json, outputs: list[str]
    ) -> str:
        words: list[str] = []
        for argument in self.bind(inputs, attrs, []):
            parameter = argument.parameter
            if not parameter.name:
                words += map(parameter.type.as_python, argument.values)
            elif argument.value or not parameter.may_be_left_out:
                words.append(f"{parameter.name}={parameter.type.as_python(argument.value)}")
        if decision is not None:
            words.append(f"decision={as_python(decision)}")
        call = f"sch.{self.method}({', '.join(words)})"
        if not outputs:
            return call
        if self.makes_list and len(outputs) == 1:
            return f"{outputs[0]}, = {call}"
        return f"{', '.join(outputs)} = {call}"


def _matched(
    parameter: NotedParameter, value: object, needs: NeededVariables, path: Steps
) -> object:
    type_ = parameter.type
    if parameter.part == "attrs" and "map" in type_.names and type(value) is str:
        value = read_map(value, path)
    if not type_.takes(value, needs):
        message = f"{parameter.name or 'an input'} must be {type_}, but is {spelled(value)}"
        raise refusal("bad-instruction", message, path=path)
    return type_.argument(value)


parse_call = cache(CallNotation)
