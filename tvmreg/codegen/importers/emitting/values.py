"""A tensor of the model, and the two ways to make one: an operator of Relax, and a formula."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from tvm_ffi import structural_walk

from tvmreg.base.arrays import Array
from tvmreg.bridge.running import tensors
from tvmreg.codegen.importers.emitting import sizes
from tvmreg.codegen.importers.emitting.function import Unfit, current, relax, tirx, tvm
from tvmreg.codegen.importers.emitting.sizes import Size

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
DTYPES = (*FLOATS, *INTEGERS, "bool")

# A tensor of up to so many elements may be a shape, so it is worked out while importing.
FEW = 16

# The `op_pattern` of a kernel that TVM must not fuse.
OPAQUE = 8

# An expression of TIR.
Scalar = Any

_reader: ContextVar[Callable[["Value", Sequence[Scalar]], Scalar]] = ContextVar("reader")


class Value:
    """`known` has its elements if they need no run: numbers, or objects that hold open sizes.

    Inside a formula, `value[indices]` is one element.
    """

    def __init__(
        self, shape: Sequence[Size], dtype: str, expr: Any = None, known: Array | None = None
    ) -> None:
        self.shape, self.dtype, self.known, self._expr = list(shape), dtype, known, expr

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def array(self) -> Array | None:
        """Its elements if they are all numbers."""
        return None if self.known is None or self.known.dtype == object else self.known

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_few(self) -> bool:
        return self.known is not None and self.known.size <= FEW

    @property
    def variable_name(self) -> str | None:
        """None unless a run computes it."""
        return str(self._expr.name) if isinstance(self._expr, relax.Var) else None

    @property
    def expr(self) -> Any:
        if self._expr is not None:
            return self._expr
        if self.array is not None and not self.array.size:
            return _empty(self.shape, self.dtype).expr
        if self.array is None:  # Each use gets its own, since it may be in another branch.
            return _kernel(self.shape, lambda *i: _element(self, i), "sizes").expr
        tensor = tvm.runtime.tensor(np.asarray(self.array, supported(self.dtype), order="C"))
        self._expr, self.known = relax.const(tensor, self.dtype), tensors.view(tensor)
        return self._expr

    def __getitem__(self, indices: Any) -> Scalar:
        listed = indices if isinstance(indices, tuple | list) else [indices]
        return _reader.get()(self, [sizes.as_tir(index) for index in listed])

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(str(sizes.text_of(size)) for size in self.shape)}]"


def supported(dtype: str) -> str:
    if dtype not in DTYPES:
        raise Unfit(f"tvmreg has no tensors of the type {dtype}")
    return dtype


def constant(values: Any, dtype: str | None = None) -> Value:
    with np.errstate(all="ignore"):
        array = (
            np.asarray(values) if dtype is None else np.asarray(values).astype(dtype, copy=False)
        )
    return Value(
        array.shape, "string" if array.dtype.kind in "OSU" else array.dtype.name, None, array
    )


def of_elements(elements: Any, dtype: str) -> Value:
    """`elements` are numbers and expressions of open sizes, in nested lists or an array."""
    held = np.array(elements, object)
    for place, element in enumerate(list(held.flat)):
        if isinstance(element, tirx.IntImm | tirx.FloatImm):
            held.flat[place] = element.value
    if any(isinstance(each, tvm.ir.Expr) for each in held.flat):
        return Value(held.shape, dtype, None, held)
    return constant(held, dtype)


def emitted(expr: Any) -> Value:
    variable = expr if isinstance(expr, relax.Var) else current().builder.emit(expr)
    type_ = variable.ty
    if not hasattr(type_.shape, "values"):
        raise Unfit("the shapes of its inputs do not fit each other")
    return Value(list(map(sizes.plain, type_.shape.values)), str(type_.dtype.dtype), variable)


def call(operator: Callable[..., Any], *args: Any, **attrs: Any) -> Value:
    """An operator of Relax, on Values."""
    return emitted(operator(*(a.expr if isinstance(a, Value) else a for a in args), **attrs))


def fields_of(expr: Any) -> list[Value]:
    variable = current().builder.emit(expr)
    return [emitted(relax.TupleGetItem(variable, i)) for i in range(len(variable.ty.fields))]


def number(value: Any, dtype: str) -> Scalar:
    if isinstance(value, tvm.ir.Expr):
        return cast(value, dtype)
    return tirx.const(float(value) if dtype in FLOATS else int(value), dtype)


def dtype_of(scalar: Scalar) -> str:
    return str(scalar.ty.dtype)


def cast(scalar: Scalar, dtype: str) -> Scalar:
    if dtype_of(scalar) == dtype:
        return scalar
    if dtype == "bool" and dtype_of(scalar) in FLOATS:  # To TVM, NaN is not unequal to zero.
        return tirx.any(scalar < 0, scalar > 0, tirx.isnan(cast(scalar, _wide(scalar))))
    return scalar.astype(dtype)


def _wide(scalar: Scalar) -> str:
    return "float64" if dtype_of(scalar) == "float64" else "float32"


def compute(shape: Sequence[Size], formula: Callable[..., Scalar], name: str) -> Value:
    """`formula` gets the indices of one element. `name` is the kernel's, if it takes one."""
    if sizes.is_number(*shape) and 0 < math.prod(shape) <= FEW:
        try:
            return _worked_out(shape, formula)
        except _NeedsKernel:
            pass
    return _kernel(shape, formula, name)


class _NeedsKernel(Exception):
    pass


