"""Telling matrix products and convolutions from other reductions."""

import math
from typing import NamedTuple

from tvmreg.codegen.schedules.formulas.indices import Axis, Division, volume
from tvmreg.codegen.schedules.formulas.nodes import Node, walk
from tvmreg.codegen.schedules.formulas.tensors import Load, Tensor
from tvmreg.codegen.schedules.formulas.values import FLOAT, reduction_in

# With fewer columns or rows than these, packing costs more than it saves.
_FEWEST_COLUMNS, _FEWEST_ROWS = 3, 3


class Product(NamedTuple):
    """A sum of `left * right`. Vectors run along the `columns`, which `right` has and `left` lacks.

    In a grouped convolution `left` has the column too, but only to tell the group.
    """

    left: Load
    right: Load
    columns: list[Axis]


def product_in(tensor: Tensor) -> Product | None:
    total = reduction_in(tensor.value)
    if not total or (total.combine, total.term.op, total.dtype) != ("Add", "Mul", FLOAT):
        return None
    first, second = total.term.args
    if not isinstance(first, Load) or not isinstance(second, Load):
        return None
    # A constant is packed when building, so it is the better one for the right.
    orders = [(first, second), (second, first)]
    for left, right in sorted(orders, key=lambda pair: pair[1].data.array is None):
        columns = [axis for axis in tensor.axes if axis in right.axes]
        width = {axis: _width(axis, left) for axis in columns}
        columns = [axis for axis in columns if width[axis] > 1]
        rows = volume(axis for axis in tensor.axes if axis not in right.axes)
        is_worth_packing = right.data.array is not None or rows.usual >= _FEWEST_ROWS
        if is_worth_packing and math.prod(width.values()) >= _FEWEST_COLUMNS:
            return Product(left, right, columns)
    return None


def _width(axis: Axis, left: Load) -> int:
    """For how many steps of the axis `left` stays the same."""
    if axis not in left.axes:
        return axis.extent.usual
    groups = [node for node in walk(left) if _is_group(node, axis)]
    if len(groups) != 1 or axis in walk(left, into=lambda node: node is not groups[0]):
        return 1
    return groups[0].divisor.usual if isinstance(groups[0], Division) else 1


def _is_group(node: Node, axis: Axis) -> bool:
    if not isinstance(node, Division) or node.op != "FloorDiv" or node.dividend.only is not axis:
        return False
    return node.divisor.number is not None and axis.extent.divided_by(node.divisor) is not None
