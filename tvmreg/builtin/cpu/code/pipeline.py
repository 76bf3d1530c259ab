"""The pipeline `cpu`, which makes kernels that fit a CPU's vector unit."""

from collections.abc import Iterator
from typing import Any

from tvmreg import PipelineDef, Target, hookimpl
from tvmreg.builtin.lowering import as_built

_DOC = (
    "Fuses operators, packs weights, and makes kernels for the CPU's vector unit and cores. "
    "It needs TVM 0.27 or later."
)


@hookimpl
def tvmreg_pipelines() -> Iterator[PipelineDef]:
    yield PipelineDef("cpu", _run, default_for=["llvm"], doc=_DOC)


def _run(mod: Any, target: Target) -> Any:
    """Another pipeline may end in this one, so with an older TVM it only hands the module on."""
    from tvmreg.codegen.support import is_supported

    built = _as_llvm(target)
    if built is None:
        raise ValueError(f"the pipeline cpu is for llvm targets, and {target.kind.name} is none")
    # TVM generates a CPU's code for the host, where there is one.
    cpu = _as_llvm(built.host) if built.host else built
    return _optimized(mod, cpu) if cpu and is_supported() else mod


def _as_llvm(target: Target) -> Target | None:
    is_replaced = target.lowering and not target.kind.is_stock
    return as_built(target.lower() if is_replaced else target, "llvm")


def _optimized(mod: Any, target: Target) -> Any:
    """`target` is the llvm target that code is generated for."""
    from tvmreg.builtin.cpu.code.vector_units import unit_of
    from tvmreg.codegen.schedules.pipeline import optimize

    return optimize(mod, unit_of(target))
