"""Loops over axes, as generators. What the caller writes for an item is the loop's body."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from tvmreg.codegen.choices import THREADS
from tvmreg.codegen.schedules.formulas.indices import (
    ONE,
    ZERO,
    Axis,
    Index,
    OpenSize,
    least,
    unflattened,
    volume,
    with_sizes,
)
from tvmreg.codegen.schedules.formulas.nodes import Node, walk
from tvmreg.codegen.schedules.formulas.values import FALSE, TRUE, holds
from tvmreg.codegen.schedules.kernels.expressions import lanes
from tvmreg.codegen.schedules.kernels.writer import Writer

Point = dict[Axis, Index]

# Waking the threads and waiting for them takes as long as some thousand vector instructions.
_WORTH_THREADS = 40_000
# TVM gives each thread an equal run of tasks, and many numbers of threads divide this one.
_TASKS = 192
_LONG_CHAIN, AT_ONCE = 16, 4


def points(writer: Writer, axes: Sequence[Axis]) -> Iterator[Point]:
    with ExitStack() as loops:
        yield {axis: loops.enter_context(writer.loop(axis.extent)) for axis in axes}


def shared_points(writer: Writer, axes: Sequence[Axis], operations: Index) -> Iterator[Point]:
    """Threads share them if there are enough `operations` on single values in all.

    Where that depends on an open size, the body is written for both cases.
    """
    if not writer.may_share or volume(axes) is ONE:
        is_large: Node = FALSE
    else:
        surplus = operations - _WORTH_THREADS * writer.unit.lanes
        sizes = {node: 1 for node in walk(surplus) if isinstance(node, OpenSize)}
        is_large = TRUE if with_sizes(surplus, sizes).is_natural else holds(surplus)
        if surplus.number is not None:
            is_large = TRUE if writer.pick(THREADS, int(is_large is TRUE), [0, 1]) else FALSE
    for with_threads in writer.cases(is_large):
        yield from (_in_threads if with_threads else points)(writer, axes)


def _in_threads(writer: Writer, axes: Sequence[Axis]) -> Iterator[Point]:
    depth = 1
    while depth < len(axes) and (volume(axes[:depth]).number or 0) < _TASKS:
        depth += 1
    count = volume(axes[:depth])
    tasks = least(count, _TASKS)
    with writer.parallel_loop(tasks) as task, ExitStack() as loops:
        if tasks is not count:
            part = task * count // tasks, (task + 1) * count // tasks
            task = loops.enter_context(writer.loop(count, part))
        outer = unflattened(task, axes[:depth])
        outer = {axis: writer.pinned(index, axis.extent) for axis, index in outer.items()}
        for inner in points(writer, axes[depth:]):
            yield outer | inner


def steps(writer: Writer, extent: Index, *lengths: int) -> Iterator[tuple[Index, int]]:
    """The start and the length of whole steps, of each length in turn, and then of the rest.

    The rest of an open extent comes one by one.
    """
    start = ZERO
    for length in (*lengths, 1) if extent.number is None else lengths:
        if (whole := extent // length) is not ZERO:
            with writer.loop(whole) as count:
                yield start + count * length, length
        start, extent = start + whole * length, extent % length
    if extent.number:
        yield start, extent.number


def vectors(writer: Writer, extent: Index, start: Index = ZERO, cost: int = 0) -> Iterator[Index]:
    """Work of a high `cost` is done on several registers at once, so that none waits for itself."""
    width = writer.unit.lanes
    at_once = AT_ONCE if cost >= _LONG_CHAIN and width > 1 else 1
    if cost and width > 1:
        at_once = writer.pick("registers_at_once", at_once, [1, 2, AT_ONCE])
    widths = [at_once * width, width] if at_once > 1 else [width]
    for first, count in steps(writer, extent, *widths):
        yield from in_vectors(start + first, count, widths[0])


def in_vectors(start: Index, count: int, width: int) -> list[Index]:
    """So many neighbours, in vectors of that width and then in shorter ones.

    Each width is a power of two. With others LLVM 22 can go wrong, as for 3 uint64 on 32-bit x86.
    """
    places = []
    while count:
        own = min(width, 1 << count.bit_length() - 1)
        places.append(start + lanes(own))
        start, count = start + own, count - own
    return places
