"""Finding this machine's AMD GPUs."""

import re
from collections.abc import Iterator

from tvmreg import DetectorDef, hookimpl
from tvmreg.builtin import programs
from tvmreg.builtin.options import Options
from tvmreg.wording import show


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("rocm", _gpus, doc="Through rocminfo.")


def _gpus() -> list[Options]:
    printed = programs.output_of("rocminfo")
    if not re.search(r"^\s*Name:", printed, re.MULTILINE):
        raise ValueError(f"rocminfo printed {show(printed.strip())}, not a list of devices")
    names = re.findall(r"^\s*Name:\s+(gfx[0-9a-f]+)\s*$", printed, re.MULTILINE)
    return programs.visible_gpus([{"mcpu": name} for name in names], "HIP_VISIBLE_DEVICES")
