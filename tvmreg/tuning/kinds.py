"""A kind of instruction at work: its plugin's functions, or else what follows from its call."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tvmreg.base import guard
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import show
from tvmreg.bridge import index_maps
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.instructions import InstructionKindDef
from tvmreg.tuning import calls
from tvmreg.tuning.values import mapped, read_input


class Kind:
    """Its methods take an instruction's JSON, of which a plugin gets only copies."""

    def __init__(self, declared: Declared[InstructionKindDef]) -> None:
        self.plugin = declared.plugin
        self.definition: InstructionKindDef = declared.definition
        self.name = self.definition.name
        self.functions = self.definition.functions
        try:
            self.call = calls.parse(self.definition.call) if self.definition.call else None
        except ValueError as error:
            raise self.fault(f"the call of {self.name} is invalid: {error}") from None

    def fault(self, what: str) -> ConfigError:
        return guard.fault(self.plugin, what)

    def run(self, what: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """A ValueError refuses the instruction."""
        try:
            return guard.call(
                self.plugin, f"{what} of {self.name}", function, *arguments, may_refuse=True
            )
        except ConfigError as error:
            raise ConfigError(
                replace(f, code="bad-instruction", hint="") if f.code == "refused-config" else f
                for f in error.findings
            ) from error.__cause__

    def attrs(self, written: Any) -> Any:
        read = self.functions.get("attrs_from_json")
        return self.run("attrs_from_json", read, thaw(written)) if read else thaw(written)

    def _given(self, what: str, row: list[Any], decision: Any) -> Any:
        _, inputs, attrs, outputs = row
        arguments = thaw(inputs), self.attrs(attrs), thaw(decision), list(outputs)
        return self.run(what, self.functions[what], *arguments)

    def _call(self, instead_of: str) -> calls.Call:
        if self.call is None:
            raise self.fault(f"the instruction {self.name} has neither {instead_of} nor a call")
        return self.call

    def check(self, row: list[Any], decision: Any) -> None:
        if decision is not None and self.call:
            self.call.check_decision(decision)
        if "check" in self.functions:
            self._given("check", row, decision)

    def as_python(self, row: list[Any], decision: Any) -> str:
        if "as_python" not in self.functions:
            inputs, attrs = read_input(row[1], ()), self.attrs(row[2])
            return self._call("as_python").as_python(inputs, attrs, decision, row[3])
        line = self._given("as_python", row, decision)
        if not isinstance(line, str):
            raise self.fault(f"as_python of {self.name} must return text, not {show(line)}")
        return line

    def apply(self, sch: Any, row: list[Any], decision: Any, real: Callable[[Any], Any]) -> Any:
        """`real` gives TVM's object for a variable or an index map. Raises what TVM raises."""
        inputs, attrs = read_input(thaw(row[1]), ()), self.attrs(row[2])
        if apply := self.functions.get("apply_to_schedule"):
            return apply(sch, mapped(inputs, real), attrs, thaw(decision))
        call = self._call("apply_to_schedule")
        arguments: list[Any] = []
        keywords = {} if decision is None else {"decision": thaw(decision)}
        for number, (parameter, given) in enumerate(call.bind(inputs, attrs, [])):
            value: Any = mapped(given, real)
            if "ranges" in parameter.type.names:
                value = index_maps.ranges(value)
            # TVM prints a first keyword that get_output_blocks does not take.
            if parameter.name and number:
                keywords[parameter.name] = value
            elif parameter.spread and not parameter.name:
                arguments += value
            else:
                arguments.append(value)
        return getattr(sch, call.method)(*arguments, **keywords)
