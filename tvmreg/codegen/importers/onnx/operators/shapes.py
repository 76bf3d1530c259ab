"""Operators that make tensors, or only move their elements."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmreg.codegen.importers.emitting import arithmetic, shaping, sizes, values
from tvmreg.codegen.importers.emitting.arithmetic import numbers_in, of_sizes, size_in, sizes_in
from tvmreg.codegen.importers.emitting.function import LARGEST_SIZE, Unfit, tirx
from tvmreg.codegen.importers.emitting.shaping import axes_in, axis_in, replaced
from tvmreg.codegen.importers.emitting.sizes import Size, choose, least, most
from tvmreg.codegen.importers.emitting.values import Scalar, Value, compute, constant, number
from tvmreg.codegen.importers.onnx.operators.indexing import up_to
from tvmreg.codegen.importers.onnx.operators.table import among, converts
from tvmreg.codegen.importers.onnx.types import dtype_named


@converts("Constant")
def of_attribute(
    *,
    value: Value | None = None,
    sparse_value: Value | None = None,
    value_float: float | None = None,
    value_floats: list[float] | None = None,
    value_int: int | None = None,
    value_ints: list[int] | None = None,
) -> Value:
    typed = (
        (value_float, "float32"),
        (value_floats, "float32"),
        (value_int, "int64"),
        (value_ints, "int64"),
    )
    found = [value, sparse_value, *(constant(*pair) for pair in typed if pair[0] is not None)]
    if not any(found):
        raise Unfit("it has no value")
    return next(filter(None, found))


@converts("Shape")
def shape_of(x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return of_sizes(x.shape[start:end])


@converts("Size")
def size_of(x: Value) -> Value:
    return of_sizes(sizes.product(x.shape))


def _extents(shape: Value) -> list[Size]:
    return list(map(sizes.as_extent, sizes_in(shape)))


@converts("ConstantOfShape")
def of_shape(shape: Value, *, value: Value | None = None) -> Value:
    filling = shaping.reshape(value or constant(0, "float32"), [])
    return compute(_extents(shape), lambda *_: filling[()], "full")


@converts("EyeLike")
def eye(x: Value, *, k: int, dtype: int | None = None) -> Value:
    own = values.supported(dtype_named(dtype) if dtype else x.dtype)
    return compute(
        shaping.of_rank(x, 2).shape, lambda i, j: values.cast(tirx.EQ(i + k, j), own), "eye"
    )


@converts("Range", wide=True)
def arange(start: Value, limit: Value, delta: Value, *, stash_type: int = 1) -> Value:
    """Short floats are counted in float32, whatever `stash_type` allows."""
    start, limit, delta = (shaping.reshape(x, []) for x in (start, limit, delta))
    if start.is_float:
        wide = (
            arithmetic.converted(x, "float64") for x in (arithmetic.subtract(limit, start), delta)
        )
        count = size_in(arithmetic.each(lambda a, b: tirx.ceil(a / b), *wide, name="range"))
    else:
        ends = [arithmetic.converted(x, "int64") for x in (limit, start)]
        span, step = size_in(arithmetic.subtract(*ends)), size_in(delta)
        sizes.require(
            step != 0 if sizes.is_number(step) else tirx.NE(step, sizes.as_tir(0)), "its delta is 0"
        )
        count = sizes.ceiling(choose(step > 0, span, -span), most(most(step, -step), 1))
    shape = [sizes.as_extent(most(count, 0))]
    return compute(shape, lambda i: start[()] + i.astype(start.dtype) * delta[()], "range")


@converts("Reshape")
def reshape(x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    wanted = sizes_in(shape)
    for place, size in enumerate(wanted):
        sizes.require(size >= -1, f"its shape has the size {sizes.text_of(size)}")
        # What is worked out from other sizes does not mean the 0 or the -1 of ONNX.
        is_code = sizes.is_number(size) or sizes.has_choices(size) or sizes.is_read(size)
        sizes.require(is_code or size >= 0, "a size of its result is negative")
        if not allowzero and is_code:
            if place < x.rank:
                wanted[place] = choose(sizes.equal(size, 0), x.shape[place], size)
            elif sizes.is_zero(size):
                raise Unfit(f"its shape copies the size {place}, which {x} lacks")
    if sum(sizes.holds(size < 0) for size in wanted) > 1:
        raise Unfit("its shape has -1 more than once")
    rest = sizes.quotient(x.shape, [choose(size < 0, 1, size) for size in wanted])
    return shaping.reshape(x, [sizes.as_extent(choose(size < 0, rest, size)) for size in wanted])


@converts("Flatten")
def flatten(x: Value, *, axis: int) -> Value:
    axis = axis if axis == x.rank else axis_in(axis, x.rank)
    return shaping.reshape(x, [sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])])


@converts("Squeeze")
def squeeze(x: Value, axes: Value | None = None) -> Value:
    listed = axes_in(numbers_in(axes, "its axes"), x.rank) if axes else []
    if not listed:
        # The result's rank must be known. So an open size stays, and the library refuses 1 there.
        for size in x.shape:
            if not sizes.is_number(size):
                sizes.require(
                    tirx.NE(size, sizes.as_tir(1)), "it has no axes, so no open size may be 1"
                )
        listed = [axis for axis, size in enumerate(x.shape) if sizes.is_one(size)]
    for axis in listed:
        sizes.require(sizes.equal(x.shape[axis], 1), f"the axis {axis} of {x} must have the size 1")
    return shaping.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in listed])


@converts("Unsqueeze")
def unsqueeze(x: Value, axes: Value) -> Value:
    listed, shape = numbers_in(axes, "its axes"), list(x.shape)
    for axis in sorted(axes_in(listed, x.rank + len(listed))):
        shape.insert(axis, 1)
    return shaping.reshape(x, shape)


@converts("Transpose")
def transpose(x: Value, *, perm: list[int] | None = None) -> Value:
    axes = axes_in(perm, x.rank) if perm else list(range(x.rank))[::-1]
    if len(axes) != x.rank:
        raise Unfit(f"its perm {perm} does not fit {x}")
    return shaping.transpose(x, *axes)


@converts("Concat")
def concat(first: Value, *others: Value, axis: int = 1) -> Value:
    return shaping.concat([first, *others], axis)


@converts("Expand")
def expand(x: Value, shape: Value) -> Value:
    return shaping.expanded(x, shaping.common_shape(x.shape, _extents(shape)))


@converts("Tile")
def tile(x: Value, repeats: Value) -> Value:
    counts = _extents(repeats)
    if len(counts) != x.rank:
        raise Unfit(f"it has {len(counts)} repeats for {x}")

    def element(*i: Scalar) -> Scalar:
        return x[
            [
                k if sizes.is_one(c) else k % most(n, 1)
                for k, c, n in zip(i, counts, x.shape, strict=True)
            ]
        ]

    shape = [sizes.settled(n * count) for n, count in zip(x.shape, counts, strict=True)]
    return compute(shape, element, "tile")


def _within(index: Size, size: Size, low: Size, high: Size) -> Size:
    if sizes.is_number(index) and abs(index) >= LARGEST_SIZE:
        return high if index > 0 else least(low, high)
    return least(most(choose(index < 0, index + size, index), low), high)


@converts("Slice")
def slice_(
    x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    first, last = sizes_in(starts), sizes_in(ends)
    listed = axes_in(numbers_in(axes, "its axes") if axes else range(len(first)), x.rank)
    strides = sizes_in(steps) if steps else [1] * len(first)
    if len({len(first), len(last), len(listed), len(strides)}) > 1:
        raise Unfit("its starts, ends, axes and steps differ in length")
    for axis, start, end, step in zip(listed, first, last, strides, strict=True):
        n, step = x.shape[axis], least(most(step, -LARGEST_SIZE), LARGEST_SIZE)
        sizes.require(sizes.either(step > 0, step < 0), "one of its steps is 0")
        back = choose(step < 0, 1, 0)
        start, end = _within(start, n, 0, n - back), _within(end, n, -back, n - back)
        span = choose(step < 0, start - end, end - start)
        count = most(sizes.ceiling(span, most(most(step, -step), 1)), 0)
        x = shaping.part(x, axis, start, _unless_empty(count, n), step)
    return x


def _unless_empty(count: Size, size: Size) -> Size:
    """The first or last element of an input's open axis is one element, which others broadcast."""
    if sizes.is_one(sizes.for_inputs_with_elements(count)):
        sizes.require(sizes.equal(count, 1), f"it takes one element of {sizes.text_of(size)}")
        return 1
    return sizes.as_extent(count)


