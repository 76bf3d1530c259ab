"""One tuning record: its workload's number, its trace, timings, target and arguments."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from tvmreg.base.data import INT_MAX, Json
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.releases import NEWEST, OLDEST
from tvmreg.base.wording import counted, series, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.signatures.infos import DTYPE
from tvmreg.tuning.db.lines import Flaw, JsonLine, dumps, mendable
from tvmreg.tuning.db.recorded_targets import Recorded, read_target
from tvmreg.tuning.db.workloads import digest
from tvmreg.tuning.json_data import key_of
from tvmreg.tuning.trace_reader import POSTPROC, TraceContents, TraceReader, foreign_maps

T = TypeVar("T")

# The seconds that TVM notes for a run that failed.
FAILED = 1e10

# The codes that say that a record's own data is wrong, even in a warning.
_DAMAGE = frozenset(
    {"bad-trace", "bad-instruction", "bad-decision", "bad-variable", "bad-choice", "bad-value"}
)


class TensorArgument(NamedTuple):
    """An argument of a workload. `sort` is always `TENSOR`."""

    sort: str
    dtype: str
    shape: list[int]


class RecordParts(NamedTuple):
    """The JSON that follows a record's workload."""

    trace: Json = None
    run_secs: Sequence[float] | None = None
    target: Json = None
    args: Sequence[TensorArgument] | None = None


class Rank(NamedTuple):
    """As TVM's queries order records. Those that it skips come last, failed runs the very last."""

    is_untimed: bool
    is_failed_or_empty: bool
    seconds: float


class Record(NamedTuple):
    """`seconds` is the mean, or None without a run that worked."""

    line: int
    workload: int
    seconds: float | None
    target: Recorded
    parts: RecordParts
    # The line from the comma after the workload's number on.
    tail: str
    is_empty: bool

    def text(self, workload: int) -> str:
        return f"[{workload}{self.tail}"

    def rank(self) -> Rank:
        if self.seconds is None:
            return Rank(True, bool(self.parts.run_secs), 0.0)
        return Rank(False, self.is_empty, self.seconds)

    def identity(self, workload: int) -> bytes:
        trace, run_secs, _, args = self.parts
        if run_secs is not None:
            run_secs = list(map(float, run_secs))
        return digest([workload, trace, run_secs, self.target.meaning, args])


class ReadRecord(NamedTuple):
    """A line's record, unless that is damaged, and what is wrong with the line."""

    record: Record | None
    flaws: list[Flaw]


class _Remembering(Generic[T]):
    """Reads equal data once, since most records share their target and their arguments."""

    def __init__(self, read: Callable[[Json], T]) -> None:
        self._read = read
        self._known: dict[bytes, T] = {}

    def read(self, data: Json) -> T:
        key = key_of(data)
        if key not in self._known:
            if len(self._known) > 2000:
                self._known.clear()
            self._known[key] = self._read(data)
        return self._known[key]


