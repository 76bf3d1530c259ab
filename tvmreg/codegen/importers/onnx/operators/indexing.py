"""Reading and writing at the places that a tensor of indices names."""

from collections.abc import Callable, Sequence
from typing import Any

from tvmreg.base.arrays import Array
from tvmreg.codegen.importers.emitting import arithmetic, shaping, sizes, values
from tvmreg.codegen.importers.emitting.function import Unfit, tirx
from tvmreg.codegen.importers.emitting.loops import Loops, Memory, in_steps
from tvmreg.codegen.importers.emitting.shaping import axis_in, replaced
from tvmreg.codegen.importers.emitting.sizes import Size
from tvmreg.codegen.importers.emitting.values import Scalar, Value, compute
from tvmreg.codegen.importers.onnx.operators.table import among, converts

_COMBINATIONS: dict[str, Callable[[Scalar, Scalar], Scalar]] = {
    "none": lambda old, new: new,
    "add": lambda old, new: tirx.Or(old, new) if values.dtype_of(old) == "bool" else old + new,
    "mean": lambda old, new: old + new,
    "mul": lambda old, new: tirx.And(old, new) if values.dtype_of(old) == "bool" else old * new,
    "max": tirx.max,
    "min": tirx.min,
}


def _place(indices: Value, at: Sequence[Scalar], size: Size) -> Scalar:
    """A negative index counts from the end."""
    index = indices[list(at)].astype("int64")
    if indices.array is not None and (indices.array >= 0).all():
        return index
    return tirx.Select(index < 0, index + size, index)


def _require_inside(indices: Value, extents: Sequence[Size]) -> None:
    """With several extents, the last axis has an index for each."""
    if "int" not in indices.dtype:
        raise Unfit(f"its indices must be integers, not {indices}")
    if indices.known is None:
        # A kernel that meets a bad index reads at 0 instead, before it raises the error.
        places, count = (sizes.as_tir(sizes.product(each)) for each in (extents, indices.shape))
        sizes.require(tirx.any(places > 0, count < 1), "it has indices for an empty axis")
    elif indices.known.size:
        for column, size in zip(indices.known.reshape(-1, len(extents)).T, extents, strict=True):
            for index in _extremes(column):
                shown = sizes.text_of(index), sizes.text_of(size)
                complaint = "the index {} is outside an axis of {}".format(*shown)
                sizes.require(index < size, complaint)
                sizes.require(-index <= size, complaint)


def _extremes(known: Array) -> list[Size]:
    """The least and the greatest of its elements, or all where open sizes are among them."""
    if known.dtype != object:
        return [int(known.min()), int(known.max())]
    return [sizes.plain(values.number(each, "int64")) for each in known.flat]


def _stored(x: Value, indices: Value) -> Value:
    """A kernel checks an index only where it reads a tensor."""
    return values.emitted(x.expr) if values.is_inlined(x) and indices.known is None else x


def up_to(counts: Value, most: Size, what: str) -> Value:
    """Lengths or offsets, which must lie between 0 and `most`."""
    if counts.known is None:
        table = _stored(compute([most + 1], lambda i: i, "range"), counts)
        return compute(counts.shape, lambda *i: table[counts[i].astype("int64")], "checked")
    for count in _extremes(counts.known) if counts.known.size else ():
        complaint = f"{what} {sizes.text_of(count)} is not between 0 and {sizes.text_of(most)}"
        sizes.require(count >= 0, complaint)
        sizes.require(count <= most, complaint)
    return counts


