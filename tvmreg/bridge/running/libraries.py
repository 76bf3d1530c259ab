"""A library in TVM's runtime in this process, with one function that takes and gives arrays."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from tvmreg.bridge import parts
from tvmreg.bridge.loading import load_tvm
from tvmreg.processes.loading import unused_spelling

T = TypeVar("T")


def module_in(path: str) -> Any:
    """TVM's own `load_module` would undo the spelling."""
    tvm = load_tvm()
    if parts.has_own_ffi():
        return tvm.get_global_func("runtime.ModuleLoadFromFile")(unused_spelling(path), "")
    import tvm_ffi

    return tvm_ffi.load_module(unused_spelling(path))


class Loaded:
    """TVM has a pool of threads for each thread. So a set number of them needs one of its own."""

    def __init__(self, path: str, name: str, device_type: int, number: int, threads: Any) -> None:
        tvm = self._tvm = load_tvm()
        self._device, self._lock = tvm.device(device_type, number), threading.Lock()
        self._thread = ThreadPoolExecutor(1) if threads else None
        if threads:
            with parts.setting_variable("TVM_NUM_THREADS", str(threads)):
                self._run(lambda: tvm.get_global_func("runtime.NumThreads")())
        machine = getattr(tvm.runtime, "vm", None)
        holder = machine if hasattr(machine, "VMInstrumentReturnKind") else parts.part("relax")
        self._function = holder.VirtualMachine(module_in(path), self._device)[name]  # type: ignore[union-attr]

    def _run(self, work: Callable[[], T]) -> T:
        with self._lock:  # A virtual machine runs one call at a time.
            return self._thread.submit(work).result() if self._thread else work()

    def call(self, arguments: Sequence[Any]) -> Any:
        """A tuple among the arguments is a shape, and a list a tuple of Relax."""

        def work() -> Any:
            result = self._function(*map(self._given, arguments))
            return (
                tuple(self._arrays(result))
                if self._is_tuple(result)
                else next(self._arrays(result))
            )

        return self._run(work)

    def _given(self, argument: Any) -> Any:
        runtime = self._tvm.runtime
        if isinstance(argument, np.ndarray):
            return (getattr(runtime, "tensor", None) or self._tvm.nd.array)(argument, self._device)
        if isinstance(argument, tuple):
            return runtime.ShapeTuple(argument)
        return list(map(self._given, argument)) if isinstance(argument, list) else argument

    def _is_tuple(self, result: Any) -> bool:
        return type(result).__name__ == "Array"

    def _arrays(self, result: Any) -> Iterator[Any]:
        if self._is_tuple(result):
            for field in result:
                yield from self._arrays(field)
        else:
            yield result.numpy() if hasattr(result, "numpy") else np.array(result)
