"""What the headers of each format tell: a library's length, and which bytes get loaded."""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, Literal, NamedTuple

Format = Literal["ELF", "Mach-O", "PE", "WebAssembly", "ar", "tar"]

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_SEGMENT_64 = 0x19
_MOST_PARTS = 2**16
# How an object for Windows starts: on x86-64, AArch64, x86 and Arm.
COFF_MACHINES = (b"\x64\x86", b"\x64\xaa", b"\x4c\x01", b"\xc4\x01")
# An ELF section with this flag is loaded, and one of this type has no bytes in the file.
_ALLOC, _NOBITS = 2, 8
# ELF's types of segment.
_LOAD, _DYNAMIC = 1, 2


class Extent(NamedTuple):
    """Bytes of a file that get loaded."""

    offset: int
    address: int
    size: int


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
    if head.startswith(b"\0asm"):
        return "WebAssembly"
    if head.startswith(b"!<arch>\n"):
        return "ar"
    if head[257:] == b"ustar" or head.startswith(_COMPRESSED):
        return "tar"
    return "PE" if head.startswith(b"MZ") else None


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def is_whole(file: BinaryIO, format_: Format, size: int) -> bool:
    """Whether a library has all the bytes that its header speaks of."""
    ends = {
        "ELF": _elf_end,
        "Mach-O": _mach_o_end,
        "PE": _pe_end,
        "WebAssembly": _wasm_end,
        "ar": _ar_end,
    }
    try:
        return ends[format_](file) <= size
    except struct.error:
        return False


def loaded_segments(file: BinaryIO) -> list[Extent]:
    """What a loader maps. Empty if the headers cannot be read."""
    format_ = format_of(file)
    with suppress(struct.error, OSError):
        if format_ == "ELF":
            return [Extent(*each[1:]) for each in _segments(file) if each.sort == _LOAD]
        if format_ == "Mach-O":
            return [span for span, _ in _mach_o_segments(file)]
        if format_ == "PE":
            return _pe_sections(file)
        if format_ == "WebAssembly":
            return _in_a_row((at, size) for sort, at, size in _wasm_sections(file) if sort)
        if format_ == "ar":
            return _in_a_row(_linked_parts(file))
    return []


def _in_a_row(parts: Iterable[tuple[int, int]]) -> list[Extent]:
    """Parts that have no addresses yet get those that they would have one after the other."""
    extents, address = [], 0
    for offset, size in parts:
        extents.append(Extent(offset, address, size))
        address += size
    return extents


