"""Computing with whole tensors: element by element, along axes, and as matrices."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmreg.codegen.importers.emitting import shaping, sizes, values
from tvmreg.codegen.importers.emitting.function import (
    LARGEST_SIZE,
    Unfit,
    current,
    relax,
    tirx,
    tvm,
)
from tvmreg.codegen.importers.emitting.sizes import Size
from tvmreg.codegen.importers.emitting.values import Scalar, Value, call, compute, constant, number

# A tensor, or a number that takes the other operands' type.
Operand = Value | float

SHORT_FLOATS = ("float16", "bfloat16")

_COMBINATIONS = {"sum": operator.add, "prod": operator.mul, "max": tirx.Max, "min": tirx.Min}


def _as_values(operands: Sequence[Operand]) -> list[Value]:
    dtype = [each.dtype for each in operands if isinstance(each, Value)][-1]
    return [each if isinstance(each, Value) else constant(each, dtype) for each in operands]


def each(formula: Callable[..., Scalar], *operands: Operand, name: str = "") -> Value:
    """`formula` gets one element of each operand, after broadcasting."""
    tensors = _as_values(operands)
    shape = shaping.common_shape(*(x.shape for x in tensors))
    name = name or formula.__name__.strip("<_>").replace("lambda", "elementwise")
    return compute(shape, lambda *i: formula(*(shaping.spread(x, shape, i) for x in tensors)), name)


def by_relax(relax_op: Callable[..., Any], formula: Callable[..., Scalar]) -> Callable[..., Value]:
    """Tuning records and other backends look for TVM's own operators, so tensors get those."""

    def applied(*operands: Operand) -> Value:
        tensors = _as_values(operands)
        shaping.same_type(*tensors[-2:])
        shape = shaping.common_shape(*(x.shape for x in tensors))
        is_folded = formula in (_multiplied, _divided) and any(map(_is_float_zero, tensors))
        if is_folded or all(x.is_few for x in tensors) or any(map(sizes.is_zero, shape)):
            return each(formula, *tensors, name=relax_op.__name__)
        return call(relax_op, *(shaping.aligned(x, shape) for x in tensors))

    return applied


def _is_float_zero(x: Value) -> bool:
    return x.is_float and x.array is not None and x.array.size == 1 and not x.array.any()


def _is_zero(scalar: Scalar) -> bool:
    return isinstance(scalar, tirx.FloatImm) and not scalar.value


def _multiplied(a: Scalar, b: Scalar) -> Scalar:
    """TVM takes any product with a constant zero for zero, even that of NaN."""
    if not _is_zero(a) and not _is_zero(b):
        return a * b
    (zero, other), dtype = (a, b) if _is_zero(a) else (b, a), values.dtype_of(a)
    return tirx.Select(tirx.abs(other) < number(np.inf, dtype), zero, number(np.nan, dtype))


def _divided(a: Scalar, b: Scalar) -> Scalar:
    if (dtype := values.dtype_of(a)) in values.FLOATS:
        if _is_zero(a):
            return tirx.Select(tirx.abs(b) > a, a, number(np.nan, dtype))
        return a * _infinity(b) if _is_zero(b) else a / b
    if sizes.is_zero(sizes.plain(b)):
        raise Unfit("it divides by zero")
    is_of_sizes = values.dtype_of(a) == "int64" and sizes.holds(tirx.all(a >= 0, b >= 0))
    return sizes.as_tir(sizes.quotient([a], [b])) if is_of_sizes else tirx.truncdiv(a, b)


def _infinity(zero: Scalar) -> Scalar:
    """TVM refuses to divide by a constant zero."""
    return number(np.copysign(np.inf, zero.value), values.dtype_of(zero))


