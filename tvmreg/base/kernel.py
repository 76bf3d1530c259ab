"""What rules on models know of a function."""

from typing import NamedTuple


class Kernel(NamedTuple):
    """A function of a model, with the `dtypes` of its tensors.

    `threads` is the most threads in one of its blocks, or 0 if it binds none.
    """

    name: str
    dtypes: frozenset[str]
    threads: int
