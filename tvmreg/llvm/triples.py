"""Reading a triple such as `aarch64-unknown-linux-android24`.

The words are those of parseArch, parseVendor, parseOS and parseEnvironment in LLVM's Triple.cpp.
"""

import re
from typing import NamedTuple

from tvmreg.llvm import tables

_APPLE = ("darwin", "macos", "macosx", "ios", "tvos", "watchos", "xros", "visionos", "driverkit")
_WINDOWS = ("windows", "win32", "mingw32", "cygwin")
_FORMATS = ("elf", "coff", "macho", "wasm", "xcoff")
_VENDORS = "apple pc scei sie fsl ibm img mti nvidia csr amd mesa suse oe intel w64 unknown none"
_OTHER_SYSTEMS = (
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
    **dict.fromkeys(["", *_VENDORS.split()], "vendor"),
    **dict.fromkeys([*_OTHER_SYSTEMS.split(), *_APPLE, *_WINDOWS], "system"),
    **dict.fromkeys(_ENVIRONMENTS.split(), "environment"),
    **dict.fromkeys(_FORMATS, "format"),
}
SYSTEM_WORDS = tuple(word for word, sort in _SORTS.items() if sort in ("system", "environment"))

# To TVM these mean the triple of the machine that it runs on.
_UNSET = ("", "default")

# LLVM reads a version after these, as in armv7a or arm64v8: one character, or "v" and a digit.
_VERSION = r"(?P<version>.?|v[0-9](?:(?!eb).)*)"
_ARM_64 = r"(?P<base>arm64_32|arm64e|arm64|aarch64_32|aarch64_be|aarch64)" + _VERSION
_ARM_32 = rf"(?P<base>arm|thumb)(?P<big>eb)?{_VERSION}(?(big)|(?:eb)?)"


class Architecture(NamedTuple):
    """The first word of a triple. `base` is its spelling without an Arm version.

    For `armv7a`, `family` and `base` are "arm", `bits` is 32, and `version` is "v7a".
    """

    family: str
    bits: int
    base: str
    version: str = ""


class Triple(NamedTuple):
    """A triple's words by their meaning, wherever they stand. What it lacks is empty.

    LLVM reads words by their position, and TVM does not put them in order. `ordered` is the
    spelling in which LLVM sees them all. `unknown_words` mean nothing to LLVM.

    `text` is the triple as written. `arm64-apple-ios17` has the `system` "ios" and the
    `system_version` "17". `aarch64-linux-android24` has the `environment` "android" and the
    `environment_version` "24". `object_format` is a word such as `elf`. `any_system` may also be
    `qnx` or `vxworks`.
    """

    text: str
    architecture: Architecture | None
    system: str
    system_version: str
    environment: str
    environment_version: str
    object_format: str
    unknown_words: tuple[str, ...]
    ordered: str

    @property
    def is_apple(self) -> bool:
        return self.system in _APPLE

    @property
    def is_windows(self) -> bool:
        return self.system in _WINDOWS

    @property
    def any_system(self) -> str:
        """`system`, or one that LLVM does not know and compiles for as for bare metal."""
        found = re.search(r"-(qnx|nto|vxworks)(?![a-z])", self.text)
        return self.system or (found[1].replace("nto", "qnx") if found else "")

    @property
    def is_android(self) -> bool:
        return self.environment in ("android", "androideabi")


def stock_architecture(word: str) -> Architecture | None:
    """None where TVM's LLVM has no backend for the word."""
    known = tables.index()["architectures"]
    if word in known:
        family, bits = known[word]
        return Architecture(family, bits, word)
    if word.startswith(("arm64", "aarch64")):
        bare = word.removesuffix("eb") if word.startswith("arm64") else word
        found = None if "eb" in bare else re.fullmatch(_ARM_64, bare)
        return Architecture("aarch64", 64, found["base"]) if found else None
    found = re.fullmatch(_ARM_32, word)
    if not found or (found["base"] == "thumb" and found["version"][:2] in ("v2", "v3")):
        return None
    # The smallest cores have only the Thumb instructions, whatever the triple says.
    base = "thumb" if found["version"] in ("v6m", "v6sm", "m") else found["base"]
    return Architecture("arm", 32, f"{base}eb" if "eb" in word else base, found["version"])


def parse(text: str, architecture: Architecture | None) -> Triple:
    text = "" if text in _UNSET else text
    first, *words = text.split("-", 16)
    found = dict.fromkeys(["system", "environment", "format"], "")
    others = []
    for word in words:
        sort = _SORTS.get(_split_version(word)[0])
        if sort in found:
            found[sort] = word
        else:
            others.append(word)
    system, environment, object_format = found.values()
    unknown = [word for word in others if word not in _SORTS]
    if len(words) > 1 and words[1] in (system or "none", "none", "unknown", "elf"):
        unknown = [word for word in unknown if word != words[0]]  # A vendor may be anyone.
    # On bare metal, "none" or "unknown" stands in the system's place.
    no_system = others.pop() if not system and others[-1:] in (["none"], ["unknown"]) else "unknown"
    vendor = others[0] if others else "unknown"
    last_words = filter(None, [environment, object_format])
    ordered = "-".join([first, vendor, system or no_system, *last_words])
    return Triple(
        text,
        architecture,
        *_split_version(system),
        *_split_version(environment),
        object_format,
        tuple(unknown),
        ordered,
    )


def _split_version(word: str) -> tuple[str, str]:
    """`android` and `24` for android24."""
    name = word.rstrip("0123456789.")
    version = word[len(name) :]
    return (name, version) if word not in _SORTS and version[:1].isdigit() else (word, "")