add = by_relax(relax.op.add, lambda a, b: a + b)
subtract = by_relax(relax.op.subtract, lambda a, b: a - b)
multiply = by_relax(relax.op.multiply, _multiplied)
divide = by_relax(relax.op.divide, _divided)
maximum = by_relax(relax.op.maximum, tirx.max)
minimum = by_relax(relax.op.minimum, tirx.min)
where = by_relax(relax.op.where, tirx.Select)
exp = by_relax(relax.op.exp, tirx.exp)
log = by_relax(relax.op.log, tirx.log)
sqrt = by_relax(relax.op.sqrt, tirx.sqrt)
tanh = by_relax(relax.op.tanh, tirx.tanh)


def divisor(b: Value, a: Value) -> Value:
    """`b`, once none of the open sizes in it is 0. Kernels check the values of a tensor."""
    if b.known is not None and b.array is None and not b.is_float:
        is_empty = sizes.as_tir(sizes.product(a.shape)) < 1
        for element in b.known.flat:
            is_fine = tirx.Or(tirx.NE(number(element, "int64"), sizes.as_tir(0)), is_empty)
            sizes.require(is_fine, "it divides by zero")
    return b


def converted(x: Value, dtype: str) -> Value:
    if x.dtype == values.supported(dtype):
        return x
    # A float that an integer cannot hold becomes another number on each CPU.
    if x.array is not None and x.dtype != "string" and not (x.is_float and "int" in dtype):
        return constant(x.array, dtype)
    if x.is_few or (x.is_float and dtype == "bool"):
        return each(lambda v: values.cast(v, dtype), x, name="cast")
    return call(relax.op.astype, x, dtype)


def widened(x: Value) -> Value:
    """A short float would round or overflow on the way to a result that it can hold."""
    return converted(x, "float32") if x.dtype in SHORT_FLOATS else x


def reduction(
    shape: Sequence[Size], extents: Sequence[Size], term: Callable[..., Scalar], sort: str = "sum"
) -> Value:
    """`term` gets the indices of a result's element, and those within the extents."""

    def element(*i: Scalar) -> Scalar:
        over = [tvm.te.reduce_axis((0, sizes.as_tir(extent)), "k") for extent in extents]
        return reducer(term(list(i), [axis.var for axis in over]), axis=over)

    # TVM's own max and min start from a finite float.
    combine, start = _COMBINATIONS[sort], _start_of(sort)
    reducer = tirx.comm_reducer(
        lambda a, b: combine(a, b), lambda t: number(start(str(t)), str(t)), sort
    )
    if not extents:
        return compute(shape, lambda *i: term(list(i), []), sort)
    return unless_empty(compute(shape, element, sort), extents, start)


def _start_of(sort: str) -> Callable[[str], Any]:
    def start(dtype: str) -> Any:
        if sort in ("sum", "prod"):
            return int(sort == "prod")
        low, high = (-np.inf, np.inf) if dtype in values.FLOATS else limits_of(dtype)
        return low if sort == "max" else high

    return start


def limits_of(dtype: str) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def unless_empty(result: Value, extents: Sequence[Size], start: Callable[[str], Any]) -> Value:
    """Where there is nothing to reduce, TVM's kernels leave their result unwritten."""
    if any(map(sizes.is_zero, extents)):
        return shaping.filled(result.shape, start(result.dtype), result.dtype)
    open_ = [extent for extent in extents if not sizes.is_number(extent)]
    if open_:
        present = [sizes.as_tir(size) >= 1 for size in result.shape] or [tirx.const(True)]
        with current().analyzer.constraint_scope(tirx.all(*present)):
            open_ = [extent for extent in open_ if not sizes.holds(extent >= 1)]
    if not open_:
        return result
    is_empty, other = tirx.any(*(n < 1 for n in open_)), number(start(result.dtype), result.dtype)
    return each(lambda v: tirx.Select(is_empty, other, v), result, name="unless_empty")


