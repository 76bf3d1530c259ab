"""Flags for hipcc, and the GPU's line in a CMake toolchain file."""

from collections.abc import Iterator

from tvmreg import Target, ToolchainDef, hookimpl
from tvmreg.builtin.amd import rules
from tvmreg.builtin.cpu.toolchains.cmake import setting
from tvmreg.builtin.lowering import as_built
from tvmreg.llvm import flags_in


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("hipcc", _hipcc)
    yield ToolchainDef("cmake", _with_architecture, extends=True)


def _offload_name(target: Target) -> str:
    """As in `gfx90a:xnack-`. clang refuses a mode that the GPU lacks, even switched off."""
    gpu = target.cpu
    if gpu is None or not gpu.name:
        raise ValueError("mcpu is not set")
    signs = {flag[1:]: flag[0] for flag in flags_in(target.attrs.get("mattr", ()))}
    modes = [mode for mode in rules.MODES if mode in signs and rules.has_mode(gpu, mode)]
    return ":".join([gpu.stock_name or gpu.name, *(mode + signs[mode] for mode in modes)])


def _hipcc(target: Target) -> Iterator[str]:
    device = as_built(target, "rocm")
    if device is None:
        raise ValueError(f"it builds for rocm, not for {target.kind.name}")
    yield f"--offload-arch={_offload_name(device)}"
    if 64 in rules.asked_wavefront_sizes(device.attrs.get("mattr", ())):
        yield "-mwavefrontsize64"


def _with_architecture(target: Target, lines: list[str]) -> list[str]:
    device = as_built(target, "rocm")
    return [setting("CMAKE_HIP_ARCHITECTURES", _offload_name(device)), *lines] if device else lines
