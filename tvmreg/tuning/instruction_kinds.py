"""A kind of instruction at work: its plugin's functions, or else what follows from its call."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from tvmreg.base import guard
from tvmreg.base.data import Json, thaw
from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import show
from tvmreg.bridge import index_maps
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.instructions import InstructionKindDef
from tvmreg.tuning.call_notation import CallNotation, parse_call
from tvmreg.tuning.operands import mapped, read_inputs

T = TypeVar("T")


class InstructionRow(NamedTuple):
    """An instruction's JSON. `name` is that of its kind."""

    name: str
    inputs: list[Json]
    attrs: Json
    outputs: list[str]


class InstructionKind:
    """Its methods take an instruction's JSON, of which a plugin gets only copies."""

    def __init__(self, declared: Declared[InstructionKindDef]) -> None:
        self.plugin = declared.plugin
        self.definition = declared.definition
        self.name = self.definition.name
        self.functions = self.definition.functions
        try:
            self.call = parse_call(self.definition.call) if self.definition.call else None
        except ValueError as error:
            raise self.fault(f"the call of {self.name} is invalid: {error}") from None

    def fault(self, what: str) -> ConfigError:
        return guard.fault(self.plugin, what)

    def run(self, what: str, function: Callable[..., T], *arguments: object) -> T:
        """A ValueError refuses the instruction."""
        try:
            result: T = guard.call(
                self.plugin, f"{what} of {self.name}", function, *arguments, may_refuse=True
            )
        except ConfigError as error:
            raise ConfigError(
                replace(f, code="bad-instruction", hint="") if f.code == "refused-config" else f
                for f in error.findings
            ) from error.__cause__
        return result

    def attrs(self, written: Json) -> object:
        read = self.functions.get("attrs_from_json")
        return self.run("attrs_from_json", read, thaw(written)) if read else thaw(written)

    def _given(self, what: str, row: InstructionRow, decision: Json) -> object:
        arguments = thaw(row.inputs), self.attrs(row.attrs), thaw(decision), list(row.outputs)
        return self.run(what, self.functions[what], *arguments)

    def _call(self, instead_of: str) -> CallNotation:
        if self.call is None:
            raise self.fault(f"the instruction {self.name} has neither {instead_of} nor a call")
        return self.call

    def check(self, row: InstructionRow, decision: Json) -> None:
        if decision is not None and self.call:
            self.call.check_decision(decision)
        if "check" in self.functions:
            self._given("check", row, decision)

    def as_python(self, row: InstructionRow, decision: Json) -> str:
        if "as_python" not in self.functions:
            inputs, attrs = read_inputs(row.inputs), self.attrs(row.attrs)
            return self._call("as_python").as_python(inputs, attrs, decision, row.outputs)
        line = self._given("as_python", row, decision)
        if not isinstance(line, str):
            raise self.fault(f"as_python of {self.name} must return text, not {show(line)}")
        return line

    def apply(
        self, sch: object, row: InstructionRow, decision: Json, real: Callable[[object], object]
    ) -> object:
        """`real` gives TVM's object for a variable or an index map. Raises what TVM raises."""
        inputs, attrs = read_inputs(thaw(row.inputs)), self.attrs(row.attrs)
        if apply := self.functions.get("apply_to_schedule"):
            return apply(sch, mapped(inputs, real), attrs, thaw(decision))
        call = self._call("apply_to_schedule")
        positional: list[object] = []
        keywords: dict[str, object] = {} if decision is None else {"decision": thaw(decision)}
        for number, (parameter, given) in enumerate(call.bind(inputs, attrs, [])):
            values = [mapped(value, real) for value in given]
            if "ranges" in parameter.type.names:
                values = [index_maps.ranges(value) for value in values]
            value = values if parameter.spread else values[0]
            if not parameter.name:
                positional += values
            elif number == 0:  # TVM prints a first keyword that get_output_blocks does not take.
                positional.append(value)
            else:
                keywords[parameter.name] = value
        return getattr(sch, call.method)(*positional, **keywords)
