"""Calling a library of aot on a device, with guards around all memory that it gets."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tvmreg.artifacts.manifest import Manifest
from tvmreg.base.arrays import Array, bytes_in
from tvmreg.running.memory import TICK, DeviceMemory

_GUARD, _GUARD_BYTE, _UNWRITTEN = 256, 0xA5, 0x5A
# In place of the first pointer, this makes runtime/run.c take the workspace for a probe.
_PROBE = -1


class _Part(NamedTuple):
    """Without `content` it is filled with a byte that no result is likely to be."""

    size: int
    alignment: int = 1
    content: Array | None = None

    @classmethod
    def holding(cls, array: Array) -> "_Part":
        return cls(array.nbytes, array.itemsize, array)


class CLibrary:
    """Each method may raise Stopped."""

    def __init__(self, memory: DeviceMemory, manifest: Manifest) -> None:
        self.memory, self.interface = memory, manifest["c_interface"]
        self._outputs = (manifest["functions"] or {})[self.interface["function"]]["outputs"]
        self._count = memory.most_arguments
        self._run, self._error, self._set_threads = map(self._find, ("run", "error", "set_threads"))
        self._call = memory.reserve(memory.call_size)

    def _find(self, name: str) -> int:
        if address := self.memory.find(symbol := f"{self.interface['name']}_{name}"):
            return address
        raise self.memory.line.stopped("error", f"it lacks the function {symbol}")

    def set_threads(self, count: int) -> bool:
        return not self._status(self._set_threads, [count])

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        parts = self._parts_of_a_run(inputs)
        places = self._laid_out(parts, is_awkward=True)
        self.require_success(self._status(self._run, places))
        found = self._read_back(parts, places, len(inputs) + len(self._outputs))
        if any(not np.array_equal(bytes_in(a), b) for a, b in zip(inputs, found, strict=False)):
            raise self.memory.line.stopped("error", "it changes an input")
        pairs = zip(self._outputs, found[len(inputs) :], strict=True)
        return [data.view(entry["dtype"]).reshape(entry["shape"]) for entry, data in pairs]

    def run_kernel(self, number: int, arrays: Sequence[Array]) -> list[Array]:
        """The bytes of its tensors afterwards."""
        scratch = _Part(self.interface["kernels"][number]["scratch"])
        probe = _Part(self.memory.word * (3 + len(arrays)), self.memory.word)
        parts = [*map(_Part.holding, arrays), scratch, probe]
        *tensors, at_scratch, at_probe = places = self._laid_out(parts, is_awkward=True)
        self.memory.write(at_probe, self.memory.words([number, len(arrays), at_scratch, *tensors]))
        self.require_success(self._status(self._run, self._probing(at_probe)))
        return self._read_back(parts, places, len(arrays))

    def prepared_calls(self, inputs: Sequence[Array]) -> tuple[int, int]:
        """For timing: the address of a run, and of one that notes the time after each kernel."""
        memory = self.memory
        extra = _Part(2 * memory.call_size + memory.word * (2 + self._count))
        *places, calls = self._laid_out([*self._parts_of_a_run(inputs), extra], is_awkward=False)
        second, probe = calls + memory.call_size, calls + 2 * memory.call_size
        memory.write(calls, memory.call_of(self._run, places))
        memory.write(second, memory.call_of(self._run, self._probing(probe)))
        memory.write(probe, memory.words([_PROBE, memory.find(TICK), *places]))
        return calls, second

    def require_success(self, status: int) -> None:
        if status:
            self.memory.write(self._call, self.memory.call_of(self._error, [status]))
            cause = self.memory.text_at(self.memory.invoke(self._call))
            raise self.memory.line.stopped("error", cause)

    def _probing(self, probe: int) -> list[int]:
        return [_PROBE, *[probe] * (self._count - 1)]

    def _parts_of_a_run(self, inputs: Sequence[Array]) -> list[_Part]:
        widths = [np.dtype(entry["dtype"]).itemsize for entry in self._outputs]
        outputs = (
            _Part(math.prod(entry["shape"]) * width, width)
            for entry, width in zip(self._outputs, widths, strict=True)
        )
        return [*map(_Part.holding, inputs), *outputs, *map(_Part, self.interface["workspaces"])]

    def _status(self, function: int, arguments: Sequence[int]) -> int:
        self.memory.write(self._call, self.memory.call_of(function, arguments))
        return self.memory.invoke(self._call) % 2**32

    def _laid_out(self, parts: Sequence[_Part], is_awkward: bool) -> list[int]:
        """An awkward part has only the alignment of its elements."""
        memory = self.memory
        rooms = [memory.call_size, *(2 * _GUARD + part.alignment + part.size for part in parts)]
        starts = list(accumulate(room + -room % 64 for room in rooms))
        self._call, places = memory.reserve(starts[-1], self._call), []
        for part, start in zip(parts, starts, strict=False):
            places.append(place := self._call + start + _GUARD + part.alignment * is_awkward)
            for guard in (place - _GUARD, place + part.size):
                memory.fill(guard, _GUARD, _GUARD_BYTE)
            if part.content is None:
                memory.fill(place, part.size, _UNWRITTEN)
            else:
                memory.write(place, part.content)
        return places

    def _read_back(self, parts: Sequence[_Part], places: Sequence[int], count: int) -> list[Array]:
        """The first `count` parts, once all guards are found as they were."""
        pairs = list(zip(parts, places, strict=True))
        for part, place in pairs:
            for guard in (place - _GUARD, place + part.size):
                if np.any(self.memory.read(guard, _GUARD) != _GUARD_BYTE):
                    raise self.memory.line.stopped("overrun")
        return [self.memory.read(place, part.size) for part, place in pairs[:count]]
