"""Looking at this machine. Nothing here runs unless a config or the user asks for it."""

import math
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

from tvmreg.base.data import Config
from tvmreg.base.wording import show
from tvmreg.builtin import nvidia
from tvmreg.llvm import riscv, tables

TIMEOUT_SECONDS = 10
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def triple() -> str:
    machine = platform.machine().lower().replace("amd64", "x86_64")
    if sys.platform == "darwin":
        return f"{machine}-apple-macos"
    if sys.platform == "win32":
        return f"{machine.replace('arm64', 'aarch64')}-pc-windows-msvc"
    # Python's own triple also knows the C library, and a 32-bit system on a 64-bit kernel.
    own: str = sysconfig.get_config_var("MULTIARCH") or sysconfig.get_config_var("HOST_GNU_TYPE")
    return re.sub("^arm-", f"{machine if machine.startswith('armv') else 'armv8l'}-", own)


def cores() -> int:
    """Those that this process may use, by its affinity and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError, ZeroDivisionError):
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return max(min(count or 1, math.ceil(quota / period)), 1)
    return count or 1


def cpus() -> list[Config]:
    import archspec.cpu

    system = triple()
    return [{"mtriple": system, **llvm_options(archspec.cpu.host(), system), "num-cores": cores()}]


def llvm_options(microarchitecture: object, system: str) -> Config:
    """The nearest of archspec's names that LLVM has: the CPU's own, or an ancestor's."""
    arch = tables.architecture(system)
    if arch is None:
        raise ValueError(f"TVM's LLVM cannot build for {show(system)}")
    family = tables.family(arch.family)
    for known in (microarchitecture, *getattr(microarchitecture, "ancestors", ())):
        own, flags = str(known).replace("_", "-"), ""
        with suppress(Exception):
            flags = known.optimization_flags("clang", tables.index()["llvm"])  # type: ignore[attr-defined]
        named = re.findall(r"-m(?:arch|cpu)=([^\s+]+)", flags)
        for name in (own, f"apple-{own}", *named):
            if name in family.cpus:
                return {"mcpu": name}
            if (level := name.removeprefix("arm").replace(".0", "")) in family.features:
                return {"mattr": [f"+{level}"]}
            if arch.family == "riscv" and (isa := riscv.flags_of(name)):
                return {"mattr": isa[1]}
    return {}


def nvidia_gpus() -> list[Config]:
    printed = _output_of("nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader")
    gpus = []
    for line in filter(str.strip, printed.splitlines()):
        found = re.fullmatch(r"(.+),\s*([1-9][0-9]?)\.([0-9])\s*", line)
        if not found:
            raise ValueError(
                f"nvidia-smi printed {show(line)}, not a name and a compute capability"
            )
        number = int(found[2] + found[3])
        # As TVM does for a GPU at hand, take the variant that has all of its instructions.
        gpus.append({"arch": f"sm_{number}" + "a" * (number >= 90), **nvidia.limits(number)})
    return _visible(gpus, "CUDA_VISIBLE_DEVICES")


def amd_gpus() -> list[Config]:
    printed = _output_of("rocminfo")
    if not re.search(r"^\s*Name:", printed, re.MULTILINE):
        raise ValueError(f"rocminfo printed {show(printed.strip())}, not a list of devices")
    names = re.findall(r"^\s*Name:\s+(gfx[0-9a-f]+)\s*$", printed, re.MULTILINE)
    return _visible([{"mcpu": name} for name in names], "HIP_VISIBLE_DEVICES")


def _visible(gpus: list[Config], variable: str) -> list[Config]:
    """The vendors' tools list every GPU, but a program numbers those that this variable lists."""
    listed = [word.strip() for word in os.environ.get(variable, "all").split(",")]
    if not all(re.fullmatch("-?[0-9]{0,4}", word) for word in listed):
        return gpus
    visible = []
    for word in listed:
        if not word.isdigit() or int(word) >= len(gpus):
            break
        visible.append(gpus[int(word)])
    return visible


def _output_of(tool: str, *arguments: str) -> str:
    path = shutil.which(tool)
    if path is None:
        raise FileNotFoundError(f"{tool} is not installed, or not on PATH")
    # Into a file, since a child of a hanging tool would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [path, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ValueError(f"{tool} cannot be run: {error.strerror}") from None
        try:
            status = process.wait(TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise ValueError(f"{tool} did not answer within {TIMEOUT_SECONDS} seconds") from None
        finally:
            if process.poll() is None:
                with suppress(AttributeError, OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
        output.seek(0)
        printed = output.read(2**20).decode(errors="replace")
    if status:
        raise ValueError(f"{tool} failed with status {status}: {show(printed.strip())}")
    return printed
