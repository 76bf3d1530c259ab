"""Timing until the times agree."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

# It runs something so many times, and gives the seconds of each run.
Timer = Callable[[int], Sequence[float]]

_WARM_UP, _TURN, _MOST_SECONDS = 0.5, 0.25, 20
_FEWEST_TURNS, _FEWEST_SLOW_TURNS, _MOST_REPEATS = 12, 4, 20_000
# By this share of themselves, the medians of the earlier and the later runs may differ.
_AGREEMENT = 0.02
# With a wider spread than this, those agree only by chance.
_WIDEST_SPREAD = 0.1


class Timing(NamedTuple):
    """Half of the runs lie within `spread` of the median, as a share of it."""

    seconds: float
    spread: float
    runs: int
    is_steady: bool


def timed(timers: Sequence[Timer]) -> list[Timing]:
    """They take turns, so that a machine which slows down does so for all."""
    repeats = [repeats_for(_warmed_up(timer), _TURN) for timer in timers]
    samples: list[list[float]] = [[] for _ in timers]
    end, turns = time.monotonic() + _MOST_SECONDS * len(timers), 0
    while turns < _FEWEST_SLOW_TURNS or time.monotonic() < end:
        for timer, count, own in zip(timers, repeats, samples, strict=True):
            own += timer(count)
        turns += 1
        if turns >= _FEWEST_TURNS and all(map(_agree, samples)):
            break
    return list(map(_timing, samples))


def repeats_for(each: float, seconds: float) -> int:
    return max(1, min(round(seconds / max(each, 1e-9)), _MOST_REPEATS))


def _warmed_up(timer: Timer) -> float:
    """The first run pays for loading the weights and for starting the threads."""
    (first,) = timer(1)
    return statistics.median(timer(repeats_for(timer(1)[0], _WARM_UP))) if first < 5 else first


def _agree(times: Sequence[float]) -> bool:
    early, late = map(statistics.median, (times[: len(times) // 2], times[len(times) // 2 :]))
    return abs(early - late) <= _AGREEMENT * min(early, late) and _spread(times) <= _WIDEST_SPREAD


def _spread(times: Sequence[float]) -> float:
    median = statistics.median(times)
    return statistics.median(abs(each - median) for each in times) / (median or 1)


def _timing(times: Sequence[float]) -> Timing:
    return Timing(statistics.median(times), _spread(times), len(times), _agree(times))
