"""What rules on models know of a function."""

from typing import NamedTuple


class Kernel(NamedTuple):
    """The `dtypes` of its tensors, and the most `threads` in one of its blocks, or 0 if unbound."""

    name: str
    dtypes: frozenset[str]
    threads: int