@converts("Split")
def split(
    x: Value,
    split: Value | None = None,
    *,
    axis: int = 0,
    num_outputs: int = 0,
    wanted: Sequence[bool],
) -> tuple[Value, ...]:
    axis, count = axis_in(axis, x.rank), num_outputs or len(wanted)
    lengths = _extents(split) if split else []
    if not lengths:
        each = sizes.ceiling(x.shape[axis], count)
        if not num_outputs:
            sizes.require(
                sizes.equal(each * count, x.shape[axis]), f"{x} has no {count} equal parts"
            )
        lengths = [each] * (count - 1)
        lengths.append(sizes.as_extent(x.shape[axis] - each * (count - 1)) if num_outputs else each)
    if len(lengths) != len(wanted):
        raise Unfit(f"it has {len(wanted)} outputs for {len(lengths)} parts")
    return tuple(parts_of(x, axis, lengths))


def parts_of(x: Value, axis: int, lengths: Sequence[Size]) -> list[Value]:
    sizes.require(sizes.equal(sum(lengths), x.shape[axis]), f"its parts do not add up to {x}")
    starts = map(sizes.settled, itertools.accumulate([0, *lengths]))
    return [shaping.part(x, axis, start, n) for start, n in zip(starts, lengths, strict=False)]


@converts("Pad")
def pad(
    x: Value, pads: Value, value: Value | None = None, axes: Value | None = None, *, mode: str
) -> Value:
    amounts = sizes_in(pads)
    listed = axes_in(numbers_in(axes, "its axes") if axes else range(x.rank), x.rank)
    if len(amounts) != 2 * len(listed):
        raise Unfit(f"it has {len(amounts)} pads for {len(listed)} axes")
    before: list[Size] = [0] * x.rank
    after = list(before)
    for place, axis in enumerate(listed):
        before[axis], after[axis] = amounts[place], amounts[len(listed) + place]
    if among("mode", mode, ("constant", "reflect", "edge", "wrap")) == "constant":
        is_given = value and not any(map(sizes.is_zero, value.shape))
        filling = (
            arithmetic.converted(shaping.reshape(value, []), x.dtype) if value and is_given else 0
        )
        return shaping.padded(x, before, after, filling)
    x = shaping.padded(x, [least(n, 0) for n in before], [least(n, 0) for n in after], 0)
    for axis in listed:
        x = _padded_from_itself(x, axis, most(before[axis], 0), most(after[axis], 0), mode)
    return x


