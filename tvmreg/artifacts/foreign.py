"""What a library or an object tells of itself, without a manifest. Its code is never loaded."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from tvmreg.artifacts import elf
from tvmreg.artifacts.formats import Format, format_of, mach_o_commands, members_of, read_at
from tvmreg.base.data import Table, plain
from tvmreg.base.findings import refusal
from tvmreg.base.wording import describe_error, printable
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.plugin_calls import ask

# None stands for unknown.
NOTHING: Table = dict.fromkeys(["architecture", "glibc", "cpu", "features"])

_MACHINES = {"X86_64": "x86_64", "386": "i386", "QDSP6": "hexagon", "S390": "s390x"}
_MACH_O_MACHINES = {0x0100000C: "aarch64", 0x01000007: "x86_64"}
# The platforms of the load command LC_BUILD_VERSION, beside macOS.
_BUILD_VERSION, _APPLE_SYSTEMS = 0x32, {2: "ios", 3: "tvos", 4: "watchos", 7: "ios simulator"}
_PE_MACHINES = {0xAA64: "aarch64", 0x8664: "x86_64", 0x14C: "i386"}
# The symbol of the modules that TVM packs into a library: since 0.22, and before.
_PACKED, _OLD_PACKED = "__tvm_ffi__library_bin", "__tvm_dev_mblob"
_MOST_OF_A_MODULE = 2**26


def needs_in(catalog: Catalog, file: BinaryIO, format_: Format) -> Table:
    """Raises ConfigError for a file that is damaged."""
    if format_ == "Mach-O":
        (machine,) = struct.unpack("<I", read_at(file, 4, 4))
        versions = (command for sort, command in mach_o_commands(file) if sort == _BUILD_VERSION)
        system = _APPLE_SYSTEMS.get(int.from_bytes(next(versions, b"")[8:12], "little"), "macos")
        return {**NOTHING, "architecture": _MACH_O_MACHINES.get(machine), "system": system}
    if format_ == "ar":
        members = (io.BytesIO(read_at(file, *place)) for place in members_of(file))
        first = next((each for each in members if format_of(each) in ("ELF", "Mach-O")), None)
        return needs_in(catalog, first, format_of(first) or "ELF") if first else dict(NOTHING)
    if format_ == "WebAssembly":
        return {**NOTHING, "architecture": "wasm32"}
    if format_ == "PE":
        (start,) = struct.unpack("<I", read_at(file, 60, 4))
        (machine,) = struct.unpack("<H", read_at(file, start + 4, 2))
        return {**NOTHING, "architecture": _PE_MACHINES.get(machine), "system": "windows"}
    from elftools.elf.elffile import ELFFile

    try:
        library = ELFFile(file)
        needs = {**NOTHING, **_header(library), **_system(library)}
        if attributes := _attributes(library):
            needs["attributes"] = attributes
        modules = list(_modules(library, file, catalog))
    except Exception as error:  # pyelftools raises many sorts for a damaged file.
        raise refusal("bad-artifact", f"its ELF is damaged: {describe_error(error)}") from error
    for kind, data in modules:
        backend = catalog.backends[kind]
        if inspect := backend.definition.inspect:
            needs |= plain(ask(backend, partial(inspect, data), dict, "bad-artifact"))
    return needs


def attributes_in(file: BinaryIO) -> Table:
    """As needs. Empty for a file without them, or one that is damaged."""
    from elftools.elf.elffile import ELFFile

    with suppress(Exception):  # pyelftools raises many sorts.
        if attributes := _attributes(ELFFile(file)):
            return {"attributes": attributes}
    return {}


def _header(library: Any) -> Table:
    bits, flags = library.elfclass, library["e_flags"]
    name = str(library["e_machine"]).removeprefix("EM_")
    name, abi = _MACHINES.get(name, name.lower()), None
    if name == "arm":
        abi = "hard" if flags & 0x400 else "soft" if flags & 0x200 else None
    elif name == "riscv":
        abi = ("lp64" if bits == 64 else "ilp32") + ("", "f", "d", "q")[flags >> 1 & 3]
    if name in ("riscv", "loongarch"):
        name += str(bits)
    elif name == "ppc64":
        name = "powerpc64le" if library.little_endian else "powerpc64"
    elif name == "mips":
        name += ("64" if bits == 64 else "") + ("el" if library.little_endian else "")
    order = "little" if library.little_endian else "big"
    return {"architecture": name, "bits": bits, "byte_order": order, "abi": abi}


def _system(library: Any) -> Table:
    """Only the libraries that it names show its system."""
    names, glibc = elf.links_of(library.stream).libraries, elf.newest_glibc(library)
    if library.get_section_by_name(".note.android.ident"):
        return {"system": "android", "libc": "bionic"}
    if glibc or {"libc.so.6", "libm.so.6"} & set(names):
        return {"system": "linux", "libc": "glibc", "glibc": glibc}
    if any(name.startswith("libc.musl") for name in names):
        return {"system": "linux", "libc": "musl"}
    return {"system": None, "libc": None}


def _attributes(library: Any) -> Table:
    found: Table = {}
    for sort in ("SHT_ARM_ATTRIBUTES", "SHT_RISCV_ATTRIBUTES"):
        for section in library.iter_sections(sort):
            parts = (part for vendor in section.subsections for part in vendor.subsubsections)
            for attribute in (each for part in parts for each in part.attributes):
                value = attribute.value
                name = str(attribute.tag).removeprefix("TAG_").lower()
                found[name] = value if type(value) is int else printable(str(value), 2000)
    return found


def _modules(library: Any, file: BinaryIO, catalog: Catalog) -> Iterator[tuple[str, bytes]]:
    """The kind and the bytes of each packed module that a backend knows. Weights are not read."""
    if (start := elf.offset_in(library, _PACKED)) is not None:
        file.seek(start)
        end = start + 8 + _number(file)
        for _ in range(2):  # The tree of imports.
            file.seek(8 * _number(file), 1)
        while file.tell() < end:
            kind = file.read(min(_number(file), 256)).decode()
            size, position = (0 if kind == "_lib" else _number(file)), file.tell()
            if kind in catalog.backends:
                yield kind, file.read(min(size, _MOST_OF_A_MODULE))
            file.seek(position + size)
    elif (start := elf.offset_in(library, _OLD_PACKED)) is not None:
        # These modules have no sizes, but a device's comes after the weights.
        file.seek(start)
        size = _number(file)
        data = read_at(
            file, start + 8 + max(size - _MOST_OF_A_MODULE, 0), min(size, _MOST_OF_A_MODULE)
        )
        for kind in catalog.backends:
            if found := re.search(re.escape(struct.pack("<Q", len(kind)) + kind.encode()), data):
                yield kind, data[found.end() :]


def _number(file: BinaryIO) -> int:
    return int(struct.unpack("<Q", file.read(8))[0])
