"""Asking a vendor's tool for its devices."""

import os
import re

from tvmreg import run_program
from tvmreg.builtin.options import Options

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


def output_of(*command: str) -> str:
    return run_program(command, seconds=TIMEOUT_SECONDS)
