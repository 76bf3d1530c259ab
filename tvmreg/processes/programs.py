"""Running an outside program, such as a linker or a vendor's tool, within a time limit."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from tvmreg.base.findings import refusal
from tvmreg.base.wording import printable, show

TIME_LIMIT = "TVMREG_TIME_LIMIT"


def time_limit(default: float) -> float:
    """In seconds. The environment's limit stands for every default."""
    written = os.environ.get(TIME_LIMIT) or default
    with suppress(ValueError):
        if 0 < (seconds := float(written)) < 2**21:
            return seconds
    raise refusal("bad-value", f"{TIME_LIMIT} must be a number of seconds, not {show(written)}")


def run_program(
    command: Sequence[str],
    *,
    folder: str | None = None,
    env: Mapping[str, str] | None = None,
    seconds: float = 600,
) -> str:
    """Run a program in `folder`, with `env` added to the environment, and give all that it printed.

    Raises FileNotFoundError if it is not installed, and ValueError if it fails or outlasts
    `seconds`, which users can change with TVMREG_TIME_LIMIT.
    """
    import logging
    import shlex
    import shutil
    import signal
    import subprocess
    import tempfile

    name, path, limit = os.path.basename(command[0]), shutil.which(command[0]), time_limit(seconds)
    if path is None:
        raise FileNotFoundError(f"{name} is not installed, or not on PATH")
    # Into a file, since a child of a hanging program would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [os.path.abspath(path), *command[1:]],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        except OSError as error:
            raise ValueError(f"{name} cannot be run: {error.strerror}") from None
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            late = f"{name} did not answer within {limit:g} seconds; {TIME_LIMIT} raises the limit"
            raise ValueError(late) from None
        finally:
            if process.poll() is None:
                with suppress(AttributeError, OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
        output.seek(0)
        printed = output.read(2**20).decode(errors="replace")
    logging.getLogger("tvmreg").debug("%s\n%s", shlex.join(command), printed)
    if status:
        raise ValueError(f"{name} failed with status {status}: {gist(printed)}")
    return printed


def gist(printed: str) -> str:
    """Of all that a failed program printed, the line that most likely says why."""
    lines = [line.strip() for line in printed.splitlines() if line.strip()] or [
        "it printed nothing"
    ]
    telling = (
        line for word in ("error", "fatal", "cannot") for line in lines if word in line.lower()
    )
    return printable(next(telling, lines[-1]), 250)
