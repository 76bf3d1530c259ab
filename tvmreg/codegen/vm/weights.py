"""Keeping large weights in a library's read-only data, where its kernels read them in place.

TVM's runtime copies a weight that the bytecode holds three times as it loads it. Here the bytecode
asks a function of the library instead, and gets a DLTensor that points into the file.
"""

import math
import os
from collections.abc import Sequence
from typing import Any

from tvmreg.bridge import exporting
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.running import executables, tensors
from tvmreg.bridge.running.executables import WEIGHT_FUNCTION
from tvmreg.codegen.support import LAYOUT

# A smaller weight is not worth a call. Past the most, code could not reach across the data.
_FEWEST_BYTES, _MOST_IN_ALL = 2**16, 2**30 + 2**29
# What TVM's kernels assume of a tensor.
_ALIGNMENT = 64
_DLTENSOR = "{ ptr, i32, i32, i32, i8, i8, i16, ptr, ptr, i64 }"
# A packed function. Its argument and its result are TVMFFIAny, and the type 7 is a DLTensor*.
_FUNCTION = f"""
define i32 @__tvm_ffi_{WEIGHT_FUNCTION}(ptr %self, ptr %args, i32 %count, ptr %result) nounwind {{
  %argument = getelementptr i8, ptr %args, i32 8
  %number = load i64, ptr %argument
  %tensor = getelementptr {_DLTENSOR}, ptr @table, i64 %number
  %value = getelementptr i8, ptr %result, i32 8
  store i64 7, ptr %result
  store i64 0, ptr %value
  store ptr %tensor, ptr %value
  ret i32 0
}}
"""


class _Weights:
    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self._places: dict[object, int] = {}
        self._size = 0

    def place_of(self, tensor: Any) -> int | None:
        """Equal ones share a place. None for one that stays in the bytecode."""
        array = tensors.view(tensor)
        if array.nbytes < _FEWEST_BYTES:
            return None
        key = tensors.key_of(array)
        if key not in self._places and self._size + array.nbytes <= _MOST_IN_ALL:
            self._places[key], self._size = len(self.tensors), self._size + array.nbytes
            self.tensors.append(tensor)
        return self._places.get(key)


def detached(mod: Any) -> tuple[Any, list[Any]]:
    """A lowered module without the large weights of the rules' kernels, and those as tensors.

    Any other kernel or function might write to a weight, or keep it.
    """
    from tvm_ffi import structural_map

    tvm = load_tvm()
    relax, mod = tvm.relax, mod.clone()
    ours = {name for name, function in mod.functions_items() if LAYOUT in (function.attrs or {})}
    weights = _Weights()

    def fetched(argument: Any, bindings: list[Any]) -> Any:
        tensor = argument.value if isinstance(argument, tvm.ir.GenericConst) else None
        if not tensors.is_tensor(tensor) or (place := weights.place_of(tensor)) is None:
            return argument
        number, variable = relax.prim_value(place), relax.Var("weight", argument.ty)
        function = relax.ExternFunc(WEIGHT_FUNCTION)
        call = tvm.ir.Call(function, [number], ty_args=[argument.ty], ret_ty=argument.ty)
        bindings.append(relax.VarBinding(variable, call))
        return variable

    def with_calls(block: Any) -> Any:
        bindings: list[Any] = []
        for binding in block.bindings:
            call = binding.value
            if isinstance(call, tvm.ir.Call) and call.op in ours:
                args = [fetched(each, bindings) for each in call.args]
                binding = relax.VarBinding(binding.var, tvm.ir.Call(call.op, args, ret_ty=call.ty))
            bindings.append(binding)
        return type(block)(bindings)

    for name, function in sorted(mod.functions_items(), key=lambda item: item[0].name_hint):
        if isinstance(function, relax.Function):
            mod[name] = structural_map(function, (relax.BindingBlock, with_calls))
    return mod, weights.tensors


def write_object(weights: Sequence[Any], llvm_target: str, folder: str) -> str:
    """The path of an object with the weights and their function, for little-endian ELF."""
    data, path = (os.path.join(folder, f"tvmreg_weights.{suffix}") for suffix in ("bin", "o"))
    shapes, rows = [], []
    with open(data, "wb") as file:
        for number, tensor in enumerate(weights):
            # With the head that TVM gives a saved tensor, `verify` finds it like any other.
            head = executables.head_of(tensor)
            file.write(bytes(-(file.tell() + len(head)) % _ALIGNMENT) + head)
            shape, dtype = list(tensor.shape), tensor.dtype
            sizes = [*shape, *(math.prod(shape[i + 1 :]) for i in range(len(shape)))]
            values = ", ".join(f"i64 {size}" for size in sizes)
            shapes.append(f"@shape{number} = private constant [{len(sizes)} x i64] [{values}]")
            fields = [
                f"ptr getelementptr (i8, ptr @tvmreg_weights, i32 {file.tell()})",
                f"i32 1, i32 0, i32 {len(shape)}, i8 {dtype.type_code}, i8 {dtype.bits}, i16 1",
                f"ptr @shape{number}",
                f"ptr getelementptr (i64, ptr @shape{number}, i32 {len(shape)})",
            ]
            rows.append(f"{_DLTENSOR} {{ {', '.join(fields)}, i64 0 }}")
            file.write(tensors.bytes_of(tensor).data)
    start = ['.pushsection .rodata.tvmreg,"a"', f".balign {_ALIGNMENT}"]
    start += [".globl tvmreg_weights", ".hidden tvmreg_weights", "tvmreg_weights:"]
    text = [
        exporting.including(start, data, [".popsection"]),
        "@tvmreg_weights = external hidden constant i8",
        *shapes,
        f"@table = private constant [{len(rows)} x {_DLTENSOR}] [{', '.join(rows)}]",
        _FUNCTION,
    ]
    exporting.write_object("\n".join(text), llvm_target, path)
    os.remove(data)
    return path
