"""What a tar of objects holds. Nothing is unpacked."""

import lzma
import tarfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, cast

from tvmreg.artifacts import foreign, formats, manifest
from tvmreg.artifacts.elf import version_key
from tvmreg.artifacts.manifest import Manifest
from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError, Report, first_error, refusal
from tvmreg.base.wording import show
from tvmreg.catalog.catalog import Catalog

_MOST_MEMBERS = 10_000
_END = 1024
# How LLVM's bitcode starts, and COFF.
_OTHER_OBJECTS = (b"BC\xc0\xde", *formats.COFF_MACHINES)
_APPLE_DOUBLE = b"\0\5\x16\7"


class ArchiveContents(NamedTuple):
    manifest: Manifest | None
    needs: Table


def read(catalog: Catalog, file: BinaryIO, report: Report) -> ArchiveContents:
    """Only the tar's own comment is its manifest. One in a member speaks for that member."""
    found, members, name = None, list[tuple[str, Table]](), None
    file.seek(0)
    try:
        with tarfile.open(fileobj=file) as archive:
            found = manifest.in_text(archive.pax_headers.get("comment", ""))
            for name, member, size in _files(archive):
                if needs := _needs_of(catalog, name, member, size, report):
                    members.append((name, needs))
            assert archive.fileobj
            if formats.read_at(cast(BinaryIO, archive.fileobj), archive.offset, _END) != bytes(
                _END
            ):
                raise tarfile.ReadError
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError, OverflowError):
        place = f"in or after its member {show(name)}" if name else "before its first member"
        report.error("bad-artifact", (), f"the tar is cut off or damaged {place}", "Copy it again.")
    if not members and not found and not report.failed:
        report.error("bad-artifact", (), "the tar holds no object and no library")
    return ArchiveContents(found, _joined(members, report))


def _files(archive: tarfile.TarFile) -> Iterator[tuple[str, BinaryIO, int]]:
    for count, member in enumerate(archive):
        if count == _MOST_MEMBERS:
            raise refusal("over-limit", f"the tar has more than {_MOST_MEMBERS} members")
        if member.isreg() and (opened := archive.extractfile(member)):
            yield member.name, cast(BinaryIO, opened), member.size


def _needs_of(catalog: Catalog, name: str, file: BinaryIO, size: int, report: Report) -> Table:
    """Empty for a member that is no code."""
    format_ = formats.format_of(file)
    formats.read_at(file, max(size - 1, 0), 1)  # This fails if the tar ends within the member.
    if format_ not in ("ELF", "Mach-O", "WebAssembly"):
        head = formats.read_at(file, 0, 4)
        if name.endswith(".o") and not head.startswith(_OTHER_OBJECTS):
            hint = "macOS's tar added it. Pack the files with COPYFILE_DISABLE=1."
            message = f"the member {show(name)} is no object, so linking fails on it"
            report.error("bad-artifact", (), message, hint if head == _APPLE_DOUBLE else "")
        return {}
    try:
        if formats.is_whole(file, format_, size):
            return foreign.needs_in(catalog, file, format_)
        cause = "it is cut off"
    except ConfigError as error:
        cause = first_error(error).message
    report.error("bad-artifact", (), f"the member {show(name)} cannot be read: {cause}")
    return {}


def _joined(members: list[tuple[str, Table]], report: Report) -> Table:
    joined = dict(foreign.NOTHING)
    for name, needs in members:
        first, firsts = members[0]
        for key in ("architecture", "bits", "byte_order", "abi"):
            if needs.get(key) and firsts.get(key) and needs[key] != firsts[key]:
                message = f"{show(name)} is for {needs[key]}, but {show(first)} for {firsts[key]}"
                report.error("mixed-architectures", (), message, "Build all for one target.")
                break
        glibc = [str(each["glibc"]) for each in (joined, needs) if each["glibc"]]
        joined |= {key: value for key, value in needs.items() if joined.get(key) is None}
        joined["glibc"] = max(glibc, key=version_key, default=None)
    return joined
