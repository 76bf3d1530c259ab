"""The kind `opencl` and its rules."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, DeviceType, TargetKindDef, hookimpl
from tvmreg.builtin import gpu_rules, metaschedule
from tvmreg.builtin.options import (
    BLOCK_THREADS,
    FUNCTION_ARGS,
    NUM_THREADS,
    SHARED_MEMORY,
    WARP_SIZE,
    stock_kind,
)


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    yield (
        stock_kind("opencl", DeviceType.OPENCL, ["opencl", "gpu"], "GPUs, through OpenCL.")
        .def_option("max_num_threads", int, 256, **NUM_THREADS)
        .def_option("max_threads_per_block", int, 256, since="0.13", **BLOCK_THREADS)
        .def_option("max_shared_memory_per_block", int, 16384, since="0.13", **SHARED_MEMORY)
        .def_option("thread_warp_size", int, 1, **WARP_SIZE)
        .def_option("max_function_args", int, 128, since="0.14", **FUNCTION_ARGS)
        .def_option(
            "texture_spatial_limit", int, 16384, minimum=0, doc="An image's most rows or columns."
        )
        .def_option(
            "texture_depth_limit", int, 2048, minimum=0, since="0.23", doc="An image's most layers."
        )
        .def_option(
            "image_base_address_alignment",
            int,
            64,
            minimum=0,
            since="0.20",
            doc="The alignment of an image that is made from a buffer.",
        )
    )


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield from gpu_rules.portable_checks("opencl")
    yield from gpu_rules.phone_checks("opencl")
    yield CheckDef("thread-limits", _raised_limit, kinds=["opencl"])
    yield metaschedule.gpu_check("opencl")


def _raised_limit(context: CheckContext) -> None:
    if context.get("max_threads_per_block", 0) > context.get("max_num_threads"):
        gpu_rules.warn_of_lone_limit(context)