def members_of(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """The offset and the size of each member of a static library, with its tables of names."""
    position = 8
    for _ in range(_MOST_PARTS):
        if not (head := read_at(file, position, 60)):
            return
        digits = re.fullmatch(rb"(?s)(?:#1/([0-9]+))?.{0,48}?(?<=^.{48})([0-9]+) *`\n", head)
        if not digits:
            raise struct.error
        name, size = int(digits[1] or 0), int(digits[2])  # BSD puts a long name before the data.
        yield position + 60 + name, size - name
        position += 60 + size + size % 2


def _linked_parts(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """What a program would get of a static library's objects."""
    for offset, size in members_of(file):
        member = io.BytesIO(read_at(file, offset, size))
        if format_of(member) in ("ELF", "Mach-O"):
            yield from ((offset + each.offset, each.size) for each in loaded_sections(member))
        elif format_of(member) == "WebAssembly" or read_at(member, 0, 2) in COFF_MACHINES:
            yield offset, size


def _ar_end(file: BinaryIO) -> int:
    return max((offset + size for offset, size in members_of(file)), default=8)


def lasting_header(file: BinaryIO) -> bytes:
    """What an ELF loader reads in the headers, and `strip` keeps. Empty for another format."""
    if format_of(file) == "ELF":
        with suppress(struct.error, OSError):
            dynamic = [each.address for each in _segments(file) if each.sort == _DYNAMIC]
            return read_at(file, 0, 7) + read_at(file, 16, 4) + repr(dynamic).encode()
    return b""


def loaded_sections(file: BinaryIO) -> list[Extent]:
    """The segments without their headers and their padding, which tools write anew."""
    format_ = format_of(file)
    if format_ == "Mach-O":
        return [section for _, sections in _mach_o_segments(file) for section in sections]
    if format_ != "ELF":
        return loaded_segments(file)
    start, width, count = _section_table(file)
    table, layout = read_at(file, start, width * count), _layout(file, "4xIQQQQ", "4xIIIII")
    rows = (struct.unpack_from(layout, table, index * width) for index in range(count))
    return [
        Extent(offset, address, size)
        for sort, flags, address, offset, size in rows
        if flags & _ALLOC and sort != _NOBITS
    ]


def machine_of(file: BinaryIO) -> bytes:
    """The bytes that an ELF library must share with those that it needs."""
    head = read_at(file, 0, 20)
    return head[:6] + head[18:]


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


def _section_table(file: BinaryIO) -> tuple[int, ...]:
    """Its offset, the width of a row, and the number of rows."""
    return struct.unpack_from(_layout(file, "40xQ10xHH", "32xI10xHH"), read_at(file, 0, 64))


def _elf_end(file: BinaryIO) -> int:
    """Linkers put the table of sections last. Without one, the last segment ends the file."""
    start, width, count = _section_table(file)
    return max([start + width * count, *(each.offset + each.size for each in _segments(file))])


def mach_o_commands(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each load command's number and its bytes."""
    count, size = struct.unpack("<16xII", read_at(file, 0, 24))
    commands, position = read_at(file, 32, min(size, 2**20)), 0
    for _ in range(min(count, 2**16)):
        sort, length = struct.unpack_from("<II", commands, position)
        yield sort, commands[position : position + length]
        position += length


def _mach_o_segments(file: BinaryIO) -> Iterator[tuple[Extent, list[Extent]]]:
    """Each with its sections. One that is only zeros has no offset."""
    for sort, command in mach_o_commands(file):
        if sort == _SEGMENT_64:
            address, offset, size = struct.unpack_from("<24xQ8xQQ", command)
            rows = struct.iter_unpack("<32xQQI28x", command[72:])
            yield Extent(offset, address, size), [Extent(at, a, n) for a, n, at in rows if at]


def _mach_o_end(file: BinaryIO) -> int:
    (size,) = struct.unpack("<20xI", read_at(file, 0, 24))
    return int(max([32 + size, *(each.offset + each.size for each, _ in _mach_o_segments(file))]))


def _pe_rows(file: BinaryIO) -> list[tuple[int, ...]]:
    """Of each section: its size and its address in memory, and its size and offset in the file."""
    (start,) = struct.unpack("<I", read_at(file, 60, 4))
    count, optional = struct.unpack("<6xH12xH", read_at(file, start, 22))
    table = read_at(file, start + 24 + optional, 40 * count)
    return [struct.unpack_from("<8xIIII", table, 40 * index) for index in range(count)]


def _pe_sections(file: BinaryIO) -> list[Extent]:
    return [Extent(at, address, min(used, size)) for used, address, size, at in _pe_rows(file)]


def _pe_end(file: BinaryIO) -> int:
    return max((size + offset for *_, size, offset in _pe_rows(file)), default=0)


def _wasm_sections(file: BinaryIO) -> Iterator[tuple[int, int, int]]:
    """Each is a byte for its sort, a size with seven bits in a byte, and so many bytes."""
    position = 8
    for _ in range(_MOST_PARTS):
        if not (head := read_at(file, position, 6)):
            break
        width = next((i for i, byte in enumerate(head[1:], 1) if byte < 128), len(head))
        size = sum((byte & 127) << 7 * i for i, byte in enumerate(head[1 : width + 1]))
        yield head[0], position + 1 + width, size
        position += 1 + width + size


def _wasm_end(file: BinaryIO) -> int:
    return max((offset + size for _, offset, size in _wasm_sections(file)), default=8)
