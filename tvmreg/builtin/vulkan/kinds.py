"""The kind `vulkan` and its rules."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, DeviceType, ModelContext, TargetKindDef, hookimpl
from tvmreg.builtin import gpu_rules, metaschedule
from tvmreg.builtin.options import (
    BLOCK_THREADS,
    NUM_THREADS,
    SHARED_MEMORY,
    WARP_SIZE,
    stock_kind,
)
from tvmreg.wording import series

_SUPPORTS = {
    "float16": "16-bit floats",
    "float32": "32-bit floats",
    "float64": "64-bit floats",
    "int8": "8-bit integers",
    "int16": "16-bit integers",
    "int32": "32-bit integers",
    "int64": "64-bit integers",
    "8bit_buffer": "buffers of 8-bit values",
    "16bit_buffer": "buffers of 16-bit values",
    "storage_buffer_storage_class": "SPIR-V's StorageBuffer storage class",
    "push_descriptor": "push descriptors",
    "dedicated_allocation": "dedicated allocations",
    "integer_dot_product": "integer dot products",
}
_BYTES = {
    "max_push_constants_size": "The room for push constants, in bytes.",
    "max_uniform_buffer_range": "The largest uniform buffer, in bytes.",
    "max_storage_buffer_range": "The largest storage buffer, in bytes.",
}
_NUMBERS = {
    "max_per_stage_descriptor_storage_buffer": "The most storage buffers that a kernel may bind.",
    "supported_subgroup_operations": "The subgroup operations, as Vulkan's bit mask.",
    "driver_version": "The driver's version, as its vendor packs it.",
    "vulkan_api_version": "The Vulkan version, packed: 1.2 is 4202496.",
    "max_spirv_version": "The newest SPIR-V version, packed: 1.5 is 66816.",
}
_LABELS = {
    "device_type": 'The sort of device, such as "discrete" or "integrated".',
    "device_name": "The device's name, as its driver gives it.",
    "driver_name": "The driver's name.",
}
# What each data type needs: AddCapabilityFor in TVM's ir_builder.cc for SPIR-V.
_NEEDS = {
    "int8": ("int8", "8bit_buffer", "storage_buffer_storage_class"),
    "int16": ("int16", "16bit_buffer"),
    "int64": ("int64",),
    "float16": ("float16", "16bit_buffer"),
    "float64": ("float64",),
}


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    kind = (
        stock_kind("vulkan", DeviceType.VULKAN, ["vulkan", "gpu"], "GPUs, through Vulkan.")
        .def_option("max_num_threads", int, 256, **NUM_THREADS)
        .def_option("max_threads_per_block", int, 256, **BLOCK_THREADS)
        .def_option("max_shared_memory_per_block", int, **SHARED_MEMORY)
        .def_option("thread_warp_size", int, 1, **WARP_SIZE)
        .def_option("mattr", list[str], doc='Further capabilities, such as "+dotprod".')
    )
    for axis in "xyz":
        doc = f"The most threads of a block along {axis}."
        kind.def_option(f"max_block_size_{axis}", int, minimum=1, doc=doc)
    for name, what in _SUPPORTS.items():
        default = True if name in ("float32", "int32") else None
        kind.def_option(f"supports_{name}", bool, default, doc=f"Whether the device has {what}.")
    doc = "Whether the device has cooperative matrices."
    kind.def_option("supports_cooperative_matrix", bool, since="0.13", doc=doc)
    for name, doc in _BYTES.items():
        kind.def_option(name, int, minimum=0, unit="bytes", doc=doc)
    for name, doc in _NUMBERS.items():
        kind.def_option(name, int, minimum=0, doc=doc)
    for name, doc in _LABELS.items():
        kind.def_option(name, str, doc=doc)
    yield kind


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield from gpu_rules.portable_checks("vulkan")
    yield from gpu_rules.phone_checks("vulkan")
    yield CheckDef("packed-version", _packed_version, kinds=["vulkan"])
    yield CheckDef("unsupported-dtype", _unsupported_dtype, scope="model", kinds=["vulkan"])
    yield metaschedule.gpu_check("vulkan")


def _packed_version(context: CheckContext) -> None:
    """Vulkan's and SPIR-V's versions are packed into one number, as their headers pack them."""
    for option, (major, minor) in {
        "vulkan_api_version": (22, 12),
        "max_spirv_version": (16, 8),
    }.items():
        if 0 < (version := context.get(option, 0)) < 1 << major:
            hint = f"1.3 is {1 << major | 3 << minor}, and each minor version adds {1 << minor}."
            context.warning(f"{version} reads as a version before 1.0", path=option, hint=hint)


def _unsupported_dtype(context: ModelContext) -> None:
    """The model has a data type that the target cannot take. Cast it, or change the target."""
    for dtype, user in gpu_rules.users_of_dtypes(context).items():
        options = (f"supports_{name}" for name in _NEEDS.get(dtype.removeprefix("u"), ()))
        if unset := [option for option in options if not context.target.attrs.get(option)]:
            hint = f"If the device has it, set {series(unset, 'and')} to true."
            context.error(f"{user} has {dtype}, which this target lacks", path=unset[0], hint=hint)
