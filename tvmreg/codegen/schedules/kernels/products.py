"""Matrix products and convolutions.

The right side is packed in panels of a few columns, a constant when building. Each task
multiplies one panel by a block of rows, tile by tile, and finishes the results in registers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from tvmreg.codegen.schedules.formulas.indices import (
    ONE,
    ZERO,
    Axis,
    Index,
    flattened,
    least,
    unflattened,
    volume,
)
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point
from tvmreg.codegen.schedules.formulas.tensors import Cell, Tensor, cells_in, constant
from tvmreg.codegen.schedules.formulas.values import FALSE, binary, cost_of, holds, number
from tvmreg.codegen.schedules.graph.folding import window
from tvmreg.codegen.schedules.kernels import loops, nests, tiles
from tvmreg.codegen.schedules.kernels.elementwise import LINE
from tvmreg.codegen.schedules.kernels.loops import Point
from tvmreg.codegen.schedules.kernels.nests import Nest
from tvmreg.codegen.schedules.kernels.tiles import Rows, Tile
from tvmreg.codegen.schedules.kernels.writer import Writer

# A block of rows and its results should stay in a second-level cache, beside a panel.
BLOCK_FLOATS = 48 * 1024
# Each block reads all panels. If only a few tiles would fit, it is better to read those seldom.
_FEWEST_TILES, _TILES_PAST_THE_CACHE = 12, 48
_TILES_TO_TRY = (1, 2, 4, 8, 16, 32, 64, 256)
# An epilogue up to this cost is written out for each row. A longer one is a loop.
_SHORT = 8


class _ProductForm(NamedTuple):
    """`nest.term` is `left * right`. Both depend on `batch`, and only one on the other axes."""

    nest: Nest
    batch: list[Axis]
    rows: list[Axis]
    column: Axis

    @property
    def left(self) -> Node:
        return self.nest.term.args[0]

    @property
    def right(self) -> Cell:
        right = self.nest.term.args[1]
        assert isinstance(right, Cell)
        return right


def write(writer: Writer, nest: Nest, left: Node, right: Node) -> None:
    nest = nests.without_divisions(replace(nest, term=binary("Mul", left, right)))
    shape = _shape_of(nest)
    count, depth = volume(shape.rows), volume(shape.nest.over)
    tile = tiles.best_tile(writer, count, shape.column.extent, depth)
    panels = Axis(shape.column.extent.in_steps_of(tile.columns))
    weights = _packed(shape, tile)
    height = _block_height(writer, shape, tile)
    blocks = Axis(count.in_steps_of(height))
    order = [blocks, panels]
    if ONE not in (blocks.extent, panels.extent) and writer.pick("panels_first", 0, [1]):
        order.reverse()
    is_large = bool(weights and weights.size.usual > BLOCK_FLOATS // 4 and count.usual > tile.rows)
    prefetches = weights and writer.pick("prefetch_weights", int(is_large), [0, 1])
    for point in loops.shared_points(writer, [*shape.batch, *order], nest.operations):
        first, top = point[panels] * tile.columns, point[blocks] * height
        if weights:
            axes = [*shape.batch, panels]
            number_of_panel = flattened([point[a] for a in axes], [a.extent for a in axes])
            panel = weights[number_of_panel * depth * tile.columns]
        else:
            panel = _pack(writer, shape, point, first, tile)[0]
        for rows in _rows_of_block(writer, top, count, height, tile):
            points = [point | _at_row(writer, shape.rows, row) for row in rows.places]
            _fetch_for_the_end(writer, shape, points, first, tile)
            ahead = None
            if prefetches:
                in_block = least(count, height), rows.places[0] - top
                ahead = tiles.fetching(writer, panel, depth, tile, *in_block)
            lefts = [at_point(shape.left, each) for each in points]
            sums = tiles.multiply(writer, lefts, panel, shape.nest.over, tile.columns, ahead)
            _finish(writer, shape, point, rows, first, sums, tile)


def _shape_of(nest: Nest) -> _ProductForm:
    left, right = nest.term.args
    assert isinstance(left, Cell)
    assert isinstance(right, Cell)
    nest = nests.summed_in_order(nest, left)
    longest = max(nest.over, key=lambda axis: axis.extent.usual)
    # LLVM would write out a short window, and spill the tile to keep what its rows share.
    if nest.over[-1].extent.usual < LINE // 2 and longest.extent.usual >= LINE:
        nest = replace(nest, over=tuple(sorted(nest.over, key=lambda axis: axis is longest)))
    # A constant gets whatever layout lets the most loops be merged.
    batch = [axis for axis in nest.axes if axis in left.axes and axis in right.axes]
    columns = [axis for axis in nest.axes if axis not in left.axes and axis in right.axes]
    loops_of_right = [*batch, *nest.over, *columns]
    if (view := window(right, loops_of_right)) is not None:
        used = [axis for axis in loops_of_right if axis in right.axes]
        dense = constant(view.reshape([axis.extent.usual for axis in used]).copy())
        right_in_order = nests.in_memory(dense.read([axis.index for axis in used]))
        nest = replace(nest, term=binary("Mul", left, right_in_order))
    nest = nests.merged(nest)
    left, right = nest.term.args
    own = [axis for axis in nest.axes if axis not in left.axes and axis in right.axes]
    column = own[-1] if own else Axis(1)
    batch = [axis for axis in nest.axes if axis in right.axes and axis is not column]
    rows = [axis for axis in nest.axes if axis not in right.axes]
    return _ProductForm(nest, batch, rows, column)


def _packed(shape: _ProductForm, tile: Tile) -> Tensor | None:
    """None unless the right side is a constant."""
    axes = [*shape.batch, *shape.nest.over, shape.column]
    view = window(shape.right, axes)
    if view is None or not shape.right.axes >= set(axes):
        return None
    sizes = (volume(part).usual for part in (shape.batch, shape.nest.over, [shape.column]))
    return constant(tiles.in_panels(view.reshape(*sizes), tile.columns))


def _pack(writer: Writer, shape: _ProductForm, point: Point, first: Index, tile: Tile) -> Tensor:
    over, column = shape.nest.over, shape.column
    panel, left = writer.scratch(volume(over) * tile.columns), column.extent - first
    for is_whole in writer.cases(holds(left - tile.columns)):
        for inner in loops.points(writer, over):
            start = flattened([inner[a] for a in over], [a.extent for a in over]) * tile.columns
            right = at_point(shape.right, point | inner)
            for place in loops.in_vectors(ZERO, tile.columns, writer.unit.lanes):
                value = at_point(right, {column: first + place}) if is_whole else number(0)
                writer.store(panel[start + place], value)
            if not is_whole:
                with writer.loop(left) as place:
                    writer.store(panel[start + place], at_point(right, {column: first + place}))
    return panel


def _block_height(writer: Writer, shape: _ProductForm, tile: Tile) -> int:
    """A whole number of tiles, and about the same in each block."""
    # The windows of a convolution overlap, so a row adds only about its innermost run.
    floats = shape.nest.over[-1].extent.usual + min(shape.column.extent.usual, 256)
    most = BLOCK_FLOATS // floats // tile.rows
    most = most if most >= _FEWEST_TILES else _TILES_PAST_THE_CACHE
    count = volume(shape.rows).number

    def evened(number: int) -> int:
        total = -(-count // tile.rows) if count else number
        return -(-total // -(-total // number))

    options = map(evened, _TILES_TO_TRY)
    return writer.pick("block_tiles", evened(most), options) * tile.rows


def _rows_of_block(
    writer: Writer, top: Index, count: Index, height: int, tile: Tile
) -> Iterator[Rows]:
    if count.number is None or count.number <= height:
        yield from tiles.rows_of_tiles(writer, top, least(count - top, height), tile.rows)
        return
    whole, rest = divmod(count.number, tile.rows)
    with writer.loop(least(Index.of(whole) - top // tile.rows, height // tile.rows)) as step:
        yield from tiles.rows_of_tiles(writer, top + step * tile.rows, ONE * tile.rows, tile.rows)
    if rest:
        for is_last in writer.cases(holds(top + height - count)):
            if is_last:
                yield from tiles.rows_of_tiles(writer, count - rest, Index.of(rest), rest)


def _at_row(writer: Writer, axes: Sequence[Axis], row: Index) -> Point:
    point = unflattened(row, axes)
    return {axis: writer.pinned(index, axis.extent) for axis, index in point.items()}


def _fetch_for_the_end(
    writer: Writer, shape: _ProductForm, points: list[Point], first: Index, tile: Tile
) -> None:
    """The tile's part of a large result, and of what is added to it, arrives during the sum."""
    for cell in cells_in(shape.nest.target, shape.nest.value):
        is_row = cell.offset.stride(shape.column) is ONE and cell.offset.is_linear
        if not is_row or cells_in(cell.offset):
            continue
        if writer.pick("prefetch_result", int(cell.data.size.usual > BLOCK_FLOATS), [0, 1]):
            for point, place in product(points, range(0, tile.columns, LINE)):
                writer.prefetch(at_point(cell, {**point, shape.column: first + place}))


