"""Asking NVIDIA's driver for its GPUs, in a child process. The numbers are those of cuda.h."""

from ctypes import CDLL, byref, c_char_p, c_int, create_string_buffer

_STUB_LIBRARY = 34
_NO_DEVICE = 100
_ATTRIBUTES = {
    "major": 75,
    "minor": 76,
    "max_threads_per_block": 1,
    "max_shared_memory_per_block": 8,
    "registers_per_block": 12,
    "l2_cache_size_bytes": 38,
    "fact.max_shared_memory_optin": 97,
}


def devices(cuda: CDLL) -> list[dict[str, object]] | None:
    """None for the toolkit's stub, which is there only to link against."""
    status = cuda.cuInit(0)
    if status == _STUB_LIBRARY:
        return None
    if status == _NO_DEVICE:
        return []
    _check(cuda, "cuInit", status)
    version = _number(cuda, "cuDriverGetVersion")
    found = []
    for ordinal in range(_number(cuda, "cuDeviceGetCount")):
        device = _number(cuda, "cuDeviceGet", ordinal)
        name = create_string_buffer(256)
        _check(cuda, "cuDeviceGetName", cuda.cuDeviceGetName(name, len(name), device))
        gpu: dict[str, object] = {
            "fact.name": name.value.decode(errors="replace"),
            "fact.driver": f"{version // 1000}.{version % 1000 // 10}",
        }
        for key, attribute in _ATTRIBUTES.items():
            gpu[key] = _number(cuda, "cuDeviceGetAttribute", attribute, device)
        found.append(gpu)
    return found


def _number(cuda: CDLL, function: str, *arguments: int) -> int:
    number = c_int()
    _check(cuda, function, cuda[function](byref(number), *arguments))
    return number.value


def _check(cuda: CDLL, function: str, status: int) -> None:
    if status:
        words = c_char_p()
        cuda.cuGetErrorString(status, byref(words))
        cause = (words.value or b"an unknown error").decode(errors="replace")
        raise ValueError(f"{function} failed with status {status}: {cause}")
