"""A CMake toolchain file that builds with clang."""

import re
import shlex
from collections.abc import Iterator

from tvmreg.builtin.llvm import view
from tvmreg.builtin.toolchains import c, gpu
from tvmreg.llvm import triples
from tvmreg.model.target import Target

# CMake's name for each system. Android's own toolchain file is the NDK's.
_SYSTEMS = {
    **dict.fromkeys(["darwin", "macos", "macosx"], "Darwin"),
    **dict.fromkeys(triples.WINDOWS, "Windows"),
    "linux": "Linux",
    "freebsd": "FreeBSD",
    "ios": "iOS",
    "tvos": "tvOS",
    "watchos": "watchOS",
    "": "Generic",
}


def _set(name: str, value: str) -> str:
    escaped = re.sub(r'([\\"$@])', r"\\\1", value).replace("\n", r"\n").replace("\r", r"\r")
    return f'set({name} "{escaped}")'


def toolchain_file(target: Target) -> Iterator[str]:
    kind = view.as_built(target).kind.name
    if kind in ("cuda", "nvptx"):
        yield _set("CMAKE_CUDA_ARCHITECTURES", gpu.cuda_arch(target))
    elif kind == "rocm":
        yield _set("CMAKE_HIP_ARCHITECTURES", gpu.hip_arch(target))
    if target.host or kind not in ("cuda", "nvptx", "rocm"):
        yield from _compilers(list(c.clang(target)))


def _compilers(flags: list[str]) -> Iterator[str]:
    triple = flags.pop(0).partition("=")[2] if flags and flags[0].startswith("--target=") else ""
    if triple:
        system = triples.parse(triple).system
        if system not in _SYSTEMS:
            raise ValueError(f"tvmreg knows no CMake name for the system {system}")
        yield _set("CMAKE_SYSTEM_NAME", _SYSTEMS[system])
        yield _set("CMAKE_SYSTEM_PROCESSOR", triple.partition("-")[0])
        if not system:  # Without a system there is nothing to link a test program with.
            yield _set("CMAKE_TRY_COMPILE_TARGET_TYPE", "STATIC_LIBRARY")
    for language, compiler in (("C", "clang"), ("CXX", "clang++")):
        yield f"if(NOT CMAKE_{language}_COMPILER)"
        yield "  " + _set(f"CMAKE_{language}_COMPILER", compiler)
        yield "endif()"
        if triple:
            yield _set(f"CMAKE_{language}_COMPILER_TARGET", triple)
        yield _set(f"CMAKE_{language}_FLAGS_INIT", shlex.join(flags))