@converts("Gather")
def gather(x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = axis_in(axis, x.rank)
    end, x = axis + indices.rank, _stored(x, indices)
    _require_inside(indices, [x.shape[axis]])

    def element(*i: Scalar) -> Scalar:
        return x[[*i[:axis], _place(indices, i[axis:end], x.shape[axis]), *i[end:]]]

    return compute(replaced(x.shape, axis, *indices.shape), element, "take")


def _require_within(indices: Value, x: Value, axis: int) -> None:
    complaint = f"its indices {indices} do not fit {x}"
    sizes.require(indices.rank == x.rank, complaint)
    for own, size in zip(replaced(indices.shape, axis), replaced(x.shape, axis), strict=True):
        sizes.require(own <= size, complaint)
    _require_inside(indices, [x.shape[axis]])


@converts("GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int) -> Value:
    axis, x = axis_in(axis, x.rank), _stored(x, indices)
    _require_within(indices, x, axis)
    return compute(
        indices.shape,
        lambda *i: x[replaced(i, axis, _place(indices, i, x.shape[axis]))],
        "gather_elements",
    )


def _depth_of(indices: Value, x: Value, start: int) -> int:
    depth = sizes.number(indices.shape[-1], "the last size of its indices") if indices.rank else -1
    if not 0 <= depth <= x.rank - start:
        raise Unfit(f"its indices {indices} do not fit {x}")
    _require_inside(indices, x.shape[start : start + depth])
    return depth


@converts("GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    depth, b, lead = _depth_of(indices, x, batch_dims), batch_dims, indices.rank - 1
    x, indices = _stored(x, indices), shaping.fitted(indices, [*x.shape[:b], *indices.shape[b:]])

    def element(*i: Scalar) -> Scalar:
        places = [_place(indices, [*i[:lead], k], x.shape[b + k]) for k in range(depth)]
        return x[[*i[:b], *places, *i[lead:]]]

    return compute([*indices.shape[:-1], *x.shape[b + depth :]], element, "gather_nd")


def scattered(
    x: Value,
    updates: Value,
    target: Callable[[list[Scalar]], list[Scalar]],
    reduction: str = "none",
) -> Value:
    """`target` gives the place in `x` for a place in `updates`. They are applied in order."""
    combine = _COMBINATIONS[among("reduction", reduction, _COMBINATIONS)]
    shaping.same_type(x, updates)

    def write(loops: Loops, _: Scalar, result: Memory) -> None:
        with loops.over_all(x.shape) as i:
            result[i] = x[i]
        with loops.over_all(updates.shape) as i:
            place = [loops.kept(sizes.as_tir(index)) for index in target(i)]
            # An index that is out of range must not write into other memory.
            inside = [test for p, n in zip(place, x.shape, strict=True) for test in (p >= 0, p < n)]
            old = loops.kept(result[place])
            with loops.when(tirx.all(tirx.const(True), *inside)):
                result[place] = combine(old, updates[i])

    (result,) = in_steps(1, [(x.shape, x.dtype)], write, "scatter")
    if reduction != "mean":
        return result
    ones = (shaping.filled(each.shape, 1, "int64") for each in (x, updates))
    counts = scattered(*ones, target, "add")  # type: ignore[call-arg, arg-type]
    divide: Any = tirx.div if x.is_float else tirx.floordiv
    return arithmetic.each(lambda v, n: divide(v, n.astype(x.dtype)), result, counts, name="mean")


def _exactly(x: Value, updates: Value, target: Any, reduction: str) -> Value:
    """A mean's sum may not fit the tensor's own type."""
    dtype = (
        x.dtype
        if reduction != "mean"
        else "int64"
        if "int" in x.dtype
        else arithmetic.widened(x).dtype
    )
    wide = [arithmetic.converted(each, dtype) for each in (x, updates)]
    return arithmetic.converted(scattered(wide[0], wide[1], target, reduction), x.dtype)


@converts("ScatterElements", "Scatter")
def scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int, reduction: str = "none"
) -> Value:
    axis = axis_in(axis, x.rank)
    _require_within(indices, x, axis)

    def target(i: list[Scalar]) -> list[Scalar]:
        return replaced(i, axis, _place(indices, i, x.shape[axis]))

    return _exactly(x, shaping.fitted(updates, indices.shape), target, reduction)


@converts("ScatterND")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    depth, lead = _depth_of(indices, x, 0), indices.rank - 1

    def target(i: list[Scalar]) -> list[Scalar]:
        return [*(_place(indices, [*i[:lead], k], x.shape[k]) for k in range(depth)), *i[lead:]]

    updates = shaping.fitted(updates, [*indices.shape[:-1], *x.shape[depth:]])
    return _exactly(x, updates, target, reduction)


@converts("TensorScatter")
def scatter_into_cache(
    cache: Value, update: Value, starts: Value | None = None, *, axis: int, mode: str
) -> Value:
    axis, is_ring = (
        axis_in(axis, cache.rank),
        among("mode", mode, ("linear", "circular")) != "linear",
    )
    length = update.shape[axis]
    update = shaping.fitted(update, replaced(cache.shape, axis, length))
    starts = starts and shaping.fitted(starts, cache.shape[:1])
    sizes.require(length <= cache.shape[axis], f"{update} is longer than its cache")
    if starts and not is_ring:
        starts = up_to(starts, cache.shape[axis] - length, "the start")

    def element(*i: Scalar) -> Scalar:
        offset = i[axis] - starts[i[0]] if starts else i[axis]
        offset = offset % cache.shape[axis] if is_ring else offset
        is_new = tirx.all(offset >= 0, offset < length)
        return tirx.if_then_else(is_new, update[replaced(i, axis, offset)], cache[i])

    return compute(cache.shape, element, "scatter_into_cache")


@converts("OneHot")
def one_hot(indices: Value, depth: Value, choices: Value, *, axis: int) -> Value:
    axis, count = axis_in(axis, indices.rank + 1), sizes.as_extent(arithmetic.size_in(depth))
    choices, indices = shaping.reshape(choices, [2]), arithmetic.converted(indices, "int64")

    def element(*i: Scalar) -> Scalar:
        is_hot = tirx.EQ(_place(indices, replaced(i, axis), count), i[axis])
        return tirx.Select(is_hot, choices[1], choices[0])

    return compute([*indices.shape[:axis], count, *indices.shape[axis:]], element, "one_hot")
