"""Asking HIP for its GPUs, in a child process. The layout is that of hip_runtime_api.h."""

from ctypes import CDLL, Structure, byref, c_char, c_int, c_size_t

_NO_DEVICE = 100


class _HipProperties(Structure):
    """hipDeviceProp_t of HIP 4 and 5, which later ones keep as hipDeviceProp_tR0000."""

    _fields_ = (
        ("name", c_char * 256),
        ("totalGlobalMem", c_size_t),
        ("sharedMemPerBlock", c_size_t),
        ("regsPerBlock", c_int),
        ("warpSize", c_int),
        ("maxThreadsPerBlock", c_int),
        ("maxThreadsDim_to_memoryBusWidth", c_int * 9),
        ("totalConstMem", c_size_t),
        ("major_to_pciDeviceID", c_int * 12),
        ("maxSharedMemoryPerMultiProcessor", c_size_t),
        ("isMultiGpuBoard_to_gcnArch", c_int * 3),
        ("gcnArchName", c_char * 256),
        ("room_for_the_rest", c_char * 4096),
    )


def devices(hip: CDLL) -> list[dict[str, object]]:
    count = c_int()
    status = hip.hipGetDeviceCount(byref(count))
    if status == _NO_DEVICE:
        return []
    _check("hipGetDeviceCount", status)
    read = getattr(hip, "hipGetDevicePropertiesR0000", None) or hip.hipGetDeviceProperties
    found = []
    for number in range(count.value):
        gpu = _HipProperties()
        _check("hipGetDeviceProperties", read(byref(gpu), number))
        found.append(
            {
                "target_id": gpu.gcnArchName.decode(errors="replace"),
                "max_threads_per_block": gpu.maxThreadsPerBlock,
                "max_shared_memory_per_block": gpu.sharedMemPerBlock,
                "fact.name": gpu.name.decode(errors="replace"),
            }
        )
    return found


def _check(function: str, status: int) -> None:
    if status:
        raise ValueError(f"{function} failed with status {status}")
