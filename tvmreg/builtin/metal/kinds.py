"""Apple's GPUs, through Metal."""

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
from tvmreg.llvm import Triple
from tvmreg.wording import show

# Apple's GPU families in IREE's table of targets, as tvmreg-boards cites it, and TVM's own tags.
_LIMITS = dict.fromkeys(gpu_rules.THREADS, 1024)

# Xcode's names for its SDKs, by the system: the device's, and the simulator's.
_SDKS = {
    **dict.fromkeys(["darwin", "macos", "macosx"], ("macosx", "macosx")),
    "ios": ("iphoneos", "iphonesimulator"),
    "tvos": ("appletvos", "appletvsimulator"),
    "watchos": ("watchos", "watchsimulator"),
    **dict.fromkeys(["xros", "visionos"], ("xros", "xrsimulator")),
}


def sdk_of(triple: Triple) -> str | None:
    """The SDK that code for one of Apple's systems is built with."""
    if triple.system not in _SDKS:
        return None
    if triple.environment == "macabi":
        return "macosx"
    device, simulator = _SDKS[triple.system]
    is_x86 = triple.architecture and triple.architecture.family == "x86"  # No iPhone has one.
    return simulator if triple.environment == "simulator" or is_x86 else device


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    yield (
        stock_kind("metal", DeviceType.METAL, ["metal", "gpu"], "Apple GPUs, through Metal.")
        .def_option("max_num_threads", int, 256, **NUM_THREADS)
        .def_option("max_threads_per_block", int, 256, since="0.11", **BLOCK_THREADS)
        .def_option("max_shared_memory_per_block", int, 32768, since="0.11", **SHARED_MEMORY)
        .def_option("thread_warp_size", int, 16, **WARP_SIZE)
        .def_option("max_function_args", int, 31, **FUNCTION_ARGS)
    )


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield from gpu_rules.portable_checks("metal")
    yield gpu_rules.limit_check("metal", "a Metal device", _LIMITS)
    yield gpu_rules.dtype_check("metal", ("float64",))
    yield CheckDef("foreign-host", _foreign_host, kinds=["metal"], options=["host"])
    yield CheckDef("wrong-sdk", _wrong_sdk, kinds=["metal"], options=["libs"])
    yield metaschedule.gpu_check("metal")


def _foreign_host(context: CheckContext) -> None:
    triple = gpu_rules.host_triple(context)
    if triple and not triple.is_apple:
        gpu_rules.warn_of_foreign_host(context, "arm64-apple-macos")


def _wrong_sdk(context: CheckContext) -> None:
    """An SDK in libs is what Metal's kernels are compiled with, so it must be the host's."""
    triple = gpu_rules.host_triple(context)
    if not triple or not (fitting := sdk_of(triple)):
        return
    for index, name in enumerate(context.get("libs")):
        if name != fitting and any(name in pair for pair in _SDKS.values()):
            message = f"kernels made with the SDK {name} do not load on {show(triple.text)}"
            context.warning(message, path=("libs", index), hint=f"Write {show(fitting)}.")
