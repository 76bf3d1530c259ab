"""Reductions that are no matrix product: sums, maxima, pooling and depthwise convolutions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tvmreg.codegen.schedules.formulas.indices import ONE, ZERO, Axis, Index, least
from tvmreg.codegen.schedules.formulas.maths import fma
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point, replaced
from tvmreg.codegen.schedules.formulas.tensors import Cell, Tensor, cells_in
from tvmreg.codegen.schedules.formulas.values import (
    FALSE,
    FLOAT,
    TRUE,
    Number,
    binary,
    conditions_in,
    hold_throughout,
    holds,
)
from tvmreg.codegen.schedules.kernels import loops, nests
from tvmreg.codegen.schedules.kernels.expressions import lanes, width_of
from tvmreg.codegen.schedules.kernels.loops import Point
from tvmreg.codegen.schedules.kernels.nests import Nest
from tvmreg.codegen.schedules.kernels.writer import Writer

# So many sums at once hide the time that each addition waits for the last.
_CHAINS = 4
# A window up to this wide is written out, so that neighbouring outputs share their loads.
_WIDEST_WINDOW = 7


def write(writer: Writer, nest: Nest) -> None:
    cells = cells_in(nest.term)
    main = max(cells, key=lambda c: (c.data.array is None, len(c.axes)), default=nest.target)
    nest = nests.summed_in_order(nest, main)
    if not nest.axes or _lies_along_the_sum(nest, main):
        nest = nests.with_constants_in_order(nest, nest.axes + nest.over)
        _write_along(writer, nests.merged(nest))
    else:
        nest = nests.with_constants_in_order(nest, nest.axes[:-1] + nest.over + nest.axes[-1:])
        _write_across(writer, nests.merged(nest))


def _lies_along_the_sum(nest: Nest, main: Cell) -> bool:
    if nests.step_of(main, nest.over[-1]) != 1 or conditions_in(nest.term):
        return False
    step = nests.step_of(main, nest.axes[-1])
    return step is None or step > 4 or nest.over[-1].extent.usual > 4 * nest.axes[-1].extent.usual


def _combined(nest: Nest, total: Node, term: Node) -> Node:
    if (nest.combine, term.op, term.dtype) == ("Add", "Mul", FLOAT):
        return fma(term.args[0], term.args[1], total)
    return binary(nest.combine, total, term)


def _changes_nothing(nest: Nest, term: Node) -> bool:
    """As for the border of a padded tensor."""
    if (nest.combine, term.op) == ("Add", "Mul") and nest.start in term.args:
        other = term.args[term.args[0] is nest.start]
        if isinstance(other, Cell) and other.data.array is not None:
            return bool(np.isfinite(other.data.array).all())
        return isinstance(other, Number) and bool(np.isfinite(other.value))
    return term is nest.start


def _add(writer: Writer, nest: Nest, total: Cell, terms: Sequence[Node]) -> None:
    value: Node = total
    for term in terms:
        if not _changes_nothing(nest, term):
            value = _combined(nest, value, term)
    if value is not total:
        writer.store(total, value)


def _write_along(writer: Writer, nest: Nest) -> None:
    """Each lane sums a part of the terms, and the lanes are added up at the end."""
    *outer, last = nest.over
    width = writer.unit.lanes
    if any(last in each.axes for each in conditions_in(nest.term)):
        width = 1
    while width > (last.extent.number or width):
        width //= 2
    chains = _CHAINS if last.extent.usual >= 2 * _CHAINS * width else 1
    chains = writer.pick(
        "chains", chains, (n for n in (1, 2, 4, 8) if n * width <= last.extent.usual)
    )
    for point in loops.shared_points(writer, nest.axes, nest.operations):
        sums, rest = (writer.scratch(size, nest.term.dtype) for size in (chains * width, 1))
        parts = [sums[place] for place in loops.in_vectors(ZERO, chains * width, width)]
        for part in (*parts, rest[0]):
            writer.store(part, nest.start)
        for inner in loops.points(writer, outer):
            for start, count in loops.steps(writer, last.extent, chains * width, width, 1):
                totals = parts if count >= width else [rest[0]]
                for total, place in zip(
                    totals, loops.in_vectors(start, count, width), strict=False
                ):
                    _add(
                        writer, nest, total, [at_point(nest.term, {**point, **inner, last: place})]
                    )
        whole = _halved(writer, nest, sums, chains * width)
        writer.store(*nest.result(point, binary(nest.combine, whole, rest[0])))


def _halved(writer: Writer, nest: Nest, sums: Tensor, count: int) -> Node:
    """All of them combined, by adding one half to the other again and again."""
    while count > 1:
        count //= 2
        halves = writer.scratch(count, sums.dtype)
        for place in loops.in_vectors(ZERO, count, writer.unit.lanes):
            writer.store(halves[place], binary(nest.combine, sums[place], sums[place + count]))
        sums = halves
    return sums[0]


def _write_across(writer: Writer, nest: Nest) -> None:
    """Each lane has an output of its own. A tile has several vectors in each of several rows."""
    *outer, last = nest.axes
    unit, conditions = writer.unit, conditions_in(nest.term)
    width = 1 if any(last in each.axes for each in conditions) else unit.lanes
    cells = cells_in(nest.term)
    rows = outer.pop() if outer and any(_is_reused(c, outer[-1]) for c in cells) else Axis(1)
    most = unit.registers // 2
    per_row = max(1, most // 4) if rows.extent is not ONE else min(most, 8)
    needed = -(-last.extent.usual // width)
    options = (min(n, needed) for n in (1, 2, 3, 4, 6, 8))
    per_row = writer.pick("tile_vectors", min(per_row, needed), options)
    height, span = max(min(most // per_row, 8), 1), per_row * width
    if rows.extent is not ONE:
        tallest = min((unit.registers - 2) // per_row, rows.extent.usual)
        height = writer.pick("tile_rows", height, range(1, min(tallest, 14) + 1))
    # Without other loops, threads share the last axis.
    pieces = Axis(1 if outer or last.extent.usual < 8 * span else last.extent.in_steps_of(span))
    for point in loops.shared_points(writer, [*outer, pieces], nest.operations):
        start = point[pieces] * span
        extent = last.extent if pieces.extent is ONE else least(last.extent - start, span)
        spans = [span] if extent.number else [span, width]
        for tile in _tiles_of_rows(writer, nest, rows, height):
            for first, count in loops.steps(writer, extent, *spans):
                places = loops.in_vectors(start + first, count, width)
                ys = (tile.start + y for y in range(tile.height))
                points = [{**point, rows: y, last: x} for y in ys for x in places]
                _write_tile(writer, tile.nest, points)


def _is_reused(cell: Cell, axis: Axis) -> bool:
    """Whether neighbours along the axis read the same weights, or windows that may overlap."""
    return axis not in cell.axes or len(cell.axes) > 2


class _ReductionTile(NamedTuple):
    nest: Nest
    start: Index
    height: int


def _tiles_of_rows(writer: Writer, nest: Nest, rows: Axis, height: int) -> Iterator[_ReductionTile]:
    """Tiles at a padded border are written apart, so that the others test nothing."""
    edges = [each for each in conditions_in(nest.term) if rows in each.axes]
    inside = nest.assuming(edges, True)

    def is_inside(start: Index) -> Node:
        row = Axis(height)
        tests = [at_point(edge, {rows: start + row.index}) for edge in edges]
        return hold_throughout([holds(rows.extent - start - height), *tests], [row, *nest.over])

    if (extent := rows.extent.number) is None:
        with writer.loop(rows.extent.in_steps_of(height)) as step:
            start = step * height
            for truth in writer.cases(is_inside(start)):
                if truth:
                    yield _ReductionTile(inside, start, height)
                else:
                    with writer.loop(least(rows.extent - start, height)) as row:
                        yield _ReductionTile(nest, start + row, 1)
        return
    height = -(-extent // -(-extent // height))
    whole = extent // height
    plain = [i for i in range(whole) if is_inside(Index.of(i * height)) is TRUE]
    first, end = (plain[0], plain[-1] + 1) if plain else (whole, whole)
    if len(plain) != end - first:
        first = end = whole
    for begin, stop, own in ((0, first, nest), (first, end, inside), (end, whole, nest)):
        if stop > begin:
            with writer.loop(stop - begin) as step:
                yield _ReductionTile(own, (step + begin) * height, height)
    if extent % height:
        yield _ReductionTile(nest, Index.of(whole * height), extent % height)


def _write_tile(writer: Writer, nest: Nest, points: list[Point]) -> None:
    *outer, window = nest.over
    if (window.extent.number or 2**31) > _WIDEST_WINDOW:
        outer, window = [*outer, window], Axis(1)
    widths = [width_of(point[nest.axes[-1]]) for point in points]
    totals = [writer.scratch(width, nest.term.dtype)[lanes(width)] for width in widths]
    for total in totals:
        writer.store(total, nest.start)
    for inner in loops.points(writer, outer):
        taps = [{**inner, window: Index.of(tap)} for tap in range(window.extent.usual)]
        terms = [[at_point(nest.term, point | tap) for tap in taps] for point in points]
        _add_terms(writer, nest, totals, terms)
    for point, total in zip(points, totals, strict=True):
        writer.store(*nest.result(point, total))


def _add_terms(writer: Writer, nest: Nest, totals: list[Cell], terms: list[list[Node]]) -> None:
    """A condition that all terms have, such as that a row is no padding, is tested once."""
    every = [conditions_in(term) for row in terms for term in row]
    every = [conditions for conditions in every if conditions]
    common = [c for c in every[0] if all(c in others for others in every)] if every else []
    if not common:
        for total, row in zip(totals, terms, strict=True):
            _add(writer, nest, total, row)
        return
    for truth in writer.cases(common[0]):
        known = {common[0]: TRUE if truth else FALSE}
        _add_terms(writer, nest, totals, [[replaced(t, known) for t in row] for row in terms])
