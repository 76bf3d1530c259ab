"""From a lowered module to the objects of a library that TVM's runtime loads."""

from pathlib import Path
from typing import Any

from tvmreg.base.findings import refusal
from tvmreg.base.wording import series
from tvmreg.bridge import compiling, exporting, imports, parts, relax_types, relay
from tvmreg.bridge.kernels import dtypes_of_kernels, most_tensors
from tvmreg.bridge.modules import attributes, build_keywords
from tvmreg.catalog.defs.compilers import Compiled, CompileJob
from tvmreg.codegen.support import IMPORTED, is_supported
from tvmreg.model.build_config import BuildConfig


def compile_model(job: CompileJob) -> Compiled:
    from tvmreg.codegen.vm import weights  # It imports NumPy.

    mod, detached = weights.detached(job.mod) if _reads_weights_in_place(job) else (job.mod, [])
    mod = with_input_checks(mod) if job.target.kind.name == "llvm" else mod
    compiled = exported(job, mod, _from_lowered(job.build, mod, job.target))
    if detached and (target := exporting.llvm_text_of(job.target.host)):
        own = weights.write_object(detached, target, job.folder)
        return compiled._replace(objects=[*compiled.objects, own])
    return compiled


def with_input_checks(mod: Any) -> Any:
    """The kernels of a model that is written in Relax do just what it says."""
    if IMPORTED not in attributes(mod)[0]:
        return mod
    from tvmreg.codegen.vm.faults import raising  # It needs TVM 0.27, as the importer does.

    return raising(mod)


def exported(job: CompileJob, mod: Any, module: Any) -> Compiled:
    """The objects of TVM's runtime module, with what their code needs of a device."""
    called = {"intrinsics": imports.intrinsics(module), "python": imports.python_functions(module)}
    needs: dict[str, object] = {key: names for key, names in called.items() if names}
    if job.needs.gpu:
        # Relay makes its kernels out of sight.
        dtypes = relay.dtypes_in(mod) if relay.holds_relay(mod) else dtypes_of_kernels(mod)
        needs["gpu"] = {**job.needs.gpu, "dtypes": dtypes, "buffers": most_tensors(mod)}
    files = exporting.export(module, job.target.host, job.folder, job.device_compilers)
    kinds = exporting.imported_kinds(module) - {job.target.host.kind.name}
    return Compiled(files, needs=needs, device_kinds=sorted(kinds))


def runtime_sources(job: CompileJob) -> list[str]:
    """For the runtime `cpp`, of which a library holds only the way to raise an error."""
    if not _is_elf_library(job) or parts.has_own_ffi():
        return []
    path = Path(job.folder, "tvmreg_errors.ll")
    path.write_text(imports.ERROR_FORWARDER)
    return [str(path)]


def _is_elf_library(job: CompileJob) -> bool:
    triple = job.build.host.llvm.triple(job.triple)
    return job.form == "shared" and not (triple.is_apple or triple.is_windows)


def _reads_weights_in_place(job: CompileJob) -> bool:
    """Compiled bytecode would not find a function of its own library by name."""
    is_fit = _is_elf_library(job) and job.needs.byte_order == "little"
    return is_fit and job.build.executor.attrs.get("exec-mode") != "compiled" and is_supported()


def _from_lowered(build: BuildConfig, mod: Any, target: Any) -> Any:
    """`mod` has been through its pipeline, and is not in Relay."""
    keywords = build_keywords({**build.runtime.attrs, **build.executor.attrs})
    try:
        return compiling.generate(mod, target, keywords)
    except Exception:
        _refuse_unknown_shapes(mod)
        raise


def _refuse_unknown_shapes(mod: Any) -> None:
    """TVM's own error blames a missing pass."""
    for operator, shapes in relax_types.shapeless_calls(mod):
        written = [f"[{', '.join(map(str, shape))}]" for shape in shapes]
        if any(isinstance(size, str) for shape in shapes for size in shape):
            message = f"TVM cannot tell the shape of {operator} on {series(written, 'and')}"
            hint = "Give equal dimensions one name, or fix their sizes."
            raise refusal("compile-failed", message, hint)
