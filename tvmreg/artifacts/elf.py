"""What a linked ELF library needs from the system that loads it."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

# The functions of C's library that LLVM may call. Those of <math.h> also end in f or l.
_MATH = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 "
    "expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ldexp lgamma llrint llround log log10 "
    "log1p log2 logb lrint lround modf nearbyint nextafter pow remainder rint round scalbn sin "
    "sincos sinh sqrt tan tanh tgamma trunc"
)
_OTHERS = (
    "abort bcmp free getauxval malloc memcmp memcpy memmove memset printf puts raise strlen "
    "close getpid open read sched_getaffinity sched_yield"
)
_OF_LIBC = {name + end for name in _MATH.split() for end in ("", "f", "l")} | set(_OTHERS.split())
_MOST_TAGS = 1024
_OF_THE_RUNTIME = ("TVM", "tvm_ffi_")
_SYSTEM_LIBRARY = re.compile(
    r"(lib(c|m|dl|pthread|gcc_s)|libc\.musl-\w+|ld-[\w-]+|ld64|ld)\.so[.0-9]*"
)


class Links(NamedTuple):
    """The `libraries` that a library needs, and the `folders` in which it has them sought."""

    libraries: list[str]
    folders: list[str]


class Imports(NamedTuple):
    """`unresolved` are the symbols that neither the runtime nor the system gives.

    `libraries` are those that it needs beside the system's.
    """

    libraries: list[str]
    glibc: str | None
    unresolved: list[str]


def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def is_of_the_system(library: str) -> bool:
    return bool(_SYSTEM_LIBRARY.fullmatch(library))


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


def undefined_in(file: BinaryIO) -> set[str]:
    """The symbols that a library or an object cannot do without."""
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(file)
    tables = elf.iter_sections("SHT_SYMTAB" if elf["e_type"] == "ET_REL" else "SHT_DYNSYM")
    symbols = (s for table in tables for s in table.iter_symbols() if s["st_shndx"] == "SHN_UNDEF")
    return {symbol.name for symbol in symbols if symbol["st_info"]["bind"] == "STB_GLOBAL"}


def offset_of(path: str, name: str) -> int | None:
    from elftools.elf.elffile import ELFFile

    with open(path, "rb") as file:
        return offset_in(ELFFile(file), name)


def offset_in(elf: Any, name: str) -> int | None:
    """Where an exported symbol's data is in the file of a library or an object."""
    is_object = elf["e_type"] == "ET_REL"
    for table in elf.iter_sections("SHT_SYMTAB" if is_object else "SHT_DYNSYM"):
        for symbol in table.get_symbol_by_name(name) or ():
            if isinstance(index := symbol["st_shndx"], int):
                section = elf.get_section(index)
                return int(section["sh_offset"] + symbol["st_value"] - section["sh_addr"])
    return None


def links_of(file: BinaryIO) -> Links:
    """As far as they can be read."""
    from elftools.elf.elffile import ELFFile

    links = Links([], [])
    with suppress(Exception):  # pyelftools raises many sorts for a damaged file.
        for segment in ELFFile(file).iter_segments("PT_DYNAMIC"):
            for tag in islice(segment.iter_tags(), _MOST_TAGS):
                if tag["d_tag"] == "DT_NEEDED":
                    links.libraries.append(tag.needed)
                elif tag["d_tag"] in ("DT_RPATH", "DT_RUNPATH"):
                    links.folders.extend(getattr(tag, tag["d_tag"][3:].lower()).split(":"))
    return links


def newest_glibc(elf: Any) -> str | None:
    """Of the versions that its symbols ask for."""
    versions: list[str] = []
    for section in elf.iter_sections("SHT_GNU_verneed"):
        names = [each.name for _, needed in section.iter_versions() for each in needed]
        versions += re.findall(r"\bGLIBC_([0-9]{1,9}(?:\.[0-9]{1,9})+)", " ".join(names))
    return max(versions, key=version_key, default=None)


def imports_of(path: str, sees_the_runtime: bool = True) -> Imports:
    """Android's loader looks only in the libraries that a file names."""
    from elftools.elf.elffile import ELFFile

    unversioned: list[str] = []
    with open(path, "rb") as file:
        elf = ELFFile(file)
        libraries, glibc = links_of(file).libraries, newest_glibc(elf)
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
    unresolved = [
        name
        for name in unversioned
        if not (sees_the_runtime and name.startswith(_OF_THE_RUNTIME))
        and (glibc or not _is_of_libc(name))
    ]
    libraries = [name for name in libraries if not is_of_the_system(name)]
    return Imports(libraries, glibc, sorted(unresolved))


def _is_of_libc(name: str) -> bool:
    """For musl and Android, whose symbols have no versions."""
    return name in _OF_LIBC or name.startswith(
        ("pthread_", "__aeabi_mem", "__cxa_", "__stack_chk", "__register_at")
    )
