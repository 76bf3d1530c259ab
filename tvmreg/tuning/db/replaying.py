"""Asking TVM whether each trace fits its workload.

One child loads TVM, and forks a worker for each batch of records. A trace that kills its worker
so costs neither the other records nor a second import.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from tvmreg.base.findings import ConfigError, Finding, first_error, refusal
from tvmreg.base.wording import show
from tvmreg.bridge import compiling, workloads
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.tvm_targets import installed_release
from tvmreg.processes.children import Child, Died, in_parallel
from tvmreg.processes.cores import usable_cores
from tvmreg.processes.programs import time_limit
from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.records import Record
from tvmreg.tuning.trace import Trace, read_trace

_BATCH = 50
_SECONDS_FOR_A_BATCH = 600

_module = cache(workloads.workload_module)


class _Progress(NamedTuple):
    """What the child has done since it last said so. `size` is in bytes of the database."""

    size: int
    fitting: int
    findings: list[Finding]


class Replay:
    """Replays the sound records of a database. `fitting` counts those that TVM took as they are."""

    def __init__(self, database: Database) -> None:
        self._database = Database(database.catalog, database.folder)
        self._seconds = time_limit(_SECONDS_FOR_A_BATCH)
        self._scratch = ""
        self.fitting = 0

    def findings(self, advance: Callable[[int], object]) -> Iterator[Finding]:
        if not hasattr(os, "fork"):
            yield self._not_replayed("missing-tool", "it needs a system that can fork", "Use WSL.")
            return
        with tempfile.TemporaryDirectory() as scratch:
            self._scratch = scratch
            child = Child(self._work, os.path.join(scratch, "log"), leader=True)
            try:
                while progress := child.receive():
                    advance(progress.size)
                    self.fitting += progress.fitting
                    yield from progress.findings
            except Died as death:
                yield self._not_replayed("replay-failed", f"TVM {death}")
            finally:
                child.stop()

    def _not_replayed(self, code: str, cause: str, hint: str = "") -> Finding:
        message = f"the traces were not replayed: {cause}"
        return Finding(code, "error", message, hint, file=self._database.folder)

    def _work(self) -> Iterator[_Progress | None]:
        """This runs in the child. None says that it has come to the end."""
        try:
            yield from self._all_batches()
        except ConfigError as error:
            cause = first_error(error)
            yield _Progress(0, 0, [self._not_replayed(cause.code, cause.message, cause.hint)])
        yield None

    def _all_batches(self) -> Iterator[_Progress]:
        sizes: list[int] = []
        records = (item for item in self._database.scan(sizes.append) if isinstance(item, Record))
        jobs = usable_cores()
        while some := list(islice(records, 4 * jobs * _BATCH)):
            self._prepare(some)
            batches = [some[start : start + _BATCH] for start in range(0, len(some), _BATCH)]
            found = sorted(self._misfits(batches, jobs), key=lambda finding: finding.line or 0)
            yield _Progress(sum(sizes), len(some) - len(found), found)
            sizes.clear()

    def _prepare(self, records: list[Record]) -> None:
        """Load what the workers share. Raises ConfigError if this TVM cannot replay them."""
        try:
            version = compiling.version()
        except ImportError as error:
            raise refusal("missing-tool", str(error)) from None
        stored = self._database.workloads
        if stored.release not in (installed_release(), None):
            message = f"TVM {stored.version} wrote the workloads, and {version} is installed"
            raise refusal("other-release", message, f"Replay them with TVM 0.{stored.release}.")
        if any(f'"{workloads.TENSORIZE}"' in record.tail for record in records):
            workloads.load_intrinsics()

    def _misfits(self, batches: list[list[Record]], jobs: int) -> Iterator[Finding]:
        """At most one finding for each record. A batch that dies is tried again one by one."""
        alone = []
        for batch, result, _ in in_parallel(self._worker, batches, jobs, self._seconds):
            if not isinstance(result, Died):
                yield from result
            elif len(batch) == 1:
                yield self._on(batch[0], Finding("replay-failed", "error", f"TVM {result}"))
            else:
                alone += [[record] for record in batch]
        if alone:
            yield from self._misfits(alone, jobs)

    def _worker(self, batch: list[Record]) -> Child[list[Finding]]:
        def work() -> Iterator[list[Finding]]:
            yield [self._on(record, found) for record in batch if (found := self._misfit(record))]

        log = os.path.join(self._scratch, f"{batch[0].line}.log")
        with suppress(FileNotFoundError):
            os.remove(log)
        return Child(work, log)

    def _misfit(self, record: Record) -> Finding | None:
        workload = self._database.workloads.numbered[record.workload]
        assert workload  # The record of a damaged workload is not sound.
        try:
            sch = workloads.new_schedule(_module(workload.text))
        except Exception as error:
            message = f"TVM cannot load its workload, line {workload.line}: "
            return Finding("replay-failed", "error", message + describe_failure(error))
        try:
            trace = read_trace(self._database.catalog, record.parts.trace)
            trace.apply_to_schedule(sch)
        except ConfigError as error:
            return first_error(error)
        return _changed_decision(trace, workloads.decisions_of(sch))

    def _on(self, record: Record, finding: Finding) -> Finding:
        return replace(finding, file=self._database.record_file, line=record.line, column=1)


def _changed_decision(trace: Trace, made: list[Any]) -> Finding | None:
    """TVM silently mends a tiling that is for a loop of another length."""
    rows, decisions = trace.as_json()
    if len(made) != len(rows):  # A plugin's instruction may stand for any number of TVM's.
        return None
    for position, decision in decisions:
        if made[position] != decision:
            message = (
                f"{rows[position][0]}: the decision {show(decision)} does not fit the workload, "
                f"so TVM takes {show(made[position])}, which was never timed"
            )
            return Finding("bad-decision", "error", message).at(("instructions", position))
    return None
