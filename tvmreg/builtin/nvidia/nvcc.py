"""Flags for nvcc, and the GPU's line in a CMake toolchain file."""

from collections.abc import Iterator

from tvmreg import Target, ToolchainDef, hookimpl
from tvmreg.builtin.cpu.toolchains.cmake import setting
from tvmreg.builtin.lowering import as_built
from tvmreg.builtin.nvidia.kinds import GPU_KINDS, arch_option


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("nvcc", _nvcc)
    yield ToolchainDef("cmake", _with_architecture, extends=True)


def _architecture(device: Target) -> str:
    """As in `90a`."""
    option = arch_option(device.kind)
    if option not in device.attrs:
        raise ValueError(f"{option} is not set")
    return str(device.attrs[option]).removeprefix("sm_")


def _nvcc(target: Target) -> list[str]:
    device = as_built(target, *GPU_KINDS)
    if device is None:
        raise ValueError(f"it builds for cuda, not for {target.kind.name}")
    number = _architecture(device)
    return ["-gencode", f"arch=compute_{number},code=sm_{number}"]


def _with_architecture(target: Target, lines: list[str]) -> list[str]:
    device = as_built(target, *GPU_KINDS)
    if device is None:
        return lines
    return [setting("CMAKE_CUDA_ARCHITECTURES", _architecture(device)), *lines]
