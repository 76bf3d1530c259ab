"""Computing with constants when building.

Only arithmetic that IEEE 754 fixes is done here, so that every machine gets the same bytes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tvmreg.base.arrays import Array
from tvmreg.codegen.schedules.formulas.indices import ZERO, Axis, Index
from tvmreg.codegen.schedules.formulas.maths import fma
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point, rewritten, walk
from tvmreg.codegen.schedules.formulas.tensors import Cell, Load, Tensor, constant, loads_in
from tvmreg.codegen.schedules.formulas.values import FLOAT, Number, binary, is_call

_EXACT: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "FloorDiv": np.floor_divide,
    "FloorMod": np.mod,
    "Mod": np.fmod,
    "Max": lambda a, b: np.where(a > b, a, b),
    "Min": lambda a, b: np.where(a < b, a, b),
    "EQ": np.equal,
    "NE": lambda a, b: (a < b) | (a > b),
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Not": np.logical_not,
    "Holds": lambda index: index >= 0,
    "Select": np.where,
    "Branch": np.where,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"sqrt": np.sqrt, "fabs": np.abs, "isnan": np.isnan}
# A folded tensor may have this many elements, or as many as the constants that it is made from.
_SMALL = 4096


def fold(tensor: Tensor) -> None:
    """Make it a constant if it depends only on constants."""
    size, sources = tensor.size.number, {each.data for each in loads_in(tensor.value)}
    if size is None or (tensor.is_view and size > 1) or not _is_foldable(tensor.value):
        return
    # Padding makes a weight somewhat larger.
    if size <= max(_SMALL, 2 * sum(source.size.usual for source in sources)):
        tensor.array, tensor.formula = array_of(tensor.value, tensor.axes), None


def _is_foldable(value: Node) -> bool:
    return all(map(_is_exact, walk(value)))


def _is_exact(node: Node) -> bool:
    if isinstance(node, Load):
        return node.data.array is not None
    if node.op == "Cast":  # CPUs differ on a float that an integer cannot hold.
        return node.args[0].dtype != FLOAT
    if node.op in ("FloorDiv", "FloorMod", "Mod"):  # Of floats, TVM has its own.
        return node.dtype != FLOAT
    is_arithmetic = node.op in _EXACT or is_call(node, *_FUNCTIONS)
    is_index = isinstance(node, Index | Axis | Number)
    return is_arithmetic or is_index or (node.op == "Div" and node.dtype == FLOAT)


def array_of(value: Node, axes: Sequence[Axis]) -> Array:
    """A value of constants at each point of the axes, whose extents are numbers."""
    shape = [axis.extent.usual for axis in axes]
    done: dict[Node, Any] = dict(zip(axes, np.indices(shape, sparse=True), strict=True))
    views = {each: window(each.cell, axes) for each in loads_in(value)}
    done |= {each: view for each, view in views.items() if view is not None}
    with np.errstate(all="ignore"):
        for node in walk(value, into=lambda node: node not in done):
            if node not in done:
                done[node] = _computed(node, [done[each] for each in node.args])
    return np.array(np.broadcast_to(done[value], shape), value.dtype, order="C")


def _computed(node: Node, args: list[Any]) -> Any:
    if isinstance(node, Number):
        return np.array(node.value).astype(node.dtype)
    if isinstance(node, Index):
        known = dict(zip(node.args, args, strict=True))
        total = np.int64(0)
        for factors, term in node.data:
            for factor in factors:
                term = term * known[factor]
            total = total + term
        return total
    if isinstance(node, Load):  # A branch that is not taken may be outside the tensor.
        assert node.data.array is not None
        sizes = zip(args, node.data.array.shape, strict=True)
        return node.data.array[tuple(np.clip(index, 0, size - 1) for index, size in sizes)]
    if node.op == "Cast":
        return np.asarray(args[0]).astype(node.dtype)
    if node.op == "Call":
        return _FUNCTIONS[node.data](*args)
    return _EXACT.get(node.op, np.divide)(*args)


def window(cell: Cell, axes: Sequence[Axis]) -> Array | None:
    """The constant that a cell runs over, without a copy. None if it is no such plain view.

    An axis that it does not depend on has one element.
    """
    array, offset = cell.data.array, cell.offset
    if array is None or not offset.axes <= set(axes) or not offset.is_below(array.size):
        return None
    start = at_point(offset, dict.fromkeys(axes, ZERO)).number
    strides = [(stride := offset.stride(axis)) and stride.number for axis in axes]
    shape = [axis.extent.number if axis in offset.axes else 1 for axis in axes]
    if start is None or None in strides or None in shape:
        return None
    steps = [(stride or 0) * array.itemsize for stride in strides]
    return as_strided(array.reshape(-1)[start:], [n or 1 for n in shape], steps, writeable=False)


def with_folded_norms(value: Node) -> Node:
    """`y / deviation * scale + shift` as one multiply-add, if the three are constants.

    A norm's mean is still subtracted first, since it may be far larger than the deviation.
    """
    return rewritten(value, _folded_norm)


def _folded_norm(node: Node) -> Node:
    constants, x = [], node
    for op in ("Add", "Mul", "Div"):
        if x.op != op or not isinstance(x.args[1], Load) or not _is_foldable(x.args[1]):
            return node
        constants.append(x.args[1])
        x = x.args[0]
    shift, scale, deviation = constants
    if x.op != "Sub" or x.dtype != FLOAT or len(scale.axes) != 1 or deviation.axes != scale.axes:
        return node
    (axis,) = scale.axes
    if axis.extent.number is None:
        return node
    factor = array_of(binary("Div", scale, deviation), [axis])
    return fma(x, constant(factor).read([axis.index]), shift) if np.isfinite(factor).all() else node
