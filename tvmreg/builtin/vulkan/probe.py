"""Asking Vulkan for its devices, in a child process. The layouts are those of vulkan_core.h."""

from collections.abc import Callable
from ctypes import (
    CDLL,
    Structure,
    addressof,
    byref,
    c_char,
    c_char_p,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

# VK_ERROR_INITIALIZATION_FAILED and VK_ERROR_INCOMPATIBLE_DRIVER: no driver has a device here.
_NO_DEVICE = (-3, -9)
_COMPUTE_QUEUE = 0x2
_COMPUTE_STAGE = 0x20
_VERSION_1_1 = 1 << 22 | 1 << 12

# How each structure starts that can be part of a chain.
_HEAD = (("sType", c_uint32), ("pNext", c_void_p))


class _Application(Structure):
    _fields_ = (
        *_HEAD,
        ("pApplicationName", c_char_p),
        ("applicationVersion", c_uint32),
        ("pEngineName", c_char_p),
        ("engineVersion", c_uint32),
        ("apiVersion", c_uint32),
    )


class _InstanceInfo(Structure):
    _fields_ = (
        *_HEAD,
        ("flags", c_uint32),
        ("pApplicationInfo", c_void_p),
        ("enabledLayerCount", c_uint32),
        ("ppEnabledLayerNames", c_void_p),
        ("enabledExtensionCount", c_uint32),
        ("ppEnabledExtensionNames", c_void_p),
    )


class _Limits(Structure):
    _fields_ = (
        ("images_and_texels", c_uint32 * 6),
        ("maxUniformBufferRange", c_uint32),
        ("maxStorageBufferRange", c_uint32),
        ("maxPushConstantsSize", c_uint32),
        ("allocation_counts", c_uint32 * 2),
        ("granularity_and_address_space", c_uint64 * 2),
        ("sets_samplers_and_uniforms", c_uint32 * 3),
        ("maxPerStageDescriptorStorageBuffers", c_uint32),
        ("descriptors_and_graphics", c_uint32 * 34),
        ("maxComputeSharedMemorySize", c_uint32),
        ("maxComputeWorkGroupCount", c_uint32 * 3),
        ("maxComputeWorkGroupInvocations", c_uint32),
        ("maxComputeWorkGroupSize", c_uint32 * 3),
    )


class _Properties(Structure):
    _fields_ = (
        ("apiVersion", c_uint32),
        ("driverVersion", c_uint32),
        ("vendor_and_device", c_uint32 * 2),
        ("deviceType", c_uint32),
        ("deviceName", c_char * 256),
        ("pipelineCacheUUID", c_uint8 * 16),
        ("limits", _Limits),
        ("room_for_the_rest", c_char * 1024),
    )


class _Properties2(Structure):
    _fields_ = (*_HEAD, ("properties", _Properties))


class _Driver(Structure):
    _fields_ = (
        *_HEAD,
        ("driverID", c_uint32),
        ("driverName", c_char * 256),
        ("driverInfo", c_char * 256),
        ("conformanceVersion", c_uint8 * 4),
    )


class _Subgroup(Structure):
    _fields_ = (
        *_HEAD,
        ("subgroupSize", c_uint32),
        ("supportedStages", c_uint32),
        ("supportedOperations", c_uint32),
        ("quadOperationsInAllStages", c_uint32),
    )


class _FeatureFlags(Structure):
    """Any structure of features. Each is a row of flags, and the longest has 55."""

    _fields_ = (*_HEAD, ("flags", c_uint32 * 55))


class _Extension(Structure):
    _fields_ = (("extensionName", c_char * 256), ("specVersion", c_uint32))


class _QueueFamily(Structure):
    _fields_ = (("queueFlags", c_uint32), ("counts_and_granularity", c_uint32 * 5))


_INSTANCE_INFO = 1
_FEATURES_2 = 1000059000
_PROPERTIES_2 = 1000059001
_SUBGROUP = 1000094000
_DRIVER = 1000196000
# The place of each flag in VkPhysicalDeviceFeatures.
_CORE_FEATURES = {"shaderFloat64": 39, "shaderInt64": 40, "shaderInt16": 41}
# The type of each extension's structure of features, and its first flags.
_MORE_FEATURES = {
    "VK_KHR_8bit_storage": (1000177000, ["storageBuffer8BitAccess"]),
    "VK_KHR_16bit_storage": (1000083000, ["storageBuffer16BitAccess"]),
    "VK_KHR_shader_float16_int8": (1000082000, ["shaderFloat16", "shaderInt8"]),
}


def devices(vulkan: CDLL) -> list[dict[str, object]]:
    """Those that can compute, under Vulkan's own names and in its order."""
    version, instance = c_uint32(), c_void_p()
    _check("vkEnumerateInstanceVersion", vulkan.vkEnumerateInstanceVersion(byref(version)))
    # Some drivers adapt to the program that asks.
    application = _Application(pApplicationName=b"TVM", apiVersion=version)
    info = _InstanceInfo(_INSTANCE_INFO, pApplicationInfo=addressof(application))
    status = vulkan.vkCreateInstance(byref(info), None, byref(instance))
    if status in _NO_DEVICE:
        return []
    _check("vkCreateInstance", status)
    found = []
    # This function returns nothing, which `_listed` takes for success.
    vulkan.vkGetPhysicalDeviceQueueFamilyProperties.restype = None
    for handle in _listed(vulkan.vkEnumeratePhysicalDevices, c_void_p, instance):
        device = c_void_p(handle)
        queues = _listed(vulkan.vkGetPhysicalDeviceQueueFamilyProperties, _QueueFamily, device)
        if not any(queue.queueFlags & _COMPUTE_QUEUE for queue in queues):
            continue
        listed = _listed(vulkan.vkEnumerateDeviceExtensionProperties, _Extension, device, None)
        extensions = [_text(extension.extensionName) for extension in listed]
        answer = _properties(vulkan, device, extensions)
        answer["features"] = _features(vulkan, device, extensions)
        answer["extensions"] = extensions
        found.append(answer)
    return found


def _properties(vulkan: CDLL, device: c_void_p, extensions: list[str]) -> dict[str, object]:
    own = _Properties()
    vulkan.vkGetPhysicalDeviceProperties(device, byref(own))
    answer = {
        "apiVersion": own.apiVersion,
        "driverVersion": own.driverVersion,
        "deviceType": own.deviceType,
        "deviceName": _text(own.deviceName),
        "maxUniformBufferRange": own.limits.maxUniformBufferRange,
        "maxStorageBufferRange": own.limits.maxStorageBufferRange,
        "maxPushConstantsSize": own.limits.maxPushConstantsSize,
        "maxPerStageDescriptorStorageBuffers": own.limits.maxPerStageDescriptorStorageBuffers,
        "maxComputeSharedMemorySize": own.limits.maxComputeSharedMemorySize,
        "maxComputeWorkGroupInvocations": own.limits.maxComputeWorkGroupInvocations,
        "maxComputeWorkGroupSize": list(own.limits.maxComputeWorkGroupSize),
        "subgroupSupportedOperations": 0,
    }

    def fill(more: Structure) -> None:
        chain = _Properties2(_PROPERTIES_2, addressof(more))
        vulkan.vkGetPhysicalDeviceProperties2(device, byref(chain))

    if own.apiVersion >= _VERSION_1_1:
        subgroup = _Subgroup(_SUBGROUP)
        fill(subgroup)
        if subgroup.supportedStages & _COMPUTE_STAGE:
            answer["subgroupSupportedOperations"] = subgroup.supportedOperations
    if "VK_KHR_driver_properties" in extensions:
        driver = _Driver(_DRIVER)
        fill(driver)
        answer["driverName"] = _text(driver.driverName)
        answer["conformanceVersion"] = list(driver.conformanceVersion)
    return answer


def _features(vulkan: CDLL, device: c_void_p, extensions: list[str]) -> list[str]:
    core = _FeatureFlags(_FEATURES_2)
    vulkan.vkGetPhysicalDeviceFeatures2(device, byref(core))
    found = [name for name, place in _CORE_FEATURES.items() if core.flags[place]]
    for extension, (structure_type, names) in _MORE_FEATURES.items():
        if extension in extensions:
            more = _FeatureFlags(structure_type)
            chain = _FeatureFlags(_FEATURES_2, addressof(more))
            vulkan.vkGetPhysicalDeviceFeatures2(device, byref(chain))
            found += [name for place, name in enumerate(names) if more.flags[place]]
    return found


def _listed(function: Callable[..., int], item: Any, *arguments: object) -> list[Any]:
    """Vulkan gives a list in two calls: first its length, and then its items."""
    count = c_uint32()
    status = function(*arguments, byref(count), None)
    if status in _NO_DEVICE:
        return []
    _check(function.__name__, status)
    items = (item * count.value)()
    _check(function.__name__, function(*arguments, byref(count), items))
    return list(items[: count.value])


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _check(function: str, status: int) -> None:
    if status:
        raise ValueError(f"{function} failed with status {status}")