def reduced(x: Value, axes: Sequence[int], sort: str = "sum", keep: bool = True) -> Value:
    """`sort` is sum, prod, max or min."""
    if not axes:
        return x
    is_shape = x.is_few and x.dtype == "int64" and sort in ("sum", "prod")
    if is_shape and x.known is not None and x.known.size:
        return of_sizes(getattr(np, sort)(x.known.astype(object), tuple(axes), keepdims=keep))
    result = call(getattr(relax.op, sort), x, axis=list(axes), keepdims=keep)
    return unless_empty(result, [x.shape[axis] for axis in axes], _start_of(sort))


def mean(x: Value, axes: Sequence[int], keep: bool = True) -> Value:
    if not axes:
        return x
    extents = [x.shape[axis] for axis in axes]
    if x.is_float and sizes.is_number(*extents):
        result = call(relax.op.mean, x, axis=list(axes), keepdims=keep)
        return unless_empty(result, extents, lambda _: np.nan)
    count = sizes.product(extents) if x.is_float else sizes.most(sizes.product(extents), 1)
    return divide(reduced(x, axes, keep=keep), converted(of_sizes(count), x.dtype))


def of_sizes(elements: Any) -> Value:
    return values.of_elements(elements, "int64")


def matmul(a: Value, b: Value) -> Value:
    """Short floats are summed, and returned, as float32."""
    shaping.same_type(a, b)
    if not a.rank or not b.rank:
        raise Unfit(f"it cannot multiply {a} by {b}")
    inner = max(b.rank - 2, 0)
    depth = a.shape[-1] if a.known is not None else b.shape[inner]
    sizes.require(sizes.equal(a.shape[-1], b.shape[inner]), f"it cannot multiply {a} by {b}")
    a = shaping.fitted(a, [*a.shape[:-1], depth])
    b = shaping.fitted(b, shaping.replaced(b.shape, inner, depth))
    batch = shaping.common_shape(a.shape[:-2], b.shape[:-2])
    a, b = (shaping.aligned(x, [*batch, *x.shape[-2:]]) for x in (a, b))
    wide = {"out_dtype": "float32"} if a.dtype in SHORT_FLOATS else {}
    return unless_empty(call(relax.op.matmul, a, b, **wide), [depth], lambda _: 0)


def sizes_in(x: Value) -> list[Size]:
    """Its elements as sizes, in a row. If only a run can tell them, each becomes an open one."""
    count = sizes.number(sizes.product(x.shape), "the length of an input that holds sizes")
    flat = shaping.reshape(converted(x, "int64"), [count])
    if flat.known is not None:
        return [n if isinstance(n, tvm.ir.Expr) else int(n) for n in flat.known]

    def half(i: Scalar) -> Scalar:
        """TVM takes no variable of a shape for negative, so each element is a difference."""
        bounded = tirx.max(tirx.min(flat[i // 2], LARGEST_SIZE), -LARGEST_SIZE)
        return tirx.max(tirx.Select(i % 2 < 1, bounded, -bounded), 0)

    halves = counts_in(compute([2 * count], half, "sizes"))
    return [halves[2 * i] - halves[2 * i + 1] for i in range(count)]


def counts_in(x: Value) -> list[Size]:
    """A new open size for each element of a vector of int64, none of which is negative."""
    function = current()
    counts = [function.new_size("count") for _ in range(x.shape[0])]
    function.from_values.update(counts)
    function.late.update(counts)
    type_ = relax.ShapeType(ndim=len(counts))
    shape = relax.call_pure_packed("vm.builtin.tensor_to_shape", x.expr, ty_args=type_)
    function.builder.match_cast(function.builder.emit(shape), relax.ShapeType(counts))
    return counts


def size_in(x: Value) -> Size:
    found = sizes_in(x)
    if len(found) != 1:
        raise Unfit(f"it takes one number, not {x}")
    return found[0]


def numbers_in(x: Value, what: str) -> list[int]:
    """For an input that must be known when building."""
    if x.known is None:
        raise Unfit(
            f"{what} must be known when building", "Export the model with a constant there."
        )
    return [sizes.number(size, what) for size in sizes_in(x)]
