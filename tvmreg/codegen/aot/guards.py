"""Checks on the indices and divisors that a kernel takes from tensors, which a caller may give."""

from collections.abc import Callable
from typing import Any

from tvm_ffi import structural_equal, structural_map, structural_walk

from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.support import LAYOUT

tvm = load_tvm()
tirx = tvm.tirx

# The runtime's function, by its name without the prefix. It notes a status, and gives 0.
FAULT = "fault"
# As in tvmreg_runtime.h.
_BAD_INDEX, _ZERO_DIVISOR = 2, 6
_DIVISIONS = (tirx.Div, tirx.Mod, tirx.FloorDiv, tirx.FloorMod)


def guarded(kernel: Any) -> Any:
    """The rules' kernels have flat buffers, so there each such index is marked with its extent."""
    is_data = _data_in(kernel)

    def indices(buffer: Any, given: Any) -> list[Any]:
        pairs = zip(given, buffer.ty.shape, strict=True)
        return [_within(i, n) if i.ty.dtype.lanes == 1 and is_data(i) else i for i, n in pairs]

    def load(node: Any) -> Any:
        if not any(map(is_data, node.indices)):
            return node
        return tirx.BufferLoad(node.source, indices(node.source, node.indices))

    def store(node: Any) -> Any:
        if not any(map(is_data, node.indices)):
            return node
        own = structural_map(list(node.indices), (tirx.Add, _at_a_wrapped_index))
        return tirx.BufferStore(node.buffer, node.value, indices(node.buffer, own))

    def division(node: Any) -> Any:
        is_risky = "int" in str(node.ty.dtype) and is_data(node.b)
        return _safely(type(node), node.a, node.b) if is_risky else node

    changes: list[Any] = [(tvm.ir.TensorLoad, load), (tirx.BufferStore, store)]
    if LAYOUT in (kernel.attrs or {}):
        changes = [(tirx.Select, _at_a_mark)]
    return kernel.with_body(structural_map(kernel.body, [*changes, (_DIVISIONS, division)]))


def _data_in(kernel: Any) -> Callable[[Any], bool]:
    """It tells whether a value comes from a tensor."""
    bound: set[Any] = set()

    def is_data(value: Any) -> bool:
        leaves: list[Any] = []
        structural_walk(value, ((tvm.ir.TensorLoad, tvm.ir.Var), leaves.append))
        return any(isinstance(leaf, tvm.ir.TensorLoad) or leaf in bound for leaf in leaves)

    def note(binding: Any) -> None:
        if is_data(binding.value):
            bound.add(binding.var)

    structural_walk(kernel.body, ((tirx.Bind, tirx.Let), note), order="pre")
    return is_data


def _at_a_mark(select: Any) -> Any:
    """`kernels/expressions.py` writes it as a choice of the index over its extent."""
    is_mark = all(isinstance(each, tirx.IntImm) for each in (select.condition, select.false_value))
    if is_mark and select.condition.value and select.ty.dtype == "int64":
        return _within(select.true_value, select.false_value)
    return select


def _at_a_wrapped_index(total: Any) -> Any:
    """index_put adds up `i + (i < 0) * extent` for each axis, so the sum alone tells too little."""
    step, extent = (total.b.a, total.b.b) if isinstance(total.b, tirx.Mul) else (total.b, None)
    test = step.value if isinstance(step, tirx.Cast) else None
    if isinstance(test, tirx.LT) and structural_equal(test.a, total.a):
        return _within(total, tirx.const(1) if extent is None else extent)
    return total


def _within(index: Any, extent: Any) -> Any:
    """TVM would take a cast from an unsigned type for positive, and drop a test for that."""
    is_inside = tirx.reinterpret("uint64", index.astype("int64")) < extent.astype("uint64")
    return tirx.if_then_else(is_inside, index, _fault(_BAD_INDEX, index.ty.dtype))


def _safely(sort: Any, a: Any, b: Any) -> Any:
    """x86 traps on a divisor of 0, and on the lowest number over -1, which wraps elsewhere."""
    dtype, lanes = str(b.ty.dtype), range(b.ty.dtype.lanes)
    if len(lanes) > 1:
        parts = [_safely(sort, tirx.Shuffle([a], [n]), tirx.Shuffle([b], [n])) for n in lanes]
        return tirx.Shuffle(parts, list(lanes))
    zero, result = tirx.const(0, dtype), sort(a, b)
    if not dtype.startswith("u"):
        negated = tirx.Sub(zero, a) if sort in (tirx.Div, tirx.FloorDiv) else zero
        result = tirx.if_then_else(tirx.EQ(b, tirx.const(-1, dtype)), negated, result)
    return tirx.if_then_else(tirx.EQ(b, zero), _fault(_ZERO_DIVISOR, dtype), result)


def _fault(status: int, dtype: Any) -> Any:
    return tirx.call_extern("int64", FAULT, tirx.const(status, "int32")).astype(dtype)
