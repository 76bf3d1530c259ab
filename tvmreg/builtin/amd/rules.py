"""Rules on AMD's GPUs. The facts are LLVM's, which builds their code."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.builtin import gpu_rules, metaschedule
from tvmreg.builtin.amd.kinds import TRIPLE
from tvmreg.builtin.cpu.rules.names import NameRules
from tvmreg.llvm import Cpu, flags_in
from tvmreg.wording import did_you_mean, show

# The modes that ROCm writes after a GPU's name, as in gfx90a:xnack-.
MODES = ("sramecc", "xnack")

# The most that LLVM's amdgpu-flat-work-group-size takes.
MAX_THREADS = 1024
# LLVM's features of this name end in a workgroup's bytes of local memory.
_LOCAL_MEMORY = "addressablelocalmemorysize"
_DEFAULT_LOCAL_MEMORY = 65536


def has_mode(gpu: Cpu, mode: str) -> bool:
    """A GPU that LLVM lacks may have any."""
    return f"{mode}-support" in gpu.own_features or not gpu.is_known


def wavefront_sizes(gpu: Cpu) -> tuple[int, ...]:
    """Those that LLVM can build for, its default first."""
    if "gfx1250-insts" in gpu.own_features:
        return (32,)
    return (32, 64) if "wavefrontsize32" in gpu.own_features else (64,)


def asked_wavefront_sizes(mattr: tuple[str, ...]) -> list[int]:
    """Those that mattr leaves switched on. A later flag overrides an earlier one."""
    signs = {flag[1:]: flag[0] for flag in flags_in(mattr)}
    return [size for size in (32, 64) if signs.get(f"wavefrontsize{size}") == "+"]


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield from NameRules("rocm", triple=TRIPLE).feature_checks()
    for name, check in {
        "gfx-suffix": _suffix,
        "unset-rocm-arch": _unset_arch,
        "unknown-gfx": _unknown_gfx,
        "wavefront-size": _wavefront_size,
        "rocm-limit": _limit,
    }.items():
        yield CheckDef(name, check, kinds=["rocm"])
    yield CheckDef("gfx-mode", _missing_mode, kinds=["rocm"], options=["mattr"])
    yield CheckDef("complete-rocm", _complete, kinds=["rocm"], purpose="complete")
    yield from gpu_rules.common_checks("rocm")
    yield metaschedule.gpu_check("rocm")


def _gpu(context: CheckContext) -> Cpu | None:
    """None for a GPU that is unset or unknown."""
    gpu = context.llvm.cpu(TRIPLE, context.get("mcpu", ""), context.get("mattr", ()))
    return gpu if gpu and gpu.name and gpu.is_known else None


def _suffix(context: CheckContext) -> None:
    """LLVM does not read ROCm's gfx90a:xnack- as a CPU. Give the features in mattr."""
    name, *suffixes = context.get("mcpu", "").split(":")
    if not suffixes or not all(s[:-1] in MODES and s[-1] in "+-" for s in suffixes):
        return
    gpu = context.llvm.cpu(TRIPLE, name)
    flags = [suffix[-1] + suffix[:-1] for suffix in suffixes if gpu and has_mode(gpu, suffix[:-1])]
    changes = {"mcpu": name, "mattr": [*flags, *context.get("mattr", ())] or None}
    modes = f" with {show(flags)}" if flags else ", which has neither mode"
    context.repair(changes, f"read as {show(name)}{modes}", hint="Give the modes in mattr.")


def _missing_mode(context: CheckContext) -> None:
    """Only some GPUs have the modes xnack and sramecc. On the others, remove them from mattr."""
    if not (gpu := _gpu(context)):
        return
    for index, flag in enumerate(context.get("mattr")):
        if flag[1:] in MODES and not has_mode(gpu, flag[1:]):
            say = context.warning if flag[0] == "+" else context.note
            say(f"{gpu.name} has no mode {flag[1:]}", path=("mattr", index), hint="Remove it.")


def _unknown_gfx(context: CheckContext) -> None:
    """For a GPU that LLVM lacks, TVM builds code that does not load. `rocminfo` has the name."""
    name, known = context.get("mcpu"), context.llvm.cpus("amdgcn")
    if name and name not in known:
        say = context.warning if re.fullmatch("gfx[0-9]{2,3}[0-9a-f]", name) else context.error
        message = f"LLVM {context.llvm.version} knows no GPU {show(name)}"
        say(message, path="mcpu", hint=did_you_mean(name, known))


def _wavefront_size(context: CheckContext) -> None:
    """thread_warp_size must be the size that LLVM builds for, or reductions give wrong sums."""
    if not (gpu := _gpu(context)):
        return
    sizes, asked = wavefront_sizes(gpu), asked_wavefront_sizes(context.get("mattr", ()))
    lacking = [size for size in asked if size not in sizes]
    if lacking or len(asked) > 1:
        wrong = (lacking or asked)[-1]
        cause = f"wavefronts of {wrong} threads" if lacking else "two sizes of wavefront at once"
        hint = f'Remove "+wavefrontsize{wrong}".'
        context.error(f"{gpu.name} cannot have {cause}", path="mattr", hint=hint)
        return
    size, given = (asked or sizes)[0], context.get("thread_warp_size")
    if given == size:
        return
    message = f"LLVM builds {gpu.name} for {size} threads, not {given}"
    if context.origin("thread_warp_size") == "default":
        context.repair({"thread_warp_size": size}, f"set to {size} for {gpu.name}", note=True)
    elif given in sizes and not asked:
        hint = f'Write {size}, or add "+wavefrontsize{given}" to mattr.'
        context.warning(message, path="thread_warp_size", hint=hint)
    else:
        context.error(message, path="thread_warp_size", hint=f"Write {size}.")


@lru_cache(64)
def local_memory(features: frozenset[str]) -> int | None:
    sizes = (f.removeprefix(_LOCAL_MEMORY) for f in features if f.startswith(_LOCAL_MEMORY))
    return max(map(int, filter(str.isdigit, sizes)), default=None)


def _limit(context: CheckContext) -> None:
    """A limit over the GPU's own gives kernels that cannot be launched. Lower it."""
    gpu, limits = _gpu(context), dict.fromkeys(gpu_rules.THREADS, MAX_THREADS)
    if gpu and (size := local_memory(gpu.features)):
        # TVM's default is too much for the oldest GPUs, which is not the user's mistake.
        limits["max_shared_memory_per_block"] = max(size, _DEFAULT_LOCAL_MEMORY)
    gpu_rules.refuse_excess(context, context.get("mcpu", "an AMD GPU"), limits)


def _complete(context: CheckContext) -> None:
    """With complete, a GPU's threads and shared memory replace TVM's defaults."""
    gpu = _gpu(context)
    if gpu and (size := local_memory(gpu.features)):
        limits = {"max_threads_per_block": MAX_THREADS, "max_shared_memory_per_block": size}
        gpu_rules.complete(context, gpu.name, limits)


def _unset_arch(context: CheckContext) -> None:
    """Without mcpu, TVM takes the build machine's GPU, or else gfx900. Set mcpu."""
    if context.get("mcpu") is None and not context.reported("from-device"):
        context.warning(
            "not set, so TVM builds for the GPU of the machine that it runs on, or else for gfx900",
            path="mcpu",
            hint='Set mcpu to the GPU\'s arch, as in "gfx90a". `rocminfo` prints it.',
        )
