"""From objects to the file that is shipped: a linked and checked library, or an archive."""

import io
import os
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from tvmreg.artifacts import checksums, elf, manifest
from tvmreg.artifacts.manifest import Manifest
from tvmreg.base.findings import Report, refusal
from tvmreg.base.wording import series
from tvmreg.bridge import exporting
from tvmreg.catalog.defs.backends import LinkJob
from tvmreg.catalog.plugin_calls import ask
from tvmreg.compiling import destination
from tvmreg.compiling.generating import Generated
from tvmreg.compiling.planning import Job


def package(job: Job, code: Generated, content: Manifest, output: str, report: Report) -> None:
    """Write `output`, and the executor's further files beside it."""
    folder, compiled = os.path.dirname(output), code.compiled
    objects = [
        _object_of(job, code, source, folder, n) for n, source in enumerate(compiled.sources)
    ]
    for suffix, data in compiled.files.items():
        Path(destination.beside(output, suffix)).write_bytes(data)
    files = [*_own_objects(job, code, content, folder), *objects, *compiled.objects]
    if job.linker is None:
        _archive(files, code.members, content, output)
        return
    _link(job, compiled.exports, files, output)
    if job.suffix == ".so":
        _check_shared_object(job, content, output, report)
    elif job.suffix == ".a" and elf.is_shared_object(output):
        message = (
            f"the linker {job.linker.definition.name} wrote a shared library, not a static one"
        )
        raise refusal("link-failed", message, "Choose another in link.linker.", ("link",))
    elif job.suffix == ".wasm":
        Path(output).write_bytes(manifest.with_wasm_section(content, Path(output).read_bytes()))
    size = _settle_manifest(content, output)
    if job.suffix == ".dylib":  # Its signature covers the manifest, so it is linked once more.
        _own_objects(job, code, content, folder, size)
        _link(job, compiled.exports, files, output)


def link_kernels(job: Job, objects: Sequence[str], llvm_target: str, output: str) -> None:
    """A shared library with nothing but these and their helpers, to be timed."""
    files = list(objects)
    if job.host.plan.helpers:
        files.insert(0, os.path.join(os.path.dirname(output), "tvmreg_helpers.o"))
        exporting.write_object(job.host.plan.helpers, llvm_target, files[0])
    _link(replace(job, link=job.link._replace(form="shared")), (), files, output)


def _check_shared_object(job: Job, content: Manifest, output: str, report: Report) -> None:
    assert job.linker
    if not elf.is_shared_object(output):
        message = f"the linker {job.linker.definition.name} wrote no shared library"
        raise refusal("link-failed", message, "Remove any flag such as -static.", ("link",))
    sees_the_runtime = job.needs.system != "android" and not job.is_standalone
    imported = elf.imports_of(output, sees_the_runtime)
    if "undefined-symbol" not in report.ignore:
        _report_undefined(job.link, imported, report)
    content["needs"]["glibc"] = _checked_glibc(job, imported, report)


def _link(job: Job, exports: Sequence[str], files: list[str], output: str) -> None:
    assert job.linker
    link = job.link._replace(
        objects=tuple(files),
        output=output,
        scratch=os.path.dirname(output),
        exports=tuple(exports),
    )
    linker = job.linker.definition
    ask(job.linker, lambda: linker.link(link), object, "link-failed")
    if not os.path.isfile(output):
        raise refusal("link-failed", f"the linker {linker.name} wrote no library")


def _object_of(job: Job, code: Generated, source: str, folder: str, number: int) -> str:
    """Where there is no machine code, a source stays as it is."""
    stem, suffix = os.path.splitext(os.path.basename(source))
    if suffix not in (".c", ".ll") or code.llvm_target is None or not job.link.triple:
        return source
    path = os.path.join(folder, f"{stem}.o")
    if os.path.exists(path):
        path = os.path.join(folder, f"{stem}_{number}.o")
    if suffix == ".ll":
        exporting.write_object(Path(source).read_text(), code.llvm_target, path)
    elif compile_c := job.c_compiler.definition.compile:
        link = job.link._replace(objects=(source,), output=path, scratch=folder)
        ask(job.c_compiler, lambda: compile_c(link), object, "link-failed")
    return path


