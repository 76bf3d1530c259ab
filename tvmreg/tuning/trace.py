"""The Trace value."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError, Finding, Report, Severity, refusal
from tvmreg.base.releases import NEWEST
from tvmreg.base.wording import counted, describe_error, printable
from tvmreg.bridge import index_maps
from tvmreg.bridge.tvm_targets import installed_release, to_plain
from tvmreg.catalog.catalog import Catalog
from tvmreg.registry import Registry, default
from tvmreg.tuning.index_maps import IndexMap
from tvmreg.tuning.instructions import Instruction
from tvmreg.tuning.kinds import Kind
from tvmreg.tuning.reading import Reader, Steps, placed
from tvmreg.tuning.values import Variable, leaves, mapped, read_input

POSTPROC = "EnterPostproc"


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A checked list of schedule instructions, with their decisions. `from_json` makes one."""

    findings: tuple[Finding, ...]
    _steps: Steps
    _catalog: Catalog

    @classmethod
    def from_json(cls, obj: Any, *, registry: Registry | None = None) -> "Trace":
        """Read TVM's `[instructions, decisions]`, as any release wrote it. Raises ConfigError."""
        if hasattr(obj, "as_json"):
            raise refusal("bad-trace", "expected a trace's JSON", "Pass trace.as_json().")
        return read_trace((registry or default()).catalog, to_plain(obj))

    def as_json(self) -> list[Any]:
        """New JSON-ready lists, in the newest release's form."""
        instructions, decisions = self._steps
        rows: list[Any] = thaw([[i.row for i in instructions], sorted(decisions.items())])
        return rows

    def as_python(self) -> list[str]:
        """One line for each instruction: a call on a Schedule named `sch`."""
        return [kind.as_python(i.row, decision) for _, kind, i, decision in self._each()]

    def simplified(self, remove_postproc: bool = False) -> "Trace":
        """Without the pure instructions whose outputs nothing uses, and numbered anew.

        `remove_postproc` first cuts it at EnterPostproc.
        """
        steps = list(self._each())
        if remove_postproc:
            del steps[next((n for n, kind, _, _ in steps if kind.name == POSTPROC), len(steps)) :]
        used: set[str] = set()
        kept = []
        for _, kind, instruction, decision in reversed(steps):
            if not kind.definition.is_pure or used.intersection(instruction.row[3]):
                kept.append((instruction, decision))
                for value in leaves(read_input(instruction.row[1], ())):
                    used.update(value.free if type(value) is IndexMap else ())
                used.update(name for name, _ in instruction.needs)
        kept.reverse()
        decisions = [[n, decision] for n, (_, decision) in enumerate(kept) if decision is not None]
        return read_trace(self._catalog, [_renumbered([i for i, _ in kept]), decisions])

    def apply_to_schedule(self, sch: Any) -> None:
        """Replay it on a real Schedule. Raises ConfigError for an instruction that TVM refuses."""
        instructions = self._steps.instructions
        if any(instruction.maps for instruction in instructions):
            for finding in foreign_maps(enumerate(instructions), installed_release(), "error"):
                raise ConfigError([finding])
        values: dict[str, Any] = {}

        def real(value: Any) -> Any:
            if type(value) is IndexMap:
                sampled = {name: values[name] for name in value.free if name in values}
                return index_maps.index_map(value.text, sampled)
            return values[value] if type(value) is Variable else value

        for position, kind, instruction, decision in self._each():
            names = instruction.row[3]
            try:
                made = _listed(kind.apply(sch, instruction.row, decision, real))
                if len(made) != len(names):
                    message = f"it made {counted(len(made), 'output')} here, not {len(names)}"
                    raise refusal("replay-failed", message, "Is this the trace's own workload?")
            except Exception as error:
                findings = getattr(error, "findings", None) or [_refused(error)]
                where = ("instructions", position)
                raise ConfigError(placed(findings, instruction.row, where)) from error
            values.update(zip(names, made, strict=True))

    def _each(self) -> Iterator[tuple[int, Kind, Instruction, Any]]:
        for position, instruction in enumerate(self._steps.instructions):
            assert instruction.kind
            yield position, instruction.kind, instruction, self._steps.decisions.get(position)

    def __eq__(self, other: object) -> bool:
        return self.as_json() == other.as_json() if isinstance(other, Trace) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(kind.name for _, kind, _, _ in self._each()))

    def __deepcopy__(self, _: object = None) -> "Trace":
        return self

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace.from_json, (self.as_json(),)

    def __repr__(self) -> str:
        return f"Trace({printable(json.dumps(self.as_json()), 200)})"


def read_trace(catalog: Catalog, data: Any) -> Trace:
    report = Report()
    with report.gathering():
        steps = Reader(catalog, NEWEST).read(data, report)
    notes = foreign_maps(enumerate(steps.instructions), NEWEST, "note")
    return Trace((*report.findings, *notes), steps, catalog)


def foreign_maps(
    instructions: Iterable[tuple[int, Instruction]], release: int, severity: Severity
) -> Iterator[Finding]:
    """A finding on each instruction with an index map that this release cannot load."""
    for position, instruction in instructions:
        for found in instruction.maps:
            if found.release not in (release, None):
                message = f"TVM {found.version} wrote its index map, and 0.{release} cannot load it"
                hint = "To carry it over, run the trace's Python, which spells the map out."
                finding = Finding("other-release", severity, message, hint)
                yield from placed([finding], instruction.row, ("instructions", position))
                break


def _renumbered(instructions: list[Instruction]) -> list[Any]:
    """Each variable is the letter of its sort and a number from one counter, if it has a sort."""
    names: dict[str, str] = {}
    outputs = ((name, dict(i.makes).get(name)) for i in instructions for name in i.row[3])
    for number, (name, sort) in enumerate(outputs):
        names[name] = f"{sort}{number}" if sort else name
    taken = set(names.values())

    def renamed(written: Any) -> Any:
        value = read_input(written, ())
        if type(value) is IndexMap:
            return value.renamed(names, taken)
        return names[value] if type(value) is Variable else written

    rows = (instruction.row for instruction in instructions)
    return [
        [k, mapped(ins, renamed), attrs, [names[n] for n in out]] for k, ins, attrs, out in rows
    ]


def _listed(result: Any) -> list[Any]:
    is_list = isinstance(result, list | tuple) or type(result).__name__ == "Array"
    return list(result) if is_list else [] if result is None else [result]


def _refused(error: Exception) -> Finding:
    # A ScheduleError prints the whole module before it says what is wrong.
    _, is_long, cause = str(error).rpartition("Error message: ")
    message = printable(" ".join(cause.split()), 500) if is_long else describe_error(error)
    return Finding("replay-failed", "error", message)
