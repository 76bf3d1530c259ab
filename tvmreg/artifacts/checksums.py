"""The checksum of what gets loaded from a library, and of an archive's members.

A library's parts are named by their addresses, which `strip` leaves as they are.
"""

import hashlib
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO, BinaryIO

from tvmreg.artifacts import formats
from tvmreg.artifacts.manifest import MOST_PARTS, FoundManifest, Manifest

_CHUNK = 2**20


def parts_of(file: BinaryIO, manifest: FoundManifest) -> list[list[int]]:
    """The address and the size of each run of loaded bytes, without the manifest's own."""
    parts: list[list[int]] = []
    for offset, address, size in sorted(formats.loaded_sections(file), key=lambda s: s.address):
        pieces = [(address, size)]
        if 0 <= (start := manifest.offset - offset) < size:
            end = start + manifest.size
            pieces = [(address, start), (address + end, size - end)]
        for piece in pieces:
            if parts and sum(parts[-1]) == piece[0]:
                parts[-1][1] += piece[1]
            elif piece[1]:
                parts.append(list(piece))
    return sorted(sorted(parts, key=lambda part: -part[1])[:MOST_PARTS])


def of_library(file: BinaryIO, parts: Sequence[Sequence[int]]) -> str:
    segments = formats.loaded_segments(file)

    def chunks(address: int, size: int) -> Iterator[bytes]:
        end = address + size
        while address < end:
            home = next((s for s in segments if 0 <= address - s.address < s.size), None)
            if home is None:
                return
            count = min(_CHUNK, end - address, home.address + home.size - address)
            chunk = formats.read_at(file, min(home.offset + address - home.address, 2**40), count)
            if not chunk:
                return
            yield chunk
            address += count

    loaded = (chunk for part in parts for chunk in chunks(*part))
    return _digest(chain([formats.lasting_header(file)], loaded))


def of_members(members: Iterable[tuple[str, IO[bytes]]]) -> str:
    def chunks() -> Iterator[bytes]:
        for name, member in members:
            yield name.encode(errors="surrogateescape") + b"\0"
            yield from iter(partial(member.read, _CHUNK), b"")

    return _digest(chunks())


def _digest(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def holds(file: BinaryIO, manifest: Manifest) -> bool:
    """Whether the file has the checksum that its manifest states, if that states one."""
    stated = manifest.get("checksum")
    if stated is None:
        return True
    if formats.format_of(file) != "tar":
        return of_library(file, manifest.get("checked") or ()) == stated
    file.seek(0)
    try:
        with tarfile.open(fileobj=file) as archive:
            files = ((each.name, archive.extractfile(each)) for each in archive if each.isreg())
            return of_members((name, member) for name, member in files if member) == stated
    except tarfile.TarError:
        return False
