"""All that the rules know of a CPU."""

from typing import NamedTuple


class VectorUnit(NamedTuple):
    """A register holds `lanes` values of float32, which is 1 without vectors."""

    lanes: int
    registers: int
    has_fma: bool
    has_threads: bool
