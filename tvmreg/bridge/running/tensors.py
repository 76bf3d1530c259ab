"""TVM's tensors as NumPy arrays and as bytes."""

import ctypes
import hashlib
import math
from collections.abc import Iterable, Iterator
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16 and the like.
import numpy as np

from tvmreg.base.arrays import Array, bytes_in
from tvmreg.bridge.loading import load_tvm

# What new tensors are filled with, so that a kernel which writes nothing cannot seem right.
POISON = 0x5A


def is_tensor(value: object) -> bool:
    from tvm_ffi import Tensor

    return isinstance(value, Tensor)


def bytes_of(tensor: Any) -> Array:
    """The memory of a tensor on the CPU, which is valid while the tensor lives."""
    dtype = tensor.dtype
    size = (math.prod(tensor.shape) * dtype.bits * dtype.lanes + 7) // 8
    memory = (ctypes.c_uint8 * size).from_address(tensor.data_ptr()) if size else bytearray()
    return np.frombuffer(memory, np.uint8)


def view(tensor: Any) -> Array:
    """Like `bytes_of`, in its shape. Elements that share a byte, or have lanes, stay bytes."""
    return shaped(bytes_of(tensor), tensor.dtype, tensor.shape)


def shaped(memory: Array, dtype: Any, shape: Iterable[int]) -> Array:
    if dtype.bits % 8 or dtype.lanes != 1:
        return memory
    return memory.view(str(dtype)).reshape(tuple(shape))


def key_of(array: Array) -> tuple[object, ...]:
    """Equal for arrays of the same type, shape and bytes."""
    memory = bytes_in(array)
    return array.dtype, array.shape, hashlib.sha256(memory.data).digest()


def is_on_cpu(tensor: Any) -> bool:
    return bool(tensor.device.dlpack_device_type() == 1)


def copy_to(tensor: Any, device: Any) -> Any:
    copy = load_tvm().runtime.empty(tensor.shape, tensor.dtype, device)
    copy_into(copy, tensor)
    return copy


def copy_into(destination: Any, source: Any) -> None:
    if is_on_cpu(destination) and is_on_cpu(source):
        bytes_of(destination)[:] = bytes_of(source)
    else:
        load_tvm().get_global_func("runtime.TVMTensorCopyFromTo")(source, destination)
        for tensor in (source, destination):
            tensor.device.sync()


def on_cpu(tensor: Any) -> Any:
    return tensor if is_on_cpu(tensor) else copy_to(tensor, load_tvm().cpu())


def poison(tensor: Any) -> None:
    tvm = load_tvm()
    local = tensor if is_on_cpu(tensor) else tvm.runtime.empty(tensor.shape, tensor.dtype)
    bytes_of(local)[:] = POISON
    if local is not tensor:
        copy_into(tensor, local)


def is_poisoned(array: Array) -> bool:
    """One byte may have that value by chance."""
    memory = bytes_in(array)
    return memory.size > 1 and bool(np.all(memory == POISON))


def arrays_in(value: Any, name: str) -> Iterator[tuple[str, Array]]:
    """A function's result as named arrays. Objects of the runtime have none."""
    from tvm_ffi import Array as Tuple

    if is_tensor(value):
        local = on_cpu(value)
        yield name, view(local).copy()
    elif isinstance(value, Tuple | list):
        for index, item in enumerate(value):
            yield from arrays_in(item, f"{name}[{index}]")
    elif isinstance(value, tuple | int | float):  # A shape, or a number.
        yield name, np.array(value)
