"""Rules on NVIDIA's GPUs and on the hosts of Jetsons."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.builtin import gpu_rules, metaschedule
from tvmreg.builtin.nvidia import architectures
from tvmreg.builtin.nvidia.kinds import GPU_KINDS, arch_option
from tvmreg.wording import series, show

_JETSON_HOST = "aarch64-linux-gnu"


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("cuda-mcpu", _mcpu, kinds=["cuda"], options=["mcpu"])
    yield CheckDef("unset-cuda-arch", _unset_arch, kinds=GPU_KINDS)
    yield CheckDef("unknown-cuda-arch", _unknown_arch, kinds=GPU_KINDS)
    yield CheckDef("cuda-limit", _limit, kinds=GPU_KINDS)
    spans = (
        f"sm_{number} {known.first}" + (f" to {known.last}" if known.last else " on")
        for number, known in architectures.ARCHITECTURES.items()
        if known.first
    )
    doc = f"Each architecture needs one of these CUDA toolkits: {', '.join(spans)}."
    doc += " sm_90a needs 12.0, and an f variant 12.9."
    yield CheckDef("cuda-toolkit", _toolkit, kinds=["cuda"], doc=doc)
    yield CheckDef("complete-cuda", _complete, kinds=["cuda"], purpose="complete")
    yield CheckDef("board-without-host", _jetson_without_host, kinds=["cuda"])
    yield from gpu_rules.common_checks(*GPU_KINDS)
    yield CheckDef("foreign-host", _foreign_host, kinds=["cuda"], options=["host"])
    yield metaschedule.gpu_check("cuda", hint="Set it, or pass --complete.")
    yield CheckDef("tuning-needs", _tuning_needs, kinds=["cuda"], purpose="tuning")


def _arch(context: CheckContext) -> tuple[str, architectures.GpuArchitecture | None]:
    name = context.get(arch_option(context.target.kind), "")
    number, _ = architectures.split(name) or (0, "")
    return name, architectures.ARCHITECTURES.get(number)


def _mcpu(context: CheckContext) -> None:
    """The kind cuda ignores mcpu. The GPU goes in arch, and the CPU in the host."""
    given = context.get("mcpu")
    meant = architectures.respell(given)
    if meant and context.get("arch", meant) == meant:
        message = f"cuda ignores mcpu, so {show(given)} was moved to arch"
        context.repair({"mcpu": None, "arch": meant}, message, hint="Write it as arch.")
    else:
        hint = "Remove it: arch names the GPU." if meant else "A CPU belongs in the host."
        context.warning("cuda ignores mcpu", path="mcpu", hint=hint)


def _unknown_arch(context: CheckContext) -> None:
    """The architecture must be one that NVIDIA has made. TVM finds out only when nvcc fails."""
    (name, known), path = _arch(context), arch_option(context.target.kind)
    number, variant = architectures.split(name) or (0, "")
    if known and variant not in known.variants:
        names = [f"sm_{number}{letter}" for letter in ("", *known.variants)]
        hint = f"Use {series(map(show, names))}."
        context.error(f"sm_{number} has no variant {show(variant)}", path=path, hint=hint)
    elif number > max(architectures.ARCHITECTURES) and number < 200 and variant in "af":
        context.warning(f"{name} is newer than any architecture that tvmreg knows", path=path)
    elif not number and (advice := architectures.advice_on_several(name)):
        context.error(f"{show(name)} is not one architecture", path=path, hint=advice)
    elif name and not known:
        near = sorted(architectures.ARCHITECTURES, key=lambda other: abs(other - (number or 86)))[
            :2
        ]
        hint = f"Near ones are sm_{min(near)} and sm_{max(near)}. `tvmreg detect` shows yours."
        context.error(f"NVIDIA has no architecture {show(name)}", path=path, hint=hint)


def _limit(context: CheckContext) -> None:
    """A limit over the GPU's own gives kernels that cannot be launched. Lower it."""
    if (size := context.get("thread_warp_size")) != architectures.WARP_SIZE:
        message = f"a warp has {architectures.WARP_SIZE} threads on every NVIDIA GPU, not {size}"
        context.error(message, path="thread_warp_size", hint="Remove it.")
    name, known = _arch(context)
    limits: dict[str, int | None] = dict.fromkeys(gpu_rules.THREADS, architectures.MAX_THREADS)
    if known:
        limits["max_shared_memory_per_block"] = known.shared_kib and known.shared_kib * 1024
        limits["registers_per_block"] = known.registers
    gpu_rules.refuse_excess(context, name if known else "an NVIDIA GPU", limits)


def _toolkit(context: CheckContext) -> None:
    name, known = _arch(context)
    if known and known.last:
        context.note(f"{name} needs a CUDA toolkit no newer than {known.last}", path="arch")


def _complete(context: CheckContext) -> None:
    """With complete, an architecture's threads, shared memory and registers are filled in."""
    name = context.get("arch")
    if split := architectures.split(name):
        gpu_rules.complete(context, name, architectures.limits(split[0]))


def _unset_arch(context: CheckContext) -> None:
    """Without an architecture, TVM takes the build machine's GPU, or else sm_50. Set one."""
    option = arch_option(context.target.kind)
    if context.get(option) is None and not context.reported("from-device"):
        context.warning(
            "not set, so TVM builds for the GPU of the machine that it runs on, or else for sm_50",
            path=option,
            hint=f'Set {option}, as in "sm_86", or use a tag: see `tvmreg list-tags nvidia`.',
        )


def _is_jetson(context: CheckContext) -> bool:
    number, _ = architectures.split(context.get("arch")) or (0, "")
    return number in architectures.JETSON


def _jetson_without_host(context: CheckContext) -> None:
    """A Jetson or a phone has an Arm CPU. Without a host, TVM builds for the build machine's."""
    is_board = context.origin("arch") == "tag" or context.target.tag.startswith("nvidia/")
    if is_board and _is_jetson(context) and not context.get("host"):
        gpu_rules.warn_of_missing_host(context, "this board's tag", _JETSON_HOST)


def _foreign_host(context: CheckContext) -> None:
    if _is_jetson(context) and gpu_rules.host_family(context) not in (None, "aarch64", "arm"):
        gpu_rules.warn_of_foreign_host(context, _JETSON_HOST)


def _tuning_needs(context: CheckContext) -> None:
    if not context.get("arch"):
        message = "not set, so whether tensor cores are tried depends on the machine"
        context.note(message, path="arch")
