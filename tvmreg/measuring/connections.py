"""A server on real hardware that is asked for times, and what to say when it stops."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import printable
from tvmreg.measuring.watchdog import LATE, Watchdog
from tvmreg.processes.lines import Stopped
from tvmreg.processes.programs import gist
from tvmreg.running.jobs import Library, NotRun
from tvmreg.running.launching import Launcher
from tvmreg.running.memory import IS_EMULATED, SET_THREADS, DeviceMemory
from tvmreg.running.places import Place
from tvmreg.running.via import LOST, seconds_to_send


def emulated(name: str) -> NotRun:
    message = f"{name} is an emulator, whose time would not be a device's"
    return NotRun(message, "Reach the real device with --via.")


class Connection:
    """`log` is the file that gets this process's errors, and so the server's."""

    def __init__(self, library: Library, place: Place, log: str) -> None:
        self._library, self._place, self._log = library, place, log
        self._launcher = Launcher(library, place, "")
        self.watchdog = Watchdog(self.end)

    def start(self, threads: int) -> DeviceMemory:
        """Raises NotRun or Stopped. A library of aot has its own threads, which it does not set."""
        with self.watchdog.within(seconds_to_send(os.path.getsize(self._library.path))):
            return self._started(threads)

    def _started(self, threads: int) -> DeviceMemory:
        memory = self._launcher.memory()
        # qemu's user mode has a thread of its own, and the server has started none yet.
        if self._place.via and (memory.status("Threads") > 1 or memory.find(IS_EMULATED)):
            raise emulated(self._place.name)
        if setter := memory.find(SET_THREADS):
            memory.write(
                call := memory.reserve(memory.call_size), memory.call_of(setter, [threads])
            )
            if memory.invoke(call) % 2**32:
                raise NotRun(f"{self._place.name} cannot start {threads} threads")
        return memory

    def end(self) -> None:
        self._launcher.end()

    def path_there(self, path: str) -> str:
        return self._place.via.send(path) if self._place.via else path

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns Stopped into ConfigError, and ends the server."""
        try:
            yield
        except Stopped:
            raise self._failure() from None
        finally:
            self.end()

    def _failure(self) -> ConfigError:
        stop, name = self._launcher.stop, self._place.name
        assert stop
        if self.watchdog.has_struck:
            return refusal("run-failed", f"{name} {LATE}")
        if stop.cause != "lost":
            what = f"crashes ({stop.detail})" if stop.cause == "signal" else f"fails: {stop.detail}"
            hint = "Give inputs that it takes with --input, and check it with `tvmreg verify`."
            return refusal("run-failed", f"on {name}, it {printable(what, 500)}", hint)
        self._launcher.end(patience=1)  # Its last words may be on their way.
        with open(self._log, errors="replace") as file:
            message = f"{name} ended early: {gist(''.join(file.readlines()[-1:]))}"
        return (
            refusal("via-failed", message, LOST)
            if self._place.via
            else refusal("run-failed", message)
        )
