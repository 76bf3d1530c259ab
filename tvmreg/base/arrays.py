"""NumPy's arrays as bytes. Resolving never imports this."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def bytes_in(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
