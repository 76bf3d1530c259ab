"""The other ways to write one kernel: by other choices of the rules, or by MetaSchedule's."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple, Protocol

import numpy as np
from tvm_ffi import structural_equal, structural_hash

from tvmreg.base.arrays import Array
from tvmreg.bridge.kernels import stored_to
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import part
from tvmreg.bridge.tvm_targets import to_plain
from tvmreg.codegen.choices import THREADS, Offer, Picks, RuleKernel

tvm = load_tvm()

_TRIES = 40


class Rewritten(NamedTuple):
    """Each of its `arguments` is the number of one of the module's kernel, or a new constant.

    With None, it takes the same ones. `way` is plain data that tells how it was written.
    """

    function: Any
    arguments: Sequence[int | Array] | None
    way: Any


class Space(Protocol):
    """`workload` is the kernel that its records are for."""

    @property
    def workload(self) -> Any: ...

    @property
    def outputs(self) -> Sequence[int]:
        """The numbers of the arguments that the module's kernel writes."""

    def proposal(self, best: Any, random: Random) -> Any:
        """Near the best way, and cheap to make. None if nothing is left to try."""

    def written(self, proposal: Any) -> Rewritten:
        """It may raise anything, and so belongs in a child process."""


class RuleWay(NamedTuple):
    """`picks` has only those that are not the rules' own."""

    picks: Picks
    offers: Mapping[str, Offer]

    @classmethod
    def of(cls, offers: Mapping[str, Offer]) -> "RuleWay":
        return cls(
            {n: offer.taken for n, offer in offers.items() if offer.taken != offer.usual}, offers
        )


class RuleSpace:
    """The picks of `earlier` runs come last, since those may have had other threads or sizes."""

    def __init__(self, kernel: RuleKernel, earlier: Sequence[Picks], has_threads: bool) -> None:
        self._kernel, self.workload, used = kernel, kernel.usual.function, kernel.used
        self.outputs = used.public_outputs or [len(used.inputs) + len(used.sizes)]
        self._earlier, self._has_threads = list(filter(None, earlier)), has_threads
        self._tried = [RuleWay.of(used.offers).picks]

    def proposal(self, best: RuleWay, random: Random) -> Picks | None:
        """The rules' own, then each single change, the nearest ones sooner, and then pairs."""
        changes = [
            (abs(offer.options.index(value) - offer.options.index(offer.taken)), name, value)
            for name, offer in best.offers.items()
            for value in offer.options
            if value != offer.taken and (self._has_threads or name != THREADS)
        ]
        changes.sort(key=lambda change: change[0] + 2 * random.random())
        pairs = [random.sample(changes, 2) for _ in range(_TRIES if changes[1:] else 0)]
        usual, found = {name: offer.usual for name, offer in best.offers.items()}, list[Picks]([{}])
        for some in (*([change] for change in changes), *pairs):
            picks = {**best.picks, **{name: value for _, name, value in some}}
            found.append({name: value for name, value in picks.items() if value != usual.get(name)})
        new = [picks for picks in found if picks not in self._tried]
        self._tried += sorted(new, key=self._earlier.__contains__)[:1]
        return self._tried[-1] if new else None

    def written(self, proposal: Picks) -> Rewritten:
        new, used = self._kernel.write(proposal), self._kernel.used
        if new.public_outputs is not None:
            return Rewritten(new.function, None, RuleWay.of(new.offers))

        def source(tensor: Any) -> int | Array:
            for number, other in enumerate(used.inputs):
                are_constants = tensor.array is not None and other.array is not None
                if other is tensor or (are_constants and np.array_equal(tensor.array, other.array)):
                    return number
            return np.ascontiguousarray(
                tensor.array.reshape([n.usual for n in tensor.stored_shape])
            )

        sizes = [len(used.inputs) + used.sizes.index(size) for size in new.sizes]
        arguments = [*map(source, new.inputs), *sizes, len(used.inputs) + len(used.sizes)]
        return Rewritten(new.function, arguments, RuleWay.of(new.offers))


