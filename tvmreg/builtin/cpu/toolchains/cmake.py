"""A CMake toolchain file that builds with clang. The families of GPU add their own lines."""

import re
import shlex
from collections.abc import Iterator

from tvmreg import Target, ToolchainDef, hookimpl
from tvmreg.builtin.cpu.toolchains import clang, compilers
from tvmreg.builtin.metal.kinds import sdk_of
from tvmreg.llvm import Triple
from tvmreg.wording import show

# CMake's name for each system.
_SYSTEMS = {
    **dict.fromkeys(["darwin", "macos", "macosx"], "Darwin"),
    "linux": "Linux",
    "freebsd": "FreeBSD",
    "ios": "iOS",
    "tvos": "tvOS",
    "watchos": "watchOS",
    "": "Generic",
}
# By family and word size.
_ANDROID_ABIS = {
    ("aarch64", 64): "arm64-v8a",
    ("arm", 32): "armeabi-v7a",
    ("x86", 32): "x86",
    ("x86", 64): "x86_64",
    ("riscv", 64): "riscv64",
}


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("cmake", _toolchain_file, file=True)


def setting(name: str, value: str) -> str:
    escaped = re.sub(r'([\\"$@])', r"\\\1", value).replace("\n", r"\n").replace("\r", r"\r")
    return f'set({name} "{escaped}")'


def _toolchain_file(target: Target) -> Iterator[str]:
    if not target.host and not compilers.cpu_target(target):
        return
    flags = list(clang.flags_for(target))
    has_triple = bool(flags) and flags[0].startswith("--target=")
    triple = target.llvm.triple(flags.pop(0).removeprefix("--target=") if has_triple else "")
    if triple.is_android:  # CMake takes the compiler and its target from the NDK.
        yield from _android(triple)
    else:
        yield from _system(triple)
        yield from _compilers(triple)
    for language in ("C", "CXX"):
        yield setting(f"CMAKE_{language}_FLAGS_INIT", shlex.join(flags))


def _android(triple: Triple) -> Iterator[str]:
    arch = triple.architecture
    abi = arch and _ANDROID_ABIS.get((arch.family, arch.bits))
    if not abi:
        raise ValueError(f"Android has no ABI for {show(triple.text)}")
    yield setting("CMAKE_SYSTEM_NAME", "Android")
    yield setting("CMAKE_SYSTEM_VERSION", clang.android_level(triple))
    yield setting("CMAKE_ANDROID_ARCH_ABI", abi)


def _system(triple: Triple) -> Iterator[str]:
    if not triple.text:
        return
    name = "Windows" if triple.is_windows else _SYSTEMS.get(triple.system)
    if name is None:
        raise ValueError(f"tvmreg knows no CMake name for the system {triple.system}")
    processor = triple.text.partition("-")[0]
    yield setting("CMAKE_SYSTEM_NAME", name)
    yield setting("CMAKE_SYSTEM_PROCESSOR", processor)
    if not triple.system:  # Without a system there is nothing to link a test program with.
        yield setting("CMAKE_TRY_COMPILE_TARGET_TYPE", "STATIC_LIBRARY")
    if sdk := sdk_of(triple):
        yield setting("CMAKE_OSX_SYSROOT", sdk)
        yield setting("CMAKE_OSX_ARCHITECTURES", processor.replace("aarch64", "arm64"))
        if triple.system_version and triple.system != "darwin":  # That is the kernel's version.
            yield setting("CMAKE_OSX_DEPLOYMENT_TARGET", triple.system_version)


def _compilers(triple: Triple) -> Iterator[str]:
    for language, compiler in (("C", "clang"), ("CXX", "clang++")):
        yield f"if(NOT CMAKE_{language}_COMPILER)"
        yield "  " + setting(f"CMAKE_{language}_COMPILER", compiler)
        yield "endif()"
        if triple.text:
            yield setting(f"CMAKE_{language}_COMPILER_TARGET", triple.text)
