"""The architectures of the CUDA code in a library that tvmreg did not build.

NVIDIA documents neither the fatbin nor a cubin's flags. These places are as nvcc 13.0 writes them,
and the tests hold them to its output.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from tvmreg.builtin.options import Options

_FATBIN = b"\x50\xed\x55\xba\1\0"
_CUBIN = re.compile(rb"\x7fELF\x02\x01.{12}\xbe\0", re.DOTALL)
_PTX = re.compile(rb"(?m)^\.target (sm_[0-9]{2,3}[af]?)\b")
_VARIANTS = {0x100000: "a", 0x200000: "f"}
_IS_PTX = 1
_NEWER_CUBIN = 0x41


def needs_in(module: bytes) -> Options:
    """`module` is as TVM saves it: the name of a format, the functions, and then the code."""
    found: dict[str, set[str]] = {"machine": set(), "ptx": set()}
    size = int.from_bytes(module[:8], "little")
    is_source = module[8 : 8 + min(size, 8)] in (b"cu", b"cuda")
    with suppress(struct.error):  # Of a module that is cut short, the start still tells.
        for sort, name in () if is_source else _images(module):
            found[sort].add(name)
    code = "source" if is_source else next((each for each in found if found[each]), None)
    listed = {key: sorted(names) for key, names in found.items() if names}
    return {"gpu": {"kind": "cuda", "code": code, **listed}}


def _images(module: bytes) -> Iterator[tuple[str, str]]:
    if (start := module.find(_FATBIN)) >= 0:
        yield from _in_fatbin(module, start)
    elif cubin := _CUBIN.search(module):
        system, flags = struct.unpack_from("<7xB40xI", module, cubin.start())
        yield "machine", f"sm_{(flags >> 8 if system == _NEWER_CUBIN else flags) & 0xFF}"
    elif ptx := _PTX.search(module):
        yield "ptx", ptx[1].decode()


def _in_fatbin(module: bytes, start: int) -> Iterator[tuple[str, str]]:
    header, size = struct.unpack_from("<6xHQ", module, start)
    position = start + header
    while position < start + header + size:
        sort, length, payload, number, flags = struct.unpack_from("<H2xIQ12xI8xQ", module, position)
        variant = "".join(letter for bit, letter in _VARIANTS.items() if flags & bit)
        yield "ptx" if sort == _IS_PTX else "machine", f"sm_{number}{variant}"
        position += max(length + payload, 48)
