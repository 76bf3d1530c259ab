"""Finding this machine's NVIDIA GPUs, in CUDA's order.

Without the driver's library it asks nvidia-smi, and applies CUDA_VISIBLE_DEVICES itself. CUDA puts
the fastest GPU first, which nvidia-smi does not tell, so the newest architecture is taken for it.
"""

import os
import re
from collections.abc import Iterator

from tvmreg import DetectorDef, hookimpl
from tvmreg.builtin import programs
from tvmreg.builtin.nvidia import architectures
from tvmreg.builtin.options import Options
from tvmreg.builtin.programs import Listed
from tvmreg.wording import show

LIBRARIES = ("nvcuda.dll",) if os.name == "nt" else ("libcuda.so.1",)

_GUESSED_ORDER = (
    "nvidia-smi does not tell which GPU CUDA takes for the fastest, so the newest was put first. "
    "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or give UUIDs in CUDA_VISIBLE_DEVICES."
)


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("cuda", _gpus, doc="Through NVIDIA's driver, or else nvidia-smi.")


def _gpus() -> list[Options]:
    answers = programs.ask_driver("nvidia", LIBRARIES)
    if answers is None:
        return _without_driver()
    gpus = []
    for answer in answers:
        number = 10 * answer.pop("major") + answer.pop("minor")
        gpus.append({"arch": _arch(number), **answer})
    return gpus


def _arch(number: int) -> str:
    # As TVM does for a GPU at hand, take the variant that has all of its instructions.
    return f"sm_{number}a" if number >= 90 else f"sm_{number}"


def _without_driver() -> list[Options]:
    """nvidia-smi lists every GPU by its bus, so CUDA's variables are applied here."""
    choice = os.environ.get("CUDA_VISIBLE_DEVICES")
    words = [word.strip() for word in (choice or "").split(",")]
    gpus = _listed_gpus(with_uuids=any(word.startswith("GPU-") for word in words))
    are_alike = all(gpu.options == gpus[0].options for gpu in gpus)
    if any(word.startswith("MIG-") for word in words):
        if not are_alike:
            raise ValueError(f"without {LIBRARIES[0]}, the GPU of a MIG instance is not known")
        # An instance has the architecture of its GPU, and older drivers show a process only one.
        return [gpu.options for gpu in gpus[:1]]
    is_by_bus = are_alike or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    if not is_by_bus:
        gpus.sort(key=lambda gpu: architectures.split(gpu.options["arch"]) or (), reverse=True)
    if choice is not None:
        gpus = [gpus[number] for number in programs.chosen_numbers(gpus, choice)]
    found = [gpu.options for gpu in gpus]
    if is_by_bus or all(word.startswith("GPU-") for word in words):
        return found
    return programs.with_doubt(found, _GUESSED_ORDER)


def _listed_gpus(*, with_uuids: bool) -> list[Listed]:
    fields = "name,compute_cap,uuid" if with_uuids else "name,compute_cap"
    command = ("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader")
    printed = programs.ask_tool(command, instead_of=LIBRARIES[0])
    gpus = []
    for line in filter(str.strip, printed.splitlines()):
        found = re.fullmatch(r"(.+),\s*([1-9][0-9]?)\.([0-9])(?:,\s*(GPU-\S+))?\s*", line)
        if not found:
            raise ValueError(
                f"nvidia-smi printed {show(line)}, not a name and a compute capability"
            )
        if with_uuids and not found[4]:
            raise ValueError("CUDA_VISIBLE_DEVICES has a UUID, but nvidia-smi printed none")
        number = int(found[2] + found[3])
        options = {"arch": _arch(number), **architectures.limits(number), "fact.name": found[1]}
        gpus.append(Listed(options, found[4] or ""))
    return gpus
