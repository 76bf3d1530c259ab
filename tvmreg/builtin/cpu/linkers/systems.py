"""What the linkers share."""

import os

from tvmreg import LinkJob, Needs
from tvmreg.builtin.cpu.code.backend import cpu_under, libc_of, needs_of
from tvmreg.llvm import Cpu
from tvmreg.wording import show

# TVM's debug sections would name the model's source file. Its code needs no executable stack.
ELF = ("-Wl,--strip-debug", "-Wl,-z,noexecstack")
# Since Android 15 a device may have pages of 16 KiB.
ANDROID = ("-Wl,-z,max-page-size=16384",)


def cpu_of(job: LinkJob) -> Cpu:
    return cpu_under(job.target, job.triple)


def refuse_idle_glibc(job: LinkJob) -> None:
    if job.glibc and libc_of(cpu_of(job)) != "glibc":
        raise ValueError(f"{show(job.triple)} has no glibc. Remove link.glibc.")


def eabi_of(needs: Needs) -> str:
    """How the name of a 32-bit Arm system ends. Empty for other architectures."""
    if needs.architecture != "arm":
        return ""
    return "eabihf" if needs.abi == "hard" else "eabi"


def needs_in(job: LinkJob) -> Needs:
    return needs_of(cpu_of(job), job.target)


def debian_name(needs: Needs) -> str:
    """As in `arm-linux-gnueabihf`, which starts the names of a system's cross tools."""
    name = str(needs.architecture).replace("i386", "i686")
    eabi = eabi_of(needs)
    return f"{name}-linux-{'musl' if needs['libc'] == 'musl' else 'gnu'}{eabi}"


def for_exports(job: LinkJob) -> list[str]:
    """For an ELF library that stands alone. Without a name it would be linked by its path."""
    if not job.exports:
        return []
    script = write(
        os.path.join(job.scratch, "exports.map"),
        f"{{ global: {'; '.join(job.exports)}; local: *; }};",
    )
    threads = ["-lpthread"] if libc_of(cpu_of(job)) == "glibc" else []
    name = ["-Xlinker", "-soname", "-Xlinker", os.path.basename(job.output)]
    return [*threads, *name, "-Xlinker", f"--version-script={script}"]


def write(path: str, text: str) -> str:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text + "\n")
    return path
