"""The kernels that can be tuned, each with its space, its best form and its records."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tvmreg.base.arrays import Array
from tvmreg.base.data import Json
from tvmreg.base.tuning_files import FORMS
from tvmreg.bridge.kernels import stored_to
from tvmreg.bridge.modules import functions_of
from tvmreg.bridge.running.traces import RunTrace, TensorAt
from tvmreg.codegen import choices
from tvmreg.codegen.reference.local import kernel_variables
from tvmreg.codegen.tuning import spaces
from tvmreg.codegen.tuning.spaces import RuleSpace, RuleWay, ScheduleSpace, Space
from tvmreg.compiling.optimizing import records_in
from tvmreg.measuring.subjects import Subject
from tvmreg.measuring.track import Variant
from tvmreg.tuning.db import picks
from tvmreg.tuning.db.appending import Addition
from tvmreg.tuning.db.records import FAILED

# A kernel with less than this share of the time is left alone.
_LEAST_SHARE = 0.004


@dataclass(eq=False)
class Tunable:
    """`seconds` are those of all its calls now, and `recorded` those of its best record, or 0.

    `key` is None for a plain kernel, and `best` while the module's own form is the best.
    """

    name: str
    key: str | None
    places: Sequence[int]
    space: Space
    target: Any
    pipeline: str
    way: Any
    seconds: float
    recorded: float
    best: Variant | None = None
    misses: int = 0
    hashes: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._first_way = self.way
        self._first_seconds = self.recorded = self.recorded or self.seconds / len(self.places)

    @cached_property
    def _parts(self) -> tuple[str, list[Any]]:
        return spaces.record_parts(self.space.workload, self.target)

    def record(self, way: Any, ratio: float | None) -> Addition:
        """For a way that takes `ratio` of the best one's time, or with None for one that failed."""
        seconds = FAILED if ratio is None else self.recorded * ratio
        first = self._trace(self._first_way), self._first_seconds
        return Addition(*self._parts, self._trace(way), seconds, *first)

    def record_of_the_start(self) -> Addition:
        """It makes the form that this run began with the best one again."""
        return self.record(self._first_way, 0.999)

    def _trace(self, way: Any) -> Json:
        if self.key:
            return picks.trace_of(self.key, way.picks)
        return picks.for_pipeline(way or ([], []), self.pipeline)

    def improve(self, variant: Variant, ratio: float) -> None:
        self.best, self.way = variant, variant.way
        self.seconds, self.recorded = self.seconds * ratio, self.recorded * ratio


def tunables(subject: Subject, trace: RunTrace, seconds: Array, threads: int) -> list[Tunable]:
    """`seconds` are those of the trace's calls. Kernels with one key count as one."""
    functions, places = kernels_by_symbol(subject.unfinished), defaultdict(list)
    for place, call in enumerate(trace.calls):
        key = choices.key_in(functions[call.name]) if call.name in functions else None
        places[key, "" if key else call.name].append(place)
    found, records = [], subject.optimized.records
    for (key, name), own in places.items():
        total, name = sum(seconds[place] for place in own), trace.calls[own[0]].name
        if total < _LEAST_SHARE * sum(seconds) or name not in functions:
            continue
        way: Any
        if key:
            kernel, earlier = (
                subject.optimized.kernels[key],
                records.of_rules.get(key, []) if records else [],
            )
            space: Space = RuleSpace(kernel, [each for _, each in earlier], threads > 1)
            way, recorded = (
                RuleWay.of(kernel.used.offers),
                earlier[0][0].seconds if earlier else None,
            )
        elif plain := _plain_form(subject, name, trace.calls[own[0]].arguments):
            space = ScheduleSpace(plain, subject.target, threads)
            known = records and spaces.best_record(
                plain, subject.target, records_in(subject.folder)
            )
            way, recorded = known or (None, None)
        else:
            continue
        build = subject.target, subject.pipeline.name
        found.append(Tunable(name, key, own, space, *build, way, total, recorded or 0))
        found[-1].hashes.add(spaces.hash_of(functions[name]))
    return found


def kernels_by_symbol(mod: Any) -> dict[str, Any]:
    return {symbol: mod[variable] for symbol, variable in kernel_variables(mod).items()}


def _plain_form(subject: Subject, name: str, arguments: Sequence[object]) -> Any:
    """The kernel that a record would be applied to. None if there is none of fixed sizes."""
    coverage, used = subject.optimized.coverage, kernels_by_symbol(subject.unfinished)[name]
    is_tuned = bool(coverage and name in coverage.covered)
    form = (
        coverage.form if coverage and coverage.covered else FORMS[subject.pipeline.name == "zero"]
    )
    plain = functions_of(subject.in_form(form)).get(name)
    if plain is None or not all(isinstance(each, TensorAt) for each in arguments):
        return None
    return plain if stored_to(plain) and (is_tuned or spaces.has_same_body(plain, used)) else None
