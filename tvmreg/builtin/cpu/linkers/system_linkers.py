"""Linking with tools that the user installs: GCC, clang with lld, and Android's NDK."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Iterator
from functools import cache

from tvmreg import LinkerDef, LinkJob, hookimpl, run_program
from tvmreg.builtin.cpu.code.backend import libc_of, needs_of
from tvmreg.builtin.cpu.linkers import systems
from tvmreg.builtin.cpu.toolchains import clang
from tvmreg.wording import show

_NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK")
_NDK_NAMES = {"arm": "armv7a-linux-androideabi", "i386": "i686-linux-android"}


@hookimpl
def tvmreg_linkers() -> Iterator[LinkerDef]:
    yield _linker("gcc", _gcc, "The system's cross compiler, such as aarch64-linux-gnu-gcc.")
    yield _linker("clang", _clang, "clang with lld, and the system's cross libraries.")
    yield _linker("ndk", _ndk, "The clang of the Android NDK in ANDROID_NDK_HOME.")


def _linker(name: str, command_for: Callable[[LinkJob], list[str]], doc: str) -> LinkerDef:
    def link(job: LinkJob) -> None:
        sysroot = [f"--sysroot={job.sysroot}"] if job.sysroot else []
        rest = [
            *sysroot,
            "-shared",
            *job.objects,
            "-lm",
            *systems.ELF,
            *systems.for_exports(job),
            *job.flags,
            "-o",
            job.output,
        ]
        run_program([*command_for(job), *rest], folder=job.folder)

    def version(job: LinkJob) -> str:
        systems.refuse_idle_glibc(job)
        if job.form != "shared":
            raise ValueError(f"tvmreg links only shared libraries with {name}. Remove link.linker.")
        return _version_of(command_for(job)[0])

    return LinkerDef(name, link, version, doc=doc)


@cache
def _version_of(program: str) -> str:
    return run_program([program, "--version"]).partition("\n")[0].strip()


def _require_linux(job: LinkJob, tool: str) -> None:
    if libc_of(systems.cpu_of(job)) not in ("glibc", "musl"):
        other = "ndk or zig" if systems.cpu_of(job).triple.is_android else "zig"
        raise ValueError(
            f"tvmreg links with {tool} only for Linux, not {show(job.triple)}. Use {other}."
        )


def _abi_flags(job: LinkJob) -> list[str]:
    """They choose among the compiler's libraries. The objects have their CPU already."""
    cpu = systems.cpu_of(job)
    abi = needs_of(cpu, job.target).abi
    return [f"-mabi={abi}"] if cpu.architecture.family == "riscv" else []


def _gcc(job: LinkJob) -> list[str]:
    _require_linux(job, "gcc")
    system = systems.debian_name(systems.needs_in(job))
    for name in (f"{system}-gcc", f"{job.triple}-gcc"):
        if shutil.which(name):
            return [name, *_abi_flags(job)]
    if shutil.which("gcc"):  # Red Hat's own has no such name, and calls itself x86_64-redhat-linux.
        own = job.target.llvm.triple(run_program(["gcc", "-dumpmachine"]).strip())
        wanted = job.target.llvm.triple(job.triple)
        if own.architecture == wanted.architecture and ("musl" in own.text) == ("musl" in system):
            return ["gcc"]
    package = "gcc-" + system.replace("_", "-")
    raise FileNotFoundError(
        f"{system}-gcc is not installed. On Debian it is the package {package}."
    )


def _clang(job: LinkJob) -> list[str]:
    _require_linux(job, "clang")
    versioned = [
        p
        for folder in os.get_exec_path()
        for p in glob.glob(f"{glob.escape(folder)}/clang-[0-9][0-9]")
    ]
    program = max(versioned, key=os.path.basename, default=None) or shutil.which("clang")
    if program is None:
        raise FileNotFoundError(
            "clang is not installed. On Debian it needs the packages clang and lld."
        )
    system = systems.debian_name(systems.needs_in(job))
    # With a vendor in its triple, clang would not find Debian's cross libraries.
    first = job.triple.partition("-")[0] if system.startswith("arm-") else system.partition("-")[0]
    return [
        program,
        f"--target={re.sub('^[^-]+', first, system)}",
        "-fuse-ld=lld",
        *_abi_flags(job),
    ]


def _ndk(job: LinkJob) -> list[str]:
    cpu = systems.cpu_of(job)
    if not cpu.triple.is_android:
        raise ValueError(f"the NDK links only for Android, not {show(job.triple)}. Use zig.")
    root = next(filter(None, map(os.environ.get, _NDK_VARIABLES)), None)
    if root is None:
        raise FileNotFoundError(
            f"the Android NDK is not installed. Set {_NDK_VARIABLES[0]} to its folder."
        )
    found = glob.glob(os.path.join(glob.escape(root), "toolchains/llvm/prebuilt/*/bin/clang"))
    if not found:
        raise FileNotFoundError(
            f"{root} holds no toolchain of the NDK. Set {_NDK_VARIABLES[0]} to its folder."
        )
    name = str(needs_of(cpu, job.target).architecture)
    system = _NDK_NAMES.get(name, f"{name}-linux-android") + clang.android_level(cpu.triple)
    return [min(found), f"--target={system}", *systems.ANDROID]
