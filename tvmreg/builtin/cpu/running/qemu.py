"""Running a library under qemu's user mode, with the device's C library.

No qemu has AVX-512. qemu 7.2 also fails on some of RISC-V's vector casts, which qemu 10 runs.
"""

import os
import shutil
from collections.abc import Iterator

from tvmreg import Emulation, EmulatorDef, Needs, RunJob, hookimpl
from tvmreg.builtin.cpu import vectors
from tvmreg.builtin.cpu.code.backend import cpu_under, needs_of
from tvmreg.builtin.cpu.linkers import systems
from tvmreg.builtin.cpu.running import qemu_cpus
from tvmreg.wording import show

# Debian's word for each system, as in the package libc6-arm64-cross.
_DEBIAN = {
    "x86_64-linux-gnu": "amd64",
    "i686-linux-gnu": "i386",
    "aarch64-linux-gnu": "arm64",
    "arm-linux-gnueabihf": "armhf",
    "arm-linux-gnueabi": "armel",
    "riscv64-linux-gnu": "riscv64",
}
# Each system's dynamic loader, by its architecture and float ABI.
_GLIBC_LOADERS = {
    "x86_64": "lib64/ld-linux-x86-64.so.2",
    "i386": "lib/ld-linux.so.2",
    "aarch64": "lib/ld-linux-aarch64.so.1",
    "arm hard": "lib/ld-linux-armhf.so.3",
    "arm soft": "lib/ld-linux.so.3",
}
_SYSROOT = "set link.sysroot to a copy of the device's root folder"


@hookimpl
def tvmreg_emulators() -> Iterator[EmulatorDef]:
    yield EmulatorDef("qemu", _prepare, doc="For Linux on x86, Arm and RISC-V.")


def _prepare(job: RunJob) -> Emulation | None:
    cpu = job.target.cpu or cpu_under(job.target, job.triple)
    system = needs_of(cpu_under(job.target, job.triple), job.target)
    if cpu.architecture.family not in qemu_cpus.FAMILIES or cpu.triple.is_apple:
        return None
    has_libc = system.libc in ("glibc", "musl") or (job.is_static and not cpu.triple.is_windows)
    if not has_libc or system.byte_order != "little":
        raise ValueError(
            f"tvmreg has no C library for {show(job.triple)}. A plugin can run it on the device."
        )
    has_own_libc = job.is_static and system.libc != "glibc"
    qemu, root = _qemu(str(system.architecture)), os.sep if has_own_libc else _root(job, system)
    bits = vectors.device_bits(job.target, cpu, job.facts) or vectors.promised_bits(cpu)
    wish = qemu_cpus.Wish(cpu, bits, is_debians_libc=not job.sysroot and not has_own_libc)
    model = qemu_cpus.model_for(qemu_cpus.Qemu(qemu, job.source), wish)
    # Without the path, a 32-bit x86 program finds this machine's own libraries first.
    libraries = [] if root == os.sep else ["-L", root, "-E", "LD_LIBRARY_PATH=/lib"]
    command = [qemu, "-cpu", model.option, "-U", "LD_PRELOAD", *libraries]
    name = f"qemu's {model.name}" + (f" with vectors of {bits} bits" if bits else "")
    return Emulation([*command, job.compile(), job.library], name, model.lacks, model.extra)


def _qemu(architecture: str) -> str:
    name = f"qemu-{architecture}"
    if found := shutil.which(name) or shutil.which(f"{name}-static"):
        return found
    raise FileNotFoundError(f"{name} is not installed. On Debian and Ubuntu, install qemu-user.")


def _root(job: RunJob, system: Needs) -> str:
    """The folder that holds the system's C library."""
    name, loader = systems.debian_name(system), _loader(system)
    for root in [job.sysroot] if job.sysroot else [f"/usr/{name}", os.sep]:
        if os.path.isfile(os.path.join(root, loader)):
            return os.path.abspath(root)
    if job.sysroot:
        raise FileNotFoundError(
            f"the sysroot has no {loader}. Copy the device's /lib and /usr/lib with `rsync -L`."
        )
    package = f"libc6-{_DEBIAN[name]}-cross" if name in _DEBIAN else None
    advice = f"On Debian and Ubuntu, install {package}. Or {_SYSROOT}" if package else _SYSROOT
    raise FileNotFoundError(f"there is no C library for {name}. {advice[0].upper()}{advice[1:]}.")


def _loader(system: Needs) -> str:
    architecture, abi = str(system.architecture), system.abi
    if system.libc == "musl":
        return f"lib/ld-musl-{architecture}{'hf' if abi == 'hard' else ''}.so.1"
    if architecture.startswith("riscv"):
        return f"lib/ld-linux-{architecture}-{abi}.so.1"
    return _GLIBC_LOADERS[f"{architecture} {abi}" if architecture == "arm" else architecture]
