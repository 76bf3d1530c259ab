"""From objects to the file that is shipped: a linked and checked library, or an archive."""

import io
import os
import tarfile
from collections.abc import Mapping

from tvmreg.base.findings import Report, refusal
from tvmreg.base.wording import series
from tvmreg.bridge import exporting
from tvmreg.bridge.exporting import Exported
from tvmreg.catalog.defs.shipping import LinkJob
from tvmreg.shipping import elf, manifest
from tvmreg.shipping.hooks import ask
from tvmreg.shipping.manifest import Manifest
from tvmreg.shipping.planning import Job


def package(
    job: Job,
    exported: Exported,
    beside: Mapping[str, bytes],
    content: Manifest,
    output: str,
    report: Report,
) -> None:
    """`beside` are further members for an archive, by their names."""
    files = [*_own_objects(job, exported, content, os.path.dirname(output)), *exported.files]
    if job.linker is None:
        _archive(files, beside, content, output)
        return
    link = job.link._replace(objects=tuple(files), output=output, scratch=os.path.dirname(output))
    linker = job.linker.definition
    ask(job.linker, lambda: linker.link(link), object, "link-failed")
    if not os.path.isfile(output):
        raise refusal("link-failed", f"the linker {linker.name} wrote no library")
    if job.suffix == ".so":
        if not elf.is_shared_object(output):
            message = f"the linker {linker.name} wrote no shared library"
            raise refusal("link-failed", message, "Remove any flag such as -static.", ("link",))
        imports = elf.imports_of(output)
        if "undefined-symbol" not in report.ignore:
            _report_undefined(job.link, imports, report)
        content["needs"]["glibc"] = _checked_glibc(job, imports, report)
    _settle_manifest(content, output)


def _own_objects(job: Job, exported: Exported, content: Manifest, folder: str) -> list[str]:
    """The manifest and the helpers, for a host that LLVM builds."""
    if exported.llvm_target is None or not job.link.triple:
        return []
    triple = job.host.target.llvm.triple(job.link.triple)
    is_little_endian = content["needs"].get("byte_order") != "big"
    texts = {
        "tvmreg_manifest.o": manifest.as_llvm_ir(content, triple, is_little_endian),
        "tvmreg_helpers.o": job.host.plan.helpers,
    }
    paths = {os.path.join(folder, name): text for name, text in texts.items() if text}
    for path, text in paths.items():
        exporting.write_object(text, exported.llvm_target, path)
    return list(paths)


def _archive(files: list[str], beside: Mapping[str, bytes], content: Manifest, output: str) -> None:
    """The manifest is also a comment at its start, which `tar` passes over."""
    comment = {"comment": manifest.encode(content).decode()}
    with tarfile.open(output, "w", format=tarfile.PAX_FORMAT, pax_headers=comment) as archive:
        for path in files:
            member = tarfile.TarInfo(os.path.basename(path))
            member.size = os.path.getsize(path)
            with open(path, "rb") as file:
                archive.addfile(member, file)
        for name, data in beside.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def _report_undefined(link: LinkJob, imports: elf.Imports, report: Report) -> None:
    names, unseen = set(imports.unresolved), []
    for library in imports.libraries:
        if path := _find_library(link, library):
            names -= elf.exports_of(path)
        else:
            unseen.append(library)
    symbols = series(sorted(names)[:8], "and") if names else ""
    if names and unseen:
        message = f"whether {series(unseen)} defines {symbols} is not checked"
        report.add("warning", "undefined-symbol", ("link",), message, "Name its folder with -L.")
    elif names:
        message = f"nothing defines {symbols}, so it would not load"
        hint = "Name its library in link.flags. If your program brings it, ignore this code."
        report.error("undefined-symbol", ("link",), message, hint)


def _find_library(link: LinkJob, name: str) -> str | None:
    """In the folders that the flags name, and beside the files that they name."""
    places = [os.path.join(link.folder, flag.removeprefix("-L")) for flag in link.flags]
    for folder in (*places, *map(os.path.dirname, places)):
        path = os.path.join(folder, name)
        if os.path.isfile(path) and elf.is_shared_object(path):
            return path
    return None


def _checked_glibc(job: Job, imports: elf.Imports, report: Report) -> str | None:
    """The oldest glibc that loads the library."""
    pinned = job.link.glibc
    if pinned and imports.glibc and elf.version_key(imports.glibc) > elf.version_key(pinned):
        message = f"the library needs glibc {imports.glibc}, which is newer than {pinned}"
        hint = "Link with zig, or give a sysroot that has the older glibc."
        report.error("link-failed", ("link", "glibc"), message, hint)
    return imports.glibc


def _settle_manifest(content: Manifest, output: str) -> None:
    """Write in what linking found out. Only an ELF file changes, and that has no signature."""
    with open(output, "r+b") as file:
        found = manifest.find(file)
        if found is None:
            hint = "Remove the flag that drops the section .note.tvmreg."
            raise refusal("link-failed", "the linker left out the manifest", hint, ("link",))
        file.seek(found.offset)
        file.write(manifest.encode(content, found.size))
