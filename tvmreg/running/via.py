"""A real device behind a command that runs one line of shell there, such as `ssh pi`.

Beside its shell, the device needs only cat, chmod, mkdir and rm.
"""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import show
from tvmreg.catalog.catalog import Catalog
from tvmreg.compiling.freshness import file_digest
from tvmreg.devices.device import Device, copied_device
from tvmreg.processes.children import end_with_the_parent
from tvmreg.processes.programs import TIME_LIMIT, gist, time_limit

_SECONDS_TO_ANSWER, _BYTES_A_SECOND = 60, 100_000
# Some commands pass on no exit status, so each line ends by printing this.
_DONE = "tvmreg-done"
LOST = "Check the connection, and that the device has enough memory."
_FOLDERS = "/tmp /data/local/tmp /var/tmp"
_FIND_A_FOLDER = (
    'if [ -n "$TMPDIR" ]; then set -- "$TMPDIR"; else set -- {folders} "$HOME"; fi; '
    'for p; do d="$(cd -- "$p" >/dev/null && pwd)/{name}" && (umask 77; mkdir "$d") || continue; '
    # Where there is no /bin/sh, a script without that line runs in the calling shell.
    '{{ [ -x /bin/sh ] && echo "#!/bin/sh"; echo :; }} > "$d/t" && chmod 700 "$d/t" && "$d/t"; '
    's=$?; rm -rf "$d"; [ $s = 0 ] && echo "tvmreg-folder=$d" && break; done; :'
)
# A terminal would change these bytes.
_SAMPLE = "tvmreg\r\n\x03\x04\n"
# The detector of CPUs reads these lines like those of the file.
_DESCRIBE = (
    "cat /proc/cpuinfo; echo; "
    "for f in /lib/ld-*.so.* /lib64/ld-*.so.* /system/bin/linker /system/bin/linker64; do "
    '[ -e "$f" ] && echo "tvmreg loader : $f"; done; '
    'echo "tvmreg libc : $(getconf GNU_LIBC_VERSION 2>/dev/null)"; '
    'echo "tvmreg board : $(cat /proc/device-tree/compatible 2>/dev/null)"'
)
# The machines of qemu and of Android's emulator. With KVM, an Arm has its real timer, and else one
# of 62.5 MHz or 1 GHz (GTIMER_BACKCOMPAT_HZ and GTIMER_DEFAULT_HZ in qemu's target/arm).
_EMULATED = (
    r"tvmreg board : .*(riscv-virtio|ranchu)"
    r"|(?s:BogoMIPS\s*: (125|2000)\.00.*)tvmreg board : .*(dummy-virt|raspberrypi)"
)
_FIRST_CONTACT = "The command must run a line of shell on the device, and ask for no password."


class Via(NamedTuple):
    """`folder` is ours on the device. `sent` is one here, with a mark for each file that is there.

    So the processes that fork from this one all know what was sent.
    """

    command: Sequence[str]
    device: Device
    is_emulated: bool
    folder: str
    sent: str

    @property
    def name(self) -> str:
        return f"the device behind {shlex.join(self.command)}"

    def send(self, path: str) -> str:
        """The file's name in the device's folder. Raises ConfigError."""
        name = file_digest(path)[:16]
        if not (mark := Path(self.sent, name)).exists():
            line = f"cd {shlex.quote(self.folder)} && cat > {name} && chmod 700 {name}"
            with open(path, "rb") as file:
                _run(self.command, line, f"cannot send {show(os.path.basename(path))}", file)
            mark.touch()
        return f"./{name}"

    def starting(self, *files: str) -> list[str]:
        """The command that runs the first file there, with the others as arguments."""
        names = " ".join(map(self.send, files))
        return [*self.command, f"cd {shlex.quote(self.folder)} && exec {names}"]


