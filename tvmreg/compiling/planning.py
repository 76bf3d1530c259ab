"""All that can be settled about a build without TVM: its file and its tools."""

import os
from dataclasses import dataclass, replace
from functools import partial

from tvmreg._version import __version__
from tvmreg.base import guard
from tvmreg.base.data import plain
from tvmreg.base.findings import Finding, Report, refusal
from tvmreg.base.tuning_files import WORKLOADS
from tvmreg.base.wording import show
from tvmreg.bridge.modules import build_keywords
from tvmreg.builds.lock_writing import LockedBuild, entry_of
from tvmreg.builds.pipelines import declared_pipeline
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.backends import BackendDef, LinkerDef, LinkJob, Plan
from tvmreg.catalog.defs.components import ExecutorDef, RuntimeDef
from tvmreg.catalog.defs.pipelines import PipelineDef
from tvmreg.catalog.entries import Declared, Entry
from tvmreg.catalog.plugin_calls import ask
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.codegen import handover
from tvmreg.codegen.relay.relay_builds import is_for_relay
from tvmreg.compiling import components
from tvmreg.compiling.locked_builds import recheck
from tvmreg.model.build_config import BuildConfig, without_host
from tvmreg.model.needs import Needs
from tvmreg.model.target import Target
from tvmreg.resolving import toolchains

ARCHIVE = ".tar"
_SUFFIXES = {"archive": ARCHIVE, "static": ".a", "wasm": ".wasm"}

_BY_HAND = "Link its files with the device's own compiler."
_SYSTEM_LIB = (
    "Link its objects into your program, with TVM's runtime, and get the module from "
    "tvm.runtime.system_lib()."
)
_CRT = (
    "Build its files into your firmware, with the include folders of TVM and DLPack. With the C "
    "interface, its header tvmgen_*.h declares what to call and each pool's size. Other builds "
    "need the source of TVM's C runtime, which 0.19 no longer ships."
)


@dataclass(frozen=True)
class PlannedTarget:
    """A target or a host as TVM builds it, with its backend's plan and its toolchain's flags."""

    target: Target
    backend: Declared[BackendDef] | None
    plan: Plan
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """`linker` is None for an archive, and `finish` then says what the user is to do with it.

    `pipeline` is the declared one that the build gets, if the installed TVM supports that.
    `executor` and `runtime` are those whose callbacks make the library.
    """

    build: BuildConfig
    entry: LockedBuild
    pipeline: Declared[PipelineDef] | None
    executor: Entry[ExecutorDef]
    runtime: Entry[RuntimeDef]
    device: PlannedTarget
    host: PlannedTarget
    linker: Declared[LinkerDef] | None
    c_compiler: Declared[LinkerDef]
    link: LinkJob
    finish: str
    versions: dict[str, str]
    findings: tuple[Finding, ...]

    @property
    def suffix(self) -> str:
        if self.link.form in _SUFFIXES:
            return _SUFFIXES[self.link.form]
        triple = self.host.target.llvm.triple(self.link.triple)
        return ".dylib" if triple.is_apple else ".dll" if triple.is_windows else ".so"

    @property
    def is_standalone(self) -> bool:
        return _is_standalone(self.executor)

    @property
    def needs(self) -> Needs:
        stated = plain({**self.host.plan.needs, **self.device.plan.needs})
        return Needs({"architecture": None, "glibc": None, **stated})

    @property
    def built_in_pipeline(self) -> str | None:
        pipeline = self.pipeline
        return pipeline.definition.name if pipeline and pipeline.plugin == BUILTIN else None

    @property
    def tuning_folder(self) -> str | None:
        tuning = self.build.tuning
        return None if tuning is None else os.path.join(self.build.source.folder, tuning)


def plan(
    catalog: Catalog, build: BuildConfig, as_archive: bool = False, needs_records: bool = True
) -> Job:
    """Raises ConfigError with all that is missing."""
    report = Report(build.source.ignore)
    with report.gathering():
        _refuse_several_targets(build)
        if build.source.locked_plugins is not None:
            recheck(catalog, build, report)
        pipeline = declared_pipeline(catalog, build)
        target = _as_built(build.target)
        device = host = PlannedTarget(target, None, Plan(), ())
        with report.part(("host",)):
            host = _part(catalog, _as_built(target.host or build.host))
        if target.device_type != host.target.device_type:
            with report.part(("target",)):
                device = _part(catalog, target, build.target)
        if target is not build.target and build.target.kind.name in catalog.backends:
            with report.part(("target",)):
                device = _with_own_plan(device, _part(catalog, build.target).plan)
        executor = components.executor_for(catalog, build, report)
        runtime = components.runtime_for(catalog, build, report)
        form, finish = "shared", ""
        if host.backend or not report.failed:
            form, finish = _form(build, host.plan, _is_standalone(executor), as_archive)
        link = _link_job(build, host)._replace(form=form)
        versions = {BUILTIN: __version__, **host.plan.tools, **device.plan.tools}
        linker = None
        if host.plan.triple and not finish:
            with report.part(("link",)):
                linker = _linker(catalog, build)
                ask_version = partial(linker.definition.version, link)
                versions[linker.definition.name] = ask(linker, ask_version, str, "cannot-link")
            idle = sorted(build.link.keys() & {"flags", "glibc"})
            if idle and form == "static" and linker and linker.plugin == BUILTIN:
                message = "a static library is not linked yet, so this has no effect"
                report.add("warning", "ignored-link", ("link", idle[0]), message)
        elif build.link and not report.failed:
            report.add(
                "warning",
                "ignored-link",
                ("link",),
                "an archive is not linked, so this has no effect",
            )
        compilers = (each for each in (linker, *catalog.linkers.values()) if each)
        c_compiler = next(each for each in compilers if each.definition.compile)
        if _is_standalone(executor) and c_compiler is not linker and not report.failed:
            ask_version = partial(
                c_compiler.definition.version, link._replace(glibc=None, form="static")
            )
            versions[c_compiler.definition.name] = ask(c_compiler, ask_version, str, "cannot-link")
        _require_folders(build, link, needs_records, report)
    entry = entry_of(catalog, build)
    helpers = {each.plugin for each in (pipeline, linker, host.backend, device.backend) if each}
    versions |= {
        plugin.name: plugin.version for plugin in catalog.plugins if plugin.name in helpers
    }
    versions |= entry["plugins"]
    findings = tuple(report.findings)
    tools = linker, c_compiler, link
    return Job(
        build, entry, pipeline, executor, runtime, device, host, *tools, finish, versions, findings
    )


