"""Reading Linux's /proc/cpuinfo: the CPU's name, and the features that all of its cores have."""

import re
from collections.abc import Iterable, Set
from contextlib import suppress

from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.cpu.detecting import core_ids, linux_words
from tvmreg.builtin.options import Options
from tvmreg.llvm import STOCK, Cpu

# Every RISC-V distribution of Linux is built for these.
_RISCV_BASE = frozenset("mafdc")
_T_HEAD = "0x5b7"
_X86_LEVELS = ("x86-64-v4", "x86-64-v3", "x86-64-v2", "x86-64")


class CpuInfo:
    """Each key, in lower case, has one value for each core that shows it."""

    def __init__(self, text: str) -> None:
        self._values: dict[str, list[str]] = {}
        for line in text.splitlines():
            key, colon, value = line.partition(":")
            if colon:
                self._values.setdefault(" ".join(key.lower().split()), []).append(value.strip())

    def all(self, key: str) -> list[str]:
        return self._values.get(key, [])

    def first(self, key: str) -> str:
        return next(iter(self.all(key)), "")

    def words(self) -> set[str]:
        """The words for features that every core shows."""
        cores = [set(line.split()) for line in {*self.all("flags"), *self.all("features")}]
        return set.intersection(*cores) if cores else set()


def triple_in(info: CpuInfo) -> str | None:
    """The most usual system for the kernel that wrote it. None if the text is no cpuinfo."""
    words, isa = info.words(), info.first("isa").lower()
    if info.all("flags") and words & {"fpu", "lm", "sse2"}:
        return "x86_64-linux-gnu" if "lm" in words else "i686-linux-gnu"
    if "loongarch64" in isa:
        return "loongarch64-linux-gnu"
    if isa.startswith(("rv32", "rv64")):
        return f"riscv{isa[2:4]}-linux-gnu"
    if isa.startswith("mips"):
        raise ValueError("it does not show a MIPS CPU's byte order. Write the device as a target.")
    if info.first("cpu").upper().startswith("POWER"):
        return "powerpc64le-linux-gnu"
    if words & {"fp", "asimd"}:
        return "aarch64-linux-gnu"
    if "half" in words:
        # An ARM11 gives 7 as its architecture, so its model comes first.
        names = " ".join([*info.all("model name")[:1], *info.all("processor")[:1]])
        found = (
            re.search(r"\(v([5-8])l\)", names)
            or re.match("armv([5-8])", info.first("architecture"))  # As lscpu says it.
            or re.match("([5-8])", info.first("cpu architecture"))
        )
        if not found:
            raise ValueError("it does not show the version of Arm. Copy all of /proc/cpuinfo.")
        version = {"5": "5te", "6": "6", "7": "7l", "8": "8l"}[found[1]]
        return f"armv{version}-unknown-linux-gnueabi{'hf' if 'vfp' in words else ''}"
    return None


def options_for(generic: Cpu, info: CpuInfo) -> Options:
    """mcpu and mattr, for the triple whose generic CPU is given."""
    family = generic.architecture.family
    if family == "riscv":
        return _riscv(generic, info)
    if family == "powerpc":
        found = re.match(r"POWER([0-9]+)", info.first("cpu").upper())
        return (
            {"mcpu": f"pwr{found[1]}"} if found and f"pwr{found[1]}" in STOCK.cpus(family) else {}
        )
    words = info.words()
    if not words and family != "arm":
        return {}
    # Without words, all that a hard-float system promises.
    words = words or ({"vfp", "vfpv3d16"} if "vfp3d16" in generic.features else {"vfp"})
    worded, present = linux_words.features(family), linux_words.shown(family, words)
    if family == "x86":
        named = _x86(generic, info, present)
    else:
        named, present = _arm(generic, info, present)
    lacking = [feature for feature in worded if feature not in present]
    if named.instructions.intersection(lacking) and family == "x86":
        # A virtual machine hides some features, and may also hide those that have no word.
        lacking += sorted(named.instructions.difference(worded))
    return _options(named, lacking, [feature for feature in worded if feature in present])


def _options(named: Cpu, lacking: list[str], present: list[str]) -> Options:
    """The fewest flags that switch off all that is lacking, and then add what is present."""
    family, flags = named.architecture.family, list[str]()

    def is_on(feature: str) -> bool:
        return feature in _cpu(named, named.name, flags).features

    for feature in lacking:
        if is_on(feature):
            flags.append(f"-{feature}")
    for feature in reversed(present):
        if not is_on(feature) and STOCK.implied(family, feature).isdisjoint(lacking):
            flags.append(f"+{feature}")
    return {key: value for key, value in (("mcpu", named.name), ("mattr", flags)) if value}


def _cpu(generic: Cpu, name: str, mattr: Iterable[str] = ()) -> Cpu:
    return STOCK.cpu(generic.triple.text, name, mattr) or generic


def _number(text: str) -> int:
    with suppress(ValueError):
        return int(text, 0)
    return -1


def _x86(generic: Cpu, info: CpuInfo, present: Set[str]) -> Cpu:
    family, model = _number(info.first("cpu family")), _number(info.first("model"))
    worded = set(linux_words.features("x86"))
    cpus = [_cpu(generic, name) for name in core_ids.x86(info.first("vendor_id"), family, model)]
    if cpus:
        return min(cpus, key=lambda cpu: len((cpu.features & worded) ^ present))
    levels = (_cpu(generic, name) for name in _X86_LEVELS)
    return next((cpu for cpu in levels if cpu.instructions <= present), generic)


def _arm(generic: Cpu, info: CpuInfo, present: set[str]) -> tuple[Cpu, set[str]]:
    """Some kernels show the first core's features for all, as on the Exynos 9810.

    So a feature is dropped if LLVM knows it of one of the cores and not of another.
    """
    numbers = zip(info.all("cpu part"), info.all("cpu implementer"), strict=False)
    known = STOCK.cpus(generic.architecture.family)
    cores = [
        _cpu(generic, name)
        for part, implementer in sorted({(_number(a), _number(b)) for a, b in numbers})
        for name in core_ids.arm(implementer, part)
        if name in known
    ]
    if not cores:
        return generic, present
    of_some = set[str]().union(*(core.instructions for core in cores))
    of_all = of_some.intersection(*(core.instructions for core in cores))
    # Of equal cores, the big one has the higher part number.
    named = min(reversed(cores), key=lambda core: len(core.instructions))
    return named, present - (of_some - of_all)


def _riscv(generic: Cpu, info: CpuInfo) -> Options:
    """Old kernels list only some extensions, so a known core keeps those that need no kernel."""
    cores = [riscv.extensions_in(line) for line in set(info.all("isa"))]
    common = set.intersection(*cores) if cores else set(_RISCV_BASE)
    # T-Head's older cores show a "v" for a draft whose instructions differ from the standard's.
    vendors = info.all("mvendorid")
    if "zve64d" not in common and (not vendors or _T_HEAD in vendors):
        common.discard("v")
    ids = [set(info.all(key)) or {""} for key in ("uarch", "mvendorid", "marchid")]
    is_uniform = all(len(values) == 1 for values in ids)
    name = core_ids.riscv(*(values.pop() for values in ids)) if is_uniform else ""
    lacking = [letter for letter in sorted(_RISCV_BASE) if letter not in common]
    if "v" not in common and "zve32x" not in common:
        lacking.append("zve32x")
    known = STOCK.features("riscv")
    present = [each for each in common if each in known and each[0] not in "sh"]
    # The letters are added first, since they bring many of the others.
    return _options(
        _cpu(generic, name), lacking, sorted(present, key=lambda each: (-len(each), each))
    )
