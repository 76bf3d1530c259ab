"""What MetaSchedule and dlight need of a target. These rules run for `validate --for tuning`."""

from collections.abc import Iterator, Mapping

from tvmreg import CheckContext, CheckDef, hookimpl

_CODE = "tuning-needs"
# The kinds that MetaSchedule has default rules for.
_TUNABLE = ("llvm", "c", "hexagon", "cuda", "rocm", "vulkan", "metal", "opencl")
_GPU_NEEDS = {
    "max_threads_per_block": "MetaSchedule stops without it, and dlight takes max_num_threads",
    "max_shared_memory_per_block": "MetaSchedule stops without it, and dlight guesses",
}


def cpu_check(kind: str) -> CheckDef:
    return _check(kind, {"num-cores": "MetaSchedule stops without it"}, "Set it.")


def gpu_check(kind: str, hint: str = "Set it.") -> CheckDef:
    return _check(kind, _GPU_NEEDS, hint)


def _check(kind: str, needs: Mapping[str, str], hint: str) -> CheckDef:
    def check(context: CheckContext) -> None:
        """MetaSchedule and dlight read the hardware's limits from the target. Set them."""
        if not needs.keys() <= set(context.target.kind.options):
            message = f"in TVM {context.tvm} this kind lacks the limits that MetaSchedule reads"
            context.warning(message, path="kind", hint="Tune with a newer TVM.")
            return
        for option, consequence in needs.items():
            if context.get(option) is None:
                context.warning(f"not set: {consequence}", path=option, hint=hint)

    return CheckDef(_CODE, check, kinds=[kind], purpose="tuning")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef(_CODE, _no_rules, purpose="tuning")


def _no_rules(context: CheckContext) -> None:
    kind = context.target.kind
    if kind.is_stock and not any(map(kind.is_like, _TUNABLE)):
        rest = ", though dlight has" if "gpu" in kind.default_keys else ""
        context.warning(f"MetaSchedule has no rules for the kind {kind.name}{rest}", path="kind")
