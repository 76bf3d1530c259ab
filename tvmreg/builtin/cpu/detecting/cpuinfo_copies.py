"""Telling a copy of /proc/cpuinfo, or of what lscpu prints, that was wrapped or cut."""

import math
import re

from tvmreg.builtin.cpu.detecting.cpuinfo import CpuInfo

_AGAIN = "Copy all of it, as with `ssh HOST cat /proc/cpuinfo > FILE`, or give a target."
_FEATURES = r"(?i:[ \t]*(?:flags|features|isa|hart isa)[ \t]*:)"
# The parts of Arm's small cores that have more than Armv8.0: Cortex-A55, A510 and A520.
_LITTLE = ("0xd05", "0xd46", "0xd80")


def refuse_if_damaged(text: str, info: CpuInfo) -> None:
    """Raises ValueError."""
    text = re.sub(r"(?m)[ \t\r]{1,200}$", "", text)
    if found := re.search(rf"(?m)^{_FEATURES}.*\n[ \t]*[a-z0-9_][a-z0-9_. ]*$", text):
        number = text.count("\n", 0, found.end()) + 1
        raise ValueError(f"the list of features is wrapped into line {number}. {_AGAIN}")
    if cause := _cut_features(text, info) or _missing_cores(text, info):
        raise ValueError(f"it is cut off: {cause}. {_AGAIN}")


def _cut_features(text: str, info: CpuInfo) -> str | None:
    lists, words = [*info.all("flags"), *info.all("features")], info.words()
    if any(each.endswith(("...", "…", ">", "$", "\\")) for each in lists):
        return "the list of features ends early"
    ends_in_one = re.match(_FEATURES, text.rpartition("\n")[2])
    if ends_in_one and info.all("processor") and info.all("bogomips") and info.all("features"):
        return "it ends within a core's lines"
    if ends_in_one and len(lists) > 1 and lists[0] != lists[-1] and lists[0].startswith(lists[-1]):
        return "the last list of features ends early"
    is_wide = info.first("architecture") == "x86_64" or re.search(
        "(48|57) bits virtual", info.first("address sizes")
    )
    # Linux lists an x86 CPU's features in one order, and these come right behind lm.
    if (
        is_wide
        and "fpu" in words
        and info.all("flags")
        and not words & {"lm", "constant_tsc", "3dnow", "pni"}
    ):
        return "the CPU has 64 bits, and its flags end before lm"
    if ends_in_one and "fpu" in words and info.all("vendor_id") and not words & {"lm", "pni"}:
        return "it ends within the flags"
    return None


def _missing_cores(text: str, info: CpuInfo) -> str | None:
    """An Arm's cores may differ, and some kernels show the first one's features for all."""
    if not info.words() & {"fp", "asimd", "half"}:
        return None
    cores, parts = sum(value.isdigit() for value in info.all("processor")), info.all("cpu part")
    # An old kernel lists all cores first, and then one part.
    has_a_part_each = re.search(r"(?ims)^cpu part.*^processor\s*:", text)
    if has_a_part_each and len(parts) < cores:
        return f"it names {cores} cores, and describes {len(parts)}"
    if cores == 1 and parts and parts[0] in _LITTLE:
        return "it shows one small core, and others may lack its features"
    stated, described = info.first("cpu(s)"), _cores_of_lscpu(text)
    if stated.isdigit() and 0 < described < int(stated) and not info.all("off-line cpu(s) list"):
        return f"it counts {stated} cores, and describes {described}"
    return None


def _cores_of_lscpu(text: str) -> int:
    """It has these counts below the model's name, once for each sort of core."""
    counts = (
        r"(?m)^\s*(?:Thread\(s\) per core|Core\(s\) per \w+|Socket\(s\)|Cluster\(s\)):\s*(\d+)$"
    )
    found = (re.findall(counts, block) for block in text.split("Model name:")[1:])
    return sum(math.prod(int(number[:6]) for number in numbers) for numbers in found if numbers)
