"""What TVM itself has, declared like any plugin's: through the hooks, with public names only.

Each hardware family has one file or folder, with all that tvmreg knows of it.
"""

from importlib import import_module
from types import ModuleType

# The first kind is the default host, and rules run in this order.
_AT_ONCE = (
    "cpu.kinds general cpu.rules.native cpu.rules.triples cpu.rules.names cpu.rules.conflicts "
    "cpu.rules.unsafe_features cpu.rules.abi cpu.rules.arm cpu.riscv cpu.rules.llvm_options "
    "cpu.rules.hosts nvidia.kinds nvidia.rules amd.kinds amd.rules opencl.kinds metal.kinds "
    "vulkan.kinds webgpu.kinds hexagon.kinds trainium metaschedule signposts runtimes build_rules "
    "aot_rules"
)
# These modules alone declare their sort of definition, so they can wait until it is asked for.
LATE = {
    "tag": "tags",
    "attribute": "attributes",
    "detector": "cpu.detecting.detector nvidia.detector amd.detector vulkan.detector "
    "opencl.detector",
    "toolchain": "cpu.toolchains.clang cpu.toolchains.gcc cpu.toolchains.cmake nvidia.nvcc "
    "amd.hipcc",
    "pipeline": "cpu.code.pipeline",
    "backend": "cpu.code.backend nvidia.backend hexagon.backend amd.backend vulkan.backend "
    "opencl.backend metal.backend webgpu.backend",
    # The first is the default.
    "linker": "cpu.linkers.zig cpu.linkers.system_linkers",
    "runs-on rule": "cpu.running.runs_on nvidia.runs_on amd.runs_on vulkan.runs_on "
    "opencl.runs_on metal.runs_on webgpu.runs_on hexagon.runs_on",
    "emulator": "cpu.running.cortex_m cpu.running.node cpu.running.qemu",
    "instruction": "instructions",
}
# What those modules declare, so that they can wait beside a plugin that declares other names.
LATE_NAMES = {
    "detector": "llvm cuda rocm vulkan opencl",
    "toolchain": "clang gcc cmake nvcc hipcc",
    "backend": "llvm c cuda nvptx hexagon rocm vulkan opencl metal webgpu",
    "linker": "zig gcc clang ndk",
    "runs-on rule": "llvm cuda nvptx rocm vulkan opencl metal webgpu hexagon",
    "emulator": "qemu-system node qemu",
}


def late_names() -> dict[str, list[str] | None]:
    """Each late role with its names, or with None where they are too many to list."""
    return {role: LATE_NAMES[role].split() if role in LATE_NAMES else None for role in LATE}


def modules(role: str | None = None) -> list[ModuleType]:
    """The modules of a late role, or with None all that are not late."""
    names = LATE[role] if role else _AT_ONCE
    return [import_module(f"{__name__}.{name}") for name in names.split()]
