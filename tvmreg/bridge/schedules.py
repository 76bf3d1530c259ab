"""Real schedules on the workloads of a tuning database."""

import json
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import part
from tvmreg.bridge.tvm_targets import to_plain

# The instruction that names a tensor intrinsic.
TENSORIZE = "Tensorize"


def load_intrinsics() -> None:
    """TVM registers its tensor intrinsics as it imports them, which takes many seconds."""
    part("s_tir.tensor_intrin")


def workload_module(line: str) -> Any:
    """The IRModule on a line of the workloads. Raises what TVM raises."""
    database = part("s_tir.meta_schedule.database")
    return database.Workload.from_json(json.loads(line)).mod


def new_schedule(mod: Any) -> Any:
    return load_tvm().s_tir.Schedule(mod, seed=1)


def decisions_of(sch: Any) -> list[Any]:
    """For each instruction that was applied, what the schedule decided, or None."""
    trace = sch.trace
    return [to_plain(trace.get_decision(instruction)) for instruction in trace.insts]
