"""Real schedules on the workloads of a tuning database."""

import inspect
import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import part
from tvmreg.bridge.tvm_targets import to_plain

# The instruction that names a tensor intrinsic.
TENSORIZE = "Tensorize"
_IMPORTLIB = ("_bootstrap", "_bootstrap_external")


def load_intrinsics() -> None:
    """TVM registers its tensor intrinsics as it imports them, which takes many seconds."""
    with _quick_stacks():
        part("s_tir.tensor_intrin")


@contextmanager
def _quick_stacks() -> Iterator[None]:
    """TVMScript calls `inspect.stack` for each function that it parses.

    For a frame without a file, as importlib's are, that searches all modules each time, unless
    inspect's cache has the name.
    """
    owners = {f"<frozen importlib.{n}>": f"importlib.{n}" for n in _IMPORTLIB}
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_filename.startswith("<"):
            owners.setdefault(frame.f_code.co_filename, "__main__")
    cache = getattr(inspect, "modulesbyfile", {})
    added = {file: name for file, name in owners.items() if file not in cache}
    cache.update(added)
    try:
        yield
    finally:
        for file in added:
            cache.pop(file, None)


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
