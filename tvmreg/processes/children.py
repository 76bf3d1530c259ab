"""Work in a child process, so that a crash of TVM costs only that work.

A child is forked, and so shares the memory of what its parent has loaded.
"""

import ctypes
import logging
import multiprocessing
import os
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Generic, TypeVar

from tvmreg.processes.programs import TIME_LIMIT, gist

T = TypeVar("T")
R = TypeVar("R")

_SET_PARENT_DEATH_SIGNAL = 1


class Died(Exception):
    """A child ended before its work did. The message says how, and `signal` by which."""

    def __init__(self, message: str, signal: str = "") -> None:
        super().__init__(message)
        self.signal = signal


def end_with_the_parent() -> None:
    """A parent that is killed cannot stop its children."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def in_new_thread(work: Callable[[], R]) -> R:
    """TVM keeps a pool of threads for each thread, and a forked child's pool has lost them."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


class Child(Generic[R]):
    """Runs `work`, and passes on what that yields. All that it prints goes to the file `log`.

    A `leader` starts a group of processes, so that stopping it stops its own children too.
    """

    def __init__(self, work: Callable[[], Iterable[R]], log: str, leader: bool = False) -> None:
        self.log, self._leader = log, leader
        self.started = time.monotonic()
        self.connection, sender = multiprocessing.Pipe(duplex=False)
        sys.stdout.flush()
        sys.stderr.flush()
        self._pid = os.fork()
        if leader:
            with suppress(OSError):  # Both do it, since either may run first.
                os.setpgid(self._pid, 0)
        if self._pid == 0:
            self._serve(work, sender)
        sender.close()

    def _serve(self, work: Callable[[], Iterable[R]], sender: Connection) -> None:
        status = 1
        try:
            self.connection.close()
            end_with_the_parent()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            for descriptor in (1, 2):
                os.dup2(os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
            sys.stdout = sys.stderr = open(2, "w", 1, None, "backslashreplace", closefd=False)  # noqa: SIM115
            logger = logging.getLogger("tvmreg")
            logger.handlers, logger.propagate = [logging.StreamHandler()], False
            logger.setLevel(logging.DEBUG)
            for result in work():
                sender.send(result)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)  # The parent's clean-up is not the child's to run.

    def receive(self) -> R:
        """The next result. Raises Died if there is none."""
        try:
            result: R = self.connection.recv()
        except (EOFError, OSError):
            raise self._death() from None
        return result

    def _death(self) -> Died:
        status = os.waitstatus_to_exitcode(self.stop(patience=5))  # It is ending by itself.
        name = signal.Signals(-status).name if status < 0 else ""
        if name == "SIGKILL":
            return Died("was killed, perhaps for lack of memory", name)
        how = f"crashed ({signal.strsignal(-status)})" if name else "ended early"
        last = self.printed()[-4000:].rpartition("Traceback")[2]
        last = re.sub(r"(?m)^.*: Warning: .*", "", last).strip()  # Those of TVM tell no cause.
        return Died(f"{how}: {gist(last)}" if last else how, name)

    def printed(self) -> str:
        with suppress(OSError), open(self.log, errors="replace") as file:
            return file.read()
        return ""

    def stop(self, patience: float = 0.2) -> int:
        """End it if it still runs, and give its status. It gets a moment to end its programs."""
        if self.connection.closed:
            return 0
        status = self._wait(patience)
        if status is None:
            self._signal(signal.SIGTERM)
            status = self._wait(0.5)
        if status is None or self._leader:
            self._signal(signal.SIGKILL)
        self.connection.close()
        return os.waitpid(self._pid, 0)[1] if status is None else status

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            (os.killpg if self._leader else os.kill)(self._pid, number)

    def _wait(self, seconds: float) -> int | None:
        deadline = time.monotonic() + seconds
        while True:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if pid:
                return status
            if time.monotonic() > deadline:
                return None
            time.sleep(0.005)


def in_parallel(
    start: Callable[[T], Child[R]], tasks: Sequence[T], jobs: int, seconds: float
) -> Iterator[tuple[T, R | Died, str]]:
    """Each task with its child's one result and its log, as they end. `jobs` run at a time."""
    waiting = list(reversed(tasks))
    running: dict[Child[R], T] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                task = waiting.pop()
                running[start(task)] = task
            oldest = next(iter(running))
            ready = wait(
                [child.connection for child in running], oldest.started + seconds - time.monotonic()
            )
            child = next((child for child in running if child.connection in ready), oldest)
            result: R | Died = Died(
                f"did not end within {seconds:g} seconds; {TIME_LIMIT} raises the limit"
            )
            if ready:
                try:
                    result = child.receive()
                except Died as death:
                    result = death
            child.stop()
            yield running.pop(child), result, child.printed()
    finally:
        for child in running:
            child.stop()


def result_of(work: Callable[[], R], log: str, seconds: float) -> R:
    """Run TVM's code in a child. Raises Died."""
    with suppress(FileNotFoundError):
        os.remove(log)
    ((_, result, _),) = in_parallel(
        lambda _: Child(lambda: [in_new_thread(work)], log), [None], 1, seconds
    )
    if isinstance(result, Died):
        raise result
    return result