def _finish(
    writer: Writer,
    shape: _ProductForm,
    point: Point,
    rows: Rows,
    first: Index,
    sums: Tensor,
    tile: Tile,
) -> None:
    """Apply what is fused with the product, and store the tile."""
    nest, column, width = shape.nest, shape.column, writer.unit.lanes

    def store(row: Index, place: Index, total: Node) -> None:
        where = {**point, **unflattened(row, shape.rows), column: first + place}
        target, value = nest.result(where, total)
        writer.store(nests.recombined(target), nests.recombined(value))

    is_even = column.extent % tile.columns is ZERO
    is_whole = holds(ZERO if is_even else column.extent - first - tile.columns)
    cost = cost_of(nest.value)
    is_short = writer.pick("unroll_end", int(cost <= _SHORT), [0, int(cost <= 4 * _SHORT)])
    for is_written_out in writer.cases(is_whole if is_short else FALSE):
        if is_written_out:
            for count, row in enumerate(rows.places):
                for place in loops.in_vectors(ZERO, tile.columns, width):
                    store(row, place, sums[place + count * tile.columns])
            continue
        # A loop cannot run over registers.
        spilled = writer.scratch(sums.size)
        for place in loops.in_vectors(ZERO, sums.size.usual, width):
            writer.store(spilled[place], sums[place])
        with writer.loop(rows.height) as row:
            for place in tiles.columns_of_panel(writer, column.extent, first, tile.columns):
                store(rows.places[0] + row, place, spilled[row * tile.columns + place])
