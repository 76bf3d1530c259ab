"""A formula as a nest of loops over flat memory, with as few and as plain loops as will do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

import numpy as np

from tvmreg.codegen.schedules.formulas.indices import ZERO, Axis, Division, Index, volume
from tvmreg.codegen.schedules.formulas.maths import as_arithmetic
from tvmreg.codegen.schedules.formulas.nodes import N, Node, at_point, replaced, rewritten, walk
from tvmreg.codegen.schedules.formulas.tensors import Cell, Load, Tensor, cells_in, constant
from tvmreg.codegen.schedules.formulas.values import FALSE, TRUE, cost_of, number, reduction_in
from tvmreg.codegen.schedules.graph.folding import window


@dataclass(frozen=True)
class Nest:
    """At each point of `axes`, `target` gets `value`.

    In a reduction, `term` is combined at each point of `over`, from `start` on, and `total`
    stands for the result in `value`.
    """

    axes: tuple[Axis, ...]
    target: Cell
    value: Node
    over: tuple[Axis, ...]
    term: Node
    start: Node
    combine: str

    @property
    def total(self) -> Node:
        return _total(self.term.dtype)

    @property
    def operations(self) -> Index:
        terms = volume(self.over) * cost_of(self.term)
        return volume(self.axes) * (terms + cost_of(self.value) + 1)

    def result(self, point: Mapping[Axis, Index], total: Node) -> tuple[Cell, Node]:
        """Where to store what."""
        value = replaced(at_point(self.value, point), {self.total: total})
        return at_point(self.target, point), value

    def changed(self, change: Callable[[Node], Node]) -> "Nest":
        target = change(self.target)
        assert isinstance(target, Cell)
        return replace(self, target=target, value=change(self.value), term=change(self.term))

    def at(self, point: Mapping[Axis, Index]) -> "Nest":
        return self.changed(lambda node: at_point(node, point))

    def assuming(self, conditions: Sequence[Node], truth: bool) -> "Nest":
        known = dict.fromkeys(conditions, TRUE if truth else FALSE)
        return self.changed(lambda node: replaced(node, known))

    def with_axes(self, old: Sequence[Axis], new: Sequence[Axis], *indices: Index) -> "Nest":
        """The `new` axes take the place of the `old` ones, which become these indices."""

        def renewed(axes: tuple[Axis, ...]) -> tuple[Axis, ...]:
            parts = (new if axis is old[0] else [] if axis in old else [axis] for axis in axes)
            return tuple(axis for part in parts for axis in part)

        nest = self.at(dict(zip(old, indices, strict=True)))
        return replace(nest, axes=renewed(self.axes), over=renewed(self.over))


def _total(dtype: str) -> Node:
    return Node.make("Total", dtype, ())


def in_memory(value: Node) -> Node:
    return rewritten(value, lambda node: node.cell if isinstance(node, Load) else node)


def nest_of(tensor: Tensor, axes: Sequence[Axis]) -> Nest:
    """Over these of its axes. The others belong to loops around the nest."""
    value, target = as_arithmetic(in_memory(tensor.value)), tensor.element.cell
    total = reduction_in(value)
    if total is None:
        return Nest(tuple(axes), target, value, (), number(0), number(0), "")
    value = replaced(value, {total: _total(total.dtype)})
    return Nest(tuple(axes), target, value, total.over, total.term, total.start, total.combine)


def without_divisions(nest: Nest) -> Nest:
    """An axis that a reshape or a group divides becomes two, for the quotient and the remainder."""
    while found := _divided_axis(nest):
        axis, outer, inner = found
        nest = nest.with_axes([axis], [outer, inner], outer.index * inner.extent + inner.index)
    return nest


def _divided_axis(nest: Nest) -> tuple[Axis, Axis, Axis] | None:
    for node in walk(nest.term, nest.value):
        if isinstance(node, Division) and isinstance(axis := node.dividend.only, Axis):
            count = axis.extent.divided_by(node.divisor)
            # Vectors of two lanes would be worse than gathering.
            if nest.over and axis in nest.axes[-1:] and node.divisor.number == 2:
                continue
            if axis in nest.axes + nest.over and count and count.number != 1:
                return axis, Axis(count), Axis(node.divisor)
    return None


def step_of(cell: Cell, axis: Axis) -> int | None:
    """The usual distance between neighbours along the axis. None if there is no one distance."""
    stride = cell.offset.stride(axis)
    return None if stride is None else stride.usual


def summed_in_order(nest: Nest, main: Cell) -> Nest:
    """With the reduction's loops in the order in which `main` lies in memory."""
    over = sorted(nest.over, key=lambda axis: -abs(step_of(main, axis) or 2**40))
    return replace(nest, over=tuple(over))


def merged(nest: Nest) -> Nest:
    """Two neighbouring axes become one where all memory runs on from one into the other."""
    while True:
        indices = [n for n in walk(nest.target, nest.value, nest.term) if isinstance(n, Index)]
        pairs = (*pairwise(nest.axes), *pairwise(nest.over))
        pair = next((p for p in pairs if all(_runs_on(index, *p) for index in indices)), None)
        if pair is None:
            return nest
        both = Axis(volume(pair))
        nest = nest.with_axes(pair, [both], ZERO, both.index)


def _runs_on(index: Index, outer: Axis, inner: Axis) -> bool:
    stride = index.stride(inner)
    return stride is not None and index.stride(outer) is stride * inner.extent


def with_constants_in_order(nest: Nest, loops: Sequence[Axis]) -> Nest:
    """Each constant is laid out as these loops read it, unless that is how it lies already."""
    others = {}
    for cell in cells_in(nest.term, nest.value):
        axes = [axis for axis in loops if axis in cell.axes]
        view = window(cell, axes)
        if view is None or not axes or step_of(cell, axes[-1]) == 1:
            continue
        if view.size <= cell.data.size.usual:
            copy = constant(np.ascontiguousarray(view))
            others[cell] = in_memory(copy.read([axis.index for axis in axes]))
    return nest.changed(lambda node: replaced(node, others))


def recombined(value: N) -> N:
    """For a value at a point that `unflattened` gave."""
    return cast(N, rewritten(value, lambda n: n.recombined if isinstance(n, Index) else n))
