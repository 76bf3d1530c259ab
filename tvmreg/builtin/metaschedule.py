"""What MetaSchedule and dlight need of a target. These rules run for `validate --for tuning`."""

from collections.abc import Iterator

from tvmreg.builtin import gpus
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.hookspecs import hookimpl

_GPUS = ("cuda", "rocm", "vulkan", "metal", "opencl")
_NEEDS = {
    "num-cores": "MetaSchedule stops without it",
    "max_threads_per_block": "MetaSchedule stops without it, and dlight takes max_num_threads",
    "max_shared_memory_per_block": "MetaSchedule stops without it, and dlight guesses",
}


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("tuning-needs", _tuning_needs, purpose="tuning")


def _tuning_needs(context: CheckContext) -> None:
    """MetaSchedule and dlight read the hardware's limits from the target. Set them."""
    kind = context.target.kind
    if kind.name not in (*_GPUS, "llvm", "hexagon", "c") and kind.stock_options is not None:
        rest = ", though dlight has" if kind.name in gpus.KINDS else ""
        context.warning(f"MetaSchedule has no rules for the kind {kind.name}{rest}", path="kind")
    wanted = (
        list(_NEEDS)[1:]
        if kind.name in _GPUS
        else ["num-cores"] * (kind.name in ("llvm", "hexagon"))
    )
    for option in wanted:
        if context.get(option) is None:
            hint = "Set it, or pass --complete." if kind.name == "cuda" else "Set it."
            context.warning(f"not set: {_NEEDS[option]}", path=option, hint=hint)
    if kind.name == "llvm" and not context.get("mcpu") and not context.get("mattr"):
        context.note("not set, so tuning leaves the CPU's newer instructions unused", path="mcpu")
    if kind.name == "cuda" and not context.get("arch"):
        context.note(
            "not set, so whether tensor cores are tried depends on the machine", path="arch"
        )
