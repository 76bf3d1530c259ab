"""From a lowered module to objects and sources, by the build's executor and runtime."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from tvmreg.base.findings import Report, refusal
from tvmreg.base.wording import series
from tvmreg.bridge import compiling, exporting, parts, relay
from tvmreg.bridge.kernels import unbound_kernels
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.backends import DeviceSource
from tvmreg.catalog.defs.compilers import Compiled, CompileJob
from tvmreg.catalog.plugin_calls import ask
from tvmreg.codegen.relay.generating import from_relay
from tvmreg.codegen.vm.compiler import exported
from tvmreg.compiling import components
from tvmreg.compiling.optimizing import Lowered
from tvmreg.compiling.planning import Job
from tvmreg.model.needs import Needs


class Generated(NamedTuple):
    """`compiled` has the runtime's sources too. `members` are for an archive, by their names.

    `llvm_target` is TVM's text for the target of the objects, or None if there are only sources.
    """

    compiled: Compiled
    members: Mapping[str, bytes]
    needs: Needs
    llvm_target: str | None


def generate(
    catalog: Catalog, job: Job, lowered: Lowered, target: Any, folder: str, report: Report
) -> Generated:
    """`target` is the real one. The files go into `folder`."""
    mod = lowered.mod
    members: Mapping[str, bytes] = {}
    order = CompileJob(
        mod=mod,
        build=job.build,
        functions=lowered.functions or {},
        target=target,
        triple=job.link.triple,
        form=job.link.form,
        needs=job.needs,
        folder=folder,
        device_compilers=_compilers(job, folder),
        compile_as=partial(components.compiled_by, catalog),
        sources_of=partial(components.sources_of, catalog),
        warn=lambda code, message, hint: report.add("warning", code, (), message, hint),
    )
    if relay.holds_relay(mod):
        module, members = from_relay(job.build, mod)
        compiled = exported(order, mod, module)
    else:
        compiled = order.compile_as(job.executor.name, order)
    sources = [*compiled.sources, *order.sources_of(job.runtime.name, order)]
    needs = job.needs | {"tvm": None if job.is_standalone else compiling.version()} | compiled.needs
    if needs.gpu:
        _report_unbound(unbound_kernels(mod), bool(compiled.device_kinds), report)
    _warn_of_source(catalog, set(compiled.device_kinds) - order.device_compilers.keys(), report)
    llvm_target = exporting.llvm_text_of(target.host)
    return Generated(compiled._replace(sources=sources), members, needs, llvm_target)


def _compilers(job: Job, folder: str) -> dict[str, exporting.Compiler]:
    backend = job.device.backend
    if backend is None or backend.definition.compile is None:
        return {}
    if parts.has_own_ffi():
        kind = backend.definition.name
        message = f"tvmreg cannot compile {kind} kernels with TVM {compiling.version()}"
        hint = "Give tvm_kwargs() to that release's own build function."
        raise refusal("not-in-release", message, hint, ("target",))
    compile_source = backend.definition.compile

    def compiled(text: str) -> tuple[str, bytes]:
        config = job.build.pass_context.get("config", {})
        source = DeviceSource(job.device.target, text, job.device.flags, config, folder)
        return ask(backend, partial(compile_source, source), tuple, "compile-failed")

    return {backend.definition.name: compiled}


def _report_unbound(kernels: list[str], has_device_code: bool, report: Report) -> None:
    """Beside code for the GPU, some may be meant for tensors that the model keeps on the host."""
    if not kernels:
        return
    message = (
        f"no GPU thread runs {series(kernels[:5], 'and')}, so the host would read the GPU's memory"
    )
    hint = "Bind their loops to threads. For a Relax model, the target's own pipeline does that."
    if not has_device_code:
        raise refusal("unbound-kernel", message, hint)
    report.add("warning", "unbound-kernel", (), message, hint)


def _warn_of_source(catalog: Catalog, kinds: set[str], report: Report) -> None:
    """A function's own target may be of another kind than the build's."""
    for kind in sorted(kinds & catalog.backends.keys()):
        if catalog.backends[kind].definition.compile:
            message = f"the model has kernels for {kind}, which are embedded as source"
            hint = f"Make {kind} the build's target."
            report.add("warning", "embedded-source", ("target",), message, hint)
