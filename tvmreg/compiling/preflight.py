"""What the installed TVM or the target lacks for a build, found before compiling starts."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.wording import did_you_mean, show
from tvmreg.bridge import compiling, modules
from tvmreg.bridge.kernels import kernels_of
from tvmreg.bridge.tvm_targets import options_of
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.checks import ModelContext, Remarks
from tvmreg.compiling import pipelines
from tvmreg.compiling.other_tvms import other_tvm
from tvmreg.compiling.planning import Job
from tvmreg.llvm import flags_in
from tvmreg.model.target import Target
from tvmreg.resolving.rules import run_checks
from tvmreg.tvms.choice import Tvm
from tvmreg.tvms.installed_targets import for_installed_tvm
from tvmreg.tvms.lacks import Lack, lacks_in


def report_lacks_of_tvm(catalog: Catalog, job: Job, report: Report) -> None:
    installed = f"the installed TVM {compiling.version()}"
    target = for_installed_tvm(job.build.target)
    for key, part in {"target": target, "host": target.host}.items():
        if part is None or (
            key == "host" and part.device_type == target.device_type and report.failed
        ):
            continue
        if not compiling.has_codegen(part.kind.name):
            message = f"{installed} has no code generator for {part.kind.name}"
            hint = "Install a build of TVM that has it, or choose another target."
            report.error("missing-codegen", (key,), message, hint)
        else:
            _report_lacks_of_llvm(part, key, installed, report)
            if not report.failed and (other := other_tvm(catalog)):
                _report_lacks_of_other(other, part, key, report)
    _report_unknown_passes(job.build.pass_context, installed, report)
    with report.part():
        pipelines.refuse_unknown(catalog, pipelines.pipeline_of(catalog, job.build))


def _report_unknown_passes(context: Mapping[str, Any], installed: str, report: Report) -> None:
    options = compiling.pass_options()
    for name in context.get("config", {}):
        if name not in options:
            message = f"{installed} has no pass option {show(name)}"
            path = ("pass_context", "config", name)
            report.error("unknown-pass-option", path, message, did_you_mean(name, options))
    for key in ("required_pass", "disabled_pass"):
        passes = compiling.passes() if key in context else set()
        for index, name in enumerate(context.get(key, ())):
            if (bare := name.rpartition(".")[2]) not in passes:
                message = f"{installed} seems to have no pass {show(name)}"
                place, hint = ("pass_context", key, index), did_you_mean(bare, passes)
                report.add("warning", "unknown-pass-option", place, message, hint)


def _report_lacks_of_llvm(target: Target, key: str, installed: str, report: Report) -> None:
    """For a CPU that it lacks, LLVM would silently build generic code, perhaps of another ABI."""
    cpu = target.cpu
    if cpu is None or "mtriple" not in (options_of(target.kind.name) or ()):
        return
    triple = cpu.triple.text or cpu.architecture.base
    hint = "Install a build of TVM whose LLVM has it."
    if not any(compiling.llvm_has(triple, name) for name in ("generic", cpu.stock_name)):
        message = f"the LLVM of {installed} has no backend for {cpu.architecture.base}"
        report.error("missing-codegen", (key, "mtriple"), message, hint)
    elif cpu.name and not compiling.llvm_has(triple, cpu.name):
        message = f"the LLVM of {installed} has no CPU {show(cpu.name)}"
        report.error("missing-codegen", (key, "mcpu"), message, hint)


def _report_lacks_of_other(tvm: Tvm, target: Target, key: str, report: Report) -> None:
    """A lock, or a build that was resolved for another TVM, may name what this one's LLVM lacks."""
    lacks, cpu, llvm = list(lacks_in(tvm.facts, target)), target.cpu, tvm.catalog.llvm
    if cpu and not lacks and "mtriple" in (options_of(target.kind.name) or ()):
        family = cpu.architecture.family
        if cpu.name and cpu.name not in llvm.cpus(family):
            lacks.append(Lack("mcpu", f"CPU {show(cpu.name)} in its LLVM"))
        for flag in flags_in(target.attrs.get("mattr", ())):
            if flag[1:] in target.llvm.features(family) and flag[1:] not in llvm.features(family):
                lacks.append(Lack("mattr", f"feature {show(flag)} in its LLVM"))
    for option, what in lacks:
        hint = 'To resolve the build for this TVM, set tvm to "installed".'
        report.error("missing-codegen", (key, option), f"{tvm.name} has no {what}", hint)


def refuse_misfit_module(job: Job, mod: object) -> None:
    attrs, functions = modules.attributes(mod)
    if not functions:
        raise refusal("bad-model", "the model has no function")
    if job.linker and not job.is_standalone and "system_lib_prefix" in attrs:
        message = (
            "with system_lib_prefix TVM makes a system library, which cannot be loaded as a file"
        )
        raise refusal(
            "cannot-link", message, "Set the runtime's system-lib, or remove the attribute."
        )


def _report_lacks_of_target(catalog: Catalog, job: Job, mod: object, report: Report) -> None:
    """Run the rules on models. Without one for the kind, the module is not even read."""
    remarks, read_kernels = Remarks(), cache(lambda: tuple(kernels_of(mod)))
    for check in catalog.checks:
        # As it was written, or else as it is built.
        targets = (job.build.target, job.device.target)
        target = next((t for t in targets if check.definition.judges_models_for(t.kind)), None)
        if target and check.definition.name not in report.ignore:
            context = ModelContext(target, read_kernels(), remarks)
            run_checks([check], context, remarks, {target.kind.plugin})
    report.adopt(remarks.findings, ("target",))


def refuse_misfit_kernels(catalog: Catalog, job: Job, mod: Any, report: Report) -> None:
    """It runs again once scheduling has settled the threads, and then says only what is new."""
    again = Report(report.ignore)
    _report_lacks_of_target(catalog, job, mod, again)
    report.findings += [finding for finding in again.findings if finding not in report.findings]
    if report.failed:
        raise ConfigError([])
