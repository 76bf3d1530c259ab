"""Finding this machine's AMD GPUs, in HIP's order."""

import os
import re
from collections.abc import Iterator

from tvmreg import DetectorDef, hookimpl
from tvmreg.builtin import programs
from tvmreg.builtin.amd.rules import MODES
from tvmreg.builtin.options import Options
from tvmreg.builtin.programs import Listed
from tvmreg.wording import show

_ON_WINDOWS = ("amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll")
_ELSEWHERE = (
    "libamdhip64.so",
    "libamdhip64.so.7",
    "libamdhip64.so.6",
    "libamdhip64.so.5",
    "/opt/rocm/lib/libamdhip64.so",
)
LIBRARIES = _ON_WINDOWS if os.name == "nt" else _ELSEWHERE

_GFX = "gfx[0-9a-f]+"


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("rocm", _gpus, doc="Through HIP, or else rocminfo.")


def _gpus() -> list[Options]:
    answers = programs.ask_driver("amd", LIBRARIES)
    if answers is None:
        return _without_hip()
    gpus = []
    for answer in answers:
        processor = _processor(answer.pop("target_id"))
        gpus.append({**processor, **answer})
    return gpus


def _processor(target_id: str) -> Options:
    """mcpu and mattr for a name such as gfx90a:sramecc+:xnack-."""
    name, *suffixes = target_id.split(":")
    if not re.fullmatch(_GFX, name):
        raise ValueError(f"{show(target_id)} is not the architecture of an AMD GPU")
    mattr = [suffix[-1] + suffix[:-1] for suffix in suffixes if suffix[:-1] in MODES]
    return {"mcpu": name, "mattr": mattr} if mattr else {"mcpu": name}


def _without_hip() -> list[Options]:
    """rocminfo follows ROCR_VISIBLE_DEVICES. HIP then applies the first of its own that is set."""
    gpus = _listed_gpus()
    choice = os.environ.get("HIP_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES"))
    if choice is not None:
        gpus = [gpus[number] for number in programs.chosen_numbers(gpus, choice)]
    return [gpu.options for gpu in gpus]


def _listed_gpus() -> list[Listed]:
    printed = programs.ask_tool(["rocminfo"], instead_of=LIBRARIES[0])
    if not _field("Name", printed):
        raise ValueError(f"rocminfo printed {show(printed.strip())}, not a list of devices")
    # Each GPU's name, and then all up to the next one's.
    _, *parts = re.split(rf"^[ \t]*Name:[ \t]+({_GFX})\s*$", printed, flags=re.MULTILINE)
    gpus = []
    for name, details in zip(parts[::2], parts[1::2], strict=True):
        target_id = re.search(rf"amdhsa--({name}:\S+)", details)
        options = _processor(target_id[1] if target_id else name)
        options["fact.name"] = _field("Marketing Name", details) or name
        gpus.append(Listed(options, _field("Uuid", details)))
    return gpus


def _field(name: str, printed: str) -> str:
    found = re.search(rf"^[ \t]*{name}:(.*)", printed, re.MULTILINE)
    return found[1].strip() if found else ""
