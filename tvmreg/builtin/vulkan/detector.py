"""Finding this machine's Vulkan devices, as TVM's vulkan_device.cc reads and orders them."""

import os
import re
import sys
from collections.abc import Iterator

from tvmreg import DetectorDef, hookimpl
from tvmreg.builtin import programs
from tvmreg.builtin.options import Options

LIBRARIES = {
    "win32": ("vulkan-1.dll",),
    "darwin": ("libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib", "libMoltenVK.dylib"),
}.get(sys.platform, ("libvulkan.so.1", "libvulkan.so"))

# TVM's name for each VkPhysicalDeviceType, in the order in which it numbers devices.
_TYPES = {2: "discrete", 1: "integrated", 3: "virtual", 4: "cpu", 0: "other"}
_FEATURES = {
    "supports_float16": "shaderFloat16",
    "supports_float64": "shaderFloat64",
    "supports_int8": "shaderInt8",
    "supports_int16": "shaderInt16",
    "supports_int64": "shaderInt64",
    "supports_8bit_buffer": "storageBuffer8BitAccess",
    "supports_16bit_buffer": "storageBuffer16BitAccess",
}
_EXTENSIONS = {
    "supports_storage_buffer_storage_class": {"VK_KHR_storage_buffer_storage_class"},
    "supports_push_descriptor": {"VK_KHR_push_descriptor", "VK_KHR_descriptor_update_template"},
    "supports_dedicated_allocation": {
        "VK_KHR_get_memory_requirements2",
        "VK_KHR_dedicated_allocation",
    },
    "supports_integer_dot_product": {"VK_KHR_shader_integer_dot_product"},
    "supports_cooperative_matrix": {"VK_NV_cooperative_matrix"},
}
# The variables that make TVM's runtime do without an extension.
_SWITCHES = {
    "supports_push_descriptor": "TVM_VULKAN_DISABLE_PUSH_DESCRIPTOR",
    "supports_dedicated_allocation": "TVM_VULKAN_DISABLE_DEDICATED_ALLOCATION",
}
_PROPERTIES = {
    "max_num_threads": "maxComputeWorkGroupInvocations",
    # TVM leaves this one at its default, whatever the device allows.
    "max_threads_per_block": "maxComputeWorkGroupInvocations",
    "max_shared_memory_per_block": "maxComputeSharedMemorySize",
    "max_push_constants_size": "maxPushConstantsSize",
    "max_uniform_buffer_range": "maxUniformBufferRange",
    "max_storage_buffer_range": "maxStorageBufferRange",
    "max_per_stage_descriptor_storage_buffer": "maxPerStageDescriptorStorageBuffers",
    "supported_subgroup_operations": "subgroupSupportedOperations",
    "driver_version": "driverVersion",
    "driver_name": "driverName",
    "device_name": "deviceName",
    "fact.name": "deviceName",
    "fact.api_version": "apiVersion",
}


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("vulkan", _devices, doc="Through Vulkan's loader.")


def _devices() -> list[Options]:
    answers = programs.ask_driver("vulkan", LIBRARIES)
    if answers is None:
        raise FileNotFoundError(f"{LIBRARIES[0]} is not installed, or does not load")
    order = list(_TYPES.values())
    return sorted(map(_options, answers), key=lambda device: order.index(device["device_type"]))


def _options(answer: Options) -> Options:
    options: Options = {"device_type": _TYPES.get(answer["deviceType"], "other")}
    for option, name in _PROPERTIES.items():
        if name in answer:
            options[option] = answer[name]
    for axis, size in zip("xyz", answer["maxComputeWorkGroupSize"], strict=True):
        options[f"max_block_size_{axis}"] = size
    for option, feature in _FEATURES.items():
        options[option] = feature in answer["features"]
    for option, extensions in _EXTENSIONS.items():
        options[option] = extensions.issubset(answer["extensions"])
    for option, variable in _SWITCHES.items():
        if not re.fullmatch("0*", os.environ.get(variable, "")):
            options[option] = False
    options["vulkan_api_version"] = version = _api_version(answer)
    options["max_spirv_version"] = _spirv_version(version, answer["extensions"])
    return options


def _packed(major: int, minor: int) -> int:
    return major << 22 | minor << 12


def _api_version(answer: Options) -> int:
    """The driver's version, but none newer than the conformance tests that it passed."""
    version: int = answer["apiVersion"]
    if "conformanceVersion" in answer:
        major, minor, *_ = answer["conformanceVersion"]
        if version >= _packed(major, minor + 1):
            return _packed(major, minor)
    return version


def _spirv_version(api_version: int, extensions: list[str]) -> int:
    if api_version >= _packed(1, 2):
        return 0x10500
    if "VK_KHR_spirv_1_4" in extensions:
        return 0x10400
    return 0x10300 if api_version >= _packed(1, 1) else 0x10000
