"""Linking with zig, which brings the C libraries of many systems. It is the default linker.

Its first link for a system builds its support libraries, which takes up to half a minute.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from tvmreg import LinkerDef, LinkJob, hookimpl, run_program
from tvmreg.builtin.cpu.code.backend import libc_of, needs_of
from tvmreg.builtin.cpu.linkers import systems
from tvmreg.llvm import Cpu
from tvmreg.wording import show

# 2.17 is of 2012, and the oldest for AArch64. Later architectures get their first glibc.
DEFAULT_GLIBC = "2.17"
_FIRST_GLIBC = {"aarch64": "2.17", "riscv64": "2.27", "riscv32": "2.33", "loongarch64": "2.36"}

_NAMES = {"i386": "x86", "ppc64le": "powerpc64le", "systemz": "s390x"}
_LINUX = (
    "x86_64",
    "x86",
    "aarch64",
    "arm",
    "riscv64",
    "riscv32",
    "powerpc64le",
    "s390x",
    "loongarch64",
)
# What a DLL imports from TVM's runtime, by the library that has it.
_RUNTIME = {
    "tvm_ffi.dll": "TVMFFIErrorSetRaisedFromCStr TVMFFIErrorSetRaisedFromCStrParts "
    "TVMFFIFunctionCall TVMFFIEnvModLookupFromImports",
    "tvm_runtime.dll": "TVMBackendAnyListMoveFromPackedReturn TVMBackendAnyListResetItem "
    "TVMBackendAnyListSetPackedArg",
}


@hookimpl
def tvmreg_linkers() -> Iterator[LinkerDef]:
    doc = "Gives the same bytes on every machine."
    yield LinkerDef("zig", _link, _version, program=_program, compile=_compile, doc=doc)


def _zig() -> str:
    spec = find_spec("ziglang")
    folder = os.path.dirname(spec.origin) if spec and spec.origin else None
    if found := (folder and shutil.which("zig", path=folder)) or shutil.which("zig"):
        return found
    raise FileNotFoundError(
        "the linker zig is not installed. Install tvmreg with its extra [build]."
    )


@cache
def _version_of(zig: str) -> str:
    return run_program([zig, "version"]).strip()


def _version(job: LinkJob) -> str:
    _target(job)
    return _version_of(_zig())


def _target(job: LinkJob) -> str:
    """zig's name for the job's system."""
    cpu = systems.cpu_of(job)
    needs, triple, libc = needs_of(cpu, job.target), cpu.triple, libc_of(cpu)
    name = _NAMES.get(str(needs.architecture), str(needs.architecture))
    systems.refuse_idle_glibc(job)
    is_common = name in ("x86_64", "aarch64") and needs.bits == 64
    if name == "wasm32" and job.form != "shared":
        return "wasm32-wasi"  # For its libm, which imports nothing.
    if _is_bare(cpu) and job.form != "shared" and name in _LINUX and needs.byte_order == "little":
        return f"{_word(cpu, name)}-freestanding-{systems.eabi_of(needs) or 'none'}"
    if triple.system == "ios" and is_common and job.form != "shared":
        simulator = "-simulator" if triple.environment == "simulator" else ""
        return f"{name}-ios.{_with_minor(triple.system_version or '13')}{simulator}"
    if triple.is_apple and is_common:
        version = triple.system_version if triple.system != "darwin" else ""
        return f"{name}-macos.{_with_minor(version or '11')}"
    if triple.is_windows and is_common:
        return f"{name}-windows-gnu"
    is_odd = triple.environment.endswith(("x32", "ilp32")) or (needs.byte_order, name) in (
        ("big", "aarch64"),
        ("big", "arm"),
    )
    if name not in _LINUX or libc not in ("glibc", "musl", "bionic") or is_odd:
        raise ValueError(f"zig cannot link for {show(triple.text)}. Choose another in link.linker.")
    eabi = systems.eabi_of(needs)
    if libc == "glibc":
        return f"{name}-linux-gnu{eabi}.{_glibc(name, job.glibc)}"
    return f"{name}-linux-{'musl' if libc == 'musl' else 'android'}{eabi}"


def _is_bare(cpu: Cpu) -> bool:
    return not cpu.triple.any_system and not cpu.triple.is_android


def _word(cpu: Cpu, name: str) -> str:
    return "thumb" if "mclass" in cpu.features else name


def _with_minor(version: str) -> str:
    return version if "." in version else f"{version}.0"


def _glibc(name: str, wanted: str | None) -> str:
    first = _FIRST_GLIBC.get(name)
    if wanted and first and int(wanted.split(".")[1]) < int(first.split(".")[1]):
        raise ValueError(f"glibc {wanted} is older than {name}. Write {show(first)} or later.")
    return wanted or first or DEFAULT_GLIBC


def _cpu_flags(cpu: Cpu, abi: str | None) -> list[str]:
    """For the helpers that zig adds. Each choice costs a first build of them, so there are few."""
    family, on = cpu.architecture.family, cpu.features
    if family == "arm" and "mclass" in on:  # Each Cortex-M with a float unit has at least this.
        return ["-mcpu=cortex_m4+vfp4d16sp" if abi == "hard" else "-mcpu=cortex_m0"]
    if family == "arm":
        level = next((level for level in ("v7", "v6", "v5te") if level in on), "v4t")
        unit = "+vfp2" if abi == "hard" else "+soft_float"
        return [f"-mcpu=generic+{level.replace('v7', 'v7a')}{unit}-neon-d32-vfp3d16sp"]
    if family == "riscv":
        floats = {"d": "fd", "f": "f"}.get((abi or "")[-1:], "")
        letters = [letter for letter in "mac" if letter in on] + list(floats)
        return ["+".join([f"-mcpu=generic_rv{cpu.architecture.bits}", *letters])]
    return ["-mcpu=i486"] if family == "x86" and "sse2" not in on else []


def _compiler(job: LinkJob) -> list[str]:
    cpu = systems.cpu_of(job)
    flags = _cpu_flags(cpu, needs_of(cpu, job.target).abi)
    return [_zig(), "cc", "-target", _target(job), *flags, "-O2"]


def _caches(job: LinkJob) -> dict[str, str]:
    """Only what zig builds once for a system stays in its own cache, if that can be written."""
    scratch = os.path.join(job.scratch, "zig")
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    own = os.environ.get("ZIG_GLOBAL_CACHE_DIR") or os.path.join(home, "zig")
    with suppress(OSError):
        os.makedirs(own, exist_ok=True)
    lasting = os.path.abspath(own) if os.access(own, os.W_OK) else scratch
    return {"ZIG_LOCAL_CACHE_DIR": scratch, "ZIG_GLOBAL_CACHE_DIR": lasting}


def _compile(job: LinkJob) -> None:
    """`TVMREG_EXPORT` marks a function that the library offers."""
    cpu = systems.cpu_of(job)
    triple, export = cpu.triple, '__attribute__((visibility("default")))'
    flags = ["-Os", "-std=c99", "-g0", "-fvisibility=hidden", "-fno-stack-protector", "-fno-ident"]
    flags += ["-ffunction-sections", "-fdata-sections", "-fno-unwind-tables"]
    if _is_bare(cpu) or triple.is_android or triple.system == "ios" or job.form == "wasm":
        flags.append("-ffreestanding")
    if _is_bare(cpu) and cpu.architecture.family == "arm":  # As arm-none-eabi-gcc has them.
        flags.append("-fshort-enums")
    if triple.is_windows and job.form == "shared":
        export = "__declspec(dllexport)"
    elif not _is_bare(cpu) and not triple.is_windows:
        flags.append("-fPIC")
    command = [*_compiler(job), *flags, f"-DTVMREG_EXPORT={export}", "-iquote", job.scratch]
    run_program(
        [*command, "-c", *job.objects, "-o", job.output], folder=job.scratch, env=_caches(job)
    )


def _program(job: LinkJob) -> None:
    cpu = systems.cpu_of(job)
    command, flags = _compiler(job), ["-s", "-ldl", "-lpthread", "-w"]
    if "mclass" in cpu.features:
        flags = ["-ffreestanding", "-ffunction-sections", "-Wl,--gc-sections", "-w"]
    elif job.form == "static" and (_is_bare(cpu) or cpu.triple.is_android):
        # Such code is the same under any system. musl needs atomic instructions.
        command[3] = re.sub("freestanding-(none)?|linux-android", "linux-musl", command[3])
        command[4] += "+a" * (cpu.architecture.family == "riscv")
    elif libc_of(cpu) not in ("glibc", "musl"):
        raise ValueError(f"zig has no C library for {show(job.triple)}")
    elif job.form == "shared":
        flags += ["-fPIC", "-dynamic", "-rdynamic"]
    command += [*job.objects, *flags, *job.flags, "-o", job.output]
    run_program(command, folder=job.scratch, env=_caches(job))


def _link(job: LinkJob) -> None:
    cpu, zig = systems.cpu_of(job), _zig()
    start = [*_compiler(job), "-shared"]

    def run(*command: str) -> None:
        run_program(command, folder=job.folder, env=_caches(job))

    if job.form == "static":
        kind = "darwin" if cpu.triple.is_apple else "gnu"
        run(zig, "ar", "rcsD", f"--format={kind}", job.output, *job.objects)
        return
    if job.form == "wasm":
        start = [*_compiler(job), "-s", "-mexec-model=reactor"]
        system = [f"-Wl,--export={name}" for name in (*job.exports, "__heap_base")]
    elif cpu.triple.is_apple:
        name = f"@rpath/{os.path.basename(job.output)}"
        from_tvm = [] if job.exports else ["-undefined", "dynamic_lookup"]
        system = [*from_tvm, "-install_name", name, "-Wl,-S"]
    elif cpu.triple.is_windows:
        machine = "arm64" if cpu.architecture.family == "aarch64" else "i386:x86-64"
        # Code for MSVC refers to this variable to say that it uses floats.
        marker = systems.write(os.path.join(job.scratch, "floats.c"), "int _fltused;")
        system = ["-s", marker]
        for library, names in () if job.exports else _RUNTIME.items():
            stem = os.path.join(job.scratch, library)
            systems.write(
                f"{stem}.def", "\n".join([f"LIBRARY {library}", "EXPORTS", *names.split()])
            )
            run(zig, "dlltool", "-m", machine, "-d", f"{stem}.def", "-l", f"{stem}.lib")
            system.append(f"{stem}.lib")
    elif cpu.triple.is_android:
        # zig has no C library for Android. Empty stand-ins give the names that the loader needs.
        empty = systems.write(os.path.join(job.scratch, "empty.s"), "")
        stand_ins = [os.path.join(job.scratch, name) for name in ("libm.so", "libc.so")]
        for path in stand_ins:
            run(*start, "-nostdlib", empty, f"-Wl,-soname,{os.path.basename(path)}", "-o", path)
        # 32-bit code needs zig's helpers for int64. They would replace Android's own expf too.
        helpers = ["-rtlib=compiler-rt"] if cpu.architecture.bits == 32 else []
        libraries = ["-nostdlib", *helpers, "-Wl,--no-as-needed", *stand_ins]
        system = [*libraries, *systems.ANDROID, *systems.ELF]
    else:
        system = ["-lm", *systems.ELF, *_library_folders(job, cpu)]
    if job.form == "shared" and not (cpu.triple.is_apple or cpu.triple.is_windows):
        system += systems.for_exports(job)
    run(*start, *job.objects, *system, *job.flags, "-o", job.output)


def _library_folders(job: LinkJob, cpu: Cpu) -> list[str]:
    """zig keeps its own C library, and takes from a sysroot only those that the flags name."""
    if not job.sysroot or not any(flag.startswith("-l") for flag in job.flags):
        return []
    debian = systems.debian_name(systems.needs_in(job))
    folders = [
        os.path.join(job.sysroot, top, sub) for top in ("usr/lib", "lib") for sub in (debian, "")
    ]
    return [f"-L{folder}" for folder in folders if os.path.isdir(folder)]
