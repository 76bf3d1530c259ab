"""What the linkers share."""

from tvmreg import LinkJob
from tvmreg.builtin.cpu.backend import libc_of, needs_of
from tvmreg.llvm import Cpu
from tvmreg.wording import show

# TVM's debug sections would name the model's source file. Its code needs no executable stack.
ELF = ("-Wl,--strip-debug", "-Wl,-z,noexecstack")
# Since Android 15 a device may have pages of 16 KiB.
ANDROID = ("-Wl,-z,max-page-size=16384",)


def cpu_of(job: LinkJob) -> Cpu:
    attrs = job.target.attrs
    cpu = job.target.llvm.cpu(job.triple, attrs.get("mcpu", ""), attrs.get("mattr", ()))
    if cpu is None:
        raise ValueError(f"LLVM has no backend for {show(job.triple)}")
    return cpu


def refuse_idle_glibc(job: LinkJob) -> None:
    if job.glibc and libc_of(cpu_of(job)) != "glibc":
        raise ValueError(f"{show(job.triple)} has no glibc. Remove link.glibc.")


def debian_name(job: LinkJob) -> str:
    """As in `arm-linux-gnueabihf`, which starts the names of a system's cross tools."""
    needs = needs_of(cpu_of(job), job.target)
    name = needs["architecture"].replace("i386", "i686")
    eabi = {"hard": "eabihf", "soft": "eabi"}[needs["abi"]] if name == "arm" else ""
    return f"{name}-linux-{'musl' if needs['libc'] == 'musl' else 'gnu'}{eabi}"


def write(path: str, text: str) -> str:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text + "\n")
    return path
