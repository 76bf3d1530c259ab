"""Tuning one build, in rounds.

A round writes a candidate for each of some kernels, checks its numbers, and races all of them at
once against the best forms so far. The promising ones race again, and those that win are kept.
"""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.data import Table
from tvmreg.base.findings import Finding
from tvmreg.bridge.tvm_targets import installed_release
from tvmreg.compiling.tasks import Outcome, Task
from tvmreg.compiling.worker import HeldModel
from tvmreg.devices.code import code_of
from tvmreg.measuring.candidates import Candidate, CandidateMaker, library_of
from tvmreg.measuring.conditions import Conditions
from tvmreg.measuring.connections import Connection
from tvmreg.measuring.sampling import repeats_for
from tvmreg.measuring.subjects import Subject
from tvmreg.measuring.track import Track, Variant
from tvmreg.measuring.tunables import Tunable, kernels_by_symbol, tunables
from tvmreg.processes.lines import Stopped
from tvmreg.running.hardware import fit_of
from tvmreg.running.jobs import Library, NotRun
from tvmreg.running.places import real_place
from tvmreg.tuning.db import appending
from tvmreg.verifying.tolerances import Tolerance

# The first round is short, so that its news comes soon.
_FIRST_ROUND, _LATER_ROUNDS = 2, 10
# A race's seconds for each side, and its fewest pairs of runs.
_HEAT, _FINAL = (0.25, 3), (0.75, 7)
# A candidate must take less than these shares of the time, and in the final win so many pairs.
_PROMISING, _WINNING, _PAIRS_TO_WIN = 0.98, 0.98, 0.7


class Goal(NamedTuple):
    """The folder for the records, and when to end, as `time.time` counts."""

    database: str
    deadline: float


def tuned(
    conditions: Conditions, goal: Goal, held: HeldModel, task: Task, folder: str, log: str
) -> Iterator[Outcome]:
    """It belongs in a child process, whose errors go to `log`. Raises NotRun or ConfigError."""
    job, database = task.job, goal.database
    code = code_of(held.catalog, job.build, job.needs)
    if code.accelerators or not job.linker:
        raise NotRun("tune searches only for a CPU", "TVM's own tuner can write records for it.")
    fit, host = fit_of(held.catalog, code, conditions.via), code.host.target or job.build.host
    threads = conditions.threads or fit.threads_for(host)
    subject = Subject(held.catalog, job, held.mod, conditions.inputs, folder)
    appending.require_sound(held.catalog, database, installed_release())
    subject.require_a_fit_executor()
    trace, functions = subject.trace(), kernels_by_symbol(subject.lowered)
    names = {call.name for call in trace.calls}
    if not names:
        raise NotRun("the model has no kernel that runs without TVM's runtime")
    kernels = {name: functions[name] for name in sorted(names)}
    path = library_of(subject, kernels, held.jobs)
    library = Library(path, code, host, job.link.triple, job.link.sysroot, None)
    place = real_place(held.catalog, library, conditions.via, folder, is_timed=True)
    connection = Connection(library, place, log)
    with connection.explaining():
        track = Track(connection, trace, path, threads)
        seconds = np.median(track.race([], [], _pairs(track, _HEAT)), axis=(0, 1))
        appending.append(database, [])  # So that an unwritable folder costs no search.
        search = _Search(
            subject, track, tunables(subject, trace, seconds, threads), database, held.jobs
        )
        for news in search.rounds(goal.deadline, float(seconds.sum())):
            yield Outcome(task.name, database, "running", [], figures=news)
        before, after = track.race([], search.best(), 2 * _pairs(track, _FINAL)).sum(axis=2)
    ms, ratio = 1000 * float(np.median(before)), float(np.median(after / before))
    if ratio >= 1 or not search.kept:
        search.take_back()
        ratio = 1
    figures = {**search.news(ms, ms * ratio), "threads": threads}
    findings = [*job.build.findings, *subject.findings]
    if not search.tried:
        message = "no kernel that takes much of the time has another form to try"
        findings.append(Finding("tuning-coverage", "note", message))
    yield Outcome(task.name, database, "tuned", findings, ran_on=fit.name, figures=figures)