def _worked_out(shape: Sequence[int], formula: Callable[..., Scalar]) -> Value:
    def read(value: Value, indices: Sequence[Scalar]) -> Scalar:
        places = [] if value.known is None else list(map(sizes.settled, indices))
        if value.known is None or not value.known.size or not sizes.is_number(*places):
            raise _NeedsKernel
        return _element(value, places)

    elements = np.empty(shape, object)
    with reading(read):
        for index in np.ndindex(*shape):
            element = formula(*map(sizes.as_tir, index))
            if isinstance(element, tirx.Reduce):
                raise _NeedsKernel
            is_float = dtype_of(element) in FLOATS  # TVM's simplifier ignores rounding.
            elements[index] = element if is_float else current().analyzer.simplify(element)
    return of_elements(elements, dtype_of(elements.flat[0]))


def _element(value: Value, indices: Sequence[Size]) -> Scalar:
    """An index outside the tensor belongs to a side of a choice that is not taken."""
    assert value.known is not None
    known, dtype = value.known, supported(value.dtype)
    places = list(map(sizes.plain, indices))
    if sizes.is_number(*places):
        inside = (min(max(i, 0), n - 1) for i, n in zip(places, known.shape, strict=True))
        return number(known[tuple(inside)], dtype)
    flat, element = sizes.as_tir(flattened(indices, known.shape)), number(known.flat[0], dtype)
    for place in range(1, known.size):
        element = tirx.Select(
            tirx.EQ(flat, sizes.as_tir(place)), number(known.flat[place], dtype), element
        )
    return element


def flattened(indices: Sequence[Size], shape: Sequence[Size]) -> Size:
    flat: Size = 0
    for index, size in zip(indices, shape, strict=True):
        flat = flat * size + index
    return flat


def unflattened(flat: Size, shape: Sequence[Size]) -> list[Size]:
    indices = []
    for size in shape[:0:-1]:
        flat, index = flat // sizes.most(size, 1), flat % sizes.most(size, 1)
        indices.append(index)
    return [flat, *indices[::-1]][: len(shape)]


@contextmanager
def reading(read: Callable[[Value, Sequence[Scalar]], Scalar]) -> Iterator[None]:
    token = _reader.set(read)
    try:
        yield
    finally:
        _reader.reset(token)


def is_inlined(value: Value) -> bool:
    """Whether a kernel has its elements in its code, and not as an argument."""
    return value.known is not None and (value.known.size == 1 or value.array is None)


def inlined(value: Value, indices: Sequence[Scalar]) -> Scalar:
    return _element(value, indices)


def _kernel(shape: Sequence[Size], formula: Callable[..., Scalar], name: str) -> Value:
    inputs: dict[Value, Any] = {}

    def read(value: Value, indices: Sequence[Scalar]) -> Scalar:
        if is_inlined(value):
            return _element(value, indices)
        if value not in inputs:
            inputs[value] = tvm.te.placeholder(
                shape_as_tir(value.shape), supported(value.dtype), "x"
            )
        return inputs[value](*indices)

    with reading(read):
        result = tvm.te.compute(shape_as_tir(shape), lambda *i: formula(*i), name)
    dtype = str(getattr(result.dtype, "dtype", result.dtype))
    if any(map(sizes.is_zero, shape)):
        return constant(np.empty(shape, dtype)) if sizes.is_number(*shape) else _empty(shape, dtype)
    loose = loose_sizes(list(result.op.body), [*(value.shape for value in inputs), shape])
    function = tvm.te.create_prim_func([*inputs.values(), *loose, result], "int64")
    if loose:  # TVM fails to fuse it with a kernel that has such a size in a shape.
        function = function.with_attr("op_pattern", OPAQUE)
    return emitted(kernel_call(function, name, list(inputs), loose, [(shape, dtype)]))


def view(x: Value, shape: Sequence[Size]) -> Value:
    """The start of its memory in another shape, which takes no kernel."""
    wanted = relax.ShapeExpr(shape_as_tir(shape))
    type_ = relax.TensorType(wanted, x.dtype)
    return emitted(relax.call_pure_packed("vm.builtin.reshape", x.expr, wanted, ty_args=type_))


def _empty(shape: Sequence[Size], dtype: str) -> Value:
    """TVM can neither store an empty constant nor schedule an empty loop."""
    return view(constant([0], supported(dtype)), shape)


def shape_as_tir(shape: Sequence[Size]) -> list[Scalar]:
    return list(map(sizes.as_tir, shape))


def loose_sizes(code: Any, shapes: Sequence[Sequence[Size]]) -> list[Any]:
    """The open sizes that a kernel uses, and that are no whole dimension of its tensors."""
    extents = [size for shape in shapes for size in shape if not sizes.is_number(size)]
    used: list[Any] = []
    if current().variables:
        structural_walk([code, extents], (tvm.ir.Var, used.append))
    loose = set(used) - {size for size in extents if isinstance(size, tvm.ir.Var)}
    return [variable for variable in current().variables if variable in loose]


def kernel_call(
    function: Any,
    name: str,
    inputs: Sequence[Value],
    loose: Sequence[Any],
    outputs: Sequence[tuple[Sequence[Size], str]],
) -> Any:
    own = tvm.s_tir.renew_defs(function.without_attr("global_symbol"))
    types = [relax.TensorType(shape_as_tir(shape), dtype) for shape, dtype in outputs]
    arguments = [*(value.expr for value in inputs), *loose]
    return relax.call_tir(current().builder.add_func(own, name), arguments, types)
