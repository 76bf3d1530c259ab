"""Blocks of a device's memory, and calls of C functions there, through servers/memory_server.c.

A call lies in memory as words: the function's address and then its arguments. A request is
its sort and its numbers, and an answer is RETURN and a number. Before an answer, firmware may ask
with CALL for a function of libm.
"""

import ctypes
import ctypes.util
import re
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvmreg.base.arrays import bytes_in
from tvmreg.processes import lines
from tvmreg.processes.lines import Line

_RESERVE, _WRITE, _FILL, _READ, _FIND, _INVOKE, _OPEN, _COPY, _FROM_FILE, _TIME = range(8, 18)
_LONGEST_MESSAGE, _STATUS_BYTES = 200, 4096
# The first notes its argument with the time. The second is for the kernels of vm.
TICK, SET_THREADS = "tvmreg tick", "tvmreg threads"
# Found only on an x86 CPU that says it is qemu's.
IS_EMULATED = "tvmreg emulated"


class DeviceMemory:
    """`word` is a pointer's size there, and `call_size` a call's. Each method may raise Stopped."""

    def __init__(self, line: Line, most_arguments: int) -> None:
        self.line, self.most_arguments = line, most_arguments
        line.wait_for_the_greeting()
        self.word = self._answer()
        self.call_size = self.word * (1 + most_arguments)

    def reserve(self, size: int, replacing: int = 0) -> int:
        """A new block's address, a multiple of 64. Without a system, it replaces any other."""
        return self._ask(_RESERVE, replacing, size)

    def write(self, address: int, data: bytes | NDArray[Any]) -> None:
        view = memoryview(data if isinstance(data, bytes) else bytes_in(data).data)
        self.line.write(lines.numbers(_WRITE, address, view.nbytes), view, flush=False)

    def fill(self, address: int, size: int, byte: int) -> None:
        self.line.write(lines.numbers(_FILL, address, size, byte), flush=False)

    def copy(self, address: int, source: int, size: int) -> None:
        self.line.write(lines.numbers(_COPY, address, size, source), flush=False)

    def read(self, address: int, size: int) -> NDArray[np.uint8]:
        self._ask(_READ, address, size)
        self.line.read_into((data := np.empty(size, np.uint8)).data)
        return data

    def text_at(self, address: int) -> str:
        data = self.read(address, _LONGEST_MESSAGE).tobytes()
        return data.partition(b"\0")[0].decode(errors="replace")

    def words(self, values: Sequence[int]) -> bytes:
        return b"".join((v % 256**self.word).to_bytes(self.word, "little") for v in values)

    def call_of(self, function: int, arguments: Sequence[int]) -> bytes:
        return self.words([function, *arguments]).ljust(self.call_size, b"\0")

    def find(self, name: str) -> int:
        """A symbol's address, or 0. The server has three names of its own."""
        self.line.write(lines.numbers(_FIND), lines.text(name))
        return self._answer()

    def invoke(self, call: int) -> int:
        """The function's result as a word."""
        return self._ask(_INVOKE, call)

    def open(self, path: str) -> None:
        """From now on, symbols are those of another library."""
        self.line.write(lines.numbers(_OPEN), lines.text(path))
        self._answer()

    def copy_from_file(self, path: str, offset: int, address: int, size: int) -> int:
        """How many bytes the file had."""
        self.line.write(lines.numbers(_FROM_FILE), lines.text(path))
        return size - self._ask(address, size, offset)

    def time(self, calls: int, count: int, repeats: int) -> tuple[int, NDArray[np.int64]]:
        """The first status that is not 0, and pairs of a mark and a time in nanoseconds.

        Each repeat starts with the mark -1, and its first call ends with -2, the next with -3.
        """
        status = self._ask(_TIME, calls, count, repeats)
        ticks = np.empty((self.line.number(), 2), "<i8")
        self.line.read_into(ticks.reshape(-1).view(np.uint8).data)
        return status, ticks

    def status(self, key: str) -> int:
        """A number of the server's /proc/self/status, or 0."""
        block = self.reserve(_STATUS_BYTES)
        size = self.copy_from_file("/proc/self/status", 0, block, _STATUS_BYTES)
        found = re.search(rf"(?m)^{key}:\s*([0-9]+)".encode(), self.read(block, size).tobytes())
        return int(found[1]) if found else 0

    def _ask(self, *request: int) -> int:
        self.line.write(lines.numbers(*request))
        return self._answer()

    def _answer(self) -> int:
        while (sort := self.line.number()) == lines.CALL:
            function = _of_libm(self.line.text())
            self.line.write(struct.pack("<d", function(*struct.unpack("<dd", self.line.read(16)))))
        if sort != lines.RETURN:
            raise self.line.ended_by(sort)
        return self.line.number()


@cache
def _of_libm(name: str) -> Any:
    prototype = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)
    return prototype((name, ctypes.CDLL(ctypes.util.find_library("m"))))
