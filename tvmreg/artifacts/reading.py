"""Reading a library or a tar as an Artifact, with what it needs."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO, cast

from tvmreg.artifacts import checksums, elf, foreign, formats, manifest
from tvmreg.artifacts.elf import is_of_the_system
from tvmreg.artifacts.manifest import Manifest
from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.wording import printable
from tvmreg.builds.lock_reading import read_build
from tvmreg.builds.lock_writing import LockedBuild
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.build_config import Artifact, BuildConfig
from tvmreg.model.needs import Needs
from tvmreg.registry import default

SUFFIXES = (".so", ".dylib", ".dll", ".tar", ".o", ".wasm", ".a")

# An ELF library has its notes at its start.
_NOTES_END = 2**22
_OF_THE_FILE = ("libraries", "attributes")
_AGAIN = "Copy it again, or build it anew."


def artifact(path: str | os.PathLike[str]) -> Artifact:
    """Read what a library or an archive was built from, and what it needs.

    Its code is never loaded. Raises ConfigError.
    """
    return read_artifact(default().catalog, os.fsdecode(path))


def read_artifact(catalog: Catalog, path: str) -> Artifact:
    return read_with_manifest(catalog, path)[0]


def paths_in(folder: str) -> list[str]:
    """Of the files that may be artifacts, in the order of their names."""
    try:
        names = sorted(os.listdir(folder))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        finding = refusal("unreadable-file", f"cannot read the folder: {cause}").findings[0]
        raise ConfigError([replace(finding, file=folder)]) from None
    # TVM chooses its loader by the suffix, so a file such as pi.so.bak would not load.
    return [os.path.join(folder, n) for n in names if n.endswith(SUFFIXES) and n[0] != "."]


def manifest_at(path: str) -> Manifest | None:
    with opened(path) as file:
        is_early = formats.format_of(file) in ("ELF", "tar", "ar")
        found = manifest.find(file, _NOTES_END if is_early else math.inf)
    return found.manifest if found else None


def damage_in(path: str, stated: Manifest | None) -> list[Finding]:
    """This reads all of the file."""
    if stated is None:
        return []
    try:
        with opened(path) as file:
            if checksums.holds(file, stated):
                return []
    except ConfigError as error:
        return [replace(finding, file=path) for finding in error.findings]
    message = "its code or data differ from its checksum, so it is damaged or was changed"
    return [Finding("bad-artifact", "error", message, _AGAIN, file=path)]


def needs_at(path: str, stated: Manifest) -> Needs:
    """The manifest's, and those that only the linked file shows."""
    needs = manifest.needs_in(stated).without(_OF_THE_FILE)
    with opened(path) as file:
        if formats.format_of(file) == "ELF":
            if str(needs.architecture).startswith(("arm", "riscv")):
                needs |= foreign.attributes_in(file)
            needs |= _libraries(file)
    return needs


def read_with_manifest(
    catalog: Catalog, path: str, skip_foreign: bool = False, in_full: bool = True
) -> tuple[Artifact, Manifest | None]:
    """With `skip_foreign`, a library without a manifest is not read further.

    Only `in_full` is the checksum checked.
    """
    report = Report()
    try:
        with opened(path) as file:
            found, needs = _contents(catalog, file, report, skip_foreign)
            if not found:
                needs = {"architecture": None, "glibc": None, **needs, **_libraries(file)}
        build = _build_in(catalog, found) if found else None
        whole = needs_at(path, found) if found else Needs(needs)
        if in_full and not report.failed:
            report.findings += damage_in(path, found)
    except ConfigError as error:
        raise ConfigError(replace(finding, file=path) for finding in error.findings) from None
    findings = tuple(replace(finding, file=path) for finding in report.findings)
    built_by = str(found["versions"].get("tvm", "")) if found else ""
    return Artifact(path, build, whole, findings, built_by), found


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    try:
        if os.path.isdir(path):
            hint = "Name a file in it. `tvmreg select` chooses among a folder's artifacts."
            raise refusal("unreadable-file", "this is a folder", hint)
        if os.path.exists(path) and not os.path.isfile(path):  # Reading a pipe might never end.
            raise refusal("unreadable-file", "this is not a plain file")
        with open(path, "rb") as file:
            yield file
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read the file: {error.strerror}") from None


def _contents(
    catalog: Catalog, file: BinaryIO, report: Report, skip_foreign: bool
) -> tuple[Manifest | None, Table]:
    format_, size = formats.format_of(file), os.fstat(file.fileno()).st_size
    if format_ is None:
        cause = "is neither a library nor a tar" if size else "is empty"
        report.error("bad-artifact", (), f"this file {cause}")
        return None, {}
    if format_ == "tar":
        from tvmreg.artifacts import archives

        return archives.read(catalog, file, report)
    if not formats.is_whole(file, format_, size):
        message = f"this file is cut off after {size} bytes"
        report.error("bad-artifact", (), message, _AGAIN)
    found = manifest.find(file, _NOTES_END if format_ == "ELF" else size)
    if found or skip_foreign or report.failed:
        return found.manifest if found else None, {}
    with report.part():
        return None, foreign.needs_in(catalog, file, format_)
    return None, {}


def _libraries(file: BinaryIO) -> Table:
    """Those that it needs beside the system's."""
    names = elf.links_of(file).libraries if formats.format_of(file) == "ELF" else []
    others: list[Any] = [printable(name, 200) for name in names if not is_of_the_system(name)]
    return {"libraries": others} if others else {}


def _build_in(catalog: Catalog, found: Manifest) -> BuildConfig:
    entry = {**found["lock"], "config": found["export"], "fingerprint": found.get("fingerprint")}
    try:
        return read_build(catalog, cast(LockedBuild, entry), found["name"])
    except ConfigError as error:
        message = f"the build in its manifest cannot be read: {error.findings[0].message}"
        raise refusal("bad-manifest", message, "Build it again.") from None
