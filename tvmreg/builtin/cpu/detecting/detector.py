"""Finding this machine's CPU, or a board's from a copy of its /proc/cpuinfo.

Nothing here runs unless a config or the user asks for it.
"""

import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tvmreg import DetectorDef, hookimpl, usable_cores
from tvmreg.builtin.cpu.detecting import cpuinfo, cpuinfo_copies, loaders
from tvmreg.builtin.cpu.detecting.cpuinfo import CpuInfo
from tvmreg.builtin.options import Options
from tvmreg.llvm import STOCK, Cpu
from tvmreg.wording import show

CPU_INFO = Path("/proc/cpuinfo")
_FAMILIES = {"aarch64": ["aarch64", "arm"]}
SVE_BYTES = Path("/proc/sys/abi/sve_default_vector_length")


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    doc = "The CPU, through /proc/cpuinfo, or on other systems archspec."
    yield DetectorDef("llvm", _cpus, read=_copied_cpus, doc=doc)


def triple() -> str:
    machine = platform.machine().lower().replace("amd64", "x86_64").replace("arm64", "aarch64")
    if sys.platform == "darwin":
        return f"{machine}-apple-macos"
    if sys.platform == "win32":
        machine = machine if sys.maxsize > 2**32 else "i686"
        return f"{machine}-pc-windows-msvc"
    # Python's own triple also knows a 32-bit system on a 64-bit kernel.
    own: str = sysconfig.get_config_var("MULTIARCH") or sysconfig.get_config_var("HOST_GNU_TYPE")
    if not glibc():  # Before 3.13, Python says gnu for musl too.
        own = own.replace("-linux-gnu", "-linux-musl")
    # Linux ends an Arm's version with l for little-endian, which LLVM takes only from v7 on.
    machine = re.sub("^(armv[456].*)l$", r"\1", machine)
    return re.sub("^arm-", f"{machine if machine.startswith('armv') else 'armv8l'}-", own)


def glibc() -> str | None:
    with suppress(AttributeError, OSError, ValueError):
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    return None


def _generic(system: str) -> Cpu:
    generic = STOCK.cpu(system)
    if generic is None:
        raise ValueError(f"TVM's LLVM cannot build for {show(system)}")
    return generic


def _cpus() -> list[Options]:
    system = triple()
    if "-linux-" in system:
        text = CPU_INFO.read_text(errors="replace") if CPU_INFO.exists() else ""
        found = _described(system, CpuInfo(text))
    else:
        import archspec.cpu

        found = {"mtriple": system, **llvm_options(archspec.cpu.host(), system)}
    if version := glibc():
        found["fact.glibc"] = version
    with suppress(OSError, ValueError):
        found["fact.vector_bits"] = 8 * int(SVE_BYTES.read_text())
    return [{**found, "num-cores": usable_cores()}]


def _copied_cpus(text: str) -> list[Options]:
    info = CpuInfo(text)
    cpuinfo_copies.refuse_if_damaged(text, info)
    system = cpuinfo.triple_in(info)
    if system is None:
        return []
    family, cores = _generic(system).architecture.family, info.all("processor")
    shared: Options = {"num-cores": count} if (count := sum(map(str.isdigit, cores))) else {}
    found = []
    # Through --via, the text also has the device's loaders, which show its systems.
    for own in dict.fromkeys(loaders.triple_of(path, system) for path in info.all("tvmreg loader")):
        is_native = own and _generic(own).architecture.family in _FAMILIES.get(family, [family])
        if own:
            cpu = _described(own, info) if is_native else {"mtriple": own, "fact.is_guessed": True}
            version = info.first("tvmreg libc").partition(" ")[2]
            found.append(cpu | shared | ({"fact.glibc": version} if version else {}))
    if all("fact.is_guessed" in each for each in found):
        found.append({**_described(system, info), "fact.kernel_only": True, **shared})
    machine = system.partition("-")[0]
    return sorted(found, key=lambda each: not each["mtriple"].startswith(machine))


def _described(system: str, info: CpuInfo) -> Options:
    generic = _generic(system)
    found = {"mtriple": system, **cpuinfo.options_for(generic, info)}
    if generic.architecture.family == "riscv" and "mcpu" not in found:
        found["fact.vector_bits"] = None  # Linux does not show the length.
    return found


def llvm_options(microarchitecture: Any, system: str) -> Options:
    """`microarchitecture` is archspec's answer for a machine with the triple `system`."""
    family = _generic(system).architecture.family
    for known in (microarchitecture, *microarchitecture.ancestors):
        for name in _names_of(known):
            level = name.removeprefix("arm").replace(".0", "")
            if name in STOCK.cpus(family):
                return {"mcpu": name}
            if level in STOCK.features(family):
                return {"mattr": [f"+{level}"]}
    return {}


def _names_of(microarchitecture: Any) -> list[str]:
    """What LLVM may call one of archspec's CPUs."""
    own, flags = str(microarchitecture).replace("_", "-"), ""
    with suppress(Exception):  # archspec raises for a CPU that it has no flags for.
        flags = microarchitecture.optimization_flags("clang", STOCK.version)
    return [own, f"apple-{own}", *re.findall(r"-m(?:arch|cpu)=([^\s+]+)", flags)]
