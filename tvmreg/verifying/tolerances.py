"""When two results count as the same.

The default `atol` is `rtol` times the typical size of the expected values, so that a tensor of tiny
numbers is checked as strictly as any other. A sum rounds differently in another order, so in a wide
tolerance a sum of n terms may be off by `atol * sqrt(n)`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tvmreg.base.arrays import Array, bytes_in
from tvmreg.bridge.running.tensors import POISON

_RELATIVE = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 4e-2}
_OF_TINY_FLOATS = 0.25
# Where the reference gives only zeros, this stands for the size of its values.
_SIZE_OF_ZEROS = 0.01
# A float that lies between two integers may be rounded either way, in this share of the elements.
_SHARE_OFF_BY_ONE = 0.001
# Unless a tolerance is wide, no number of terms lifts `atol` above this share of the values.
_MOST_FOR_SUMS = 0.1
_CHUNK = 2**20


class Tolerance(NamedTuple):
    """`rtol` and `atol` are the user's.

    `dtypes` are all that the computation has, and `terms` is how many values it may add up.
    One that `is_wide` allows all that rounding can explain. A fault may hide in that too.
    """

    rtol: float | None = None
    atol: float | None = None
    dtypes: Iterable[str] = ()
    terms: int = 1
    rounds: bool = True
    is_wide: bool = False


class Mismatch(NamedTuple):
    """The worst element of an array, and how many of its elements are wrong."""

    name: str
    place: tuple[int, ...]
    expected: object
    got: object
    wrong: int
    size: int

    def __str__(self) -> str:
        where = f"{self.name} at {list(self.place)}" if self.place else self.name
        count = f" ({self.wrong} of {self.size} elements differ)" if self.size > 1 else ""
        return f"{where}: expected {self.expected}, got {self.got}{count}"


def first_mismatch(
    expected: Mapping[str, Array],
    got: Mapping[str, Array],
    tolerance: Tolerance,
    skip_unwritten: bool = False,
    leeway: Mapping[str, Array] | None = None,
) -> Mismatch | None:
    """`leeway` has, for each element of some arrays, by how much more it may differ."""
    for name in {**expected, **got}:
        forms = [form_of(side.get(name)) for side in (expected, got)]
        if forms[0] != forms[1]:
            return Mismatch(name, (), forms[0], forms[1], 1, 1)
        more = leeway.get(name) if leeway else None
        if found := _mismatch(name, expected[name], got[name], tolerance, skip_unwritten, more):
            return found
    return None


def form_of(array: Array | None) -> str:
    return "nothing" if array is None else f"{array.dtype}{list(array.shape)}"


def is_identical(expected: Array, got: Array) -> bool:
    ours, theirs = bytes_in(expected), bytes_in(got)
    starts = range(0, ours.size, _CHUNK)
    return all(np.array_equal(ours[i : i + _CHUNK], theirs[i : i + _CHUNK]) for i in starts)


def is_float(dtype: object) -> bool:
    return "float" in str(dtype)


def default_rtol(dtypes: Iterable[str]) -> float:
    """That of the least exact float among them."""
    floats = filter(is_float, dtypes)
    return max(_RELATIVE.get(dtype.partition("x")[0], _OF_TINY_FLOATS) for dtype in floats)


def _mismatch(
    name: str,
    expected: Array,
    got: Array,
    tolerance: Tolerance,
    skip_unwritten: bool,
    leeway: Array | None,
) -> Mismatch | None:
    if is_identical(expected, got):
        return None
    ours, theirs = expected.reshape(-1), got.reshape(-1)
    with np.errstate(all="ignore"):
        judge = _float_excess if is_float(expected.dtype) else _integer_excess
        excess = judge(ours, theirs, tolerance)
    if leeway is not None:
        excess[excess <= leeway.reshape(-1)] = 0
    if skip_unwritten:
        excess[(bytes_in(ours).reshape(ours.size, -1) == POISON).all(axis=1)] = 0
    if not (wrong := int(np.count_nonzero(excess))):
        return None
    worst = int(np.argmax(excess))
    place = tuple(map(int, np.unravel_index(worst, expected.shape)))
    return Mismatch(name, place, str(ours[worst]), str(theirs[worst]), wrong, ours.size)


def _float_excess(expected: Array, got: Array, tolerance: Tolerance) -> Array:
    """By how much each element is out of tolerance. It is 0 for one that is right."""
    default = default_rtol({str(expected.dtype), *tolerance.dtypes})
    rtol = default if tolerance.rtol is None else tolerance.rtol
    wide = np.float64 if expected.itemsize > 2 else np.float32
    ours: Array = expected.astype(wide)
    theirs: Array = got.astype(wide)
    atol = tolerance.atol
    if atol is None:
        # Some devices take the numbers below the smallest normal one as zero.
        smallest = float(ml_dtypes.finfo(expected.dtype).tiny) if rtol else 0
        share = rtol * math.sqrt(tolerance.terms)
        if not tolerance.is_wide:
            share = min(share, max(rtol, _MOST_FOR_SUMS))
        atol = max(share * typical_size(ours), smallest)
    excess: Array = np.abs(ours - theirs) - atol - rtol * np.abs(ours)
    excess[~(np.isfinite(ours) & np.isfinite(theirs))] = np.inf
    excess[(ours == theirs) | (np.isnan(ours) & np.isnan(theirs))] = 0
    return np.maximum(excess, 0)


def typical_size(values: Array) -> float:
    """The lower quartile, since a mask's huge values would lift a mean or a median."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.quantile(sizes, 0.25, method="lower")) if sizes.size else _SIZE_OF_ZEROS


def terms_of(shapes: Sequence[tuple[int, ...]]) -> int:
    """A guess at the length of a kernel's sums: its longest axis, or its input for each output."""
    sizes = [math.prod(shape) or 1 for shape in shapes] or [1]
    longest = max((size for shape in shapes for size in shape), default=1)
    return max(longest, max(sizes) // sizes[-1], 1)


def _integer_excess(expected: Array, got: Array, tolerance: Tolerance) -> Array:
    is_rounding = tolerance.rounds and any(map(is_float, tolerance.dtypes)) and tolerance.rtol != 0
    if expected.dtype.kind == "b":
        is_rounding = is_rounding and tolerance.is_wide  # Any wrong boolean is off by one.
        expected, got = expected.view(np.uint8) != 0, got.view(np.uint8) != 0
    # Large integers may differ and yet be one float.
    distance = np.abs(expected.astype(float) - got.astype(float))
    excess: Array = np.where(expected == got, 0, np.maximum(distance, 1))
    is_rare = np.count_nonzero(excess) <= _SHARE_OFF_BY_ONE * excess.size
    return excess * 0 if is_rounding and is_rare and excess.max() <= 1 else excess
