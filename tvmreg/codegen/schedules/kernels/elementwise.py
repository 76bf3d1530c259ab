"""Kernels without a reduction: chains of arithmetic, copies, transposes and gathers."""

from collections.abc import Iterator
from itertools import pairwise

from tvmreg.codegen.schedules.formulas.indices import ONE, ZERO, Axis, Index, least, volume
from tvmreg.codegen.schedules.formulas.nodes import at_point
from tvmreg.codegen.schedules.formulas.tensors import cells_in
from tvmreg.codegen.schedules.formulas.values import conditions_in, cost_of
from tvmreg.codegen.schedules.kernels import loops, nests
from tvmreg.codegen.schedules.kernels.loops import Point
from tvmreg.codegen.schedules.kernels.nests import Nest
from tvmreg.codegen.schedules.kernels.writer import Writer

# A long last axis is cut into pieces of this length, so that threads can share it.
_PIECE = 2048
# The floats in a cache line.
LINE = 16
# Each condition that is settled outside the last loop doubles that loop's code at worst.
_MOST_SETTLED = 6


def write(writer: Writer, nest: Nest) -> None:
    nest = nests.merged(nests.with_constants_in_order(nest, nest.axes))
    if not nest.axes:
        writer.store(nest.target, nest.value)
        return
    *outer, last = nest.axes
    if across := _read_across(nest):
        _write_in_blocks(writer, nest, across)
        return
    is_long = (last.extent.number or 2 * _PIECE) >= 2 * _PIECE and volume(outer).usual < LINE
    if is_long and writer.may_share and not conditions_in(nest.value):
        pieces = Axis(last.extent.in_steps_of(_PIECE))
        for point in loops.shared_points(writer, [*outer, pieces], nest.operations):
            start = point[pieces] * _PIECE
            for place in loops.vectors(
                writer, least(last.extent - start, _PIECE), start, cost_of(nest.value)
            ):
                _store(writer, nest, {**point, last: place})
        return
    for point in loops.shared_points(writer, outer, nest.operations):
        _write_row(writer, nest.at(point), last)


def _store(writer: Writer, nest: Nest, point: Point) -> None:
    writer.store(at_point(nest.target, point), at_point(nest.value, point))


def _write_row(writer: Writer, nest: Nest, axis: Axis, depth: int = 0) -> None:
    """Padding and concatenating choose a source once for a row, or for each stretch of it."""
    conditions = conditions_in(nest.value)
    of_the_row = [each for each in conditions if axis not in each.axes]
    if of_the_row and depth < _MOST_SETTLED:
        for truth in writer.cases(of_the_row[0]):
            _write_row(writer, nest.assuming(of_the_row[:1], truth), axis, depth + 1)
        return
    for start, extent in _stretches(nest, axis):
        part = Axis(extent)
        stretch = nest.with_axes([axis], [part], start + part.index)
        if any(part in each.axes for each in conditions_in(stretch.value)):
            for point in loops.points(writer, [part]):
                _store(writer, stretch, point)
        else:
            for place in loops.vectors(writer, extent, cost=cost_of(stretch.value)):
                _store(writer, stretch, {part: place})


def _stretches(nest: Nest, axis: Axis) -> Iterator[tuple[Index, Index]]:
    """The start and the length of each, between the places where a condition changes."""
    edges = {ZERO, axis.extent}
    for condition in conditions_in(nest.value):
        stride, rest = condition.index.stride(axis), at_point(condition.index, {axis: ZERO})
        if stride and stride.number and not rest.axes:
            step = abs(stride.number)
            edges.add((rest * -1).in_steps_of(step) if stride.number > 0 else rest // step + 1)
    # An edge counts only if its place among the others is sure.
    kept = [ZERO]
    for edge in sorted(edges - {ZERO, axis.extent}, key=lambda edge: (edge.usual, edge.rank)):
        if (edge - kept[-1]).is_natural and (axis.extent - edge).is_natural:
            kept.append(edge)
    for start, end in pairwise([*kept, axis.extent]):
        yield start, end - start


def _read_across(nest: Nest) -> Axis | None:
    """In a transpose, the axis along which the source lies in memory."""
    *outer, last = nest.axes
    for cell in [] if conditions_in(nest.value) else cells_in(nest.value):
        if (nests.step_of(cell, last) or 0) >= LINE:
            return next((axis for axis in outer if cell.offset.stride(axis) is ONE), None)
    return None


def _write_in_blocks(writer: Writer, nest: Nest, across: Axis) -> None:
    """All of each cache line of the source is used while it is at hand."""
    *outer, last = nest.axes
    blocks = Axis(across.extent.in_steps_of(LINE))
    outer = [blocks if axis is across else axis for axis in outer]
    for point in loops.shared_points(writer, outer, nest.operations * writer.unit.lanes):
        start = point[blocks] * LINE
        for first, count in loops.steps(writer, last.extent, LINE):
            with writer.loop(least(across.extent - start, LINE)) as row:
                for place in loops.in_vectors(first, count, writer.unit.lanes):
                    _store(writer, nest, {**point, across: start + row, last: place})
