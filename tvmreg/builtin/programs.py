"""Asking a driver, or a vendor's tool, for its devices."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tvmreg import run_program
from tvmreg.builtin.options import Options

TIMEOUT_SECONDS = 10
# A driver may first have to wake each GPU of a large server.
DRIVER_SECONDS = 30


def ask_driver(family: str, libraries: Sequence[str]) -> list[Options] | None:
    """What a family's `probe.py` reads from the first of the libraries that loads, else None.

    It runs in a child, since a driver may crash or hang, and one that has started stays so.
    """
    if not sys.executable or getattr(sys, "frozen", False):
        return None  # A program that embeds Python has no interpreter to start.
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        # The answer goes into a file, since drivers print messages of their own.
        answer = Path(folder, "answer.json")
        files = (here / "run_probe.py", here / family / "probe.py", answer)
        command = [sys.executable, "-I", "-S", *map(str, files), *libraries]
        try:
            run_program(command, seconds=DRIVER_SECONDS)
        except ValueError as error:
            raise ValueError(f"while asking {libraries[0]}, {error}") from None
        if not answer.exists():
            raise ValueError(f"{libraries[0]} ended the process that was asking it")
        found: Options = json.loads(answer.read_bytes())
    if "error" in found:
        raise ValueError(found["error"])
    devices: list[Options] | None = found["devices"]
    return devices


def ask_tool(command: Sequence[str], *, instead_of: str) -> str:
    """What a vendor's tool prints, for a machine that lacks the library `instead_of`."""
    try:
        return run_program(command, seconds=TIMEOUT_SECONDS)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{instead_of} does not load, and {error}") from None


class Listed(NamedTuple):
    """A GPU that a vendor's tool lists. The `uuid` is empty if the tool gave none."""

    options: Options
    uuid: str


def chosen_numbers(gpus: Sequence[Listed], choice: str) -> list[int]:
    """The GPUs that a value of CUDA_VISIBLE_DEVICES names, up to the first that it fails to."""
    numbers = []
    for word in map(str.strip, choice.split(",")):
        if word.startswith("GPU-"):
            matches = [number for number, gpu in enumerate(gpus) if gpu.uuid.startswith(word)]
        else:
            matches = [number for number in range(len(gpus)) if str(number) == word]
        if len(matches) != 1:
            break
        numbers.append(matches[0])
    return list(dict.fromkeys(numbers))


def with_doubt(devices: list[Options], doubt: str) -> list[Options]:
    """Say why the runtime may number the devices differently, which draws a warning."""
    return [{**device, "fact.doubt": doubt} for device in devices]