def _own_objects(
    job: Job, code: Generated, content: Manifest, folder: str, size: int | None = None
) -> list[str]:
    """The manifest, in a line of `size`, and the helpers, for a host that LLVM builds."""
    if code.llvm_target is None or not job.link.triple:
        return []
    triple = job.host.target.llvm.triple(job.link.triple)
    texts = {"tvmreg_manifest.o": "", "tvmreg_helpers.o": job.host.plan.helpers}
    if job.suffix != ".wasm":  # There it gets a section that is not loaded, after linking.
        is_little_endian, is_exported = job.needs.byte_order != "big", not code.compiled.exports
        texts["tvmreg_manifest.o"] = manifest.as_llvm_ir(
            content, triple, is_little_endian, size, is_exported
        )
    paths = {os.path.join(folder, name): text for name, text in texts.items() if text}
    for path, text in paths.items():
        exporting.write_object(text, code.llvm_target, path)
    return list(paths)


def _archive(files: list[str], beside: Mapping[str, bytes], content: Manifest, output: str) -> None:
    """The manifest is also a comment at its start, which `tar` passes over."""

    def members() -> Iterator[tuple[str, IO[bytes]]]:
        for path in files:
            with open(path, "rb") as file:
                yield os.path.basename(path), file
        yield from ((name, io.BytesIO(data)) for name, data in beside.items())

    content["checksum"] = checksums.of_members(members())
    comment = {"comment": manifest.encode(content).decode()}
    with tarfile.open(output, "w", format=tarfile.PAX_FORMAT, pax_headers=comment) as archive:
        for name, file in members():
            member = tarfile.TarInfo(name)
            member.size = file.seek(0, os.SEEK_END)
            file.seek(0)
            archive.addfile(member, file)


def _report_undefined(link: LinkJob, imported: elf.Imports, report: Report) -> None:
    names, unseen = set(imported.unresolved), []
    for library in imported.libraries:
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
        if any(name.startswith("TVM") for name in names):
            hint = "Android needs TVM's runtime named in link.flags. Or leave exec-mode unset."
        report.error("undefined-symbol", ("link",), message, hint)


def _find_library(link: LinkJob, name: str) -> str | None:
    """In the folders that the flags name, and beside the files that they name."""
    places = [os.path.join(link.folder, flag.removeprefix("-L")) for flag in link.flags]
    for folder in (*places, *map(os.path.dirname, places)):
        path = os.path.join(folder, name)
        if os.path.isfile(path) and elf.is_shared_object(path):
            return path
    return None


def _checked_glibc(job: Job, imported: elf.Imports, report: Report) -> str | None:
    """The oldest glibc that loads the library."""
    pinned = job.link.glibc
    if pinned and imported.glibc and elf.version_key(imported.glibc) > elf.version_key(pinned):
        message = f"the library needs glibc {imported.glibc}, which is newer than {pinned}"
        hint = "Link with zig, or give a sysroot that has the older glibc."
        report.error("link-failed", ("link", "glibc"), message, hint)
    return imported.glibc


def _settle_manifest(content: Manifest, output: str) -> int:
    """Write in what linking found out, and give the size of the manifest's line."""
    with open(output, "r+b") as file:
        found = manifest.find(file)
        if found is None:
            hint = "Remove the flag that drops the section .note.tvmreg."
            raise refusal("link-failed", "the linker left out the manifest", hint, ("link",))
        if checked := checksums.parts_of(file, found):  # A plugin's linker may have its own format.
            content["checked"], content["checksum"] = checked, checksums.of_library(file, checked)
        if sizes := content.get("sizes"):
            sizes["code"] = max(sum(size for _, size in checked) - sizes["weights"], 0)
        file.seek(found.offset)
        file.write(manifest.encode(content, found.size))
    return found.size
