"""How far a whole result is from the expected one, once rounding has added up."""

from collections.abc import Iterator

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.bridge.running.machines import Results
from tvmreg.codegen.reference.local import Reference
from tvmreg.verifying.tolerances import is_float

_QUANTIZED = {"int8", "uint8"}
# The share of a result's standard deviation that its noise may have.
_MOST_NOISE = 0.25
# An element is far off by this share of itself, and of the root mean square of all.
_FAR = 0.25


def _pairs(expected: Results, got: Results) -> Iterator[tuple[Array, Array]]:
    for name, array in expected.items():
        if array.size:
            yield array.astype(float), got[name].astype(float)


def _have_one_form(expected: Results, got: Results) -> bool:
    return all(name in got and got[name].shape == each.shape for name, each in expected.items())


def is_quantizing_noise(expected: Results, got: Results, model: Reference) -> bool:
    """Rounding to 8 bits moves a few values by a whole step, and each layer moves more of them."""
    quantizes = any(
        kernel.rounds and kernel.dtypes & _QUANTIZED for kernel in model.kernels.values()
    )
    return (
        quantizes
        and _have_one_form(expected, got)
        and all(
            np.linalg.norm(a - b) <= _MOST_NOISE * np.linalg.norm(a - a.mean())
            and np.abs(a - b).max() <= _FAR * np.ptp(a)
            for a, b in _pairs(expected, got)
        )
    )


def is_far_off(expected: Results, got: Results) -> bool:
    """An integer may be an index, so there any difference is far."""
    if not _have_one_form(expected, got):
        return True
    for name, array in expected.items():
        share = _FAR if is_float(array.dtype) else 0
        for a, b in _pairs({name: array}, got):
            size = np.sqrt(np.mean(np.square(np.where(np.isfinite(a), a, 0))))
            if not np.allclose(b, a, share, share * size, equal_nan=True):
                return True
    return False
