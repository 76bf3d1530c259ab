"""Asking OpenCL for its devices, in a child process. The numbers are those of CL/cl.h."""

import sys
from collections.abc import Callable
from ctypes import CDLL, byref, c_size_t, c_uint32, c_uint64, c_void_p, create_string_buffer

_CPU, _GPU = 2, 4
_TEXTS = {"name": 0x102B, "extensions": 0x1030}
_VERSION = 0x102F
_NUMBERS = {
    "max_work_group_size": 0x1004,
    "local_mem_size": 0x1023,
    "image2d_max_width": 0x1011,
    "image2d_max_height": 0x1012,
    "image_max_array_size": 0x1041,
}
# TVM passes over older devices.
_OLDEST = 1.2


def devices(opencl: CDLL) -> list[dict[str, object]]:
    """Those that TVM takes, in OpenCLWorkspace::Init: the GPUs, or without any the CPUs."""
    return _devices_of_type(opencl, _GPU) or _devices_of_type(opencl, _CPU)


def _devices_of_type(opencl: CDLL, device_type: int) -> list[dict[str, object]]:
    found = []
    for number, platform in enumerate(_handles(opencl.clGetPlatformIDs)):
        for device in _handles(opencl.clGetDeviceIDs, platform, c_uint64(device_type)):
            # As in "OpenCL 3.0 PoCL".
            version = _text(opencl, device, _VERSION).removeprefix("OpenCL ").partition(" ")[0]
            if float(version) < _OLDEST:
                continue
            answer: dict[str, object] = {"platform": number, "version": version}
            answer["is_cpu"] = device_type == _CPU
            for key, query in _TEXTS.items():
                answer[key] = _text(opencl, device, query)
            for key, query in _NUMBERS.items():
                answer[key] = int.from_bytes(_info(opencl, device, query), sys.byteorder)
            found.append(answer)
    return found


def _handles(function: Callable[..., int], *arguments: object) -> list[c_void_p]:
    count = c_uint32()
    # Like TVM, pass over a platform that fails: it is often a driver without its device.
    if function(*arguments, 0, None, byref(count)) or not count.value:
        return []
    handles = (c_void_p * count.value)()
    _check(function.__name__, function(*arguments, count, handles, None))
    return [c_void_p(handle) for handle in handles]


def _info(opencl: CDLL, device: c_void_p, query: int) -> bytes:
    read, size = opencl.clGetDeviceInfo, c_size_t()
    _check("clGetDeviceInfo", read(device, query, c_size_t(0), None, byref(size)))
    value = create_string_buffer(size.value)
    _check("clGetDeviceInfo", read(device, query, size, value, None))
    return value.raw


def _text(opencl: CDLL, device: c_void_p, query: int) -> str:
    return _info(opencl, device, query).partition(b"\0")[0].decode(errors="replace").strip()


def _check(function: str, status: int) -> None:
    if status:
        raise ValueError(f"{function} failed with status {status}")
