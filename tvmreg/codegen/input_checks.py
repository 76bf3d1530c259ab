"""Checks on the indices and divisors that a kernel takes from tensors, which a caller may give."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tvm_ffi import structural_equal, structural_map, structural_walk

from tvmreg.base.input_faults import InputFault
from tvmreg.bridge.kernels import is_device_kernel
from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.support import LAYOUT

tvm = load_tvm()
tirx = tvm.tirx

# It gives an expression in int64 that notes the fault, and comes to 0.
Note = Callable[[InputFault], Any]

_DIVISIONS = (tirx.Div, tirx.Mod, tirx.FloorDiv, tirx.FloorMod)


def checked(kernel: Any, note: Note) -> Any:
    """The rules' kernels have flat buffers, so there each such index is marked with its extent."""
    is_data, within = _data_in(kernel), partial(_within, note)

    def indices(buffer: Any, given: Any) -> list[Any]:
        pairs = zip(given, buffer.ty.shape, strict=True)
        return [within(i, n) if i.ty.dtype.lanes == 1 and is_data(i) else i for i, n in pairs]

    def load(node: Any) -> Any:
        if not any(map(is_data, node.indices)):
            return node
        return tirx.BufferLoad(node.source, indices(node.source, node.indices))

    def store(node: Any) -> Any:
        if not any(map(is_data, node.indices)):
            return node
        own = structural_map(list(node.indices), (tirx.Add, partial(_at_a_wrapped_index, note)))
        return tirx.BufferStore(node.buffer, node.value, indices(node.buffer, own))

    def division(node: Any) -> Any:
        is_risky = _is_risky(node, is_data)
        return _safely(note, type(node), node.a, node.b) if is_risky else node

    changes: list[Any] = [(tvm.ir.TensorLoad, load), (tirx.BufferStore, store)]
    if LAYOUT in (kernel.attrs or {}):
        changes = [(tirx.Select, partial(_at_a_mark, note))]
    return kernel.with_body(structural_map(kernel.body, [*changes, (_DIVISIONS, division)]))


def divides_by_data(mod: Any) -> bool:
    """Whether a kernel divides integers by what it reads from a tensor."""
    for function in mod.functions.values():
        if is_device_kernel(function):
            divisions: list[Any] = []
            structural_walk(function.body, (_DIVISIONS, divisions.append))
            open_ = [each for each in divisions if not isinstance(each.b, tirx.IntImm)]
            if open_ and any(map(partial(_is_risky, is_data=_data_in(function)), open_)):
                return True
    return False


def _is_risky(division: Any, is_data: Callable[[Any], bool]) -> bool:
    return "int" in str(division.ty.dtype) and is_data(division.b)


def _data_in(kernel: Any) -> Callable[[Any], bool]:
    """It tells whether a value comes from a tensor."""
    bound: set[Any] = set()

    def is_data(value: Any) -> bool:
        leaves: list[Any] = []
        structural_walk(value, ((tvm.ir.TensorLoad, tvm.ir.Var), leaves.append))
        return any(isinstance(leaf, tvm.ir.TensorLoad) or leaf in bound for leaf in leaves)

    def follow(binding: Any) -> None:
        if is_data(binding.value):
            bound.add(binding.var)

    structural_walk(kernel.body, ((tirx.Bind, tirx.Let), follow), order="pre")
    return is_data


def _at_a_mark(note: Note, select: Any) -> Any:
    """`kernels/expressions.py` writes it as a choice of the index over its extent."""
    is_mark = isinstance(select.condition, tirx.IntImm) and select.condition.value
    if is_mark and select.ty.dtype == "int64":
        return _within(note, select.true_value, select.false_value)
    return select


def _at_a_wrapped_index(note: Note, total: Any) -> Any:
    """index_put adds up `i + (i < 0) * extent` for each axis, so the sum alone tells too little."""
    step, extent = (total.b.a, total.b.b) if isinstance(total.b, tirx.Mul) else (total.b, None)
    test = step.value if isinstance(step, tirx.Cast) else None
    if isinstance(test, tirx.LT) and structural_equal(test.a, total.a):
        return _within(note, total, tirx.const(1) if extent is None else extent)
    return total


def _within(note: Note, index: Any, extent: Any) -> Any:
    """TVM would take a cast from an unsigned type for positive, and drop a test for that."""
    is_inside = tirx.reinterpret("uint64", index.astype("int64")) < extent.astype("uint64")
    return tirx.if_then_else(is_inside, index, note(InputFault.INDEX).astype(index.ty.dtype))


def _safely(note: Note, sort: Any, a: Any, b: Any) -> Any:
    """x86 traps on a divisor of 0, and on the lowest number over -1, which wraps elsewhere."""
    dtype, lanes = str(b.ty.dtype), range(b.ty.dtype.lanes)
    if len(lanes) > 1:
        parts = [_safely(note, sort, tirx.Shuffle([a], [n]), tirx.Shuffle([b], [n])) for n in lanes]
        return tirx.Shuffle(parts, list(lanes))
    zero, result = tirx.const(0, dtype), sort(a, b)
    if not dtype.startswith("u"):
        negated = tirx.Sub(zero, a) if sort in (tirx.Div, tirx.FloorDiv) else zero
        result = tirx.if_then_else(tirx.EQ(b, tirx.const(-1, dtype)), negated, result)
    is_zero = b.astype("int64").equal(0)  # TVM's analysis of bounds fails on an unsigned variable.
    return tirx.if_then_else(is_zero, note(InputFault.DIVISOR).astype(dtype), result)
