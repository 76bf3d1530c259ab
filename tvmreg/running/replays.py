"""Repeating a run's calls of kernels on a device, with its tensors laid out as they were here."""

import math
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tvmreg.artifacts.searching import ByteFinder
from tvmreg.base.arrays import Array
from tvmreg.bridge.running.remote import PREFIX
from tvmreg.bridge.running.traces import RunTrace, TensorAt, TracedCall
from tvmreg.running.memory import DeviceMemory

# TVM's indices of these types, and the sizes of a TVMFFIAny and of the largest DLTensor.
_INT, _FLOAT, _TENSOR = 1, 3, 7
_ANY, _DESCRIPTOR = 16, 48
# Less is not worth a search in the library.
_FEWEST_BYTES = 4096


class Bound(NamedTuple):
    """Calls that are ready in a `block` of the device's memory, each as its words."""

    block: int
    calls: list[bytes]


class KernelReplay:
    """A weight that the `library` holds is read from the device's copy of it, the file `there`."""

    def __init__(self, memory: DeviceMemory, trace: RunTrace, library: str, there: str) -> None:
        self.memory, self._table = memory, 0
        tensors = (a for call in trace.calls for a in call.arguments if isinstance(a, TensorAt))
        spans = list(_merged(sorted({(each.address, each.size) for each in tensors if each.size})))
        self._starts = [start for start, _ in spans]
        self._blocks = [memory.reserve(size) for _, size in spans]
        for block, (_, size) in zip(self._blocks, spans, strict=True):
            memory.fill(block, size, 0)
        finder = ByteFinder(library)
        for address, data in trace.contents.items():
            if data.size >= _FEWEST_BYTES and (offset := finder.offset_of(data)) is not None:
                memory.copy_from_file(there, offset, self._moved(address), data.size)
            else:
                memory.write(self._moved(address), data)

    def _moved(self, address: int) -> int:
        span = bisect_right(self._starts, address) - 1
        return self._blocks[span] + address - self._starts[span]

    def address_of(self, tensor: TensorAt) -> int:
        return self._moved(tensor.address)

    def bound(self, calls: Sequence[TracedCall], constants: Sequence[Array] = ()) -> Bound:
        """To the library that was opened last. The address -1 stands for the first constant.

        Each call gets a copy of the constants, as each layer has its own weights.
        """
        memory, offsets, size = self.memory, [], 0
        for constant in constants:
            offsets.append(size)
            size += constant.nbytes + -constant.nbytes % 64
        ranks = (len(a.shape) for c in calls for a in c.arguments if isinstance(a, TensorAt))
        room = sum(16 * rank + _DESCRIPTOR for rank in ranks)
        room += _ANY * sum(len(call.arguments) + 1 for call in calls)
        block = memory.reserve(size * len(calls) + room)
        for offset, constant in zip(offsets, constants, strict=True):
            memory.write(block + offset, constant)
        start, data, words = block + size * len(calls), bytearray(), []
        functions = {name: memory.find(PREFIX + name) for name in {call.name for call in calls}}
        for number, (name, arguments) in enumerate(calls):
            if not functions[name]:
                raise memory.line.stopped("error", f"the library lacks the kernel {name}")
            if number and size:
                memory.copy(block + number * size, block, size)
            values = b""
            for each in arguments:
                if isinstance(each, TensorAt):
                    own = each.address < 0 and block + number * size + offsets[~each.address]
                    values += struct.pack("<iiq", _TENSOR, 0, start + len(data))
                    data += self._described(each, own or self.address_of(each), start + len(data))
                else:
                    is_float = isinstance(each, float)
                    form, sort = ("<iid", _FLOAT) if is_float else ("<iiq", _INT)
                    values += struct.pack(form, sort, 0, each)
            first = start + len(data)
            data += values + bytes(_ANY)
            given = [0, first, len(arguments), first + len(values)]
            words.append(memory.call_of(functions[name], given))
        memory.write(start, bytes(data))
        return Bound(block, words)

    def _described(self, tensor: TensorAt, data: int, place: int) -> bytes:
        """A DLTensor on the CPU that is to lie at `place`, with its shape and strides after it."""
        shape, words = tensor.shape, self.memory.words
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        head = words([data]) + struct.pack("<iiiBBH", 1, 0, len(shape), *tensor.type_)
        head += words([place + _DESCRIPTOR, place + _DESCRIPTOR + 8 * len(shape)])
        return head.ljust(_DESCRIPTOR, b"\0") + struct.pack(f"<{2 * len(shape)}q", *shape, *strides)

    def table(self, calls: Sequence[bytes]) -> int:
        """The address of these calls in a row. It replaces the last table."""
        data = b"".join(calls)
        self._table = self.memory.reserve(len(data), self._table)
        self.memory.write(self._table, data)
        return self._table


def _merged(spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Each is an address and a size, in order. Those that overlap become one."""
    start, end = spans[0][0] if spans else 0, 0
    for address, size in spans:
        if address >= end > 0:
            yield start, end - start
            start = address
        end = max(end, address + size)
    yield start, max(end - start, 0)
