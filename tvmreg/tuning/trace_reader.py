"""Reading whole traces: their variables and their decisions."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from typing import NamedTuple

from tvmreg.base.data import Json
from tvmreg.base.findings import ConfigError, Finding, Report, Severity, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import printable, series, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.tuning.forms import Pattern, form_of
from tvmreg.tuning.index_maps import IndexMap
from tvmreg.tuning.instructions import Instruction, Instructions
from tvmreg.tuning.json_data import check_data, key_of, keys_of

POSTPROC = "EnterPostproc"

_MOST_ERRORS = 20
_WORDS = {"b": "a block", "l": "a loop", "v": "a sampled value"}
# A bound on the bytes that the reader remembers, and about what Python adds to each thing.
_MEMORY, _PER_INSTRUCTION, _PER_DECISION = 48 * 2**20, 1500, 100


class TraceContents(NamedTuple):
    """What a trace holds. `decisions` are by the position of their instruction."""

    instructions: list[Instruction]
    decisions: dict[int, Json]


class TraceReader:
    """Reads traces that `release` wrote. Records share most forms of instruction."""

    def __init__(self, catalog: Catalog, release: int, may_be_newer: bool = False) -> None:
        self._instructions = Instructions(catalog, release, may_be_newer)
        self._known: dict[bytes, Instruction] = {}
        self._patterns: dict[bytes, Pattern] = {}
        self._size = 0

    def read(self, trace: Json, report: Report) -> TraceContents:
        """Raises ConfigError if it is no trace at all. Other mistakes go to the report."""
        match trace:
            case [list(rows), list(pairs)]:
                instructions = self._rows(rows, report)
                return TraceContents(instructions, self._decisions(pairs, instructions, report))
        raise refusal("bad-trace", f"expected [instructions, decisions], got {show(trace)}")

    def _rows(self, rows: list[Json], report: Report) -> list[Instruction]:
        """This loop is most of the time of `db check`, so it calls little for a sound row."""
        instructions, known = [], self._known
        sorts: dict[str, str] = {}
        for position, key in enumerate(keys_of(rows)):
            instruction = known.get(key) or self._remember(key, rows[position])
            instructions.append(instruction)
            wrong = instruction.report.findings
            for name, allowed in instruction.needs:
                sort = sorts.get(name)
                if sort is None or sort not in allowed:
                    wrong = [*wrong, _misuse(name, sort, allowed)]
            for name, sort in instruction.makes:
                if name in sorts:
                    wrong = [*wrong, _made_again(name)]
                sorts[name] = sort
            if instruction.maps:
                wrong = [*wrong, *_captured(instruction.maps, sorts.keys())]
            if wrong:
                kind_name, path = _kind_name(rows[position]), ("instructions", position)
                report.findings += placed(dict.fromkeys(wrong), kind_name, path)
                _stop_if_hopeless(report)
        return instructions

    def _remember(self, key: bytes, row: Json) -> Instruction:
        self._charge(len(key) + _PER_INSTRUCTION)
        instruction = self._known[key] = self._read_row(row)
        return instruction

    def _read_row(self, row: Json) -> Instruction:
        form = form_of(row)
        if form and form.key in self._patterns:
            return self._patterns[form.key].filled(form)
        instruction = self._instructions.read(row)
        if form and (pattern := Pattern(instruction, form)).holds_for_its_form:
            self._patterns[form.key] = pattern
        return instruction

    def _charge(self, size: int) -> None:
        self._size += size
        if self._size > _MEMORY:
            self._known.clear()
            self._patterns.clear()
            self._size = 0

    def _decisions(
        self, pairs: list[Json], instructions: list[Instruction], report: Report
    ) -> dict[int, Json]:
        decisions: dict[int, Json] = {}
        for number, pair in enumerate(pairs):
            name = None
            try:
                position, decision = _pair(pair, len(instructions))
                if position in decisions:
                    raise refusal("bad-decision", f"a second decision for instruction {position}")
                decisions[position] = decision
                instruction = instructions[position]
                name = instruction.row.name
                if instruction.kind and (key := key_of(decision)) not in instruction.takes:
                    check_data(decision)
                    instruction.kind.check(instruction.row, decision)
                    instruction.takes.add(key)
                    self._charge(len(key) + _PER_DECISION)
            except ConfigError as error:
                found = (
                    replace(f, code="bad-decision") if f.code == "bad-instruction" else f
                    for f in error.findings
                )
                report.findings += placed(found, name, ("decisions", number))
                _stop_if_hopeless(report)
        return decisions


def placed(findings: Iterable[Finding], kind_name: str | None, path: Steps) -> Iterator[Finding]:
    """Findings on an instruction, with its path and the name of its kind."""
    for finding in findings:
        message = finding.message
        names_it_already = finding.code in ("unknown-instruction", "name-clash")
        if kind_name is not None and not names_it_already:
            message = f"{printable(kind_name)}: {message}"
        yield replace(finding.at(path + finding.steps), message=message)


def foreign_maps(
    instructions: Iterable[tuple[int, Instruction]], release: int, severity: Severity
) -> list[Finding]:
    """A finding on each instruction with an index map that this release cannot load."""
    findings: list[Finding] = []
    for position, instruction in instructions:
        for found in instruction.maps:
            if found.release not in (release, None):
                message = f"TVM {found.version} wrote its index map, and 0.{release} cannot load it"
                hint = "To carry it over, run the trace's Python, which spells the map out."
                finding = Finding("other-release", severity, message, hint)
                findings += placed([finding], instruction.row.name, ("instructions", position))
                break
    return findings


def _kind_name(row: Json) -> str | None:
    match row:
        case [str(name), *_]:
            return name
    return None


def _pair(pair: Json, instructions: int) -> tuple[int, Json]:
    """A position among so many instructions, and the decision for it."""
    if type(pair) is list and len(pair) == 2:
        position, decision = pair
        if type(position) is int and decision is not None:
            if 0 <= position < instructions:
                return position, decision
            message = f"there is no instruction {show(position)} among {instructions}"
            raise refusal("bad-decision", message, "Positions count from 0. TVM crashes on this.")
    raise refusal("bad-decision", f"expected [position, decision], got {show(pair)}")


def _stop_if_hopeless(report: Report) -> None:
    latest = report.findings[-_MOST_ERRORS:]
    if len(latest) == _MOST_ERRORS and all(finding.severity == "error" for finding in latest):
        message = f"after {_MOST_ERRORS} errors, the rest of the trace is not read"
        raise refusal("over-limit", message)


def _misuse(name: str, sort: str | None, allowed: str) -> Finding:
    if sort is None:
        message = f"the variable {show(name)} is used before any instruction makes it"
        is_numbered = name[1:].isdigit()
        hint = "" if is_numbered else "Text in an input needs a second pair of quotes."
        return Finding("bad-variable", "error", message, hint).at(("inputs",))
    message = f"{show(name)} is {_WORDS[sort]}, but it takes {series(_WORDS[s] for s in allowed)}"
    return Finding("bad-variable", "error", message).at(("inputs",))


def _made_again(name: str) -> Finding:
    message = f"the variable {show(name)} is made a second time"
    return Finding("bad-variable", "error", message).at(("outputs",))


def _captured(maps: list[IndexMap], variables: Set[str]) -> Iterator[Finding]:
    for index_map in maps:
        for name in sorted(index_map.bound & variables):
            message = (
                f"its index map has an axis {show(name)}, which TVM takes for the variable so named"
            )
            yield Finding(
                "bad-variable", "warning", message, "tvmreg's replay tells the two apart."
            )
