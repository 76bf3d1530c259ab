"""Asking the installed TVM what it has, and running its pipelines and code generators."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from tvmreg.bridge.kernels import is_kernel
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.schedules import TENSORIZE, load_intrinsics

# With this set, TVM leaves a device's kernels as it generated them, even beside a GPU.
_KEEP_SOURCE = "TVM_COMPILE_FORCE_FALLBACK"
# TVM's pipelines that end in a module for the virtual machine.
_LOWERING_PIPELINES = ("default", "default_build")


class Coverage(NamedTuple):
    """Of a module's `kernels`, how many a tuning database `covered`."""

    covered: int
    kernels: int


def version() -> str:
    return str(load_tvm().__version__)


def llvm_version() -> str | None:
    ask = load_tvm().get_global_func("target.llvm_version_major", allow_missing=True)
    return str(ask()) if ask else None


def has_codegen(kind: str) -> bool:
    return load_tvm().get_global_func(f"target.build.{kind}", allow_missing=True) is not None


def llvm_has(triple: str, cpu: str) -> bool:
    """False for any CPU where LLVM lacks the triple's backend."""
    ask = load_tvm().get_global_func("target.llvm_is_valid_cpu", allow_missing=True)
    return ask is None or bool(ask(cpu, triple))


def pass_options() -> list[str]:
    return sorted(map(str, load_tvm().transform.PassContext.list_configs()))


def passes() -> set[str]:
    """Their names, without the prefix that some have."""
    from tvm_ffi.registry import list_global_func_names

    return {name.rpartition(".")[2] for name in list_global_func_names() if "transform." in name}


def pipelines() -> list[str]:
    return sorted(_relax().pipeline.PIPELINE_MAP)


def pass_context(arguments: Mapping[str, object]) -> Any:
    return load_tvm().transform.PassContext(**arguments)


def _relax() -> Any:
    load_tvm()
    from tvm import relax

    return relax


def has_relax(mod: Any) -> bool:
    return any(isinstance(function, _relax().Function) for function in mod.functions.values())


def after_pipeline(mod: Any, target: Any, name: str | None) -> Any:
    """The module after a named pipeline, if that does not lower it for the virtual machine."""
    if name is None or name in _LOWERING_PIPELINES or not has_relax(mod):
        return mod
    with target:
        return _relax().get_pipeline(name)(mod)


def lowered(mod: Any, target: Any, name: str | None) -> Any:
    """The module as the virtual machine takes it, by the pipeline that `relax.build` would choose.

    A pipeline such as `zero` only optimizes, and one that a user registers may do either.
    """
    relax = _relax()
    if not has_relax(mod) or (name and _is_lowered(mod)):
        return mod
    with target:
        if name == "default_build" or "gpu" not in target.keys:
            return relax.get_pipeline("default_build")(mod)
        return relax.get_default_pipeline(target)(mod)


def whole_pipeline(name: str, target: Any) -> object:
    """For `relax.build`, which takes only a pipeline that ends in a lowered module."""
    if name in _LOWERING_PIPELINES:
        return name
    return lambda mod: lowered(after_pipeline(mod, target, name), target, name)


def _is_lowered(mod: Any) -> bool:
    """The last steps of lowering leave calls of the machine's own functions."""
    relax = _relax()
    nodes: list[Any] = []
    for function in mod.functions.values():
        if isinstance(function, relax.Function):
            relax.analysis.post_order_visit(function, nodes.append)
    symbols = {str(node.global_symbol) for node in nodes if isinstance(node, relax.ExternFunc)}
    return "vm.builtin.check_tensor_info" in symbols


def tuning_forms(mod: Any, target: Any) -> list[Any]:
    """The forms in which people tune a module.

    They have one kernel for each operator, or the fused ones of `zero` or `static_shape_tuning`.
    """
    relax = _relax()
    transform, fuse = relax.transform, relax.get_pipeline("zero")
    with target:
        start = relax.backend.DispatchSortScan()(relax.backend.DispatchSampling()(mod))
        simplified = transform.CanonicalizeBindings()(transform.DecomposeOpsForInference()(start))
        return [transform.LegalizeOps()(start), fuse(start), fuse(simplified)]


def tuned(mod: Any, target: Any, folder: str) -> tuple[Any, Coverage]:
    """The module with the database's schedules. A record fits only a kernel of the same form."""
    relax = _relax()
    from tvm.s_tir import meta_schedule

    _load_intrinsics(folder)
    database = meta_schedule.database.JSONDatabase(work_dir=folder, allow_missing=False)
    forms = tuning_forms(mod, target)
    with target:
        coverages = [_coverage(form, target, database) for form in forms]
        best = max(coverages, key=lambda each: each.covered / (each.kernels or 1))
        if not best.covered:
            return mod, best
        with database:
            return relax.transform.MetaScheduleApplyDatabase()(forms[coverages.index(best)]), best


def _load_intrinsics(folder: str) -> None:
    with open(os.path.join(folder, "database_tuning_record.json"), "rb") as records:
        if any(f'"{TENSORIZE}"'.encode() in line for line in records):
            load_intrinsics()


def _coverage(mod: Any, target: Any, database: Any) -> Coverage:
    normalized = load_tvm().get_global_func("tvm.s_tir.meta_schedule.normalize_mod")
    kernels = {each.name_hint: f for each, f in mod.functions_items() if is_kernel(f)}
    records = (database.query_tuning_record(normalized(f), target, n) for n, f in kernels.items())
    return Coverage(sum(record is not None for record in records), len(kernels))


def generate(mod: Any, target: Any, keywords: Mapping[str, object]) -> Any:
    """The runtime module of a lowered module. `keywords` are further ones of `relax.build`."""
    with _keeping_source():
        if has_relax(mod):
            return _relax().build(mod, target, relax_pipeline=None, **keywords).mod
        if keywords.get("system_lib") and mod.get_attr("system_lib_prefix") is None:
            mod = mod.with_attr("system_lib_prefix", "")
        return load_tvm().tirx.build(mod, target)


def compile_for_own_target(target: Any) -> bool:
    """False if TVM will embed the target's kernels as source, for lack of a driver.

    Its callback for nvcc asks for the current target, which `relax.build` does not set. So its
    generator for CUDA gets a wrapper that does.
    """
    if target.kind.name != "cuda" or not has_codegen("cuda"):
        return True
    _wrap_cuda_generator()
    return bool(load_tvm().runtime.enabled("cuda"))


@cache
def _wrap_cuda_generator() -> None:
    tvm = load_tvm()
    generator = tvm.get_global_func("target.build.cuda")

    def within_target(mod: Any, target: Any) -> Any:
        with target:
            return generator(mod, target)

    tvm.register_global_func("target.build.cuda", within_target, override=True)


@contextmanager
def _keeping_source() -> Iterator[None]:
    before = os.environ.get(_KEEP_SOURCE)
    os.environ[_KEEP_SOURCE] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_KEEP_SOURCE]
        else:
            os.environ[_KEEP_SOURCE] = before
