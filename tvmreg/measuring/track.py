"""A model's run on real hardware, in which any kernel can give way to another form of itself.

So a candidate is timed among its neighbours, with the caches as they really are.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.bridge.running.traces import RunTrace, TensorAt, TracedCall, tensor_like
from tvmreg.measuring.connections import Connection
from tvmreg.measuring.timers import seconds_of_calls
from tvmreg.measuring.watchdog import SECONDS_FOR_A_FIRST_RUN
from tvmreg.processes.lines import Stopped
from tvmreg.running.replays import Bound, KernelReplay
from tvmreg.running.via import seconds_to_send
from tvmreg.verifying.tolerances import Tolerance, first_mismatch

# A candidate hangs if it takes this long, and this many times as long as a whole run.
_SECONDS, _SLOWDOWN = 5, 20
_UNWRITTEN = 0x5A


@dataclass(eq=False)
class Variant:
    """Another form of the kernel that the trace calls at `places`. See `Rewritten`.

    `outputs` are the numbers of the arguments that the kernel writes.
    """

    places: Sequence[int]
    outputs: Sequence[int]
    library: str
    symbol: str
    arguments: Sequence[int | Array] | None
    way: Any


class Track:
    """`library` has the trace's own kernels. Each method may raise Stopped."""

    def __init__(self, connection: Connection, trace: RunTrace, library: str, threads: int) -> None:
        self._connection, self._trace = connection, trace
        self._library, self._threads = library, threads
        self.seconds = 0.0
        self.restart()
        with connection.watchdog.within(SECONDS_FOR_A_FIRST_RUN):
            self.seconds = float(self._run(self._own, 2)[-1].sum())

    def restart(self) -> None:
        """A kernel that crashed or was wrong may have written anywhere."""
        self._connection.end()
        self._memory = self._connection.start(self._threads)
        there = self._connection.path_there(self._library)
        with self._connection.watchdog.within(seconds_to_send(self._trace.size)):
            self._replay = KernelReplay(self._memory, self._trace, self._library, there)
            self._own = self._replay.bound(self._trace.calls).calls
        self._bound: dict[Variant, Bound] = {}

    def _run(self, calls: Sequence[bytes], repeats: int = 1) -> Array:
        return seconds_of_calls(self._memory, self._replay.table(calls), len(calls), repeats)

    def _calls_of(self, variant: Variant) -> list[bytes]:
        if variant not in self._bound:
            constants = [each for each in variant.arguments or () if not isinstance(each, int)]
            calls = [_call(variant, self._trace.calls[place]) for place in variant.places]
            there = self._connection.path_there(os.path.abspath(variant.library))
            with self._connection.watchdog.within(
                seconds_to_send(sum(each.nbytes for each in constants))
            ):
                self._memory.open(there)
                self._bound[variant] = self._replay.bound(calls, constants)
                self._memory.reserve(0)  # Its answer shows that the constants have arrived.
        return self._bound[variant].calls

    def forget(self, variant: Variant) -> None:
        if bound := self._bound.pop(variant, None):
            self._memory.reserve(0, bound.block)

    def right_ones(self, variants: Sequence[Variant], tolerance: Tolerance) -> list[Variant]:
        """Those that give what the trace's own kernel gives, on the values of its first call."""
        found, done = [], 0
        for variant in sorted(variants, key=lambda each: each.places[0]):
            place, is_right = variant.places[0], False
            try:
                call = self._calls_of(variant)[0]
                with self._connection.watchdog.within(_SECONDS + _SLOWDOWN * self.seconds):
                    self._run(self._own[done:place])
                    is_right, done = self._agrees(variant, call, tolerance), place + 1
            except Stopped:
                pass
            if is_right:
                found.append(variant)
            else:
                self.restart()
                done = 0
        return found

    def _agrees(self, variant: Variant, call: bytes, tolerance: Tolerance) -> bool:
        """If it does, the run can go on from there.

        The outputs still hold the last run's results. So both forms also run with those wiped out.
        """
        memory, place = self._memory, variant.places[0]
        tensors = {
            str(number): (self._replay.address_of(each), each)
            for number, each in enumerate(self._trace.calls[place].arguments)
            if isinstance(each, TensorAt)
            and (number in variant.outputs or each.address not in self._trace.contents)
        }

        def read() -> Mapping[str, Array]:
            return {n: memory.read(at, t.size).view(t.dtype) for n, (at, t) in tensors.items()}

        def after(form: bytes, is_wiped: bool) -> Mapping[str, Array]:
            for number in variant.outputs:
                address, tensor = tensors[str(number)]
                if is_wiped:
                    memory.fill(address, tensor.size, _UNWRITTEN)
                else:
                    memory.write(address, before[str(number)])
            self._run([form])
            return read()

        before, narrow = read(), tolerance._replace(dtypes={t.dtype for _, t in tensors.values()})
        # The rules' own kernels never read their output.
        for is_wiped in (True,) if variant.arguments else (True, False):
            expected, got = after(self._own[place], is_wiped), after(call, is_wiped)
            if first_mismatch(expected, got, narrow):
                return False
        return all(np.isfinite(expected[str(n)].astype(float)).any() for n in variant.outputs)

    def race(self, first: Sequence[Variant], second: Sequence[Variant], pairs: int) -> Array:
        """The seconds by `[side, pair, call]`. Of two forms of one kernel, the later one counts."""
        sides = [list(self._own), list(self._own)]
        for calls, variants in zip(sides, (first, second), strict=True):
            for variant in variants:
                for place, call in zip(variant.places, self._calls_of(variant), strict=True):
                    calls[place] = call
        with self._connection.watchdog.within(
            _SECONDS + _SLOWDOWN * self.seconds * 2 * (pairs + 1)
        ):
            seconds = self._run([*sides[0], *sides[1]], pairs + 1)[1:]
        return seconds.reshape(len(seconds), 2, -1).swapaxes(0, 1)


def _call(variant: Variant, own: TracedCall) -> TracedCall:
    if variant.arguments is None:
        return own._replace(name=variant.symbol)
    arguments, constants = list[TensorAt | int | float](), 0
    for each in variant.arguments:
        constants += not isinstance(each, int)
        arguments.append(
            own.arguments[each] if isinstance(each, int) else tensor_like(each, -constants)
        )
    return TracedCall(variant.symbol, arguments)
