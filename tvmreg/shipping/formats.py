"""What a library's headers tell: its format, its length and the libraries that it needs.

`select` reads these, and has no time to import an ELF library.
"""

import os
import struct
from contextlib import suppress
from typing import BinaryIO, Literal, NamedTuple

Format = Literal["ELF", "Mach-O", "PE", "tar"]

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_SEGMENT_64 = 0x19
# ELF's types of segment, and the tags of its dynamic section.
_LOAD, _DYNAMIC = 1, 2
_END, _NEEDED, _STRINGS, _RPATH, _RUNPATH = 0, 1, 5, 15, 29
_MOST_TAGS, _LONGEST_PATH = 1024, 4096


class Links(NamedTuple):
    """The `libraries` that a library needs, and the `folders` in which it has them sought."""

    libraries: list[str]
    folders: list[str]


class _Segment(NamedTuple):
    sort: int
    offset: int
    address: int
    size: int


def format_of(file: BinaryIO) -> Format | None:
    """A compressed file is taken to be a tar, as TVM's own are."""
    head = read_at(file, 0, 262)
    if head.startswith(b"\x7fELF"):
        return "ELF"
    if head.startswith(b"\xcf\xfa\xed\xfe"):
        return "Mach-O"
    if head[257:] == b"ustar" or head.startswith(_COMPRESSED):
        return "tar"
    return "PE" if head.startswith(b"MZ") else None


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def is_whole(file: BinaryIO, format_: Format, size: int) -> bool:
    """Whether a library has all the bytes that its header speaks of."""
    try:
        return {"ELF": _elf_end, "Mach-O": _mach_o_end, "PE": _pe_end}[format_](file) <= size
    except struct.error:
        return False


def machine_of(file: BinaryIO) -> bytes:
    """The bytes that an ELF library must share with those that it needs."""
    head = read_at(file, 0, 20)
    return head[:6] + head[18:]


def links_of(file: BinaryIO) -> Links:
    """Of an ELF file, as far as they can be read."""
    links = Links([], [])
    with suppress(struct.error, StopIteration, OverflowError, ValueError, OSError):
        segments, layout = _segments(file), _layout(file, "qQ", "iI")
        dynamic = next(each for each in segments if each.sort == _DYNAMIC)
        size = min(dynamic.size, _MOST_TAGS * struct.calcsize(layout))
        tags = list(struct.iter_unpack(layout, read_at(file, dynamic.offset, size)))
        address = next(value for tag, value in tags if tag == _STRINGS)
        loaded = (each for each in segments if each.sort == _LOAD)
        home = next(each for each in loaded if 0 <= address - each.address < each.size)
        for tag, value in tags:
            if tag == _END:
                break
            if tag in (_NEEDED, _RPATH, _RUNPATH):
                data = read_at(file, home.offset + address - home.address + value, _LONGEST_PATH)
                text = os.fsdecode(data.partition(b"\0")[0])
                if tag == _NEEDED:
                    links.libraries.append(text)
                else:
                    links.folders.extend(text.split(":"))
    return links


def _layout(file: BinaryIO, wide: str, narrow: str) -> str:
    """For `struct`, by the ELF file's word size and byte order."""
    head = read_at(file, 4, 2)
    return (">" if head[1:] == b"\2" else "<") + (wide if head[:1] == b"\2" else narrow)


def _segments(file: BinaryIO) -> list[_Segment]:
    layout = _layout(file, "32xQ14xHH", "28xI10xHH")
    start, width, count = struct.unpack_from(layout, read_at(file, 0, 64))
    layout = _layout(file, "I4xQQ8xQ", "III4xI")
    table = read_at(file, min(start, 2**62), min(width * count, 2**20))
    return [_Segment(*struct.unpack_from(layout, table, index * width)) for index in range(count)]


def _elf_end(file: BinaryIO) -> int:
    """Linkers put the table of sections last. Without one, the last segment ends the file."""
    layout = _layout(file, "40xQ10xHH", "32xI10xHH")
    start, width, count = struct.unpack_from(layout, read_at(file, 0, 64))
    ends = [segment.offset + segment.size for segment in _segments(file)]
    return int(max([start + width * count, *ends]))


def _mach_o_end(file: BinaryIO) -> int:
    count, size = struct.unpack("<16xII", read_at(file, 0, 24))
    commands, position, end = read_at(file, 32, min(size, 2**20)), 0, 32 + size
    for _ in range(min(count, 2**16)):
        sort, length = struct.unpack_from("<II", commands, position)
        if sort == _SEGMENT_64:
            end = max(end, sum(struct.unpack_from("<40xQQ", commands, position)))
        position += length
    return int(end)


def _pe_end(file: BinaryIO) -> int:
    (start,) = struct.unpack("<I", read_at(file, 60, 4))
    count, optional = struct.unpack("<6xH12xH", read_at(file, start, 22))
    table = read_at(file, start + 24 + optional, 40 * count)
    return max((sum(struct.unpack_from("<16xII", table, 40 * i)) for i in range(count)), default=0)
