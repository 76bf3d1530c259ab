"""All that can be settled about a build without TVM: its file, its tools and its inputs."""

import glob
import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec

from tvmreg._version import __version__
from tvmreg.base.data import Table, plain, thaw
from tvmreg.base.findings import Finding, Report, refusal
from tvmreg.base.wording import show
from tvmreg.builds.lock_writing import LockedBuild, entry_of
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.shipping import BackendDef, LinkerDef, LinkJob, Plan
from tvmreg.catalog.entries import Declared
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.model import handover
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.target import Target
from tvmreg.resolving import toolchains
from tvmreg.shipping.hooks import ask
from tvmreg.shipping.rechecking import recheck

ARCHIVE = ".tar"

# The distributions that shape the code, by the module that each brings.
_COMPILERS = {"tvm": "apache-tvm", "tvm_ffi": "apache-tvm-ffi", "onnx": "onnx"}
_SYSTEM_LIB = (
    "Link its objects into your program, with TVM's runtime, and get the module from "
    "tvm.runtime.system_lib()."
)


@dataclass(frozen=True)
class Part:
    """A target or a host as TVM builds it, with its backend's plan and its toolchain's flags."""

    target: Target
    backend: Declared[BackendDef] | None
    plan: Plan
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """`linker` is None for an archive, and `finish` then says what the user is to do with it."""

    build: BuildConfig
    entry: LockedBuild
    device: Part
    host: Part
    linker: Declared[LinkerDef] | None
    link: LinkJob
    finish: str
    versions: dict[str, str]
    findings: tuple[Finding, ...]

    @property
    def suffix(self) -> str:
        if self.linker is None:
            return ARCHIVE
        triple = self.host.target.llvm.triple(self.link.triple)
        return ".dylib" if triple.is_apple else ".dll" if triple.is_windows else ".so"

    @property
    def needs(self) -> Table:
        needs = {"architecture": None, "glibc": None, **self.host.plan.needs}
        table: Table = plain({**needs, **self.device.plan.needs})
        return table

    @property
    def tuning_folder(self) -> str | None:
        tuning = self.build.tuning
        return None if tuning is None else os.path.join(self.build.source.folder, tuning)


def plan(catalog: Catalog, build: BuildConfig, as_archive: bool = False) -> Job:
    """Raises ConfigError with all that is missing."""
    report = Report(build.source.ignore)
    with report.gathering():
        handover.refuse_for_relax(build.targets)
        if build.source.locked_plugins is not None:
            recheck(catalog, build, report)
        target = _as_built(build.target)
        device = host = Part(target, None, Plan(), ())
        with report.part(("host",)):
            host = _part(catalog, _as_built(target.host or build.host))
        if target.device_type != host.target.device_type:
            with report.part(("target",)):
                device = _part(catalog, target, build.target)
        finish = _finish(build, host.plan, as_archive) if host.backend or not report.failed else ""
        link = _link_job(build, host)
        versions = {BUILTIN: __version__, **host.plan.tools, **device.plan.tools}
        linker = None
        if host.plan.triple and not finish:
            with report.part(("link",)):
                linker = _linker(catalog, build)
                ask_version = partial(linker.definition.version, link)
                versions[linker.definition.name] = ask(linker, ask_version, str, "cannot-link")
        _require_folders(build, link, report)
    entry = entry_of(catalog, build)
    helpers = {each.plugin for each in (linker, host.backend, device.backend) if each}
    versions |= {
        plugin.name: plugin.version for plugin in catalog.plugins if plugin.name in helpers
    }
    versions |= entry["plugins"]
    return Job(build, entry, device, host, linker, link, finish, versions, tuple(report.findings))


def _as_built(target: Target) -> Target:
    """A kind that stock TVM lacks and that has no lowering may yet be in the installed one."""
    return target.lower() if target.lowering and not target.kind.is_stock else target


def _part(catalog: Catalog, target: Target, written: Target | None = None) -> Part:
    """`written` is the target before lowering, whose plugin's options may reach the toolchain."""
    kinds = (target.kind.name, *target.kind.ancestors)
    backend = next((catalog.backends[kind] for kind in kinds if kind in catalog.backends), None)
    if backend is None:
        return Part(target, None, Plan(), ())
    found = ask(backend, partial(backend.definition.plan, target), Plan, "cannot-build")
    tool = backend.definition.toolchain
    flags = toolchains.flags(catalog, written or target, tool) if tool else []
    return Part(target, backend, found, tuple(flags))


