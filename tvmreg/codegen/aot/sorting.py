"""Turning a kernel's calls of TVM's sorting into calls of the runtime's."""

import math
from typing import Any

from tvm_ffi import structural_map

from tvmreg.bridge.loading import load_tvm

tvm = load_tvm()
tirx = tvm.tirx

# The runtime's function, by its name without the prefix.
SORT = "sort"
_CALLS = ("tvm.contrib.sort.sort", "tvm.contrib.sort.argsort", "tvm.contrib.sort.topk")
_INDEX_TYPES = ("int32", "int64", "float32", "float64")


def with_own_sorting(kernel: Any) -> Any:
    return kernel.with_body(structural_map(kernel.body, (tirx.Evaluate, _replaced)))


def _replaced(statement: Any) -> Any:
    call = statement.value
    is_packed = getattr(getattr(call, "op", None), "name", "").endswith("call_packed")
    if not is_packed or call.args[0].value not in _CALLS:
        return statement
    name, data, *rest = call.args
    if name.value.endswith("topk"):
        *outputs, _, axis, wanted, is_ascending = rest
        gives = {"both": ("values", "indices")}.get(wanted.value, (wanted.value,))
    else:
        *outputs, axis, is_ascending = rest
        gives = ("indices" if name.value.endswith("argsort") else "values",)
    results = dict(zip(gives, outputs, strict=True))
    if "indices" in results and _dtype_of(results["indices"]) not in _INDEX_TYPES:
        return statement
    shape = _shape_of(data)
    place = axis.value % len(shape)
    kept = min(_shape_of(outputs[0])[place], shape[place])
    order = tirx.decl_buffer([tirx.IntImm("int64", max(kept, 1))], "int64", "order", layout=None)
    null = tirx.reinterpret("handle", tirx.const(0, "uint64"))
    pointers = [results[key].args[0] if key in results else null for key in ("values", "indices")]
    sizes = math.prod(shape[:place]), shape[place], math.prod(shape[place + 1 :]), kept
    types = (tvm.DataType(_dtype_of(each)) for each in (data, outputs[-1]))
    own = tirx.call_extern(
        "int32",
        SORT,
        *(data.args[0], *pointers, order.data),
        *(tirx.const(size, "int64") for size in sizes),
        *(tirx.const(each.type_code << 8 | each.bits, "int32") for each in types),
        tirx.const(int(is_ascending.value), "int32"),
    )
    return tirx.SeqStmt([tirx.AllocBuffer(order), tirx.Evaluate(own)])


def _shape_of(array: Any) -> list[int]:
    """`array` is a call of tvm_stack_make_array."""
    return [int(tvm.sym.Analyzer().simplify(size)) for size in array.args[1].args]


def _dtype_of(array: Any) -> str:
    return str(array.args[4].ty.dtype)
