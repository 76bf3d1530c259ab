"""The Trace value."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tvmreg.base.data import Json, thaw
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.releases import NEWEST
from tvmreg.base.wording import counted, describe_error, printable
from tvmreg.bridge import index_maps
from tvmreg.bridge.tvm_targets import installed_release, to_plain
from tvmreg.catalog.catalog import Catalog
from tvmreg.registry import Registry, default
from tvmreg.tuning.index_maps import IndexMap
from tvmreg.tuning.instruction_kinds import InstructionKind
from tvmreg.tuning.instructions import Instruction
from tvmreg.tuning.operands import Variable, maps_in, read_input, read_inputs
from tvmreg.tuning.trace_reader import POSTPROC, TraceContents, TraceReader, foreign_maps, placed


class _TraceStep(NamedTuple):
    """An instruction of a sound trace, where each has a kind."""

    kind: InstructionKind
    instruction: Instruction
    decision: Json


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A checked list of schedule instructions, with their decisions. `from_json` makes one.

    Older traces are brought up to date, so that `GetBlock` becomes `GetSBlock`, for example. Three
    changes have no upgrade: `SetAxisSeparator` went in 0.26, `CacheIndex` changed in 0.12, and
    `PadEinsum` pads to a multiple since 0.13.

    `findings` has the warnings, and a note on each index map that an older release wrote. To carry
    such a map over, run the lines of `as_python` after `from tvm.script import tirx as T`. Like
    TVM, that prints `get_output_blocks(block=...)`, though the method takes `scope_block`.

    Unlike TVM, `simplified` sees uses inside lists and index maps, and `as_python` escapes text and
    prints `DecomposePadding`. If `apply_to_schedule` fails, the earlier instructions stay applied.
    """

    findings: tuple[Finding, ...]
    _steps: TraceContents
    _catalog: Catalog

    @classmethod
    def from_json(cls, obj: object, *, registry: Registry | None = None) -> "Trace":
        """Read TVM's `[instructions, decisions]`, as any release wrote it. Raises ConfigError."""
        if hasattr(obj, "as_json"):
            raise refusal("bad-trace", "expected a trace's JSON", "Pass trace.as_json().")
        return read_trace((registry or default()).catalog, to_plain(obj))

    def as_json(self) -> list[Any]:
        """New JSON-ready lists, in the newest release's form."""
        instructions, decisions = self._steps
        return [thaw([i.row for i in instructions]), thaw(sorted(decisions.items()))]

    def as_python(self) -> list[str]:
        """One line for each instruction: a call on a Schedule named `sch`."""
        return [kind.as_python(i.row, decision) for kind, i, decision in self._each_step()]

    def simplified(self, remove_postproc: bool = False) -> "Trace":
        """A copy without the pure instructions whose outputs are unused, with variables renumbered.

        With `remove_postproc`, the trace is first cut at EnterPostproc.
        """
        steps = []
        for step in self._each_step():
            if remove_postproc and step.kind.name == POSTPROC:
                break
            steps.append(step)
        kept = _without_unused(steps)
        decisions = [[n, step.decision] for n, step in enumerate(kept) if step.decision is not None]
        rows = _renumbered([step.instruction for step in kept])
        return read_trace(self._catalog, [rows, decisions])

    def apply_to_schedule(self, sch: object) -> None:
        """Replay it on a real Schedule. Raises ConfigError for an instruction that TVM refuses."""
        instructions = self._steps.instructions
        if any(instruction.maps for instruction in instructions):
            foreign = foreign_maps(enumerate(instructions), installed_release(), "error")
            if foreign:
                raise ConfigError([foreign[0]])
        values: dict[str, object] = {}

        def real(value: object) -> object:
            if type(value) is IndexMap:
                sampled = {name: values[name] for name in value.free if name in values}
                return index_maps.index_map(value.text, sampled)
            return values[value] if type(value) is Variable else value

        for position, (kind, instruction, decision) in enumerate(self._each_step()):
            row = instruction.row
            try:
                made = _listed(kind.apply(sch, row, decision, real))
                if len(made) != len(row.outputs):
                    message = f"it made {counted(len(made), 'output')} here, not {len(row.outputs)}"
                    raise refusal("replay-failed", message, "Is this the trace's own workload?")
            except Exception as error:
                findings = getattr(error, "findings", None) or [_refused(error)]
                raise ConfigError(placed(findings, row.name, ("instructions", position))) from error
            values.update(zip(row.outputs, made, strict=True))

    def _each_step(self) -> Iterator[_TraceStep]:
        instructions, decisions = self._steps
        for position, instruction in enumerate(instructions):
            assert instruction.kind
            yield _TraceStep(instruction.kind, instruction, decisions.get(position))

    def __eq__(self, other: object) -> bool:
        return self.as_json() == other.as_json() if isinstance(other, Trace) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(step.kind.name for step in self._each_step()))

    def __deepcopy__(self, _: object = None) -> "Trace":
        return self

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[object, ...]:
        return Trace.from_json, (self.as_json(),)

    def __repr__(self) -> str:
        return f"Trace({printable(json.dumps(self.as_json()), 200)})"


def read_trace(catalog: Catalog, data: Json) -> Trace:
    report = Report()
    with report.gathering():
        contents = TraceReader(catalog, NEWEST).read(data, report)
    notes = foreign_maps(enumerate(contents.instructions), NEWEST, "note")
    return Trace((*report.findings, *notes), contents, catalog)


def _without_unused(steps: list[_TraceStep]) -> list[_TraceStep]:
    used: set[str] = set()
    kept = []
    for step in reversed(steps):
        row = step.instruction.row
        if step.kind.definition.is_pure and used.isdisjoint(row.outputs):
            continue
        kept.append(step)
        used.update(name for name, _ in step.instruction.needs)
        for index_map in maps_in(read_inputs(row.inputs)):
            used.update(index_map.free)
    kept.reverse()
    return kept


def _renumbered(instructions: list[Instruction]) -> list[Json]:
    """Each variable is the letter of its sort and a number from one counter, if it has a sort."""
    names: dict[str, str] = {}
    number = 0
    for instruction in instructions:
        sorts = dict(instruction.makes)
        for name in instruction.row.outputs:
            sort = sorts.get(name)
            names[name] = f"{sort}{number}" if sort else name
            number += 1
    taken = set(names.values())

    def renamed(written: Json) -> Json:
        if type(written) is list:
            return [renamed(item) for item in written]
        value = read_input(written)
        if type(value) is IndexMap:
            return value.renamed(names, taken)
        return names[value] if type(value) is Variable else written

    rows: list[Json] = []
    for instruction in instructions:
        row = instruction.row
        outputs = [names[name] for name in row.outputs]
        rows.append([row.name, renamed(row.inputs), row.attrs, outputs])
    return rows


def _listed(result: Any) -> list[object]:
    """The outputs among what a method of TVM's Schedule returned."""
    if isinstance(result, list | tuple) or type(result).__name__ == "Array":
        return list(result)
    return [] if result is None else [result]


def _refused(error: Exception) -> Finding:
    # A ScheduleError prints the whole module before it says what is wrong.
    _, is_long, cause = str(error).rpartition("Error message: ")
    message = printable(" ".join(cause.split()), 500) if is_long else describe_error(error)
    return Finding("replay-failed", "error", message)
