"""AMD GPUs: the kind `rocm`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tvmreg.base.wording import did_you_mean, show
from tvmreg.builtin import gpus
from tvmreg.builtin.common import (
    BLOCK_THREADS,
    MATTR,
    NUM_THREADS,
    SHARED_MEMORY,
    WARP_SIZE,
    stock_kind,
)
from tvmreg.builtin.llvm import view
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.defs.kinds import DeviceType, HintDef, TargetKindDef
from tvmreg.catalog.hookspecs import hookimpl
from tvmreg.llvm import tables

_TRIPLE = "amdgcn-amd-amdhsa-hcc"
# The most that LLVM's amdgpu-flat-work-group-size takes.
_MAX_THREADS = 1024
# LLVM's features of this name end in a workgroup's bytes of local memory.
_LOCAL_MEMORY = "addressablelocalmemorysize"


def _respell(cpu: Any) -> str | None:
    """`gfx90a` for GFX90A and gfx_90a."""
    found = isinstance(cpu, str) and re.fullmatch(r"gfx[-_ ]?([0-9].*)", cpu.strip().lower())
    return f"gfx{found[1]}" if found else None


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    yield (
        stock_kind("rocm", DeviceType.ROCM, ["rocm", "gpu"], "AMD GPUs, through LLVM.")
        .def_option(
            "mcpu",
            str,
            pattern="^gfx[0-9A-Za-z]",
            respell=_respell,
            doc='The GPU\'s architecture, as in "gfx90a".',
        )
        .def_option("mtriple", str, _TRIPLE, choices=[_TRIPLE], doc="The one triple for this kind.")
        .def_option("mattr", list[str], **MATTR)
        .def_option("max_num_threads", int, 256, **NUM_THREADS)
        .def_option("max_threads_per_block", int, 256, **BLOCK_THREADS)
        .def_option("max_shared_memory_per_block", int, 65536, **SHARED_MEMORY)
        .def_option("thread_warp_size", int, 64, **WARP_SIZE)
    )


@hookimpl
def tvmreg_hints() -> Iterator[HintDef]:
    for name in ("hip", "amdgpu", "amdgcn"):
        yield HintDef(name, 'TVM\'s kind for AMD GPUs is "rocm".')
    yield HintDef("arch", "The GPU's architecture goes in mcpu.", kind="rocm")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    for name, check in {
        "gfx-suffix": _suffix,
        "unset-rocm-arch": _unset_arch,
        "unknown-gfx": _unknown_gfx,
        "wavefront-size": _wavefront_size,
        "rocm-limit": _limit,
    }.items():
        yield CheckDef(name, check, kinds=["rocm"])
    yield CheckDef("complete-rocm", _complete, kinds=["rocm"], purpose="complete")


def _features(context: CheckContext) -> frozenset[str]:
    """Empty for a GPU that is unset or unknown."""
    return (context.get("mcpu") and view.features(context)) or frozenset()


def _suffix(context: CheckContext) -> None:
    """LLVM does not read ROCm's gfx90a:xnack- as a CPU. Give the features in mattr."""
    name, *suffixes = context.get("mcpu", "").split(":")
    if not suffixes or not all(re.fullmatch("(sramecc|xnack)[+-]", s) for s in suffixes):
        return
    family = tables.family("amdgcn")
    has = family.switched(family.cpus.get(name, family.features), ())
    flags = [s[-1] + s[:-1] for s in suffixes if f"{s[:-1]}-support" in has]
    changes = {"mcpu": name, "mattr": [*flags, *context.get("mattr", ())] or None}
    message = f"read as {show(name)}" + (
        f" with {show(flags)}" if flags else ", which has neither mode"
    )
    context.repair(changes, message, hint="Give the modes in mattr.")


def _unknown_gfx(context: CheckContext) -> None:
    """For a GPU that LLVM lacks, TVM builds code that does not load. `rocminfo` has the name."""
    name, known = context.get("mcpu"), view.cpus(context, "amdgcn")
    if name and name not in known:
        say = context.warning if re.fullmatch("gfx[0-9]{2,3}[0-9a-f]", name) else context.error
        message = f"LLVM {tables.index()['llvm']} knows no GPU {show(name)}"
        say(message, path="mcpu", hint=did_you_mean(name, known))


def _wavefront_size(context: CheckContext) -> None:
    """thread_warp_size must be the size that LLVM builds for, or reductions give wrong sums."""
    own = context.get("mcpu") and view.features(context, with_mattr=False)
    if not own:
        return
    either = "wavefrontsize32" in own
    size = 32 if either and "+wavefrontsize64" not in context.get("mattr", ()) else 64
    given, name = context.get("thread_warp_size"), context.get("mcpu")
    if given != size and context.origin("thread_warp_size") == "default":
        context.repair({"thread_warp_size": size}, f"set to {size} for {name}", note=True)
    elif given != size:
        possible = either and given == 64
        hint = f"Write {size}" + (', or add "+wavefrontsize64" to mattr.' if possible else ".")
        say = context.warning if possible else context.error
        say(
            f"LLVM builds {name} for {size} threads, not {given}",
            path="thread_warp_size",
            hint=hint,
        )


@lru_cache(64)
def _limits(features: frozenset[str]) -> dict[str, int]:
    sizes = (f.removeprefix(_LOCAL_MEMORY) for f in features if f.startswith(_LOCAL_MEMORY))
    if size := max(map(int, sizes), default=0):
        return {"max_threads_per_block": _MAX_THREADS, "max_shared_memory_per_block": size}
    return {}


def _limit(context: CheckContext) -> None:
    """A limit over the GPU's own gives kernels that cannot be launched. Lower it."""
    limits = {**dict.fromkeys(gpus.THREADS, _MAX_THREADS), **_limits(_features(context))}
    # TVM's default is too much for the oldest GPUs, which is not the user's mistake.
    limits["max_shared_memory_per_block"] = max(
        limits.get("max_shared_memory_per_block", 2**62), 65536
    )
    gpus.refuse_excess(context, context.get("mcpu", "an AMD GPU"), limits)


def _complete(context: CheckContext) -> None:
    """With complete, a GPU's threads and shared memory replace TVM's defaults."""
    gpus.complete(context, context.get("mcpu"), _limits(_features(context)))


def _unset_arch(context: CheckContext) -> None:
    """Without mcpu, TVM takes the build machine's GPU, or else gfx900. Set mcpu."""
    if context.get("mcpu") is None:
        context.warning(
            "not set, so TVM builds for the GPU of the machine that it runs on, or else for gfx900",
            path="mcpu",
            hint='Set mcpu to the GPU\'s arch, as in "gfx90a". `rocminfo` prints it.',
        )
