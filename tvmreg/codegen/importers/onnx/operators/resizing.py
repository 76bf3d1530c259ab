"""Resize, one axis after another. Coordinates are float32, as in onnxruntime and PyTorch."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tvmreg.codegen.importers.emitting import arithmetic, shaping, sizes, values
from tvmreg.codegen.importers.emitting.arithmetic import converted, each
from tvmreg.codegen.importers.emitting.function import Unfit, tirx
from tvmreg.codegen.importers.emitting.shaping import replaced
from tvmreg.codegen.importers.emitting.sizes import Size
from tvmreg.codegen.importers.emitting.values import Scalar, Value, compute, constant, number
from tvmreg.codegen.importers.onnx.operators.table import among, converts

_FLOAT = "float32"
_TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
)
_ROUNDINGS: dict[str, Callable[[Scalar], Scalar]] = {
    "round_prefer_floor": lambda x: tirx.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: tirx.floor(x + 0.5),
    "floor": tirx.floor,
    "ceil": tirx.ceil,
}
# With a whole scale, these repeat each element so often.
_REPEATING = {
    ("asymmetric", "floor"),
    *((t, r) for t in _TRANSFORMS[:3] for r in ("round_prefer_floor", "round_prefer_ceil")),
}


def _float(size: Size) -> Scalar:
    return number(sizes.plain(size), _FLOAT)


def cubic_weight(distance: Scalar, a: float) -> Scalar:
    x = tirx.abs(distance)
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return tirx.Select(x <= 1, near, tirx.Select(x < 2, far, number(0, values.dtype_of(x))))


class _ResizedAxis(NamedTuple):
    """`scale` has rank 0. `crop` has the start and the end, as shares of the axis."""

    axis: int
    length: Size
    count: Size
    scale: Value
    transform: str
    crop: tuple[Value, Value]

    def sources(self) -> Value:
        """Where each element of the result lies in the input."""
        return compute([self.count], self.source, "resize_sources")

    def source(self, index: Scalar) -> Scalar:
        x, scale, length = index.astype(_FLOAT), self.scale[()], _float(self.length)
        steps, is_lone = _float(sizes.most(self.count - 1, 1)), sizes.as_tir(self.count) < 2
        centered = (x + 0.5) / scale - 0.5
        if self.transform == "half_pixel_symmetric":
            return length / 2 * (1 - _float(self.count) / (scale * length)) + centered
        if self.transform == "pytorch_half_pixel":
            return tirx.Select(is_lone, _float(0), centered)
        if self.transform == "align_corners":
            return x * (length - 1) / steps
        if self.transform == "tf_crop_and_resize":
            start, end = (each[()] for each in self.crop)
            spread = start * (length - 1) + x * (end - start) * (length - 1) / steps
            return tirx.Select(is_lone, 0.5 * (start + end) * (length - 1), spread)
        others = {"asymmetric": x / scale, "tf_half_pixel_for_nn": (x + 0.5) / scale}
        return others.get(self.transform, centered)

    @property
    def whole_scale(self) -> int:
        """0 unless the scale is known to be a whole number."""
        scale = self.scale.array
        is_whole = scale is not None and scale >= 1 and scale % 1 == 0
        factor = int(scale) if scale is not None and is_whole else 0
        return factor if sizes.holds(sizes.equal(self.count, self.length * factor)) else 0

    def inside(self, place: Scalar) -> Scalar:
        return tirx.max(tirx.min(place, self.length - 1), 0)


@converts("Resize")
def resize(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    counts: Value | None = None,
    *,
    mode: str,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str = "",
    opset: int,
) -> Value:
    if opset < 11:
        roi, scales = None, roi
    roi, scales, counts = (
        v if v and not any(map(sizes.is_zero, v.shape)) else None for v in (roi, scales, counts)
    )
    listed = shaping.axes_in(axes or range(x.rank), x.rank)
    lengths = [x.shape[axis] for axis in listed]
    transform = among("coordinate_transformation_mode", coordinate_transformation_mode, _TRANSFORMS)
    if scales and not counts:
        factors, wanted = _from_scales(lengths, shaping.fitted(scales, [len(listed)]))
    elif counts and not scales:
        given = arithmetic.sizes_in(shaping.fitted(counts, [len(listed)]))
        factors, wanted = _from_counts(lengths, given, keep_aspect_ratio_policy)
    else:
        raise Unfit("it needs either scales or sizes")
    is_cropped = transform == "tf_crop_and_resize"
    ends = roi if roi and is_cropped else constant([0] * len(listed) + [1] * len(listed), _FLOAT)
    ends = converted(shaping.fitted(ends, [2 * len(listed)]), _FLOAT)
    changed = []
    for place, axis in enumerate(listed):
        crop = shaping.entry(ends, 0, place), shaping.entry(ends, 0, len(listed) + place)
        own = _ResizedAxis(axis, lengths[place], wanted[place], factors[place], transform, crop)
        if own.whole_scale != 1 or crop[0].array != 0 or crop[1].array != 1:
            sizes.require(sizes.either(own.length > 0, own.count < 1), f"{x} is empty")
            changed.append(own)
    result = x
    if among("mode", mode, ("nearest", "linear", "cubic")) == "nearest":
        for own in changed:
            result = _nearest(result, own, nearest_mode)
    elif changed:
        result = arithmetic.widened(x) if x.is_float else converted(x, _FLOAT)
        for own in changed[::-1]:
            result = _interpolated(result, own, mode, cubic_coeff_a, antialias, exclude_outside)
        result = _narrowed(result, x.dtype)
    for own in changed if is_cropped else ():
        result = _extrapolated(result, own, extrapolation_value)
    return result


@converts("Upsample")
def upsample(x: Value, scales: Value, *, mode: str) -> Value:
    return resize(x, scales, mode="linear" if mode == "bilinear" else mode, opset=10)


def _from_scales(lengths: Sequence[Size], scales: Value) -> tuple[list[Value], list[Size]]:
    factors, counts = [shaping.entry(scales, 0, place) for place in range(len(lengths))], []
    for length, factor in zip(lengths, factors, strict=True):
        if factor.array is not None and not 0 < factor.array < math.inf:
            raise Unfit(f"its scale {factor.array} is not positive")
        above, below = (0, 0) if factor.array is None else float(factor.array).as_integer_ratio()
        if 0 < below <= 256:
            counts.append(sizes.settled(length * above // below))
        else:
            scaled = each(
                lambda v, n: tirx.floor(v * n.astype(_FLOAT)), factor, arithmetic.of_sizes(length)
            )
            counts.append(sizes.as_extent(arithmetic.size_in(scaled)))
    return factors, counts


def _from_counts(
    lengths: Sequence[Size], counts: Sequence[Size], policy: str
) -> tuple[list[Value], list[Size]]:
    factors = []
    for length, count in zip(lengths, counts, strict=True):
        whole = sizes.quotient([count], [length])
        is_whole = sizes.is_number(whole) and sizes.holds(sizes.equal(count, whole * length))
        ratio = whole if is_whole else _float(count) / _float(sizes.most(length, 1))
        factors.append(values.of_elements(ratio, _FLOAT))
    if (
        among("keep_aspect_ratio_policy", policy, ("stretch", "not_larger", "not_smaller"))
        != "stretch"
    ):
        choose = arithmetic.minimum if policy == "not_larger" else arithmetic.maximum
        factors = [functools.reduce(choose, factors)] * len(factors)
        rounded = (
            each(
                lambda v, n: tirx.floor(v * n.astype(_FLOAT) + 0.5),
                factors[0],
                arithmetic.of_sizes(n),
            )
            for n in lengths
        )
        counts = list(map(arithmetic.size_in, rounded))
    return factors, list(map(sizes.as_extent, counts))


def _nearest(x: Value, own: _ResizedAxis, rounding: str) -> Value:
    """Without a rounding, as before opset 11, it rounds up where it shrinks, and else down."""
    if own.whole_scale and (own.transform, rounding or "floor") in _REPEATING:
        return shaping.along(x, own.axis, own.count, lambda i: i // own.whole_scale, "resize")

    def place(source: Scalar) -> Scalar:
        if rounding:
            whole = _ROUNDINGS[among("nearest_mode", rounding, _ROUNDINGS)](source)
        else:
            whole = tirx.Select(own.scale[()] < 1, tirx.ceil(source), tirx.floor(source))
        return own.inside(whole.astype("int64"))

    places = each(place, own.sources(), name="resize_places")
    return shaping.along(x, own.axis, own.count, lambda i: places[i], "resize")


def _interpolated(
    x: Value, own: _ResizedAxis, mode: str, a: float, antialias: int, excluding: int
) -> Value:
    """To avoid aliasing, the filter grows as much as the axis shrinks."""
    radius = 2 if mode == "cubic" else 1
    squeeze = arithmetic.minimum(own.scale, 1) if antialias else constant(1, _FLOAT)
    reach = sizes.as_extent(arithmetic.size_in(each(lambda v: tirx.ceil(radius / v), squeeze)))
    table = [own.count, sizes.settled(2 * reach)]
    sources = own.sources()

    def place(i: Scalar, tap: Scalar) -> Scalar:
        return tirx.floor(sources[i]).astype("int64") + tap + 1 - reach

    def weight(i: Scalar, tap: Scalar) -> Scalar:
        distance = (place(i, tap).astype(_FLOAT) - sources[i]) * squeeze[()]
        share = cubic_weight(distance, a) if radius == 2 else tirx.max(1 - tirx.abs(distance), 0.0)
        is_inside = tirx.EQ(place(i, tap), own.inside(place(i, tap)))
        return tirx.Select(is_inside, share, _float(0)) if excluding else share

    places = compute(table, lambda i, tap: own.inside(place(i, tap)), "resize_places")
    weights = compute(table, weight, "resize_weights")
    if antialias or excluding:
        totals = arithmetic.reduced(weights, [1])
        weights = each(
            lambda w, t: w / tirx.Select(tirx.EQ(t, _float(0)), _float(1), t), weights, totals
        )

    def term(i: Sequence[Scalar], tap: Sequence[Size]) -> Scalar:
        at = i[own.axis], tap[0]
        return x[replaced(i, own.axis, places[at])] * weights[at].astype(x.dtype)

    shape = replaced(x.shape, own.axis, own.count)
    if antialias:
        return arithmetic.reduction(shape, table[1:], term)
    return compute(
        shape, lambda *i: sum((term(i, [t]) for t in range(1, table[1])), term(i, [0])), "resize"
    )


def _narrowed(x: Value, dtype: str) -> Value:
    if dtype in values.FLOATS:
        return converted(x, dtype)
    low, high = (_float(limit) for limit in arithmetic.limits_of(dtype))
    return each(
        lambda v: tirx.max(tirx.min(tirx.nearbyint(v), high), low).astype(dtype), x, name="round"
    )


def _extrapolated(x: Value, own: _ResizedAxis, value: float) -> Value:
    sources = own.sources()

    def element(*i: Scalar) -> Scalar:
        source = sources[i[own.axis]]
        is_outside = tirx.any(source < 0, source > _float(own.length) - 1)
        return tirx.Select(is_outside, number(value, x.dtype), x[i])

    return compute(x.shape, element, "extrapolate")