class ScheduleSpace:
    """For a plain kernel. A way is a trace's JSON, or None for no schedule."""

    def __init__(self, kernel: Any, target: Any, threads: int) -> None:
        self.workload, self.outputs = kernel, stored_to(kernel)
        self._target = tvm.target.Target({**target.export(), "num-cores": threads})

    def proposal(self, best: Any, random: Random) -> tuple[Any, int]:
        return best if random.random() < 0.6 else None, random.randrange(1, 2**30)

    def written(self, proposal: tuple[Any, int]) -> Rewritten:
        """TuneContext's own constructor would spend seconds on intrinsics that these rules lack."""
        (best, seed), mod, tuner = proposal, normalized(self.workload), part("s_tir.meta_schedule")
        random, rules = (
            Random(seed),
            tuner.space_generator.PostOrderApply(None, "llvm", "llvm", "llvm"),
        )
        context = tuner._ffi_api.TuneContext(mod, self._target, rules, None, "main", 1, seed, None)  # noqa: SLF001
        tuner._ffi_api.TuneContextInitialize(context)  # noqa: SLF001
        designs, mutators = context.generate_design_space(), dict(rules.mutator_probs)
        for _ in range(_TRIES):
            schedule = tvm.s_tir.Schedule(mod, seed=random.randrange(1, 2**30))
            with suppress(tvm.s_tir.ScheduleError):
                trace = None
                if best and best[1]:  # It has decisions to change.
                    tvm.s_tir.Trace.apply_json_to_schedule(best, earlier := tvm.s_tir.Schedule(mod))
                    (mutator,) = random.choices(list(mutators), list(map(float, mutators.values())))
                    trace = mutator.apply(earlier.trace)
                trace = trace or tvm.s_tir.Trace(random.choice(designs).trace.insts, {})
                trace.apply_to_schedule(schedule, remove_postproc=True)
                schedule.enter_postproc()
                if all(each.apply(schedule) for each in rules.postprocs):
                    return Rewritten(schedule.mod["main"], None, to_plain(schedule.trace.as_json()))
        raise ValueError("no schedule fits")


def normalized(kernel: Any) -> Any:
    return tvm.get_global_func("tvm.s_tir.meta_schedule.normalize_mod")(kernel)


def has_same_body(first: Any, second: Any) -> bool:
    plain = (tvm.tirx.PrimFunc(each.params, each.body) for each in (first, second))
    return bool(structural_equal(*plain, map_free_vars=True))


def hash_of(kernel: Any) -> int:
    return int(structural_hash(tvm.tirx.PrimFunc(kernel.params, kernel.body), map_free_vars=True))


def record_parts(kernel: Any, target: Any) -> tuple[str, list[Any]]:
    """The line of its workload, and the target and the arguments that end each of its records."""
    tuner = part("s_tir.meta_schedule")
    workload, arguments = tuner.database.Workload(normalized(kernel)), None
    with suppress(Exception):  # TVM describes only tensors of fixed sizes.
        arguments = tuner.arg_info.ArgInfo.from_prim_func(kernel)
    record = tuner.database.TuningRecord(tvm.s_tir.Trace([], {}), workload, [], target, arguments)
    return json.dumps(workload.as_json(), separators=(",", ":")), to_plain(record.as_json())[2:]


def best_record(kernel: Any, target: Any, folder: str) -> tuple[Any, float] | None:
    """The trace's JSON and the seconds, from a database that has only this target's records."""
    database = part("s_tir.meta_schedule").database.JSONDatabase(work_dir=folder)
    record = database.query_tuning_record(normalized(kernel), target, "main")
    return record and (
        to_plain(record.trace.as_json()),
        float(np.mean(list(map(float, record.run_secs)))),
    )
