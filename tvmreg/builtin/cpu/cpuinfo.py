"""Features from Linux's /proc/cpuinfo, for the families whose CPUs archspec does not tell apart."""

import re
from collections.abc import Set

from tvmreg.builtin.cpu import riscv
from tvmreg.llvm import STOCK, Cpu

# LLVM's features of 32-bit Arm, the least first, and the words that Linux shows for each. A 64-bit
# kernel shows its own words to a 32-bit program, unless that runs under `linux32`.
_ARM = {
    "vfp2": ["vfp", "fp"],
    "vfp3d16": ["vfpv3", "vfpv3d16", "fp"],
    "d32": ["vfpd32", "neon", "fp"],
    "vfp4d16": ["vfpv4", "fp"],
    "neon": ["neon", "asimd"],
    "hwdiv": ["idivt", "fp"],
    "hwdiv-arm": ["idiva", "fp"],
    "crc": ["crc32"],
    "aes": ["aes"],
    "sha2": ["sha2"],
}
# Every RISC-V distribution of Linux is built for these.
_RISCV_BASE = ["+m", "+a", "+f", "+d", "+c"]
_T_HEAD = "0x5b7"


def mattr_for(generic: Cpu, cpuinfo: str) -> list[str]:
    """The flags that give a triple's generic CPU just the features that all cores have."""
    if generic.architecture.family == "riscv":
        return _riscv_flags(cpuinfo)
    if generic.architecture.family == "arm":
        return _arm_flags(generic.features, cpuinfo)
    return []


def _values(cpuinfo: str, key: str) -> list[str]:
    """One for each core."""
    return re.findall(rf"(?m)^{key}[ \t]*:[ \t]*(.*?)[ \t]*$", cpuinfo)


def _arm_flags(assumed: Set[str], cpuinfo: str) -> list[str]:
    cores = [set(line.split()) for line in _values(cpuinfo, "Features")]
    if not cores:  # All that a hard-float system promises.
        cores = [{"vfp", "vfpv3d16"} if "vfp3d16" in assumed else {"vfp"}]
    present = [name for name, words in _ARM.items() if all(core & set(words) for core in cores)]
    flags = [f"-{name}" for name in _ARM if name in assumed and name not in present]
    if "vfp2" not in present and "fpregs" in assumed:
        flags.append("-fpregs")
    return flags + [f"+{name}" for name in present if name not in assumed]


def _riscv_flags(cpuinfo: str) -> list[str]:
    cores = []
    for line in _values(cpuinfo, "isa"):
        letters, separator, longer = line.lower().partition("_")
        # Old kernels list the privilege modes s and u among the letters.
        isa = riscv.read_isa(re.sub("[su]+$", "", letters) + separator + longer)
        cores.append(isa.flags if isa else _RISCV_BASE)
    if not cores:
        return _RISCV_BASE
    known = STOCK.features("riscv")
    common = [flag for flag in cores[0] if all(flag in core for core in cores)]
    flags = [flag for flag in common if flag[1:] in known and flag[1] not in "sh"]
    # T-Head's older cores show a "v" for a draft whose instructions differ from the standard's.
    vendors = _values(cpuinfo, "mvendorid")
    if "+zve64d" not in flags and (not vendors or _T_HEAD in vendors):
        flags = [flag for flag in flags if flag != "+v"]
    return flags
