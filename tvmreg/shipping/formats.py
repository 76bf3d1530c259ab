"""Telling a library's format from its first bytes, and whether the file was cut short."""

import struct
from typing import BinaryIO, Literal

Format = Literal["ELF", "Mach-O", "PE", "tar"]

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_SEGMENT_64 = 0x19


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


def _elf_end(file: BinaryIO) -> int:
    """Linkers put the table of sections last. Without one, the last segment ends the file."""
    head = read_at(file, 0, 64)
    order, is_wide = ">" if head[5:6] == b"\2" else "<", head[4:5] == b"\2"
    layout = "32xQQ6xHHHH" if is_wide else "28xII6xHHHH"
    segments, sections, width, count, section_width, section_count = struct.unpack_from(
        order + layout, head
    )
    ends = [sections + section_width * section_count]
    table = read_at(file, min(segments, 2**62), min(width * count, 2**20))
    for index in range(count):
        place = struct.unpack_from(
            order + ("8xQ16xQ" if is_wide else "4xI8xI"), table, index * width
        )
        ends.append(sum(place))
    return int(max(ends))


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
