"""The line to a server that runs a library: numbers, texts and bytes through two pipes.

running/servers/line.c is the other side. Numbers have 64 bits, little-endian, and a text starts
with its length. A server first sends the greeting, and starts each message with its sort.
"""

import struct
from typing import IO, NamedTuple

CALL, RETURN, ERROR, CHANGED, SIGNAL, OVERRUN = range(6)

_GREETING = b"tvmreg 1"
_LONGEST_TEXT = 2**20
# A login may print a message of the day first.
_MOST_NOISE = 2**16


class Stop(NamedTuple):
    """Why a device's run ended: `error`, `signal`, `overrun`, `callback`, or a `lost` line."""

    cause: str
    detail: str = ""


class Stopped(Exception):
    pass


class Line:
    """`stop` is set once a call has failed, since TVM may wrap the exception on its way up."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self.stop: Stop | None = None
        self._reader, self._writer = reader, writer

    def stopped(self, cause: str, detail: str = "") -> Stopped:
        self.stop = self.stop or Stop(cause, detail)
        return Stopped(detail)

    def ended_by(self, sort: int) -> Stopped:
        """For a message that is no answer. Garbled ones have the cause of an overrun."""
        if sort in (ERROR, SIGNAL):
            return self.stopped("error" if sort == ERROR else "signal", self.text())
        return self.stopped("overrun")

    def wait_for_the_greeting(self) -> None:
        seen = self.read(len(_GREETING))
        while not seen.endswith(_GREETING):
            if len(seen) > _MOST_NOISE:
                raise self.stopped("lost", "something else printed on its standard output")
            seen += self.read(1)

    def write(self, *pieces: bytes | memoryview, flush: bool = True) -> None:
        try:
            for piece in pieces:
                self._writer.write(piece)
            if flush:
                self._writer.flush()
        except OSError:
            raise self.stopped("lost") from None

    def read(self, size: int) -> bytes:
        data = self._reader.read(size) if 0 <= size <= _LONGEST_TEXT else b""
        if len(data) != size:
            raise self.stopped("lost")
        return data

    def read_into(self, memory: memoryview) -> None:
        if self._reader.readinto(memory) != memory.nbytes:  # type: ignore[attr-defined]
            raise self.stopped("lost")

    def number(self) -> int:
        return int.from_bytes(self.read(8), "little", signed=True)

    def text(self) -> str:
        return self.read(self.number()).decode(errors="replace")


def numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}q", *values)


def text(value: str) -> bytes:
    return numbers(len(value.encode())) + value.encode()
