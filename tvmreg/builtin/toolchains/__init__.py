"""The flags that other compilers need, to build code that links with TVM's."""

from collections.abc import Iterator

from tvmreg.builtin.toolchains import c, cmake, gpu
from tvmreg.catalog.defs.hardware import ToolchainDef
from tvmreg.catalog.hookspecs import hookimpl


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("clang", c.clang)
    yield ToolchainDef("gcc", c.gcc)
    yield ToolchainDef("nvcc", gpu.nvcc)
    yield ToolchainDef("hipcc", gpu.hipcc)
    yield ToolchainDef("cmake", cmake.toolchain_file, file=True)
