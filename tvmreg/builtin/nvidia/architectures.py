"""NVIDIA's GPU architectures.

Limits: cuda/__device/arch_traits.h of NVIDIA's CCCL, as in CUDA 13.3. It starts at sm_50, and
lacks sm_72 and sm_101. Toolkits up to 12.0: clang/lib/Basic/Cuda.cpp in LLVM. Later ones: the
help text of ptxas 12.6, 12.8 and 12.9, and of nvcc 13.0.

JetPack's CUDA: NVIDIA's post "Simplifying CUDA Upgrades for NVIDIA Jetson Users", and the versions
in jetson-containers. Before JetPack 5 it cannot be upgraded, so that is the board's last toolkit.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from tvmreg.wording import show

WARP_SIZE = 32
MAX_THREADS = 1024
# What a kernel may declare. The rest of `shared_kib` it must ask for when it is launched.
STATIC_SHARED_BYTES = 48 * 1024


class GpuArchitecture(NamedTuple):
    """`first` and `last` are the toolkits that build it. None stands for unknown, or for still."""

    first: str | None
    last: str | None = None
    shared_kib: int | None = None
    registers: int | None = 65536
    variants: str = ""


ARCHITECTURES = {
    20: GpuArchitecture("7.0", "8.0", registers=None),
    21: GpuArchitecture("7.0", "8.0", registers=None),
    30: GpuArchitecture("7.0", "10.2", registers=None),
    32: GpuArchitecture("7.0", "10.2", registers=None),
    35: GpuArchitecture("7.0", "11.8", registers=None),
    37: GpuArchitecture("7.0", "11.8", registers=None),
    50: GpuArchitecture("7.0", "12.9", 48),
    52: GpuArchitecture("7.0", "12.9", 48),
    53: GpuArchitecture("7.0", "10.2", 48, 32768),
    60: GpuArchitecture("8.0", "12.9", 48),
    61: GpuArchitecture("8.0", "12.9", 48),
    62: GpuArchitecture("8.0", "10.2", 48, 32768),
    70: GpuArchitecture("9.0", "12.9", 96),
    72: GpuArchitecture("9.1", "12.9", registers=None),
    75: GpuArchitecture("10.0", None, 64),
    80: GpuArchitecture("11.0", None, 163),
    86: GpuArchitecture("11.1", None, 99),
    87: GpuArchitecture("11.4", None, 163),
    88: GpuArchitecture("13.0", None, 99),
    89: GpuArchitecture("11.8", None, 99),
    90: GpuArchitecture("11.8", None, 227, variants="a"),
    100: GpuArchitecture("12.8", None, 227, variants="af"),
    101: GpuArchitecture("12.8", "12.9", registers=None, variants="af"),
    103: GpuArchitecture("12.9", None, 227, variants="af"),
    107: GpuArchitecture(None, None, 227, variants="af"),
    110: GpuArchitecture("13.0", None, 227, variants="af"),
    120: GpuArchitecture("12.8", None, 99, variants="af"),
    121: GpuArchitecture("12.9", None, 99, variants="af"),
}

_VARIANTS_SINCE = {"a": "12.0", "f": "12.9"}

# The architectures of TVM's Jetson tags, whose CPU is always an Arm.
JETSON = (53, 62, 72, 87, 110)
# The JetPack that such a board most often has, and its CUDA.
JETPACKS = {53: ("4.6", "10.2"), 62: ("4.6", "10.2"), 72: ("5", "11.4"), 87: ("6", "12.6")}


@lru_cache(64)
def split(name: str | None) -> tuple[int, str] | None:
    """90 and "a" for sm_90a."""
    found = re.fullmatch(r"sm_([1-9][0-9]{1,2})([a-z]?)", name or "")
    return (int(found[1]), found[2]) if found else None


def toolkits(number: int, variant: str) -> tuple[str | None, str | None]:
    """The first and the last toolkit that build an architecture, each None if there is none."""
    first, last, *_ = ARCHITECTURES.get(number, GpuArchitecture(None))
    if first and variant in _VARIANTS_SINCE:
        first = max(first, _VARIANTS_SINCE[variant], key=float)
    return first, last


def limits(number: int) -> dict[str, int]:
    """The options that follow from an architecture, as TVM's own tags would give them."""
    found = {
        "max_threads_per_block": MAX_THREADS,
        "max_shared_memory_per_block": STATIC_SHARED_BYTES,
    }
    if number not in ARCHITECTURES:
        return {}
    registers = ARCHITECTURES[number].registers
    return {**found, "registers_per_block": registers} if registers else found


def respell(arch: object) -> str | None:
    """`sm_86` for 8.6, 86, sm86, SM_8.6 and compute_86. A bare 12 may be 12.0, so it is left."""
    if not isinstance(arch, str | int | float):
        return None
    pattern = r"(?:(?:sm|compute)[-_ ]?)?([2-9]|1[0-9])[._]?([0-9][af]?)"
    found = re.fullmatch(pattern, str(arch).strip().lower())
    return f"sm_{found[1]}{found[2]}" if found else None


def advice_on_several(written: object) -> str:
    """For a list of architectures, as CMake and PyTorch take one. Otherwise empty."""
    if isinstance(written, str):
        written = re.split(r"[\s,;]+", written.strip())
    if not isinstance(written, list | tuple):
        return ""
    names = [respell(str(item).removesuffix("+PTX")) for item in written[:20]]
    if not names or None in names:
        return ""
    if len(names) == 1:
        return f"Write {show(names[0])}."
    return (
        f"A target has one architecture. Make one build for each, the first with {show(names[0])}."
    )
