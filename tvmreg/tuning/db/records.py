"""One tuning record: its workload's number, its trace, timings, target and arguments."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tvmreg.base.data import INT_MAX
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.releases import NEWEST, OLDEST
from tvmreg.base.wording import counted, series, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.signatures.infos import DTYPE
from tvmreg.tuning.db.lines import Entry, dumps
from tvmreg.tuning.db.targets import Recorded, read_target
from tvmreg.tuning.db.workloads import digest
from tvmreg.tuning.reading import Reader, Steps, key_of
from tvmreg.tuning.trace import POSTPROC, foreign_maps

T = TypeVar("T")

# The seconds that TVM notes for a run that failed.
FAILED = 1e10


class Record(NamedTuple):
    """`seconds` is the mean, or None without a run that worked. `parts` follow the workload."""

    line: int
    workload: int
    seconds: float | None
    target: Recorded
    parts: list[Any]
    # The line from the comma after the workload's number on.
    tail: str
    is_empty: bool

    def text(self, workload: int) -> str:
        return f"[{workload}{self.tail}"

    def rank(self) -> tuple[bool, bool, float]:
        """As TVM's queries order them. Those that it skips come last, failed runs the very last."""
        if self.seconds is None:
            return True, bool(self.parts[1]), 0.0
        return False, self.is_empty, self.seconds

    def identity(self, workload: int) -> bytes:
        trace, timings, _, args = self.parts
        timings = timings and list(map(float, timings))
        return digest([workload, trace, timings, self.target.fingerprint, args])


class Read(NamedTuple):
    """A record, unless it is damaged. `mended` is right again in its text; `findings` remain."""

    record: Record | None
    findings: list[Finding]
    mended: list[Finding]


class Records:
    """Reads the records of a database with this many workloads, which this version wrote."""

    def __init__(self, catalog: Catalog, workloads: int, release: int | None, version: str) -> None:
        self._catalog = catalog
        self._workloads = workloads
        self._release = release
        # A build from between two releases may still write the earlier one's forms.
        self._forms = NEWEST if release is None else release - ("dev" in version)
        self._traces = Reader(catalog, self._forms)
        self._known: dict[tuple[str, bytes], Any] = {}

    def read(self, entry: Entry) -> Read:
        report, mended = Report(), []
        try:
            workload, parts = self._split(entry.data)
            trace, timings, written, args = parts
            steps = self._traces.read(trace, report)
            seconds = _mean(timings)
            target = self._once("target", written, self._target)
            self._once("args", args, partial(_check_args, self._forms < NEWEST))
        except ConfigError as error:
            return Read(None, report.findings + entry.refused(error), [])
        self._judge(steps, report)
        if report.failed:
            return Read(None, report.findings, [])
        is_empty = not trace[0] or trace[0][0][0] == POSTPROC
        if is_empty and seconds is not None:
            message = f"it has no instruction before {POSTPROC}, so TVM's queries skip it"
            report.add("warning", "bad-trace", ("instructions",), message)
        if target.problem:
            report.adopt([target.problem], ("target",))
        if old := sorted({i.row[0] for i in steps.instructions if i.is_outdated}):
            parts = [[[i.native for i in steps.instructions], trace[1]], *parts[1:]]
            mended.append(self._outdated(f"an older form of {series(old, 'and')}", "instructions"))
        if target.flags and self._forms >= OLDEST:
            parts = [*parts[:2], target.table, args]
            mended.append(self._outdated(f"{series(target.flags, 'and')} on a target", "target"))
        tail = f",{dumps(parts)}]" if mended else entry.text[entry.text.index(",") :]
        record = Record(entry.line, workload, seconds, target, parts, tail, is_empty)
        return Read(record, report.findings, mended)

    def _split(self, data: Any) -> tuple[int, list[Any]]:
        if type(data) is not list or list(map(type, data)) != [int, list] or len(data[1]) != 4:
            message = f"expected [workload, [trace, run_secs, target, args]], got {show(data)}"
            raise refusal("bad-record", message)
        if not 0 <= data[0] < self._workloads:
            known = f"the database has {counted(self._workloads, 'workload')}, counted from 0"
            hint = "If a workload's line was deleted, put [] there: it renumbered those after it."
            raise refusal("bad-record", f"there is no workload {show(data[0])}: {known}", hint)
        return data[0], data[1]

    def _once(self, what: str, data: Any, read: Callable[[Any], T]) -> T:
        key = what, key_of(data)
        if key not in self._known:
            if len(self._known) > 2000:
                self._known.clear()
            self._known[key] = read(data)
        known: T = self._known[key]
        return known

    def _target(self, written: Any) -> Recorded:
        return read_target(self._catalog, self._forms, written)

    def _judge(self, steps: Steps, report: Report) -> None:
        """What a trace may be on its own, but not in a database."""
        for position, instruction in enumerate(steps.instructions):
            if not (instruction.is_special and (kind := instruction.kind)):
                continue
            path = ("instructions", position)
            if instruction.samples and position not in steps.decisions:
                message = f"{kind.name} has no decision, so TVM draws one that was never timed"
                report.add("warning", "bad-decision", path, message)
            if not kind.definition.stock:
                message = f"{kind.name} is from {kind.plugin}, so stock TVM cannot load this file"
                report.add("warning", "unknown-instruction", path, message)
            if instruction.maps and self._release is not None:
                report.findings += foreign_maps([(position, instruction)], self._release, "error")

    def _outdated(self, what: str, path: str) -> Finding:
        message = f"TVM 0.{self._release or NEWEST} wrote the workloads, and cannot load {what}"
        return Finding("old-form", "error", message, path=path)


def _mean(timings: Any) -> float | None:
    if timings is None:
        return None
    if type(timings) is not list:
        message = f"expected a list of seconds or null, got {show(timings)}"
        raise refusal("bad-record", message, path=("run_secs",))
    for seconds in timings:
        # TVM cannot read a number that is too small for a double's full precision.
        if type(seconds) not in (float, int) or not (seconds == 0 or 1e-307 < seconds <= INT_MAX):
            raise refusal(
                "bad-record", f"{show(seconds)} is no time in seconds", path=("run_secs",)
            )
    return math.fsum(timings) / len(timings) if timings.count(FAILED) < len(timings) else None


def _check_args(is_old: bool, args: Any) -> None:
    """Older releases had other names for some data types."""
    if args is not None and type(args) is not list:
        raise refusal("bad-record", f"expected a list or null, got {show(args)}", path=("args",))
    for number, arg in enumerate(args or ()):
        if not (
            type(arg) is list
            and list(map(type, arg)) == [str, str, list]
            and arg[0] == "TENSOR"
            and (
                DTYPE.fullmatch(arg[1])
                or arg[1].startswith("custom[")
                or (is_old and "_float" in arg[1])
            )
            and all(type(size) is int and abs(size) <= INT_MAX for size in arg[2])
        ):
            message = f'expected ["TENSOR", data type, shape], got {show(arg)}'
            raise refusal("bad-record", message, path=("args", number))
