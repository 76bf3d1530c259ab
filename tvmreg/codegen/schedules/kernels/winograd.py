"""3 by 3 convolutions by Winograd's method, with a half or a quarter of the multiplications.

Each square of inputs and each filter is transformed, as by evaluating a polynomial at some points.
The convolution is then one matrix product for each pair of points, and a transform back.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from tvmreg.base.arrays import Array
from tvmreg.codegen.schedules.formulas.indices import (
    ZERO,
    Axis,
    Index,
    least,
    unflattened,
    volume,
)
from tvmreg.codegen.schedules.formulas.maths import fma
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point, replaced
from tvmreg.codegen.schedules.formulas.tensors import Cell, Load, Tensor, constant
from tvmreg.codegen.schedules.formulas.values import (
    FLOAT,
    TRUE,
    binary,
    branch,
    conditions_in,
    hold_throughout,
    holds,
    number,
    reduction_in,
)
from tvmreg.codegen.schedules.graph.folding import window
from tvmreg.codegen.schedules.graph.products import product_in
from tvmreg.codegen.schedules.kernels import loops, nests, tiles
from tvmreg.codegen.schedules.kernels.elementwise import LINE
from tvmreg.codegen.schedules.kernels.expressions import lanes, width_of
from tvmreg.codegen.schedules.kernels.products import BLOCK_FLOATS
from tvmreg.codegen.schedules.kernels.writer import Writer
from tvmreg.codegen.schedules.vector_unit import VectorUnit

_TAPS = 3
# By the side of a square of outputs; infinity is a further point. For 4, these round less than
# the usual 1 and 2, and floats hold them exactly.
_POINTS = {2: (0, 1, -1), 4: (0, 5 / 8, -5 / 8, 3 / 2, -3 / 2)}
SIDES = tuple(_POINTS)
_SQUARES_TO_TRY = (12, 24, 48, 96, 192)
# With fewer channels the transforms cost what is saved, and with fewer squares the larger weights.
_FEWEST_CHANNELS, _FEWEST_SQUARES = 16, 16


class Convolution(NamedTuple):
    """`image` is the input at `y + dy`, `x + dx` and `channel`, and a square has `side` outputs."""

    image: Load
    filters: Array
    side: int
    outer: list[Axis]
    y: Axis
    x: Axis
    dy: Axis
    dx: Axis
    channel: Axis
    column: Axis

    @property
    def span(self) -> int:
        return self.side + _TAPS - 1


def convolution_in(tensor: Tensor, unit: VectorUnit) -> Convolution | None:
    """None unless the method applies and pays. The tensor's layout must be settled."""
    product, total = product_in(tensor), reduction_in(tensor.value)
    # Without vectors the device is small, and has no room for the larger weights.
    if not product or not total or len(total.over) != 3 or unit.lanes == 1:
        return None
    image, (*others, column) = product.left, tensor.loops
    windows = [
        (axis, tap)
        for axis in others
        for tap in total.over
        if tap.extent.number == _TAPS and axis.index + tap.index in image.indices
    ]
    if len(windows) != 2 or product.columns != [column] or column in image.axes:
        return None
    (y, dy), (x, dx) = windows
    uses = [sum(axis in index.axes for index in image.indices) for axis in (y, x, dy, dx)]
    if uses != [1] * 4:
        return None
    (channel,) = (axis for axis in total.over if axis not in (dy, dx))
    filters = window(product.right.cell, [dy, dx, channel, column])
    if filters is None or filters.shape[:2] != (_TAPS, _TAPS) or not np.isfinite(filters).all():
        return None
    if min(filters.shape[2:]) < _FEWEST_CHANNELS:
        return None
    outer = [axis for axis in others if axis not in (y, x)]
    images = volume(outer).number or 1
    for side in sorted(_POINTS, reverse=True):
        down, along = (-(-axis.extent.usual // side) for axis in (y, x))
        saving = _TAPS**2 * volume([y, x]).usual / (down * along * (side + _TAPS - 1) ** 2)
        if images * down * along >= _FEWEST_SQUARES and saving > 1.5:
            return Convolution(image, filters, side, outer, y, x, dy, dx, channel, column)
    return None


def write(writer: Writer, tensor: Tensor, convolution: Convolution, is_stored: bool) -> None:
    """Unless the input `is_stored`, it is computed from its formula as it is read."""
    _WinogradWriter(writer, tensor, convolution, is_stored).write()


class _WinogradWriter:
    def __init__(self, writer: Writer, tensor: Tensor, of: Convolution, is_stored: bool) -> None:
        self.writer, self.of, self.nest = writer, of, nests.nest_of(tensor, tensor.loops)
        source = of.image if is_stored else of.image.data.computed_at(of.image.indices)
        self.image = nests.in_memory(source)
        self.grid = [Axis(axis.extent.in_steps_of(of.side)) for axis in (of.y, of.x)]
        self.count = volume([*of.outer, *self.grid])
        self.places = Axis(of.span**2)
        # A block of squares, transformed, should stay in the second-level cache.
        most = max(24, 2 * BLOCK_FLOATS // (of.span**2 * of.channel.extent.usual) // 12 * 12)
        is_few = (self.count.number or 2**31) <= 3 * most
        may_be_one = int((self.count.number or 2**31) <= 12 * most)
        self.is_one_block = writer.pick("one_block", int(is_few), [0, may_be_one])
        self.height = self.count.usual
        if not self.is_one_block:
            options = map(self._evened, _SQUARES_TO_TRY)
            self.height = writer.pick("block_squares", self._evened(most), options)
        self.tile = tiles.best_tile(
            writer, Index.of(self.height), of.column.extent, of.channel.extent
        )
        self.panels = Axis(of.column.extent.in_steps_of(self.tile.columns))
        self.weights = constant(_transformed_filters(of, self.tile.columns))
        # One more line keeps the places out of each other's cache sets.
        self.pitch = of.channel.extent * self.height + LINE

    def _evened(self, most: int) -> int:
        """The squares in each of an even number of blocks."""
        count = self.count.number
        return -(-count // (-(-count // (2 * most)) * 2)) if count else most

    def write(self) -> None:
        writer, operations = self.writer, self.nest.operations
        if self.is_one_block:
            inputs, squares = writer.scratch(self.pitch * self.places.extent), Axis(self.count)
            for point in loops.shared_points(writer, [squares], operations):
                self._transform_input(inputs, point[squares], point[squares])
            for point in loops.shared_points(writer, [self.panels], operations):
                self._write_panel(inputs, ZERO, self.count, point[self.panels])
            return
        blocks = Axis(self.count.in_steps_of(self.height))
        for point in loops.shared_points(writer, [blocks], operations):
            inputs, top = (
                writer.scratch(self.pitch * self.places.extent),
                point[blocks] * self.height,
            )
            is_even = self.count.divided_by(Index.of(self.height))
            count = Index.of(self.height) if is_even else least(self.count - top, self.height)
            with writer.loop(count) as row:
                self._transform_input(inputs, top + row, row)
            with writer.loop(self.panels.extent) as panel:
                self._write_panel(inputs, top, count, panel)

    def _corner(self, square: Index) -> loops.Point:
        of, point = self.of, unflattened(square, [*self.of.outer, *self.grid])
        point = {axis: self.writer.pinned(index, axis.extent) for axis, index in point.items()}
        return {**point, of.y: point[self.grid[0]] * of.side, of.x: point[self.grid[1]] * of.side}

    def _transform_input(self, inputs: Tensor, square: Index, row: Index) -> None:
        writer, of, span = self.writer, self.of, self.of.span
        corner, down, along = self._corner(square), Axis(span), Axis(span)
        y, x = corner[of.y] + down.index, corner[of.x] + along.index
        element = at_point(self.image, {**corner, of.y: y, of.x: x, of.dy: ZERO, of.dx: ZERO})
        # The last squares may reach past the input.
        for axis, index in ((of.y, y), (of.x, x)):
            if not axis.extent.divided_by(Index.of(of.side)):
                element = branch(holds(axis.extent + _TAPS - 2 - index), element, number(0))
        edges = [each for each in conditions_in(element) if of.channel not in each.axes]
        for is_inside in writer.cases(hold_throughout(edges, [down, along])):
            for channel in loops.vectors(writer, of.channel.extent):
                value = at_point(element, {of.channel: channel})
                if is_inside:
                    value = replaced(value, dict.fromkeys(edges, TRUE))
                else:
                    width = width_of(channel)
                    place = (down.index * span + along.index) * width + lanes(width)
                    copy = writer.scratch(span * span * width)[place]
                    for point in loops.points(writer, [down, along]):
                        writer.store(at_point(copy, point), at_point(value, point))
                    value = copy
                place = (down.index * span + along.index) * self.pitch + channel
                target = inputs[place + row * of.channel.extent]
                _transform(writer, _input_matrix(of.side), value, target, down, along)

    def _write_panel(self, inputs: Tensor, top: Index, count: Index, panel: Index) -> None:
        writer, of, columns = self.writer, self.of, self.tile.columns
        depth, pitch = of.channel.extent, (self.places.extent + 1) * columns
        products = writer.scratch(pitch * self.height)
        with writer.loop(self.places.extent) as place:
            start = (panel * self.places.extent + place) * depth * columns
            for rows in tiles.rows_of_tiles(writer, ZERO, count, self.tile.rows):
                own = [writer.pinned(row, Index.of(self.height)) for row in rows.places]
                first = place * self.pitch + of.channel.index
                lefts = [inputs[first + row * depth] for row in own]
                in_block = least(self.count, self.height), rows.places[0]
                ahead = tiles.fetching(writer, self.weights[start], depth, self.tile, *in_block)
                wanted = ahead if writer.pick("prefetch_weights", 1, [0]) else None
                sums = tiles.multiply(
                    writer, lefts, self.weights[start], [of.channel], columns, wanted
                )
                for i, row in enumerate(own):
                    for index in loops.in_vectors(ZERO, columns, writer.unit.lanes):
                        target = products[row * pitch + place * columns + index]
                        writer.store(target, sums[index + i * columns])
        with writer.loop(count) as row:
            self._transform_output(products, row * pitch, self._corner(top + row), panel * columns)

    def _transform_output(
        self, products: Tensor, start: Index, corner: loops.Point, first: Index
    ) -> None:
        writer, of, columns = self.writer, self.of, self.tile.columns
        down, along, sums = Axis(of.span), Axis(of.span), writer.scratch(of.side**2 * columns)
        for index in loops.vectors(writer, Index.of(columns)):
            value = products[start + (down.index * of.span + along.index) * columns + index]
            target = sums[(down.index * of.side + along.index) * columns + index]
            _transform(writer, _output_matrix(of.side), value, target, down, along)
        sides = (least(axis.extent - corner[axis], of.side) for axis in (of.y, of.x))
        with writer.loop(next(sides)) as y, writer.loop(next(sides)) as x:
            point = {**corner, of.y: corner[of.y] + y, of.x: corner[of.x] + x}
            for index in tiles.columns_of_panel(writer, of.column.extent, first, columns):
                total = sums[(y * of.side + x) * columns + index]
                writer.store(*self.nest.result({**point, of.column: first + index}, total))


def _transform(
    writer: Writer, matrix: list[list[float]], value: Node, target: Cell, down: Axis, along: Axis
) -> None:
    """The matrix times each column of a square of values, and then times each row of that."""
    span, width = len(matrix[0]), width_of(target)
    half = writer.scratch(len(matrix) * span * width)
    with writer.loop(span) as x:
        column = [at_point(value, {down: Index.of(y), along: x}) for y in range(span)]
        for y, result in enumerate(_times(matrix, column)):
            writer.store(half[(x + y * span) * width + lanes(width)], result)
    with writer.loop(len(matrix)) as line:
        row = [half[(line * span + i) * width + lanes(width)] for i in range(span)]
        for i, result in enumerate(_times(matrix, row)):
            writer.store(at_point(target, {down: line, along: Index.of(i)}), result)


def _input_matrix(side: int) -> list[list[float]]:
    points = _POINTS[side]
    roots = [[other for other in points if other != point] for point in points]
    return [[*polyfromroots(each), 0] for each in roots] + [list(polyfromroots(points))]


def _output_matrix(side: int) -> list[list[float]]:
    return [[*(p**power for p in _POINTS[side]), power == side - 1] for power in range(side)]


def _transformed_filters(of: Convolution, columns: int) -> Array:
    """`[panel, place, channel, column]`. A BLAS would round differently on each machine."""
    points, matrix = _POINTS[of.side], []
    for point in points:
        scale = np.prod([point - other for other in points if other != point])
        matrix.append([point**power / scale for power in range(_TAPS)])
    matrix.append([0, 0, 1])
    filters = np.ascontiguousarray(of.filters, float)
    result = np.empty((of.span, of.span, *filters.shape[2:]), FLOAT)
    for i, down in enumerate(matrix):
        line = down[0] * filters[0] + down[1] * filters[1] + down[2] * filters[2]
        for j, along in enumerate(matrix):
            result[i, j] = along[0] * line[0] + along[1] * line[1] + along[2] * line[2]
    return tiles.in_panels(result.reshape(-1, filters.shape[3]), columns)


def _times(matrix: Sequence[Sequence[float]], values: Sequence[Node]) -> list[Node]:
    """Opposite points share their sums and differences, since equal values are computed once."""
    if len(matrix) == len(values):
        halves = ((row[0::2], row[1::2]) for row in matrix)
        return [_joined(_sum(even, values[0::2]), _sum(odd, values[1::2])) for even, odd in halves]
    results = []
    for row in matrix:
        pairs = range(1, len(values) - 1, 2)
        terms = [
            binary("Add" if row[i] == row[i + 1] else "Sub", *values[i : i + 2]) for i in pairs
        ]
        total = _sum([*(row[i] for i in pairs), row[0], row[-1]], [*terms, values[0], values[-1]])
        results.append(_joined(total, None))
    return results


# A value, and a factor that it is still to be multiplied by.
_Scaled = tuple[float, Node]


def _sum(factors: Sequence[float], values: Sequence[Node]) -> _Scaled | None:
    terms = [(float(f), value) for f, value in zip(factors, values, strict=True) if f]
    if not terms:
        return None
    scale, total = terms[-1]
    for factor, value in terms[:-1]:
        total = _plus(total, factor / scale, value)
    return scale, total


def _plus(total: Node, factor: float, value: Node) -> Node:
    if abs(factor) == 1:
        return binary("Add" if factor > 0 else "Sub", total, value)
    return fma(value, number(factor), total)


def _joined(*parts: _Scaled | None) -> Node:
    (scale, total), *others = sorted(filter(None, parts), key=lambda part: part[0] != 1)
    first = total if scale == 1 else binary("Mul", total, number(scale))
    return reduce(lambda so_far, part: _plus(so_far, *part), others, first)
