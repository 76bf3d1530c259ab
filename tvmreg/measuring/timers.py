"""The three ways to time a library: by its C function, by its kernels' calls, and in TVM."""

import os
import pickle
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.findings import refusal
from tvmreg.bridge.running.traces import RunTrace, TensorAt
from tvmreg.measuring.watchdog import LATE, SECONDS_FOR_A_FIRST_RUN, Watchdog
from tvmreg.processes.children import end_with_the_parent
from tvmreg.running.c_libraries import CLibrary
from tvmreg.running.memory import DeviceMemory
from tvmreg.running.replays import KernelReplay
from tvmreg.running.via import seconds_to_send

# The server has room for so many times.
_MOST_TICKS = 2**20


class CallTime(NamedTuple):
    """One call of a kernel. An argument is a tensor's shape, or a number."""

    name: str
    arguments: Sequence[Any]
    seconds: float


class Runner(Protocol):
    def times(self, repeats: int) -> Sequence[float]:
        """The seconds of each run."""

    def calls(self, repeats: int) -> list[CallTime]:
        """Those of one run, each with its median time."""

    def peak_bytes(self) -> int:
        """The most memory that loading and running have taken."""


class Watched(NamedTuple):
    runner: Runner
    watchdog: Watchdog

    def times(self, repeats: int) -> Sequence[float]:
        with self.watchdog.for_runs(repeats):
            return self.runner.times(repeats)

    def calls(self, repeats: int) -> list[CallTime]:
        with self.watchdog.for_runs(repeats):
            return self.runner.calls(repeats)

    def peak_bytes(self) -> int:
        with self.watchdog.within(seconds_to_send(0)):
            return self.runner.peak_bytes()


def seconds_of_calls(memory: DeviceMemory, table: int, count: int, repeats: int) -> Array:
    """`[repeat, call]`. Raises Stopped."""
    status, ticks = memory.time(table, count, min(repeats, _MOST_TICKS // (count + 1)))
    if status:
        raise memory.line.stopped("error", "a kernel gives an error, as for a bad index or divisor")
    return np.diff(ticks[:, 1].reshape(-1, count + 1)) / 1e9


class CRunner:
    """A library of aot."""

    def __init__(self, library: CLibrary, inputs: Sequence[Array]) -> None:
        self._library, self._memory = library, library.memory
        self._whole, self._by_kernels = library.prepared_calls(inputs)

    def _ticks(self, call: int, repeats: int) -> Array:
        status, ticks = self._memory.time(call, 1, repeats)
        self._library.require_success(status)
        return ticks.reshape(repeats, -1, 2)

    def times(self, repeats: int) -> Sequence[float]:
        return list(np.diff(self._ticks(self._whole, repeats)[..., 1])[:, 0] / 1e9)

    def calls(self, repeats: int) -> list[CallTime]:
        steps = self._ticks(self._by_kernels, 1).shape[1]
        ticks = self._ticks(self._by_kernels, max(1, min(repeats, _MOST_TICKS // steps)))
        kernels = (self._library.interface["kernels"][number] for number in ticks[0, 1:-1, 0])
        pairs = zip(kernels, np.median(np.diff(ticks[..., 1]), axis=0) / 1e9, strict=False)
        return [CallTime(each["name"], each["arguments"], seconds) for each, seconds in pairs]

    def peak_bytes(self) -> int:
        return 1024 * self._memory.status("VmHWM")


class ReplayRunner:
    """A library of vm on a device without TVM."""

    def __init__(self, replay: KernelReplay, trace: RunTrace) -> None:
        self._memory, self._calls = replay.memory, trace.calls
        self._table = replay.table(replay.bound(trace.calls).calls)

    def _seconds(self, repeats: int) -> Array:
        return seconds_of_calls(self._memory, self._table, len(self._calls), repeats)

    def times(self, repeats: int) -> Sequence[float]:
        return list(self._seconds(repeats).sum(axis=1))

    def calls(self, repeats: int) -> list[CallTime]:
        pairs = zip(self._calls, np.median(self._seconds(repeats), axis=0), strict=True)
        return [
            CallTime(name, [a.shape if isinstance(a, TensorAt) else a for a in arguments], seconds)
            for (name, arguments), seconds in pairs
        ]

    def peak_bytes(self) -> int:
        return 1024 * self._memory.status("VmHWM")


class HostedRunner:
    """One of the classes of hosted.py, in a new process, so that its memory is its own.

    Between requests the process is stopped, since idle threads would spin.
    """

    def __init__(self, sort: str, settings: Sequence[Any], env: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tvmreg.measuring.hosted"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=os.path.dirname(os.path.dirname(os.path.dirname(__file__))),
            env={**os.environ, **env},
            preexec_fn=end_with_the_parent,
        )
        self.watchdog = Watchdog(self.end)
        with self.watchdog.within(SECONDS_FOR_A_FIRST_RUN):
            self._ask(sort, *settings)

    def _ask(self, *request: Any) -> Any:
        """Raises ConfigError."""
        process = self._process
        assert process.stdin
        assert process.stdout
        process.send_signal(signal.SIGCONT)
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            failure, answer = pickle.load(process.stdout)
        except (EOFError, OSError):
            status = process.wait()
            failure = f"it crashes ({signal.strsignal(-status)})" if status < 0 else "it ends early"
            failure = f"it {LATE}" if self.watchdog.has_struck else failure
        if failure:
            self.end()
            raise refusal("run-failed", failure, "Give inputs that it takes, with --input.")
        process.send_signal(signal.SIGSTOP)
        return answer

    def times(self, repeats: int) -> Sequence[float]:
        return list(self._ask("times", repeats))

    def calls(self, repeats: int) -> list[CallTime]:
        return [CallTime(*each) for each in self._ask("calls", repeats)]

    def peak_bytes(self) -> int:
        return int(self._ask("peak_bytes"))

    def end(self) -> None:
        self._process.kill()
        self._process.wait()


def by_kernel(calls: Sequence[CallTime]) -> dict[str, list[CallTime]]:
    """The slowest first."""
    grouped = defaultdict(list)
    for call in calls:
        grouped[call.name].append(call)
    return dict(sorted(grouped.items(), key=lambda item: -sum(c.seconds for c in item[1])))
