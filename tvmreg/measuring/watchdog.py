"""A time limit on waiting for a process that times a model."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tvmreg.processes.programs import TIME_LIMIT, time_limit

SECONDS_FOR_A_FIRST_RUN = 600
LATE = f"gave no answer in time; {TIME_LIMIT} sets another limit"
# Later runs may take this long, and this many times as long as they should.
_SECONDS, _SLOWDOWN = 30, 20


class Watchdog:
    """It calls `end`, which must make the waiting fail. `has_struck` tells of the last wait."""

    def __init__(self, end: Callable[[], None]) -> None:
        self._end, self.has_struck, self._seconds_of_a_run = end, False, 0.0

    def _strike(self) -> None:
        self.has_struck = True
        self._end()

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        self.has_struck, timer = False, threading.Timer(time_limit(seconds), self._strike)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    @contextmanager
    def for_runs(self, repeats: int) -> Iterator[None]:
        started, each = time.monotonic(), self._seconds_of_a_run
        with self.within(
            _SECONDS + _SLOWDOWN * each * repeats if each else SECONDS_FOR_A_FIRST_RUN
        ):
            yield
        self._seconds_of_a_run = (time.monotonic() - started) / repeats