def _pairs(track: Track, race: tuple[float, int]) -> int:
    return min(max(repeats_for(track.seconds, race[0]), race[1]), 2000)


class _Search:
    def __init__(
        self, subject: Subject, track: Track, kernels: list[Tunable], database: str, jobs: int
    ) -> None:
        self._track, self._database, self._kernels = track, database, kernels
        self._maker = CandidateMaker(subject, kernels, jobs)
        self.tried = self.kept = 0

    def best(self) -> list[Variant]:
        return [each.best for each in self._kernels if each.best]

    def take_back(self) -> None:
        """For winners that together do not make the model faster."""
        records = [each.record_of_the_start() for each in self._kernels if each.best]
        appending.append(self._database, records)
        self.kept = 0

    def news(self, before: float, after: float) -> Table:
        times = {"before_ms": float(f"{before:.4g}"), "after_ms": float(f"{after:.4g}")}
        return {**times, "tried": self.tried, "kept": self.kept}

    def rounds(self, deadline: float, seconds: float) -> Iterator[Table]:
        """`seconds` are those of a run now. The news of each round are an estimate."""
        first, size, needed = sum(each.seconds for each in self._kernels), _FIRST_ROUND, -np.inf
        while self._maker.open and time.time() + needed < deadline:
            started = time.time()
            self._round(size)
            saved = first - sum(each.seconds for each in self._kernels)
            yield self.news(1000 * seconds, 1000 * (seconds - saved))
            last_race = 4 * _pairs(self._track, _FINAL) * seconds
            needed, size = time.time() - started + last_race, _LATER_ROUNDS

    def _round(self, size: int) -> None:
        records: list[appending.Addition] = []
        try:
            candidates = self._maker.made(size, records)
            right = self._track.right_ones([each.variant for each in candidates], Tolerance())
            ratios = self._race([each for each in candidates if each.variant in right], _HEAT)
            promising = [each for each, (ratio, _) in ratios.items() if ratio < _PROMISING]
            finals = self._race(promising, _FINAL)
            self.tried += len(candidates)
            for candidate in candidates:
                kernel, variant = candidate
                ratio, wins = {**ratios, **finals}.get(candidate, (None, 0))
                if candidate in finals and ratio and ratio < _WINNING and wins >= _PAIRS_TO_WIN:
                    records.append(kernel.record(variant.way, ratio))
                    loser, self.kept = kernel.best, self.kept + 1
                    kernel.improve(variant, ratio)
                else:  # One that did not win must not have the best record.
                    records.append(kernel.record(variant.way, ratio and max(ratio, 1.001)))
                    loser = variant
                if loser:
                    self._track.forget(loser)
        except Stopped:
            self._track.restart()
        finally:
            appending.append(self._database, records)

    def _race(
        self, candidates: Sequence[Candidate], race: tuple[float, int]
    ) -> dict[Candidate, tuple[float, float]]:
        """Each one's ratio to the best form, and the share of the pairs of runs that it won."""
        if not candidates:
            return {}
        best, variants = self.best(), [each.variant for each in candidates]
        old, new = self._track.race(best, [*best, *variants], _pairs(self._track, race))
        changed = {place for variant in variants for place in variant.places}
        return {each: _result(old, new, each.variant.places, changed) for each in candidates}


def _result(
    old: Array, new: Array, places: Sequence[int], changed: set[int]
) -> tuple[float, float]:
    """A kernel that leaves its result in another core's cache pays for slowing the next one."""
    following = [p + 1 for p in places if p + 1 < old.shape[1] and p + 1 not in changed]
    burden = max(0, np.median((new - old)[:, following].sum(axis=1)))
    ratios = (new[:, places].sum(axis=1) + burden) / old[:, places].sum(axis=1)
    return float(np.median(ratios)), float(np.mean(ratios < 1))
