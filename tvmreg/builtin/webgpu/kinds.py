"""GPUs in a browser, through WebGPU."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, ConfigError, DeviceType, Finding, TargetKindDef, hookimpl
from tvmreg.builtin import gpu_rules
from tvmreg.builtin.options import (
    NUM_THREADS,
    SHARED_MEMORY,
    WARP_SIZE,
    Options,
    stock_kind,
)

# The highest tier that Chrome offers: src/dawn/native/Limits.cpp in Dawn.
_LIMITS = {"max_num_threads": 1024, "max_shared_memory_per_block": 65536}


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    yield (
        stock_kind("webgpu", DeviceType.WEBGPU, ["webgpu", "gpu"], "GPUs in a browser, as WGSL.")
        .def_option("max_num_threads", int, 256, **NUM_THREADS)
        .def_option("max_shared_memory_per_block", int, 32768, since="0.27", **SHARED_MEMORY)
        .def_option("thread_warp_size", int, 1, since="0.24", **WARP_SIZE)
        .def_option(
            "supports_subgroups",
            bool,
            False,
            since="0.24",
            doc="Whether kernels may use subgroups. It makes thread_warp_size 32.",
        )
        .set_target_canonicalizer(_canonicalize)
    )


def _canonicalize(config: Options) -> Options:
    if config.get("supports_subgroups"):
        return {**config, "thread_warp_size": 32}
    if config.get("thread_warp_size", 1) > 1:
        message = "a warp of more than one thread needs subgroups"
        hint = "Set supports_subgroups to true, or remove thread_warp_size."
        raise ConfigError([Finding("refused-config", "error", message, hint, "thread_warp_size")])
    return config


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield from gpu_rules.common_checks("webgpu")
    yield gpu_rules.limit_check("webgpu", "a GPU in a browser", _LIMITS)
    yield gpu_rules.dtype_check("webgpu", ("float64", "int64", "uint64"))
    yield CheckDef("foreign-host", _foreign_host, kinds=["webgpu"], options=["host"])


def _foreign_host(context: CheckContext) -> None:
    if gpu_rules.host_family(context) not in (None, "wasm"):
        gpu_rules.warn_of_foreign_host(context, "wasm32-unknown-unknown-wasm")
