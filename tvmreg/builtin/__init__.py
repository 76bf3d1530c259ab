"""What TVM itself has, declared like any plugin's: through the hooks, with public names only.

Each hardware family has one file or folder, with all that tvmreg knows of it.
"""

from importlib import import_module
from types import ModuleType

# The first kind is the default host, and rules run in this order.
_AT_ONCE = (
    "cpu.kinds general cpu.native cpu.triples cpu.names cpu.conflicts cpu.unsafe_features cpu.abi "
    "cpu.arm cpu.riscv cpu.llvm_options cpu.hosts nvidia.kinds nvidia.rules amd.kinds amd.rules "
    "opencl.kinds metal vulkan.kinds webgpu hexagon trainium metaschedule signposts runtimes "
    "build_rules"
)
# These modules alone declare their sort of definition, so they can wait until it is asked for.
LATE = {
    "tag": "tags",
    "attribute": "attributes",
    "detector": "cpu.detector nvidia.detector amd.detector vulkan.detector opencl.detector",
    "toolchain": "cpu.clang cpu.gcc cpu.cmake nvidia.nvcc amd.hipcc",
    "pipeline": "cpu.pipeline",
    "backend": "cpu.backend nvidia.backend other_backends",
    # The first is the default.
    "linker": "cpu.zig cpu.system_linkers",
    "runs-on rule": "cpu.runs_on nvidia.runs_on amd.runs_on vulkan.runs_on other_runs_on",
    "emulator": "cpu.qemu",
    "instruction": "instructions",
}
# What those modules declare, so that they can wait beside a plugin that declares other names.
LATE_NAMES = {
    "detector": "llvm cuda rocm vulkan opencl",
    "toolchain": "clang gcc cmake nvcc hipcc",
    "backend": "llvm c cuda nvptx hexagon rocm vulkan opencl metal webgpu",
    "linker": "zig gcc clang ndk",
    "runs-on rule": "llvm cuda nvptx rocm vulkan opencl metal webgpu hexagon",
    "emulator": "qemu",
}


def late_names() -> dict[str, list[str] | None]:
    """Each late role with its names, or with None where they are too many to list."""
    return {role: LATE_NAMES[role].split() if role in LATE_NAMES else None for role in LATE}


def modules(role: str | None = None) -> list[ModuleType]:
    """The modules of a late role, or with None all that are not late."""
    names = LATE[role] if role else _AT_ONCE
    return [import_module(f"{__name__}.{name}") for name in names.split()]
