"""NVIDIA GPUs: the kinds `cuda`, `nvptx` and `cuda_host`."""

import re
from collections.abc import Iterator
from typing import Any

from tvmreg.base.wording import series, show
from tvmreg.builtin import gpus, nvidia
from tvmreg.builtin.common import BLOCK_THREADS, NUM_THREADS, SHARED_MEMORY, WARP_SIZE, stock_kind
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.defs.kinds import DeviceType, TargetKindDef
from tvmreg.catalog.defs.options import Traits
from tvmreg.catalog.hookspecs import hookimpl

_TRIPLE = "nvptx64-nvidia-cuda"

# The option that holds the architecture, in each kind.
_ARCH = {"cuda": "arch", "nvptx": "mcpu"}


def _respell(arch: Any) -> str | None:
    """`sm_86` for 8.6, 86, sm86, SM_8.6 and compute_86. A bare 12 may be 12.0, so it is left."""
    found = isinstance(arch, str | int | float) and re.fullmatch(
        r"(?:(?:sm|compute)[-_ ]?)?([2-9]|1[0-9])[._]?([0-9][af]?)", str(arch).strip().lower()
    )
    return f"sm_{found[1]}{found[2]}" if found else None


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    arch: Traits = {
        "pattern": "^sm_",
        "respell": _respell,
        "doc": 'The GPU\'s architecture, as in "sm_86" for compute capability 8.6.',
    }
    keys = ["cuda", "gpu"]
    yield (
        stock_kind("cuda", DeviceType.CUDA, keys, "NVIDIA GPUs, through CUDA C++.")
        .def_option("arch", str, **arch)
        .def_option("mcpu", str, doc="Has no effect on the code. The architecture goes in arch.")
        .def_option("max_num_threads", int, 1024, **NUM_THREADS)
        .def_option("max_threads_per_block", int, **BLOCK_THREADS)
        .def_option(
            "max_shared_memory_per_block",
            int,
            renamed_from="shared_memory_per_block",
            **SHARED_MEMORY,
        )
        .def_option("thread_warp_size", int, 32, **WARP_SIZE)
        .def_option("registers_per_block", int, minimum=1, doc="The 32-bit registers of one block.")
        .def_option(
            "l2_cache_size_bytes", int, minimum=0, unit="bytes", since="0.15", doc="The L2 cache."
        )
    )
    yield (
        stock_kind("nvptx", DeviceType.CUDA, keys, "NVIDIA GPUs, through LLVM.")
        .def_option("mcpu", str, **arch)
        .def_option("mtriple", str, _TRIPLE, choices=[_TRIPLE], doc="The one triple for this kind.")
        .def_option("max_num_threads", int, 1024, **NUM_THREADS)
        .def_option("thread_warp_size", int, 32, **WARP_SIZE)
    )
    doc = "A host for cuda that launches its kernels from CUDA C++."
    yield stock_kind("cuda_host", DeviceType.CPU, ["cpu"], doc, since="0.27")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("cuda-mcpu", _mcpu, kinds=["cuda"], options=["mcpu"])
    yield CheckDef("unset-cuda-arch", _unset_arch, kinds=_ARCH)
    yield CheckDef("unknown-cuda-arch", _unknown_arch, kinds=_ARCH)
    yield CheckDef("cuda-limit", _limit, kinds=_ARCH)
    spans = (
        f"sm_{number} {known.first}" + (f" to {known.last}" if known.last else " on")
        for number, known in nvidia.ARCHITECTURES.items()
        if known.first
    )
    doc = f"Each architecture needs one of these CUDA toolkits: {', '.join(spans)}."
    doc += " sm_90a needs 12.0, and an f variant 12.9."
    yield CheckDef("cuda-toolkit", _toolkit, kinds=["cuda"], doc=doc)
    yield CheckDef("complete-cuda", _complete, kinds=["cuda"], purpose="complete")


def _arch(context: CheckContext) -> tuple[str, nvidia.Architecture | None]:
    name = context.get(_ARCH[context.target.kind.name], "")
    number, _ = nvidia.split(name) or (0, "")
    return name, nvidia.ARCHITECTURES.get(number)


def _mcpu(context: CheckContext) -> None:
    """The kind cuda ignores mcpu. The GPU goes in arch, and the CPU in the host."""
    given = context.get("mcpu")
    meant = _respell(given)
    if meant and context.get("arch", meant) == meant:
        message = f"cuda ignores mcpu, so {show(given)} was moved to arch"
        context.repair({"mcpu": None, "arch": meant}, message, hint="Write it as arch.")
    else:
        hint = "Remove it: arch names the GPU." if meant else "A CPU belongs in the host."
        context.warning("cuda ignores mcpu", path="mcpu", hint=hint)


def _unknown_arch(context: CheckContext) -> None:
    """The architecture must be one that NVIDIA has made. TVM finds out only when nvcc fails."""
    (name, known), path = _arch(context), _ARCH[context.target.kind.name]
    number, variant = nvidia.split(name) or (0, "")
    if known and variant not in known.variants:
        names = [f"sm_{number}{letter}" for letter in ("", *known.variants)]
        hint = f"Use {series(map(show, names))}."
        context.error(f"sm_{number} has no variant {show(variant)}", path=path, hint=hint)
    elif number > max(nvidia.ARCHITECTURES) and number < 200 and variant in "af":
        context.warning(f"{name} is newer than any architecture that tvmreg knows", path=path)
    elif name and not known:
        near = sorted(nvidia.ARCHITECTURES, key=lambda other: abs(other - (number or 86)))[:2]
        hint = f"Near ones are sm_{min(near)} and sm_{max(near)}. `tvmreg detect` shows yours."
        context.error(f"NVIDIA has no architecture {show(name)}", path=path, hint=hint)


def _limit(context: CheckContext) -> None:
    """A limit over the GPU's own gives kernels that cannot be launched. Lower it."""
    if (size := context.get("thread_warp_size")) != nvidia.WARP_SIZE:
        message = f"a warp has {nvidia.WARP_SIZE} threads on every NVIDIA GPU, not {size}"
        context.error(message, path="thread_warp_size", hint="Remove it.")
    name, known = _arch(context)
    limits: dict[str, int | None] = dict.fromkeys(gpus.THREADS, nvidia.MAX_THREADS)
    if known:
        limits["max_shared_memory_per_block"] = known.shared_kib and known.shared_kib * 1024
        limits["registers_per_block"] = known.registers
    gpus.refuse_excess(context, name if known else "an NVIDIA GPU", limits)


def _toolkit(context: CheckContext) -> None:
    name, known = _arch(context)
    if known and known.last:
        context.note(f"{name} needs a CUDA toolkit no newer than {known.last}", path="arch")


def _complete(context: CheckContext) -> None:
    """With complete, an architecture's threads, shared memory and registers are filled in."""
    name = context.get("arch")
    gpus.complete(context, name, nvidia.limits((nvidia.split(name) or (0,))[0]))


def _unset_arch(context: CheckContext) -> None:
    """Without an architecture, TVM takes the build machine's GPU, or else sm_50. Set one."""
    option = _ARCH[context.target.kind.name]
    if context.get(option) is None:
        context.warning(
            "not set, so TVM builds for the GPU of the machine that it runs on, or else for sm_50",
            path=option,
            hint=f'Set {option}, as in "sm_86", or use a tag: see `tvmreg list-tags nvidia`.',
        )
