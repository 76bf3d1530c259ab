"""The kind `rocm`."""

import re
from collections.abc import Iterator

from tvmreg import DeviceType, HintDef, TargetKindDef, hookimpl
from tvmreg.builtin.options import (
    BLOCK_THREADS,
    MATTR,
    NUM_THREADS,
    SHARED_MEMORY,
    WARP_SIZE,
    stock_kind,
)

TRIPLE = "amdgcn-amd-amdhsa-hcc"


def _respell(cpu: object) -> str | None:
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
        .def_option("mtriple", str, TRIPLE, choices=[TRIPLE], doc="The one triple for this kind.")
        .def_option("mattr", list[str], **MATTR)
        .def_option("max_num_threads", int, 256, **NUM_THREADS)
        .def_option("max_threads_per_block", int, 256, **BLOCK_THREADS)
        .def_option("max_shared_memory_per_block", int, 65536, **SHARED_MEMORY)
        .def_option("thread_warp_size", int, 64, **WARP_SIZE)
    )


@hookimpl
def tvmreg_hints() -> Iterator[HintDef]:
    yield HintDef("hip", 'TVM\'s kind for AMD GPUs is "rocm", and "hip" is tilelang\'s.')
    for name in ("amdgpu", "amdgcn"):
        yield HintDef(name, 'TVM\'s kind for AMD GPUs is "rocm".')
    yield HintDef("arch", "The GPU's architecture goes in mcpu.", kind="rocm")
