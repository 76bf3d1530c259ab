"""The choices that the rules make in a kernel, such as a tile's size, and overruling them.

A tuning record holds such choices. It names its kernel by a *key*, which is a hash of what the
rules write by themselves. Pipelines call each other, so all this travels beside their arguments.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

# Of a kernel that was written in a session.
KEY = "tvmreg.kernel"
# The choice whether threads share a loop.
THREADS = "threads"

Picks = Mapping[str, int]


class Offer(NamedTuple):
    usual: int
    taken: int
    options: list[int]


class Chooser:
    """For one writing of a kernel. A given pick counts only if it is among the options."""

    def __init__(self, given: Picks) -> None:
        self._given, self.offers = given, dict[str, Offer]()

    def pick(self, name: str, usual: int, options: Iterable[int]) -> int:
        possible = sorted({usual, *options})
        taken = self._given[name] if self._given.get(name) in possible else usual
        if len(possible) > 1:
            self.offers.setdefault(name, Offer(usual, taken, possible))
        return taken


class Writing(NamedTuple):
    """Each of the function's `inputs` is an object that stands for that tensor in any writing.

    One that is a constant has an `array`. The open `sizes` follow them, and then the output.
    A public kernel keeps its parameters instead, of which it writes the `public_outputs`.
    """

    function: Any
    inputs: Sequence[Any]
    sizes: Sequence[Any]
    offers: Mapping[str, Offer]
    public_outputs: Sequence[int] | None = None


class RuleKernel(NamedTuple):
    """`used` is in the module, and `usual` is what the rules write by themselves.

    `flops` takes the open sizes of a call of `used`.
    """

    usual: Writing
    used: Writing
    write: Callable[[Picks], Writing]
    flops: Callable[[Sequence[int]], int]


class Session(NamedTuple):
    """Both are by key. The rules fill `kernels` as they go."""

    picks: Mapping[str, Picks]
    kernels: dict[str, RuleKernel]


current: ContextVar[Session | None] = ContextVar("choices", default=None)


@contextmanager
def choosing(picks: Mapping[str, Picks] | None) -> Iterator[dict[str, RuleKernel]]:
    """With None, the rules neither look up nor note anything, which saves them time."""
    session = Session(picks or {}, {})
    token = current.set(None if picks is None else session)
    try:
        yield session.kernels
    finally:
        current.reset(token)


def key_in(function: Any) -> str | None:
    key = dict(function.attrs or {}).get(KEY)
    return None if key is None else str(key)
