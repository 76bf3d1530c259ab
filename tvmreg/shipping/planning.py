"""All that can be settled about a build without TVM: its file and its tools."""

import os
from dataclasses import dataclass, replace
from functools import partial

from tvmreg._version import __version__
from tvmreg.base.data import Table, plain
from tvmreg.base.findings import Finding, Report, refusal
from tvmreg.base.tuning_files import WORKLOADS
from tvmreg.base.wording import show
from tvmreg.builds.lock_writing import LockedBuild, entry_of
from tvmreg.builds.pipelines import declared_pipeline
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.pipelines import PipelineDef
from tvmreg.catalog.defs.shipping import BackendDef, LinkerDef, LinkJob, Plan
from tvmreg.catalog.entries import Declared
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.model import handover
from tvmreg.model.build_config import BuildConfig, without_host
from tvmreg.model.target import Target
from tvmreg.resolving import toolchains
from tvmreg.shipping.hooks import ask
from tvmreg.shipping.rechecking import recheck

ARCHIVE = ".tar"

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
class Part:
    """A target or a host as TVM builds it, with its backend's plan and its toolchain's flags."""

    target: Target
    backend: Declared[BackendDef] | None
    plan: Plan
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """`linker` is None for an archive, and `finish` then says what the user is to do with it.

    `pipeline` is the declared one that the build gets, if the installed TVM supports that.
    """

    build: BuildConfig
    entry: LockedBuild
    pipeline: Declared[PipelineDef] | None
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
    def built_in_pipeline(self) -> str | None:
        pipeline = self.pipeline
        return pipeline.definition.name if pipeline and pipeline.plugin == BUILTIN else None

    @property
    def tuning_folder(self) -> str | None:
        tuning = self.build.tuning
        return None if tuning is None else os.path.join(self.build.source.folder, tuning)


def plan(catalog: Catalog, build: BuildConfig, as_archive: bool = False) -> Job:
    """Raises ConfigError with all that is missing."""
    report = Report(build.source.ignore)
    with report.gathering():
        _refuse_several_targets(build)
        if build.source.locked_plugins is not None:
            recheck(catalog, build, report)
        pipeline = declared_pipeline(catalog, build)
        target = _as_built(build.target)
        device = host = Part(target, None, Plan(), ())
        with report.part(("host",)):
            host = _part(catalog, _as_built(target.host or build.host))
        if target.device_type != host.target.device_type:
            with report.part(("target",)):
                device = _part(catalog, target, build.target)
        if target is not build.target and build.target.kind.name in catalog.backends:
            with report.part(("target",)):
                device = _with_own_plan(device, _part(catalog, build.target).plan)
        finish = _finish(build, host.plan, as_archive) if host.backend or not report.failed else ""
        link = _link_job(build, host)
        versions = {BUILTIN: __version__, **host.plan.tools, **device.plan.tools}
        linker = None
        if host.plan.triple and not finish:
            with report.part(("link",)):
                linker = _linker(catalog, build)
                ask_version = partial(linker.definition.version, link)
                versions[linker.definition.name] = ask(linker, ask_version, str, "cannot-link")
        elif build.link and not report.failed:
            report.add(
                "warning",
                "ignored-link",
                ("link",),
                "an archive is not linked, so this has no effect",
            )
        _require_folders(build, link, report)
    entry = entry_of(catalog, build)
    helpers = {each.plugin for each in (pipeline, linker, host.backend, device.backend) if each}
    versions |= {
        plugin.name: plugin.version for plugin in catalog.plugins if plugin.name in helpers
    }
    versions |= entry["plugins"]
    findings = tuple(report.findings)
    return Job(build, entry, pipeline, device, host, linker, link, finish, versions, findings)


def _refuse_several_targets(build: BuildConfig) -> None:
    """Relay takes several, but a manifest states the needs of one target and its host."""
    if not handover.is_for_relay(build.target):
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


def _with_own_plan(device: Part, own: Plan) -> Part:
    """A kind that lowers is built as its lowering, but may have further needs and tools."""
    needs, tools = {**device.plan.needs, **own.needs}, {**device.plan.tools, **own.tools}
    return replace(device, plan=device.plan._replace(needs=needs, tools=tools))


def _finish(build: BuildConfig, host: Plan, as_archive: bool) -> str:
    if build.runtime.name == "crt":
        return _CRT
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
    return job._replace(sysroot=os.path.join(folder, link["sysroot"])) if "sysroot" in link else job


def _linker(catalog: Catalog, build: BuildConfig) -> Declared[LinkerDef]:
    """The first built-in one is the default."""
    name = build.link.get("linker") or next(iter(catalog.linkers))
    if name not in catalog.linkers:
        raise unknown_name(catalog, {"linker": catalog.linkers}, name, ("linker",))
    return catalog.linkers[name]


def _require_folders(build: BuildConfig, link: LinkJob, report: Report) -> None:
    hint = "The path is relative to the build file."
    if link.sysroot and not os.path.isdir(link.sysroot):
        message = f"there is no folder {show(build.link['sysroot'])}"
        report.error("unreadable-file", ("link", "sysroot"), message, hint)
    if build.tuning and not os.path.exists(os.path.join(link.folder, build.tuning, WORKLOADS)):
        message = f"there is no folder {show(build.tuning)} that holds {WORKLOADS}"
        report.error("unreadable-file", ("tuning",), message, hint)
