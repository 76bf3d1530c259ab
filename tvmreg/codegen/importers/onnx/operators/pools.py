"""Pools, and MaxUnpool."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tvmreg.codegen.importers.emitting import arithmetic, shaping, sizes, values
from tvmreg.codegen.importers.emitting.arithmetic import each
from tvmreg.codegen.importers.emitting.function import relax, tirx
from tvmreg.codegen.importers.emitting.values import Scalar, Value, call, compute, number
from tvmreg.codegen.importers.onnx.operators import indexing, reducing
from tvmreg.codegen.importers.onnx.operators.table import converts, is_wanted
from tvmreg.codegen.importers.onnx.operators.windows import Window, window_on


class _Pooling:
    def __init__(self, x: Value, window: Window, ceil_mode: int, auto_pad: str) -> None:
        self.x, self.window = x, window
        self.counts = window.counts(x.shape[2:], bool(ceil_mode) and auto_pad in ("", "NOTSET"))
        self.shape = [*x.shape[:2], *self.counts]
        padding = [*window.before, *window.after]
        # TVM's own operator is right for these.
        self.is_plain = (
            not ceil_mode
            and x.rank <= 5
            and set(window.dilations) == {1}
            and sizes.is_number(*padding)
            and all(n < taps for n, taps in zip(padding, window.taps * 2, strict=True))
        )

    def by_relax(self, name: str, **attrs: object) -> Value:
        window, operator = self.window, getattr(relax.op.nn, f"{name}{self.x.rank - 2}d")
        padding = [*window.before, *window.after]
        return call(operator, self.x, window.taps, window.strides, padding, **attrs)

    def places(self, i: Sequence[Scalar], tap: Sequence[Scalar]) -> list[Scalar]:
        """In the input, where they may lie outside."""
        w = self.window
        return [
            i[d + 2] * w.strides[d] + tap[d] * w.dilations[d] - w.before[d] for d in range(len(tap))
        ]

    def over(
        self, term: Callable[[list[Scalar], list[Scalar]], Scalar], other: Scalar, sort: str
    ) -> Value:
        """`term` gets the indices in the result and in the input. `other` is for the padding."""

        def padded(i: list[Scalar], tap: list[Scalar]) -> Scalar:
            places = self.places(i, tap)
            inside = [
                t for p, n in zip(places, self.x.shape[2:], strict=True) for t in (p >= 0, p < n)
            ]
            return tirx.if_then_else(tirx.all(*inside), term(i, [*i[:2], *places]), other)

        return arithmetic.reduction(self.shape, self.window.taps, padded, sort)


@converts("MaxPool", wide=True)
def max_pool(
    x: Value,
    *,
    auto_pad: str,
    kernel_shape: list[int],
    ceil_mode: int = 0,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    storage_order: int = 0,
    strides: list[int] | None = None,
    wanted: Sequence[bool],
) -> tuple[Value, ...]:
    pool = _Pooling(
        x, window_on(x, kernel_shape, auto_pad, pads, strides, dilations), ceil_mode, auto_pad
    )
    if pool.is_plain:
        best = pool.by_relax("max_pool")
    else:
        lowest = number(-np.inf if x.is_float else arithmetic.limits_of(x.dtype)[0], x.dtype)
        best = pool.over(lambda _, at: x[at], lowest, "max")
    if not is_wanted(wanted, 1):
        return (best,)
    best, none = shaping.fitted(best, pool.shape), sizes.as_tir(sizes.product(x.shape))

    def place(i: list[Scalar], at: list[Scalar]) -> Scalar:
        is_best = tirx.EQ(x[at], best[i])
        is_best = tirx.Or(is_best, tirx.isnan(x[at])) if x.is_float else is_best
        return tirx.Select(is_best, values.flattened(at, x.shape), none)

    def by_columns(flat: Scalar) -> Scalar:
        at = values.unflattened(flat, x.shape)
        return values.flattened([*at[:2], *at[:1:-1]], [*x.shape[:2], *x.shape[:1:-1]])

    places = pool.over(place, none, "min")
    return best, each(by_columns, places) if storage_order else places


@converts("AveragePool", wide=True)
def average_pool(
    x: Value,
    *,
    auto_pad: str,
    kernel_shape: list[int],
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = window_on(x, kernel_shape, auto_pad, pads, strides, dilations)
    pool = _Pooling(x, window, ceil_mode, auto_pad)
    if pool.is_plain:
        return pool.by_relax("avg_pool", count_include_pad=bool(count_include_pad))
    total = pool.over(lambda _, at: x[at], number(0, x.dtype), "sum")

    if count_include_pad and set(window.dilations) != {1}:
        # ONNX's tests count what ceil_mode adds. PyTorch, which has no dilations here, does not.
        return arithmetic.divide(total, math.prod(window.taps))

    def taps_inside(d: int, i: Scalar) -> Scalar:
        start, step = i * window.strides[d] - window.before[d], window.dilations[d]
        low, high = (-window.before[d], window.after[d]) if count_include_pad else (0, 0)
        first = tirx.max(-((start - low) // step), 0)
        last = tirx.min((x.shape[d + 2] + high - 1 - start) // step, window.taps[d] - 1)
        return tirx.max(last - first + 1, 1).astype(x.dtype)

    counts = [compute([n], partial(taps_inside, d), "taps") for d, n in enumerate(pool.counts)]

    def element(*i: Scalar) -> Scalar:
        return total[i] / math.prod(count[k] for count, k in zip(counts, i[2:], strict=True))

    return compute(pool.shape, element, "avg_pool")


def _powered(v: Scalar, p: float) -> Scalar:
    return (
        tirx.abs(v)
        if p == 1
        else v * v
        if p == 2
        else tirx.pow(tirx.abs(v), number(p, values.dtype_of(v)))
    )


def _root(total: Value, p: float) -> Value:
    return (
        arithmetic.sqrt(total) if p == 2 else each(lambda v: _powered(v, 1 / p), total, name="norm")
    )


@converts("LpPool", wide=True)
def lp_pool(
    x: Value,
    *,
    auto_pad: str,
    kernel_shape: list[int],
    p: float,
    ceil_mode: int = 0,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    pool = _Pooling(
        x, window_on(x, kernel_shape, auto_pad, pads, strides, dilations), ceil_mode, auto_pad
    )
    return _root(pool.over(lambda _, at: _powered(x[at], p), number(0, x.dtype), "sum"), p)


@converts("GlobalAveragePool", wide=True)
def global_average_pool(x: Value) -> Value:
    return arithmetic.mean(x, range(2, x.rank))


@converts("GlobalMaxPool", wide=True)
def global_max_pool(x: Value) -> Value:
    return reducing.extreme(x, list(range(2, x.rank)))


@converts("GlobalLpPool", wide=True)
def global_lp_pool(x: Value, *, p: float) -> Value:
    return _root(arithmetic.reduced(each(lambda v: _powered(v, p), x), range(2, x.rank)), p)


@converts("MaxUnpool")
def max_unpool(
    x: Value,
    indices: Value,
    output_shape: Value | None = None,
    *,
    kernel_shape: list[int],
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    w = window_on(x, kernel_shape, "NOTSET", pads, strides, None)
    lengths = [
        (n - 1) * w.strides[d] + w.taps[d] - w.before[d] - w.after[d]
        for d, n in enumerate(x.shape[2:])
    ]
    shape = arithmetic.sizes_in(output_shape) if output_shape else [*x.shape[:2], *lengths]
    shape, indices = list(map(sizes.as_extent, shape)), shaping.fitted(indices, x.shape)
    flat = indexing.scattered(
        shaping.filled([sizes.product(shape)], 0, x.dtype), x, lambda i: [indices[i]]
    )
    return shaping.reshape(flat, shape)
