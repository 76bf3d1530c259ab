"""The words of a triple after its architecture, and the right spelling of wrong triples.

The words are those of parseVendor, parseOS and parseEnvironment in LLVM's Triple.cpp.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from tvmreg.base.wording import nearest, show
from tvmreg.llvm import riscv, tables

APPLE = ("darwin", "macos", "macosx", "ios", "tvos", "watchos", "xros", "visionos", "driverkit")
WINDOWS = ("windows", "win32", "mingw32", "cygwin")

_VENDORS = "apple pc scei sie fsl ibm img mti nvidia csr amd mesa suse oe intel w64 unknown none"
_SYSTEMS = (
    "linux freebsd kfreebsd netbsd openbsd dragonfly fuchsia solaris uefi zos haiku rtems aix hurd "
    "wasi wasip emscripten liteos serenity hermit qurt lv2 ps4 ps5 elfiamcu cuda nvcl amdhsa amdpal"
)
_ENVIRONMENTS = (
    "gnu gnueabi gnueabihf gnueabit64 gnueabihft64 gnut64 gnux32 gnu_ilp32 gnuabin32 gnuabi64 "
    "gnuf32 gnuf64 gnusf eabi eabihf android androideabi musl musleabi musleabihf muslx32 "
    "muslabin32 muslabi64 muslf32 muslsf msvc itanium cygnus simulator macabi ohos pauthtest llvm "
    "uclibc uclibceabi uclibceabihf newlib threads"
)
_SORTS = {
    **dict.fromkeys(["", "elf", "coff", "macho", "wasm", "xcoff", *_VENDORS.split()], "other"),
    **dict.fromkeys([*_SYSTEMS.split(), *APPLE, *WINDOWS], "system"),
    **dict.fromkeys(_ENVIRONMENTS.split(), "environment"),
}

# The triples that Android's NDK uses for its ABI names.
ANDROID_ABIS = {
    "armeabi": "armv7a-linux-androideabi",
    "armeabi-v7a": "armv7a-linux-androideabi",
    "arm64-v8a": "aarch64-linux-android",
    "x86": "i686-linux-android",
}
_OTHER_NAMES = {
    "x64": "x86_64",
    "x86": "i686",
    "armhf": "armv7a",
    "armel": "arm",
    "rv64": "riscv64",
}


class Triple(NamedTuple):
    """`strange` are the words that mean nothing to LLVM, but for a vendor, who may be anyone."""

    system: str
    environment: str
    strange: tuple[str, ...]
    # Where the system stands. TVM does not normalize, so LLVM sees it only as the third word.
    system_index: int


@lru_cache(1024)
def parse(text: str) -> Triple:
    words = text.split("-", 16)
    found, strange = {"system": ("", 0), "environment": ("", 0)}, []
    for index, word in enumerate(words[1:], 1):
        bare = word if word in _SORTS else _without_version(word)
        if bare in _SORTS:
            found[_SORTS[bare]] = bare, index
        else:
            strange.append(word)
    (system, index), (environment, _) = found["system"], found["environment"]
    has_vendor = index == 2 or words[2:3] in (["none"], ["unknown"], ["elf"])
    return Triple(
        system, environment, tuple(w for w in strange if not has_vendor or w != words[1]), index
    )


def _without_version(word: str) -> str:
    bare = word.rstrip("0123456789.")
    return bare if word[len(bare) :][:1].isdigit() else word


def word_meant(word: str) -> str | None:
    return next(iter(nearest(word, (w for w, sort in _SORTS.items() if sort != "other"))), None)


def unknown(text: str) -> tuple[str, str]:
    """The message and the hint for a triple whose architecture LLVM lacks."""
    return f"LLVM knows no architecture {show(text.partition('-')[0])}", advice(text)


def advice(text: str) -> str:
    """For a triple whose architecture LLVM lacks or reads only in part."""
    if text in ANDROID_ABIS:
        return f"That is Android's name for an ABI. Write {show(ANDROID_ABIS[text])}."
    word, dash, rest = re.sub("^x86-64", "x86_64", text).partition("-")
    if isa := riscv.flags_of(word):
        plain = f"riscv{isa[0]}{dash}{rest}"
        return f"Write {show(plain)}" + (f", with {show(isa[1])} in mattr." if isa[1] else ".")
    if word.endswith("neon"):
        return (
            f'Write {show(word.removesuffix("neon") + "a" + dash + rest)}, with "+neon" in mattr.'
        )
    if word == "armhf":  # Debian's name says how floats are passed, and the triple must too.
        rest = re.sub("(gnu|musl|uclibc)(eabi)?$", r"\1eabihf", rest)
    versions = (
        f"{base}{v}" for base in ("arm", "thumb") for v in tables.arm_versions() if v[0] == "v"
    )
    near = [_OTHER_NAMES[word]] if word in _OTHER_NAMES else None
    near = near or nearest(word, [*tables.index()["architectures"], *versions])
    if not near:
        return 'A triple looks like "aarch64-linux-gnu" or "x86_64-pc-windows-msvc".'
    return f"Did you mean {show(near[0] + dash + rest)}?"
