"""Loading a library at its place, so that its functions can be called from this process.

Elsewhere, a server loads the library. For vm, TVM's runtime on this machine runs the bytecode, and
sends each call of a kernel there. So the device's own runtime is not tested.
"""

import ctypes
import mmap
import os
import subprocess
from contextlib import suppress

from tvmreg.artifacts import elf
from tvmreg.base.wording import show
from tvmreg.bridge.running import machines, remote
from tvmreg.bridge.running.machines import Machine
from tvmreg.bridge.running.remote import Remote
from tvmreg.catalog.defs.running import Emulation
from tvmreg.processes.children import end_with_the_parent
from tvmreg.processes.lines import Line, Stop
from tvmreg.running.jobs import Library, NotRun
from tvmreg.running.memory import DeviceMemory
from tvmreg.running.places import Place


class Launcher:
    """It belongs in a child process, since the library may crash. `folder` is for scratch files."""

    def __init__(self, library: Library, place: Place, folder: str) -> None:
        self._library, self._place, self._folder = library, place, folder
        self._line: Line | None = None
        self._server: subprocess.Popen[bytes] | None = None

    @property
    def stop(self) -> Stop | None:
        """Why an emulator's run has ended, if it has."""
        return self._line.stop if self._line else None

    def start(self) -> Machine:
        """Raises NotRun."""
        emulation = self._place.emulation
        return self._emulated(emulation) if emulation else self._native()

    def _native(self) -> Machine:
        parts = (self._library.code.host, *self._library.code.accelerators)
        last = parts[-1].target or self._library.host
        device = machines.local_device(last.device_type, self._place.number)
        if device is None:
            hint = "Install a build of TVM that has its runtime."
            raise NotRun(f"TVM's runtime here reaches no {parts[-1].kind} device", hint)
        # For a path that the script has loaded before, the loader would give that old library.
        # A link to the folder makes a new path, from which $ORIGIN still leads to the same files.
        folder, name = os.path.split(os.path.realpath(self._library.path))
        link = os.path.join(self._folder, "folder")
        os.symlink(folder, link)
        return machines.loaded(os.path.join(link, name), device)

    def memory(self) -> DeviceMemory:
        """For a place whose server lends memory. Raises NotRun."""
        assert self._place.emulation
        return DeviceMemory(self._served(self._place.emulation), self._library.most_arguments)

    def end(self, patience: float = 0) -> None:
        if self._server:
            with suppress(subprocess.TimeoutExpired):
                self._server.wait(patience)
            self._server.kill()
            self._server.wait()

    def _served(self, emulation: Emulation) -> Line:
        command, pipe = emulation.command, subprocess.PIPE
        try:
            server = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, preexec_fn=end_with_the_parent
            )
        except OSError as error:
            raise NotRun(f"{show(command[0])} cannot be run: {error.strerror}") from None
        self._server = server
        assert server.stdin
        assert server.stdout
        self._line = Line(server.stdout, server.stdin)
        return self._line

    def _emulated(self, emulation: Emulation) -> Machine:
        path, self._remote = self._library.path, Remote(self._served(emulation))
        self._remote.wait_until_loaded()
        exports = filter(remote.is_function, elf.exports_of(path))
        names, address = [name.removeprefix(remote.PREFIX) for name in exports], None
        if (offset := elf.offset_of(path, remote.EMBEDDED)) is not None:
            with open(path, "rb") as file:
                self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            address = ctypes.addressof(ctypes.c_char.from_buffer(self._mapped, offset))
        return machines.on_this_cpu(self._remote.module(names, address))
