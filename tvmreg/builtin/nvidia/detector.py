"""Finding this machine's NVIDIA GPUs."""

import re
from collections.abc import Iterator

from tvmreg import DetectorDef, hookimpl
from tvmreg.builtin import programs
from tvmreg.builtin.nvidia import architectures
from tvmreg.builtin.options import Options
from tvmreg.wording import show


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("cuda", _gpus, doc="Through nvidia-smi.")


def _gpus() -> list[Options]:
    printed = programs.output_of(
        "nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"
    )
    gpus = []
    for line in filter(str.strip, printed.splitlines()):
        found = re.fullmatch(r"(.+),\s*([1-9][0-9]?)\.([0-9])\s*", line)
        if not found:
            raise ValueError(
                f"nvidia-smi printed {show(line)}, not a name and a compute capability"
            )
        number = int(found[2] + found[3])
        # As TVM does for a GPU at hand, take the variant that has all of its instructions.
        variant = "a" if number >= 90 else ""
        gpus.append({"arch": f"sm_{number}{variant}", **architectures.limits(number)})
    return programs.visible_gpus(gpus, "CUDA_VISIBLE_DEVICES")
