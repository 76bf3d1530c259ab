"""Finding this machine's CPU. Nothing here runs unless a config or the user asks for it."""

import math
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tvmreg import DetectorDef, hookimpl
from tvmreg.builtin.cpu import cpuinfo
from tvmreg.builtin.options import Options
from tvmreg.llvm import STOCK
from tvmreg.wording import show

CPU_INFO = Path("/proc/cpuinfo")
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("llvm", _cpus, doc="The CPU, through archspec and /proc/cpuinfo.")


def triple() -> str:
    machine = platform.machine().lower().replace("amd64", "x86_64")
    if sys.platform == "darwin":
        return f"{machine}-apple-macos"
    if sys.platform == "win32":
        return f"{machine.replace('arm64', 'aarch64')}-pc-windows-msvc"
    # Python's own triple also knows the C library, and a 32-bit system on a 64-bit kernel.
    own: str = sysconfig.get_config_var("MULTIARCH") or sysconfig.get_config_var("HOST_GNU_TYPE")
    # Linux ends an Arm's version with l for little-endian, which LLVM takes only from v7 on.
    machine = re.sub("^(armv[456].*)l$", r"\1", machine)
    return re.sub("^arm-", f"{machine if machine.startswith('armv') else 'armv8l'}-", own)


def cores() -> int:
    """Those that this process may use, by its affinity and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError, ZeroDivisionError):
        quota, period = map(int, CPU_QUOTA.read_text().split())
        return max(min(count or 1, math.ceil(quota / period)), 1)
    return count or 1


def _cpus() -> list[Options]:
    import archspec.cpu

    system = triple()
    return [{"mtriple": system, **llvm_options(archspec.cpu.host(), system), "num-cores": cores()}]


def llvm_options(microarchitecture: Any, system: str) -> Options:
    """`microarchitecture` is archspec's answer for a machine with the triple `system`."""
    generic = STOCK.cpu(system)
    if generic is None:
        raise ValueError(f"TVM's LLVM cannot build for {show(system)}")
    family = generic.architecture.family
    if family in ("arm", "riscv"):
        text = CPU_INFO.read_text(errors="replace") if CPU_INFO.exists() else ""
        mattr = cpuinfo.mattr_for(generic, text)
        return {"mattr": mattr} if mattr else {}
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
