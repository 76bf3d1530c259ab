"""Timing a library in TVM's runtime, on a CPU or a GPU."""

import statistics
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.running import machines, tensors
from tvmreg.bridge.running.executables import WEIGHT_FUNCTION
from tvmreg.bridge.running.machines import Argument

tvm = load_tvm()
VirtualMachine = import_module("tvm.runtime.vm").VirtualMachine

_SAVED = "tvmreg_timed"
# Shorter runs are timed several at once.
_SHORTEST = 1e-4


class TimedLibrary:
    def __init__(
        self,
        path: str,
        name: str,
        is_kernel: bool,
        device: tuple[int, int],
        arguments: Sequence[Argument],
    ) -> None:
        self._device, self._name = tvm.runtime.device(*device), name
        self._library = machines.loaded(path, self._device)
        self._values = list(map(self._library.value, arguments))
        self._machine, self._at_once = None, 1
        if not is_kernel:
            self._machine = VirtualMachine(self._library.module, self._device)
            self._machine.save_function(name, _SAVED, *self._values, include_return=False)
        self.times(1)
        self._at_once = max(1, round(_SHORTEST / min(self.times(2))))

    def times(self, repeats: int) -> list[float]:
        """TVM's own loop, which waits for a GPU."""
        counts = self._at_once, max(1, repeats // self._at_once)
        if self._machine:
            return list(
                self._machine.module.time_evaluator(_SAVED, self._device, *counts)().results
            )
        module = tvm.runtime.Module.time_evaluator
        return list(
            module(self._library.module, self._name, self._device, *counts)(*self._values).results
        )

    def calls(self, repeats: int) -> list[tuple[str, list[Any], float]]:
        """Less the time of the machine's quickest own call, which is that of watching."""
        if not self._machine:
            return [(self._name, _forms(self._values), statistics.median(self.times(repeats)))]
        machine = VirtualMachine(self._library.module, self._device)
        runs: list[list[float]] = []
        called: list[tuple[str, list[Any]]] = []
        started = [0.0]

        def instrument(_: object, name: str, is_before: bool, result: Any, *values: Any) -> int:
            self._device.sync()
            if is_before:
                if len(runs) == 1:
                    called.append((str(name), _forms(values)))
                started[0] = time.perf_counter()
            else:
                runs[-1].append(time.perf_counter() - started[0])
            return 0

        machine.set_instrument(instrument)
        end = time.monotonic() + 1
        while len(runs) < 3 or (len(runs) <= repeats and time.monotonic() < end):
            runs.append([])
            machine[self._name](*self._values)
        medians = list(map(statistics.median, zip(*runs[1:], strict=False)))
        watching = min(medians, default=0)
        return [
            (name, forms, seconds - watching)
            for (name, forms), seconds in zip(called, medians, strict=False)
            if not name.startswith("vm.builtin.") and name != WEIGHT_FUNCTION
        ]


def _forms(values: Sequence[Any]) -> list[Any]:
    return [
        tuple(each.shape) if tensors.is_tensor(each) else each if type(each) is int else 0
        for each in values
    ]
