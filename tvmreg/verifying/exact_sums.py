"""A second try for a kernel whose difference from the reference may be only rounding.

A long sum in a short type may round so much that a lost term hides in it. With 1 and -1 as its
floats, a sum of products is a small whole number, which is the same in any order.
"""

from collections.abc import Sequence

import ml_dtypes
import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.bridge.running.machines import Argument
from tvmreg.verifying.tolerances import is_float


def with_signs(arguments: Sequence[Argument]) -> list[Argument]:
    random = np.random.default_rng(0)
    changed = list(arguments)
    for index, argument in enumerate(arguments):
        if isinstance(argument, np.ndarray) and is_float(argument.dtype):
            signs = random.integers(0, 2, argument.shape, np.int8) * 2 - 1
            changed[index] = np.asarray(signs).astype(argument.dtype)
    return changed


def is_unrounded(array: Array) -> bool:
    """Whether its floats are whole, and far enough below those that the type must round."""
    if not is_float(array.dtype):
        return False
    values = array.astype(float)
    is_small = np.abs(values) < 2 ** ml_dtypes.finfo(array.dtype).nmant
    return bool(np.all(is_small & (values == np.round(values))))