@contextmanager
def connected(catalog: Catalog, written: str) -> Iterator[Via]:
    """Raises ConfigError."""
    try:
        command = [os.path.expanduser(word) for word in shlex.split(written)]
    except ValueError as error:
        raise _failure(f"{show(written)} is no command: {error}") from None
    if not command:
        raise _failure("the command is empty", "Write one such as 'ssh pi'.")
    text = _run(command, _DESCRIBE, "cannot read the device's CPU")
    if (device := copied_device(catalog, text)) is None:
        raise _failure("the device shows no CPU in /proc/cpuinfo", "It must run Linux or Android.")
    _require_clean_input(command)
    name = f"tvmreg-{os.urandom(6).hex()}"
    said = _run(command, _FIND_A_FOLDER.format(folders=_FOLDERS, name=name), "cannot find a folder")
    if not (found := re.search("(?m)^tvmreg-folder=(.*?)\r?$", said)):
        first = gist(said.strip().partition("\n")[0])
        message = f"the device has no folder that can be written and can execute: {first}"
        raise _failure(message, "Name one in TMPDIR there, as with 'ssh pi TMPDIR=/mnt;'.")
    with tempfile.TemporaryDirectory(prefix="tvmreg-") as sent, _kept(command, found[1]):
        yield Via(command, device, bool(re.search(_EMULATED, text)), found[1], sent)


def seconds_to_send(size: int) -> float:
    return _SECONDS_TO_ANSWER + size // _BYTES_A_SECOND


def _require_clean_input(command: Sequence[str]) -> None:
    with tempfile.TemporaryFile() as sample, suppress(ConfigError):
        sample.write(_SAMPLE.encode())
        sample.seek(0)
        if _SAMPLE in _run(command, "cat", "", sample):
            return
    hint = "Leave out any option for a terminal or against input, such as -t and -n of ssh."
    raise _failure("the command does not pass its input on to the device as it is", hint)


@contextmanager
def _kept(command: Sequence[str], folder: str) -> Iterator[None]:
    """A shell there removes the folder once its input ends, so even if the line is lost."""
    quoted, pipe = shlex.quote(folder), subprocess.PIPE
    _run(command, f"(umask 77; mkdir {quoted})", "cannot make a folder")
    line = f"trap '' HUP INT TERM PIPE; read end; rm -rf {quoted}; echo {_DONE}"
    keeper = subprocess.Popen(
        [*command, line], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        yield
    finally:
        with suppress(ConfigError, subprocess.TimeoutExpired):
            if _DONE.encode() not in keeper.communicate(b"\n", 10)[0]:
                _run(command, f"rm -rf {quoted}", "")
        keeper.kill()
        keeper.wait()


def _run(command: Sequence[str], line: str, what: str, given: IO[bytes] | None = None) -> str:
    """All that it printed. In a session of its own, it cannot wait for a password."""
    seconds = time_limit(seconds_to_send(os.fstat(given.fileno()).st_size if given else 0))
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            subprocess.run(
                [*command, f"{line} && echo {_DONE}"],
                stdin=given or subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                timeout=seconds,
                start_new_session=True,
                preexec_fn=end_with_the_parent,
            )
        except OSError as error:
            raise _failure(f"{show(command[0])} cannot be run: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            late = f"{what}: no answer came within {seconds:g} seconds"
            raise _failure(late, f"Check the connection. {TIME_LIMIT} raises the limit.") from None
        output.seek(0)
        errors.seek(0)
        said, complaints = (each.read(2**22).decode(errors="replace") for each in (output, errors))
    if _DONE in said.split():
        return said.replace(_DONE, "") + complaints * (line != _DESCRIBE)
    hint = _FIRST_CONTACT if line == _DESCRIBE else LOST
    if re.search("No space|quota|too large|size limit", complaints):
        hint = "Free some space on the device, or name another folder in TMPDIR there."
    cause = gist(complaints) if complaints.strip() else "the connection ended without a word"
    raise _failure(f"{what} through {show(shlex.join(command))}: {cause}", hint)


def _failure(message: str, hint: str = "") -> ConfigError:
    return refusal("via-failed", message, hint)
