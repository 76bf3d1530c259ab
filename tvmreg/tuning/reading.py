"""Reading whole traces: their variables and their decisions."""

import marshal
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from tvmreg.base import paths
from tvmreg.base.data import too_deep
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.wording import printable, series, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.tuning.instructions import Instruction, Instructions
from tvmreg.tuning.values import check_data

_MOST_ERRORS = 20
_WORDS = {"b": "a block", "l": "a loop", "v": "a sampled value"}
# A bound on the bytes that the reader remembers, and about what Python adds to each thing.
_MEMORY, _PER_INSTRUCTION, _PER_DECISION = 30 * 2**20, 2000, 100


class Steps(NamedTuple):
    """`decisions` are by the position of their instruction."""

    instructions: list[Instruction]
    decisions: dict[int, Any]


def key_of(data: Any) -> bytes:
    """The cheapest key that tells JSON data apart, 1 from true included."""
    try:
        return marshal.dumps(data, 2)
    except ValueError:
        raise too_deep() from None


def placed(findings: Iterable[Finding], row: Any, path: paths.Steps) -> Iterable[Finding]:
    """Findings on an instruction, with its path and the name of its kind."""
    named = type(row) is list and row and type(row[0]) is str
    for finding in findings:
        is_named = not named or finding.code in ("unknown-instruction", "name-clash")
        message = finding.message if is_named else f"{printable(row[0])}: {finding.message}"
        yield replace(finding.at(path + finding.steps), message=message)


class Reader:
    """Reads traces that `release` wrote. Records share most instructions, so each is read once."""

    def __init__(self, catalog: Catalog, release: int) -> None:
        self._instructions = Instructions(catalog, release)
        self._known: dict[bytes, Instruction] = {}
        self._size = 0

    def read(self, trace: Any, report: Report) -> Steps:
        """Raises ConfigError if it is no trace at all. Other mistakes go to the report."""
        if type(trace) is not list or list(map(type, trace)) != [list, list]:
            raise refusal("bad-trace", f"expected [instructions, decisions], got {show(trace)}")
        instructions, known = [], self._known
        sorts: dict[str, str] = {}
        for position, row in enumerate(trace[0]):
            key = key_of(row)
            instruction = known.get(key) or self._remember(key, row)
            instructions.append(instruction)
            wrong = instruction.report.findings
            for name, allowed in instruction.needs:
                if sorts.get(name, "!") not in allowed:
                    wrong = [*wrong, _misuse(name, sorts.get(name), allowed)]
            for name, sort in instruction.makes:
                if name in sorts:
                    message = f"the variable {show(name)} is made a second time"
                    wrong = [*wrong, Finding("bad-variable", "error", message, path="outputs")]
                sorts[name] = sort
            for index_map in instruction.maps:
                wrong = [*wrong, *map(_captured, sorted(index_map.bound & sorts.keys()))]
            if wrong:
                report.findings += placed(dict.fromkeys(wrong), row, ("instructions", position))
                _stop_if_hopeless(report)
        return Steps(instructions, self._decisions(trace[1], instructions, report))

    def _remember(self, key: bytes, row: Any) -> Instruction:
        self._charge(len(key) + _PER_INSTRUCTION)
        instruction = self._known[key] = self._instructions.read(row)
        return instruction

    def _charge(self, size: int) -> None:
        self._size += size
        if self._size > _MEMORY:
            self._known.clear()
            self._size = 0

    def _decisions(
        self, pairs: list[Any], instructions: list[Instruction], report: Report
    ) -> dict[int, Any]:
        decisions: dict[int, Any] = {}
        for number, pair in enumerate(pairs):
            row = None
            try:
                if (
                    type(pair) is not list
                    or len(pair) != 2
                    or type(pair[0]) is not int
                    or None in pair
                ):
                    raise refusal(
                        "bad-decision", f"expected [position, decision], got {show(pair)}"
                    )
                position, decision = pair
                if not 0 <= position < len(instructions):
                    raise refusal(
                        "bad-decision",
                        f"there is no instruction {show(position)} among {len(instructions)}",
                        "Positions count from 0. TVM crashes on this.",
                    )
                if position in decisions:
                    raise refusal("bad-decision", f"a second decision for instruction {position}")
                instruction = instructions[position]
                row, decisions[position] = instruction.row, decision
                if instruction.kind and (key := key_of(decision)) not in instruction.takes:
                    check_data(decision, ())
                    instruction.kind.check(row, decision)
                    instruction.takes.add(key)
                    self._charge(len(key) + _PER_DECISION)
            except ConfigError as error:
                found = (
                    replace(f, code="bad-decision") if f.code == "bad-instruction" else f
                    for f in error.findings
                )
                report.findings += placed(found, row, ("decisions", number))
                _stop_if_hopeless(report)
        return decisions


def _stop_if_hopeless(report: Report) -> None:
    if (
        sum(finding.severity == "error" for finding in report.findings[-_MOST_ERRORS:])
        == _MOST_ERRORS
    ):
        raise refusal(
            "over-limit", f"after {_MOST_ERRORS} errors, the rest of the trace is not read"
        )


def _misuse(name: str, sort: str | None, allowed: str) -> Finding:
    if sort is None:
        message = f"the variable {show(name)} is used before any instruction makes it"
        hint = "" if name[1:].isdigit() else "Text in an input needs a second pair of quotes."
        return Finding("bad-variable", "error", message, hint, "inputs")
    message = f"{show(name)} is {_WORDS[sort]}, but it takes {series(_WORDS[s] for s in allowed)}"
    return Finding("bad-variable", "error", message, path="inputs")


def _captured(name: str) -> Finding:
    message = f"its index map has an axis {show(name)}, which TVM takes for the variable so named"
    return Finding("bad-variable", "warning", message, "tvmreg's replay tells the two apart.")