class Records:
    """Reads the records of a database with this many workloads, which this version wrote.

    None stands for workloads that are not at hand.
    """

    def __init__(
        self, catalog: Catalog, workloads: int | None, release: int | None, version: str
    ) -> None:
        self._workloads = workloads
        self._release = release
        if release is None:
            self._forms = NEWEST
        elif "dev" in version:
            # A build from between two releases may still write the earlier one's forms.
            self._forms = release - 1
        else:
            self._forms = release
        self._traces = TraceReader(catalog, self._forms, may_be_newer="dev" in version)
        self._targets = _Remembering(partial(read_target, catalog, self._forms))
        self._args = _Remembering(partial(_read_args, self._forms < NEWEST))

    def read(self, entry: JsonLine) -> ReadRecord:
        report = Report()
        try:
            workload, (trace, timings, table, args) = self._split(entry.data)
            contents = self._traces.read(trace, report)
            run_secs = _read_timings(timings)
            target = self._targets.read(table)
            parts = RecordParts(trace, run_secs, table, self._args.read(args))
        except ConfigError as error:
            return ReadRecord(
                None, _flaws(entry, report.findings + entry.refused(error), loses=True)
            )
        self._judge(contents, report)
        if report.failed:
            return ReadRecord(None, _flaws(entry, report.findings, loses=True))
        seconds = _mean(run_secs)
        is_empty = not contents.instructions or contents.instructions[0].row.name == POSTPROC
        if is_empty and seconds is not None:
            message = f"it has no instruction before {POSTPROC}, so TVM's queries skip it"
            report.add("warning", "bad-trace", ("instructions",), message)
        if target.problem:
            report.adopt([target.problem], ("target",))
        flaws = _flaws(entry, report.findings, loses=False)
        parts, mended = self._mended(parts, contents, target)
        for finding in mended:
            flaws.append(mendable(Flaw(entry.line, finding)))
        tail = f",{dumps(parts)}]" if mended else entry.text[entry.text.index(",") :]
        return ReadRecord(
            Record(entry.line, workload, seconds, target, parts, tail, is_empty), flaws
        )

    def _split(self, data: Json) -> tuple[int, list[Json]]:
        match data:
            case [workload, list(parts)] if type(workload) is int and len(parts) == 4:
                self._check_workload(workload)
                return workload, parts
        message = f"expected [workload, [trace, run_secs, target, args]], got {show(data)}"
        raise refusal("bad-record", message)

    def _check_workload(self, number: int) -> None:
        if self._workloads is not None and not 0 <= number < self._workloads:
            known = f"the database has {counted(self._workloads, 'workload')}, counted from 0"
            hint = "If a workload's line was deleted, put [] there: it renumbered those after it."
            raise refusal("bad-record", f"there is no workload {show(number)}: {known}", hint)

    def _judge(self, contents: TraceContents, report: Report) -> None:
        """What a trace may be on its own, but not in a database."""
        for position, instruction in enumerate(contents.instructions):
            if not instruction.is_special:
                continue
            kind, path = instruction.kind, ("instructions", position)
            assert kind  # Only an instruction that was read can be special.
            if instruction.samples and position not in contents.decisions:
                message = f"{kind.name} has no decision, so TVM draws one that was never timed"
                report.add("warning", "bad-decision", path, message)
            if not kind.definition.stock:
                message = f"{kind.name} is from {kind.plugin}, so stock TVM cannot load this file"
                report.add("warning", "unknown-instruction", path, message)
            if instruction.maps and self._release is not None:
                report.findings += foreign_maps([(position, instruction)], self._release, "error")

    def _mended(
        self, parts: RecordParts, contents: TraceContents, target: Recorded
    ) -> tuple[RecordParts, list[Finding]]:
        """The parts in the forms of the database's release, and what was older than those."""
        mended: list[Finding] = []
        if self._workloads is None:  # Nothing says which release it is for.
            return parts, mended
        if old := sorted({i.row.name for i in contents.instructions if i.is_outdated}):
            rows = [list(instruction.native) for instruction in contents.instructions]
            decisions = [list(pair) for pair in contents.decisions.items()]
            parts = parts._replace(trace=[rows, decisions])
            mended.append(self._outdated(f"an older form of {series(old, 'and')}", "instructions"))
        if target.flags and self._forms >= OLDEST:
            parts = parts._replace(target=target.table)
            mended.append(self._outdated(f"{series(target.flags, 'and')} on a target", "target"))
        return parts, mended

    def _outdated(self, what: str, key: str) -> Finding:
        message = f"TVM 0.{self._release or NEWEST} wrote the workloads, and cannot load {what}"
        return Finding("old-form", "error", message).at((key,))


def _flaws(entry: JsonLine, findings: list[Finding], loses: bool) -> list[Flaw]:
    return [Flaw(entry.line, f, loses, is_damage=f.code in _DAMAGE) for f in findings]


def _read_timings(timings: Json) -> list[float] | None:
    if timings is None:
        return None
    if type(timings) is not list:
        message = f"expected a list of seconds or null, got {show(timings)}"
        raise refusal("bad-record", message, path=("run_secs",))
    return list(map(_read_seconds, timings))


def _read_seconds(seconds: Json) -> float:
    if isinstance(seconds, int | float) and not isinstance(seconds, bool):
        # TVM cannot read a number that is too small for a double's full precision.
        is_readable = seconds == 0 or 1e-307 < seconds <= INT_MAX
        if is_readable:
            return seconds
    raise refusal("bad-record", f"{show(seconds)} is no time in seconds", path=("run_secs",))


def _mean(run_secs: list[float] | None) -> float | None:
    if run_secs is None or run_secs.count(FAILED) == len(run_secs):
        return None
    return math.fsum(run_secs) / len(run_secs)


def _read_args(is_old: bool, args: Json) -> list[TensorArgument] | None:
    if args is None:
        return None
    if type(args) is not list:
        raise refusal("bad-record", f"expected a list or null, got {show(args)}", path=("args",))
    return [_read_tensor(is_old, arg, number) for number, arg in enumerate(args)]


def _read_tensor(is_old: bool, arg: Json, number: int) -> TensorArgument:
    match arg:
        case ["TENSOR", str(dtype), list(shape)] if _is_dtype(is_old, dtype):
            if all(type(size) is int and abs(size) <= INT_MAX for size in shape):
                return TensorArgument("TENSOR", dtype, shape)
    message = f'expected ["TENSOR", data type, shape], got {show(arg)}'
    raise refusal("bad-record", message, path=("args", number))


def _is_dtype(is_old: bool, dtype: str) -> bool:
    if DTYPE.fullmatch(dtype) or dtype.startswith("custom["):
        return True
    return is_old and "_float" in dtype  # Older releases had other names for some data types.