def _refuse_several_targets(build: BuildConfig) -> None:
    """Relay takes several, but a manifest states the needs of one target and its host."""
    if not is_for_relay(build.target):
        handover.refuse_for_relax(build.targets)
    ordinary = [target for target in build.targets if not target.kind.is_external_codegen]
    for other in ordinary[1:]:
        if without_host(other) != without_host(build.host):
            message = f"a library is for one target and its host, and {other.kind.name} is neither"
            hint = "List the accelerator first and the host after it, or use tvm_kwargs()."
            raise refusal("several-targets", message, hint, ("target",))


def _as_built(target: Target) -> Target:
    """A kind that stock TVM lacks and that has no lowering may yet be in the installed one."""
    return target.lower() if target.lowering and not target.kind.is_stock else target


def _part(catalog: Catalog, target: Target, written: Target | None = None) -> PlannedTarget:
    """`written` is the target before lowering, whose plugin's options may reach the toolchain."""
    kinds = (target.kind.name, *target.kind.ancestors)
    backend = next((catalog.backends[kind] for kind in kinds if kind in catalog.backends), None)
    if backend is None:
        return PlannedTarget(target, None, Plan(), ())
    found = ask(backend, partial(backend.definition.plan, target), Plan, "cannot-build")
    for key in Needs(plain(found.needs)).misfits():
        what = f"the backend {backend.definition.name} gives needs.{key} a wrong type"
        raise guard.fault(backend.plugin, what)
    tool = backend.definition.toolchain
    flags = toolchains.flags(catalog, written or target, tool) if tool else []
    return PlannedTarget(target, backend, found, tuple(flags))


def _with_own_plan(device: PlannedTarget, own: Plan) -> PlannedTarget:
    """A kind that lowers is built as its lowering, but may have further needs and tools."""
    needs, tools = {**device.plan.needs, **own.needs}, {**device.plan.tools, **own.tools}
    return replace(device, plan=device.plan._replace(needs=needs, tools=tools))


def _is_standalone(executor: Entry[ExecutorDef]) -> bool:
    return bool(executor.definition.compiler and executor.definition.compiler.standalone)


def _form(build: BuildConfig, host: Plan, is_standalone: bool, as_archive: bool) -> tuple[str, str]:
    """The form of the file, and for an archive what the user is to do with it."""
    if not is_standalone or as_archive or not host.triple:
        finish = _BY_HAND if is_standalone else _finish(build, host, as_archive)
        return "archive" if finish else "shared", finish
    is_static = build_keywords(build.runtime.attrs).get("system_lib")
    if host.needs.get("architecture") in ("wasm32", "wasm64") and not is_static:
        return "wasm", ""
    return "static" if is_static or host.finish else "shared", ""


def _finish(build: BuildConfig, host: Plan, as_archive: bool) -> str:
    if build.runtime.name == "crt":
        return _CRT
    if host.finish:
        return host.finish
    if build_keywords(build.runtime.attrs).get("system_lib"):
        return _SYSTEM_LIB
    if as_archive or not host.triple:
        return _BY_HAND
    return ""


def _link_job(build: BuildConfig, host: PlannedTarget) -> LinkJob:
    link, folder = build.link, build.source.folder
    job = LinkJob(
        host.target, host.plan.triple, link.get("glibc"), None, link.get("flags", ()), folder
    )
    return job._replace(sysroot=os.path.join(folder, link["sysroot"])) if "sysroot" in link else job


def _linker(catalog: Catalog, build: BuildConfig) -> Declared[LinkerDef]:
    """The first built-in one is the default."""
    name = build.link.get("linker") or next(iter(catalog.linkers))
    if name not in catalog.linkers:
        raise unknown_name(catalog, {"linker": catalog.linkers}, name, ("linker",))
    return catalog.linkers[name]


def _require_folders(
    build: BuildConfig, link: LinkJob, needs_records: bool, report: Report
) -> None:
    hint = "The path is relative to the build file."
    if link.sysroot and not os.path.isdir(link.sysroot):
        message = f"there is no folder {show(build.link['sysroot'])}"
        report.error("unreadable-file", ("link", "sysroot"), message, hint)
    records = os.path.join(link.folder, build.tuning or "", WORKLOADS)
    if build.tuning and needs_records and not os.path.exists(records):
        hint += " `tvmreg tune` makes it."
        message = f"there is no folder {show(build.tuning)} that holds {WORKLOADS}"
        report.error("unreadable-file", ("tuning",), message, hint)