def _padded_from_itself(x: Value, axis: int, before: Size, after: Size, mode: str) -> Value:
    if sizes.is_zero(before) and sizes.is_zero(after):
        return x
    n = x.shape[axis]
    sizes.require(
        sizes.either(n > 0, sizes.equal(before + after, 0)), f"{x} has nothing to pad with"
    )

    def source(index: Scalar) -> Scalar:
        if mode == "edge":
            return tirx.max(tirx.min(index - before, n - 1), 0)
        return (index - before) % most(n, 1) if mode == "wrap" else mirrored(index - before, n)

    return shaping.along(x, axis, sizes.as_extent(n + before + after), source, "pad")


def mirrored(index: Scalar, size: Size) -> Scalar:
    """Reflected at the first and the last element, which are not repeated."""
    period = most(2 * size - 2, 1)
    return tirx.min(index % period, period - index % period)


def _blocks(mode: str) -> bool:
    """Whether a block's place comes before the channel."""
    return among("mode", mode, ("DCR", "CRD")) == "DCR"


@converts("DepthToSpace")
def depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    (batch, depth, height, width), b = shaping.of_rank(x, 4).shape, blocksize
    sizes.require(sizes.equal(depth % (b * b), 0), f"{x} has no whole blocks of {b}")
    channels = sizes.settled(depth // (b * b))

    def element(n: Scalar, c: Scalar, h: Scalar, w: Scalar) -> Scalar:
        place = h % b * b + w % b
        return x[n, place * channels + c if _blocks(mode) else c * b * b + place, h // b, w // b]

    shape = [batch, channels, sizes.settled(height * b), sizes.settled(width * b)]
    return compute(shape, element, "depth_to_space")


@converts("SpaceToDepth")
def space_to_depth(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    (batch, channels, height, width), b = shaping.of_rank(x, 4).shape, blocksize
    sizes.require(sizes.equal(height % b + width % b, 0), f"{x} has no whole blocks of {b}")

    def element(n: Scalar, d: Scalar, h: Scalar, w: Scalar) -> Scalar:
        place, c = (d // channels, d % channels) if _blocks(mode) else (d % (b * b), d // (b * b))
        return x[n, c, h * b + place // b, w * b + place % b]

    shape = [batch, *map(sizes.settled, (channels * b * b, height // b, width // b))]
    return compute(shape, element, "space_to_depth")


@converts("Trilu")
def triangle(x: Value, k: Value | None = None, *, upper: int) -> Value:
    if x.rank < 2:
        raise Unfit(f"{x} has no matrices")
    diagonal = shaping.reshape(k or constant(np.int64(0)), [])

    def element(*i: Any) -> Scalar:
        offset = i[-1] - i[-2]
        is_kept = offset >= diagonal[()] if upper else offset <= diagonal[()]
        return tirx.Select(is_kept, x[i], number(0, x.dtype))

    return compute(x.shape, element, "trilu")


@converts("ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, batch_axis: int, time_axis: int) -> Value:
    batch, time = axes_in([batch_axis, time_axis], x.rank)
    lengths = up_to(shaping.fitted(lengths, [x.shape[batch]]), x.shape[time], "the length")

    def element(*i: Scalar) -> Scalar:
        length = lengths[i[batch]]
        return x[replaced(i, time, tirx.Select(i[time] < length, length - 1 - i[time], i[time]))]

    return compute(x.shape, element, "reverse_sequence")