def _finish(build: BuildConfig, host: Plan, as_archive: bool) -> str:
    if host.finish:
        return host.finish
    if handover.build_keywords(build.runtime.attrs).get("system_lib"):
        return _SYSTEM_LIB
    if as_archive or not host.triple:
        return "Link its files with the device's own compiler."
    return ""


def _link_job(build: BuildConfig, host: Part) -> LinkJob:
    link, folder = build.link, build.source.folder
    job = LinkJob(
        host.target, host.plan.triple, link.get("glibc"), None, link.get("flags", ()), folder
    )
    return replace(job, sysroot=os.path.join(folder, link["sysroot"])) if "sysroot" in link else job


def _linker(catalog: Catalog, build: BuildConfig) -> Declared[LinkerDef]:
    """The first built-in one is the default."""
    name = build.link.get("linker") or next(iter(catalog.linkers))
    if name not in catalog.linkers:
        raise unknown_name(catalog, {"linker": catalog.linkers}, name, ("linker",))
    return catalog.linkers[name]


def _require_folders(build: BuildConfig, link: LinkJob, report: Report) -> None:
    for path, name in {
        ("tuning",): build.tuning,
        ("link", "sysroot"): build.link.get("sysroot"),
    }.items():
        if name is not None and not os.path.isdir(os.path.join(link.folder, name)):
            hint = "The path is relative to the build file."
            report.error("unreadable-file", path, f"there is no folder {show(name)}", hint)


def inputs_digest(job: Job, model_digest: str) -> str:
    """It changes with anything that the artifact is made from."""
    made_from = {
        "model": model_digest,
        "name": job.build.source.name,
        "build": thaw(job.entry),
        "triple": job.link.triple,
        "flags": job.device.flags,
        "suffix": job.suffix,
        "versions": {**job.versions, **installed_compilers()},
        "files": [file_digest(path) for path in _files_read(job)],
    }
    return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()


def _files_read(job: Job) -> Iterator[str]:
    """The tuning database, and the libraries and other files that linking is told of."""
    link = job.link
    patterns = (
        [os.path.join(glob.escape(job.tuning_folder), "database_*.json")]
        if job.tuning_folder
        else []
    )
    words = [word for flag in link.flags for word in flag.replace("=", ",").split(",")]
    named = [os.path.join(link.folder, word.removeprefix("-L")) for word in words if word]
    patterns += map(glob.escape, named)
    folders = [glob.escape(path) for path in named]
    if link.sysroot:
        folders += [os.path.join(glob.escape(link.sysroot), *sub, "") for sub in _LIBRARY_FOLDERS]
    libraries = ["c", "m", *(word[2:] for word in words if word.startswith("-l"))]
    patterns += [
        os.path.join(f, f"lib{glob.escape(name)}.*") for f in folders for name in libraries
    ]
    for pattern in patterns:
        yield from filter(os.path.isfile, sorted(glob.glob(pattern)))


_LIBRARY_FOLDERS = (("lib*",), ("lib*", "*"), ("usr", "lib*"), ("usr", "lib*", "*"))


def file_digest(path: str) -> str:
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read {show(path)}: {error.strerror}") from None
    return digest.hexdigest()


@cache
def installed_compilers() -> dict[str, str | None]:
    """Their versions, without importing them. None for one that no installed package brings."""
    versions: dict[str, str | None] = {}
    for module, name in _COMPILERS.items():
        spec = find_spec(module)
        site = os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
        found = glob.glob(os.path.join(glob.escape(site), f"{name.replace('-', '_')}-*.dist-info"))
        version = os.path.basename(found[0]).removesuffix(".dist-info") if site and found else None
        versions[name] = version and version.partition("-")[2]
    return versions


def can_tell_tvm() -> bool:
    """Not for a TVM that was built from source, which can change under one version."""
    return installed_compilers()[_COMPILERS["tvm"]] is not None
