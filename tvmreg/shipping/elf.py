"""What a linked ELF library needs from the system that loads it."""

import re
from typing import NamedTuple

from tvmreg.base.findings import refusal

# The functions of C's library that LLVM may call. Those of <math.h> also end in f or l.
_MATH = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 "
    "expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ldexp lgamma llrint llround log log10 "
    "log1p log2 logb lrint lround modf nearbyint nextafter pow remainder rint round scalbn sin "
    "sincos sinh sqrt tan tanh tgamma trunc"
)
_OTHERS = "abort bcmp free getauxval malloc memcmp memcpy memmove memset printf puts raise strlen"
_OF_LIBC = {name + end for name in _MATH.split() for end in ("", "f", "l")} | set(_OTHERS.split())
_OF_THE_RUNTIME = ("TVM", "tvm_ffi_")
_SYSTEM_LIBRARY = re.compile(
    r"(lib(c|m|dl|pthread|gcc_s)|libc\.musl-\w+|ld-[\w-]+|ld64|ld)\.so[.0-9]*"
)


class Imports(NamedTuple):
    """`unresolved` are the symbols that neither the runtime nor the system gives.

    `libraries` are those that it needs beside the system's.
    """

    libraries: list[str]
    glibc: str | None
    unresolved: list[str]


def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def is_shared_object(path: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(18)
    return head.startswith(b"\x7fELF") and head[16:] in (b"\3\0", b"\0\3")


def exports_of(path: str) -> set[str]:
    from elftools.elf.elffile import ELFFile

    with open(path, "rb") as file:
        tables = ELFFile(file).iter_sections("SHT_DYNSYM")
        return {
            s.name for table in tables for s in table.iter_symbols() if s["st_shndx"] != "SHN_UNDEF"
        }


def imports_of(path: str) -> Imports:
    try:
        from elftools.elf.elffile import ELFFile
    except ImportError as error:
        hint = "Install tvmreg with its extra [build]."
        raise refusal("missing-tool", "checking a library needs pyelftools", hint) from error
    libraries: list[str] = []
    glibc: list[str] = []
    unversioned: list[str] = []
    with open(path, "rb") as file:
        elf = ELFFile(file)
        for section in elf.iter_sections("SHT_DYNAMIC"):
            libraries += [tag.needed for tag in section.iter_tags("DT_NEEDED")]
        for section in elf.iter_sections("SHT_GNU_verneed"):
            names = [each.name for _, versions in section.iter_versions() for each in versions]
            glibc += re.findall(r"\bGLIBC_([0-9.]+)", " ".join(names))
        versions = next(elf.iter_sections("SHT_GNU_versym"), None)
        for section in elf.iter_sections("SHT_DYNSYM"):
            for index, symbol in enumerate(section.iter_symbols()):
                is_needed = (
                    symbol["st_shndx"] == "SHN_UNDEF" and symbol["st_info"]["bind"] == "STB_GLOBAL"
                )
                # The linker gives a version only to a symbol that it found in a library.
                if is_needed and not (
                    versions and isinstance(versions.get_symbol(index)["ndx"], int)
                ):
                    unversioned.append(symbol.name)
    has_versions = bool(glibc)
    unresolved = [
        name
        for name in unversioned
        if not name.startswith(_OF_THE_RUNTIME) and (has_versions or not _is_of_libc(name))
    ]
    libraries = [name for name in libraries if not _SYSTEM_LIBRARY.fullmatch(name)]
    return Imports(libraries, max(glibc, key=version_key, default=None), sorted(unresolved))


def _is_of_libc(name: str) -> bool:
    """For musl and Android, whose symbols have no versions."""
    return name in _OF_LIBC or name.startswith(
        ("__aeabi_mem", "__cxa_", "__stack_chk", "__register_at")
    )
