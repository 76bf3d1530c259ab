"""A library to run, and the server that runs it in another process."""

import os
from functools import partial
from typing import NamedTuple

from tvmreg.artifacts import elf
from tvmreg.artifacts.manifest import Manifest
from tvmreg.artifacts.reading import read_with_manifest
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.backends import LinkJob
from tvmreg.catalog.defs.running import RunJob
from tvmreg.catalog.plugin_calls import ask
from tvmreg.compiling import planning
from tvmreg.devices import verdicts
from tvmreg.devices.code import Code, code_of
from tvmreg.devices.device import Processor
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.needs import Needs
from tvmreg.model.target import Target
from tvmreg.running import server_sources
from tvmreg.running.server_sources import Loader

_FORMS = {".a": "static", ".wasm": "wasm"}


class NotRun(Exception):
    """It cannot be run here. The arguments are a message and a hint."""

    def finding(self) -> Finding:
        return Finding("not-run", "warning", *self.args)


class Library(NamedTuple):
    """One without a `manifest` may use more instructions than its `host`."""

    path: str
    code: Code
    host: Target
    triple: str
    sysroot: str | None
    manifest: Manifest | None

    @property
    def of_aot(self) -> Manifest | None:
        """The manifest, if it has a C interface."""
        return self.manifest if self.manifest and "c_interface" in self.manifest else None

    @property
    def form(self) -> str:
        return _FORMS.get(os.path.splitext(self.path)[1], "shared")

    @property
    def most_arguments(self) -> int:
        """Of a C function of its own. A kernel takes four."""
        if not self.of_aot:
            return 4
        interface = self.of_aot["c_interface"]
        function = (self.of_aot["functions"] or {})[interface["function"]]
        return len([*function["inputs"], *function["outputs"], *interface["workspaces"]])

    @property
    def loader(self) -> Loader:
        """Neither musl's own loader nor Android's is to be had on another system."""
        needs = self.code.needs
        if self.form == "static":
            return "LINKED_IN"
        is_alone = not needs.libraries and not self.sysroot
        return "OWN" if needs.libc in ("musl", "bionic") and is_alone else "OF_THE_SYSTEM"


def library_at(catalog: Catalog, build: BuildConfig, path: str, is_for_its_target: bool) -> Library:
    """One without a manifest is taken to be of this build. Raises NotRun or ConfigError."""
    artifact, manifest = read_with_manifest(catalog, path, in_full=False)
    if faults := [finding for finding in artifact.findings if finding.severity == "error"]:
        raise ConfigError(faults)
    needs = artifact.needs
    if path.endswith(planning.ARCHIVE):
        raise NotRun("an archive cannot be run", "Verify a build of it that gives a library.")
    is_of_aot = manifest and "c_interface" in manifest
    if not (is_of_aot and path.endswith(tuple(_FORMS))) and not elf.is_shared_object(path):
        raise NotRun("only libraries for Linux can be run", "A test on the device can tell.")
    if manifest and not is_of_aot and not needs.tvm:
        raise NotRun("its executor does not say how to call it", "A test of your own can tell.")
    if artifact.build is None:
        needs = _as_planned(needs, planning.plan(catalog, build).needs)
    elif artifact.build.fingerprint != build.fingerprint:
        message = f"{show(path)} was made by a build with another fingerprint"
        hint = "Compile it with this build, or call `verify` of the artifact's own `build`."
        raise refusal("other-build", message, hint)
    elif is_for_its_target:
        shortfalls = verdicts.shortfalls(catalog, artifact.build, needs)
        if faults := [finding for finding in shortfalls if finding.severity == "error"]:
            raise ConfigError(faults)
    code = code_of(catalog, artifact.build or build, needs)
    sysroot = build.link.get("sysroot")
    sysroot = sysroot and os.path.join(build.source.folder, sysroot)
    stated = manifest if artifact.build else None
    return Library(path, code, code.host.target or build.host, needs.triple or "", sysroot, stated)


def _as_planned(told: Needs, planned: Needs) -> Needs:
    """What a library tells of itself, and else what the build would need."""
    for key in ("architecture", "bits", "byte_order", "abi"):
        if told.get(key) and planned.get(key) and told[key] != planned[key]:
            message = f"the library has the {key} {told[key]}, and the build {planned[key]}"
            raise refusal("other-build", message, "Verify it with the build that made it.")
    return planned | {key: value for key, value in told.items() if value and key != "gpu"}


def run_job(
    catalog: Catalog, library: Library, cpu: Processor, scratch: str, is_timed: bool = False
) -> RunJob:
    """The server of a library that `is_timed` lends memory, as that of any library of aot does."""
    path, output = os.path.abspath(library.path), os.path.join(scratch, "server")
    source, is_static = _source(library, scratch, is_timed), library.loader != "OF_THE_SYSTEM"

    def compile_server(*flags: str) -> str:
        objects = (source, path) if library.form == "static" else (source,)
        link = LinkJob(
            cpu.target, library.triple, None, None, flags, scratch, objects, output, scratch
        )
        link = link._replace(form="static" if is_static else "shared")
        for linker in catalog.linkers.values():
            if program := linker.definition.program:
                ask(linker, partial(program, link), object, "cannot-link")
                return output
        raise refusal("missing-tool", "no linker can build a program")

    given = library.sysroot, source, compile_server, scratch
    return RunJob(cpu.target, library.triple, cpu.facts, path, *given, library.form, is_static)


def _source(library: Library, folder: str, is_timed: bool) -> str:
    if library.form == "wasm":
        return server_sources.FOR_WASM
    known: list[str] = []
    if library.loader == "OWN":
        with open(library.path, "rb") as file:
            known = list({*elf.undefined_in(file), "memcpy", "memmove", "memset"})
    if not library.of_aot and not is_timed:
        pieces = [server_sources.piece("runtime_server.c")]
    else:
        pieces = [server_sources.memory_server(library.most_arguments, not library.of_aot)]
        if library.of_aot and library.form == "static":
            name = library.of_aot["c_interface"]["name"]
            known = [f"{name}_{each}" for each in ("run", "error", "set_threads")]
            pieces.append(server_sources.libm_for(library.path))
    return server_sources.write(folder, library.loader, known, *pieces)
