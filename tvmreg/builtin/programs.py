"""Asking a vendor's tool for its devices."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress

from tvmreg.builtin.options import Options
from tvmreg.wording import show

TIMEOUT_SECONDS = 10


def visible_gpus(gpus: list[Options], variable: str) -> list[Options]:
    """The vendors' tools list every GPU, but a program numbers those that this variable lists."""
    listed = [word.strip() for word in os.environ.get(variable, "all").split(",")]
    if not all(re.fullmatch("-?[0-9]{0,4}", word) for word in listed):
        return gpus
    visible = []
    for word in listed:
        if not word.isdigit() or int(word) >= len(gpus):
            break
        visible.append(gpus[int(word)])
    return visible


def output_of(tool: str, *arguments: str) -> str:
    """Raises FileNotFoundError if the tool is absent, and ValueError if it fails or hangs."""
    path = shutil.which(tool)
    if path is None:
        raise FileNotFoundError(f"{tool} is not installed, or not on PATH")
    # Into a file, since a child of a hanging tool would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [path, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ValueError(f"{tool} cannot be run: {error.strerror}") from None
        try:
            status = process.wait(TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise ValueError(f"{tool} did not answer within {TIMEOUT_SECONDS} seconds") from None
        finally:
            if process.poll() is None:
                with suppress(AttributeError, OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
        output.seek(0)
        printed = output.read(2**20).decode(errors="replace")
    if status:
        raise ValueError(f"{tool} failed with status {status}: {show(printed.strip())}")
    return printed
