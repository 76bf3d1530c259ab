"""The bytecode and the weights that TVM's virtual machine saves, read where they lie."""

import mmap
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.running import tensors

# How SaveDLTensor starts: its magic number, a reserved word, and the device, which is CPU 0.
_TENSOR = struct.pack("<QQii", 0xDD5E40F096B4A13F, 0, 1, 0)
# The function by which bytecode asks its library for a weight that it does not hold itself.
WEIGHT_FUNCTION = "tvmreg_weight"


def head_of(tensor: Any) -> bytes:
    """What stands before its bytes when it is saved."""
    dtype, shape, size = tensor.dtype, tensor.shape, tensors.bytes_of(tensor).size
    type_ = dtype.type_code, dtype.bits, dtype.lanes
    return _TENSOR + struct.pack(f"<iBBH{len(shape) + 1}q", len(shape), *type_, *shape, size)


def save(module: Any, path: str) -> bool:
    """Write the bytes that a library of this module would hold. False if it has only kernels."""
    if not module.implements_function("vm_load_executable"):
        return False
    module.write_to_file(path, "")
    return True


def weights_in(data: mmap.mmap) -> Iterator[Array]:
    """The saved tensors in a file. The runtime must have loaded it without an error."""
    import tvm_ffi

    position = 0
    while (position := data.find(_TENSOR, position)) >= 0:
        position += len(_TENSOR)
        rank, *type_ = struct.unpack_from("<iBBH", data, position)
        *shape, size = struct.unpack_from(f"<{rank + 1}q", data, position + 8)
        position += 8 * (rank + 2)
        dtype = tvm_ffi.dtype.from_dlpack_data_type(tuple(type_))
        yield tensors.shaped(np.frombuffer(data, np.uint8, size, position), dtype, shape)
        position += size


def weights_of(mod: Any) -> list[Array]:
    """The constants of an IRModule, which are valid while it lives."""
    relax = load_tvm().relax
    nodes: list[Any] = []
    for function in mod.functions.values():
        if isinstance(function, relax.Function):
            relax.analysis.post_order_visit(function, nodes.append)
    # TVM 0.27 renamed `data` to `value`.
    values = (getattr(node, "value", getattr(node, "data", None)) for node in nodes)
    return [tensors.view(value) for value in values if tensors.is_tensor(value)]
