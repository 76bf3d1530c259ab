"""The kinds `cuda`, `nvptx` and `cuda_host`."""

from collections.abc import Iterator

from tvmreg import DeviceType, HintDef, Target, TargetKind, TargetKindDef, hookimpl
from tvmreg.builtin.nvidia import architectures
from tvmreg.builtin.options import (
    BLOCK_THREADS,
    NUM_THREADS,
    SHARED_MEMORY,
    WARP_SIZE,
    Options,
    stock_kind,
)

_TRIPLE = "nvptx64-nvidia-cuda"

GPU_KINDS = ("cuda", "nvptx")


def arch_option(kind: TargetKind) -> str:
    """The option that holds the architecture."""
    return "arch" if kind.is_like("cuda") else "mcpu"


def other_machine_code(target: Target) -> list[str]:
    """The architectures in a fork's option `code`, which nvcc then builds in place of arch."""
    code = target.attrs.get("code") or target.features.code
    return list(map(str, code)) if isinstance(code, tuple) else []


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    arch: Options = {
        "pattern": "^sm_",
        "respell": architectures.respell,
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
def tvmreg_hints() -> Iterator[HintDef]:
    yield HintDef("arch", architectures.advice_on_several, kind="cuda")
    yield HintDef("mcpu", architectures.advice_on_several, kind="nvptx")
