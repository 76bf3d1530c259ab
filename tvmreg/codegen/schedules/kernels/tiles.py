"""The innermost loop of a matrix product, which keeps a tile of the result in registers."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.codegen.schedules.formulas.indices import ONE, ZERO, Axis, Index, flattened, least
from tvmreg.codegen.schedules.formulas.maths import fma
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point
from tvmreg.codegen.schedules.formulas.tensors import Cell, Tensor
from tvmreg.codegen.schedules.formulas.values import holds, number
from tvmreg.codegen.schedules.kernels import loops
from tvmreg.codegen.schedules.kernels.elementwise import LINE
from tvmreg.codegen.schedules.kernels.expressions import lanes
from tvmreg.codegen.schedules.kernels.writer import Writer

# Each row takes a register for its address.
_MOST_ROWS = 8
# A panel and the next one should fit a second-level cache.
_PANEL_FLOATS = 64 * 1024
# A multiply-add waits about this many cycles for the last, and two start in each.
_LATENCY, _PER_CYCLE = 4, 2
# Tuning tries no tile that seems to cost this many times as much as the best.
_HOPELESS = 1.4


class Tile(NamedTuple):
    """`columns` is a whole number of vectors."""

    rows: int
    columns: int


def best_tile(writer: Writer, rows: Index, columns: Index, depth: Index) -> Tile:
    """The one that takes the fewest cycles for a step of the sum, with all its edges."""
    unit = writer.unit
    widest = max(_PANEL_FLOATS // max(depth.usual, 1), LINE, 2 * unit.lanes) // unit.lanes
    spare = 1 if unit.has_fma else 2

    def cycles(height: int, vectors: int) -> float:
        loads = height + vectors
        return max(height * vectors / _PER_CYCLE, loads / _PER_CYCLE, _LATENCY) + loads / 8

    def cost(shape: tuple[int, int]) -> float:
        height, vectors = shape
        panels = -(-(columns.number or 240) // (vectors * unit.lanes))
        whole, rest = divmod(rows.number or 840, height)
        # A panel of whole cache lines wastes none of what it loads and stores.
        evenness = 1 if vectors * unit.lanes % LINE == 0 else 1.025
        return (
            evenness
            * panels
            * (whole * cycles(height, vectors) + (cycles(rest, vectors) if rest else 0))
        )

    def shapes(most_rows: int, most_vectors: int) -> list[tuple[int, int]]:
        return [
            (height, vectors)
            for height in range(1, min(most_rows, rows.number or most_rows) + 1)
            for vectors in range(1, most_vectors + 1)
            if height * vectors + (vectors if height > 1 else 1) + spare <= unit.registers
        ]

    usual = min(shapes(_MOST_ROWS, 8 if rows is ONE else min(widest, 4)), key=cost)
    possible = shapes(2 * _MOST_ROWS, 12 if rows is ONE else 6)
    hopeful = [shape for shape in possible if cost(shape) <= _HOPELESS * cost(usual)]
    vectors = writer.pick("tile_vectors", usual[1], (shape[1] for shape in hopeful))
    fitting = [shape for shape in hopeful if shape[1] == vectors]
    height = (usual if vectors == usual[1] else min(fitting, key=cost))[0]
    height = writer.pick("tile_rows", height, (shape[0] for shape in fitting))
    return Tile(height, vectors * unit.lanes)


def in_panels(array: Array, columns: int) -> Array:
    """From `[..., depth, n]` to `[..., panel, depth, columns]`, with zeros in the last panel."""
    *batch, depth, count = array.shape
    packed = np.zeros((*batch, -(-count // columns), depth, columns), array.dtype)
    for panel, start in enumerate(range(0, count, columns)):
        part = array[..., start : start + columns]
        packed[..., panel, :, : part.shape[-1]] = part
    return packed


class Rows(NamedTuple):
    """The rows of one tile. Past the `height` that are wanted, the last of those is repeated."""

    places: list[Index]
    height: Index


def rows_of_tiles(writer: Writer, start: Index, extent: Index, height: int) -> Iterator[Rows]:
    if extent.number is not None or height == 1:
        for first, count in loops.steps(writer, extent, height):
            yield Rows([start + first + row for row in range(count)], Index.of(count))
        return
    # A short rest gets a lower tile.
    lower = max(1, 2 * height // 3)
    with writer.loop(extent.in_steps_of(height)) as step:
        wanted = least(extent - step * height, height)
        for is_high in writer.cases(holds(wanted - lower - 1)):
            rows = range(height if is_high else lower)
            sure = lower if is_high else 0
            places = [Index.of(row) if row <= sure else least(wanted - 1, row) for row in rows]
            yield Rows([start + step * height + place for place in places], wanted)


def columns_of_panel(writer: Writer, extent: Index, first: Index, columns: int) -> Iterator[Index]:
    """Those that are within the extent, from the panel's `first`, as vectors.

    One vector of several registers keeps a long chain of arithmetic from waiting for itself.
    """
    width, rest = writer.unit.lanes, extent % columns
    at_once = max(n for n in (1, 2, loops.AT_ONCE) if columns % (n * width) == 0) * width
    for is_whole in writer.cases(holds(ZERO if rest is ZERO else extent - first - columns)):
        if is_whole:
            with writer.loop(columns // at_once) as step:
                yield step * at_once + lanes(at_once)
        else:
            yield from loops.vectors(writer, rest)


def fetching(
    writer: Writer, panel: Cell, depth: Index, tile: Tile, height: Index, row: Index
) -> Callable[[Index], Cell]:
    """What the tile at a `row` prefetches at each step, so that a block fetches the next panel.

    Else the first tile of each panel would wait for the main memory.
    """
    share = least(Index.of(tile.columns).in_steps_of(height.in_steps_of(tile.rows)), LINE)
    share = writer.pinned(share, Index.of(LINE + 1)) if share.number is None else share
    first = panel.offset + depth * tile.columns + row // tile.rows * depth * share
    return lambda step: panel.data[first + step * share]


def multiply(
    writer: Writer,
    left: Sequence[Node],
    panel: Cell,
    over: Sequence[Axis],
    columns: int,
    ahead: Callable[[Index], Cell] | None = None,
) -> Tensor:
    """The sums of each of `left` times each column of a panel, by rows, in registers.

    `panel` is its first element, and `ahead` gives what to prefetch at each step of the sum.
    """
    sums = writer.scratch(len(left) * columns)
    places = loops.in_vectors(ZERO, columns, writer.unit.lanes)
    for row in range(len(left)):
        for place in places:
            writer.store(sums[place + row * columns], number(0))
    for point in loops.points(writer, over):
        step = flattened([point[axis] for axis in over], [axis.extent for axis in over])
        if ahead:
            writer.prefetch(ahead(step))
        for row, value in enumerate(left):
            for place in places:
                total, right = (
                    sums[place + row * columns],
                    panel.data[panel.offset + step * columns + place],
                )
                writer.store(total, fma(at_point(value, point), right, total))
    return sums
