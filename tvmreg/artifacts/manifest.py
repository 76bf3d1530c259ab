"""The manifest that an artifact carries inside itself. docs/file-formats.md has the format."""

import json
import math
import re
import struct
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypedDict, cast

from tvmreg.base.data import MAX_BYTES, Table
from tvmreg.base.findings import refusal
from tvmreg.base.tuning_files import FORMS
from tvmreg.base.wording import show
from tvmreg.llvm import Triple
from tvmreg.model.c_interface import CInterface
from tvmreg.model.needs import Needs

if TYPE_CHECKING:
    from tvmreg.bridge.interfaces import Interface

VERSION = 1
# Of a further file beside a library.
FILE_SUFFIX = r"(\.[A-Za-z0-9_]+)+"

_MARK = b"tvmreg-manifest="
_START = _MARK + b'{"manifest_version":'
_CHUNK = 2**18
# A library has about a dozen parts. Of more than these, the checksum covers the largest.
MOST_PARTS = 32
# What linking finds out is written over these blanks.
_SPARE = 128 + 24 * MOST_PARTS


class Tuned(TypedDict):
    """The `form` of the model that the records fitted, and the `kernels` that they covered."""

    form: str
    kernels: list[str]


class ModelStamp(TypedDict):
    """The base name of the model's file, and a digest of its content."""

    name: str
    digest: str


class _Later(TypedDict, total=False):
    """tvmreg 0.2 did not write these."""

    # The name of the pipeline that ran; None for a model in Relay.
    pipeline: str | None
    # None unless a record was applied.
    tuned: Tuned | None
    # The kernels that hold much of the work, and that the pipeline left as plain loops.
    uncovered: list[str]
    # What each public function takes and gives; None for a model in Relay.
    functions: "dict[str, Interface] | None"
    # The kernels that have no tuning record, in a build with a database.
    untuned: list[str]
    # None for a model that came from no file.
    model: ModelStamp | None
    checksum: str | None
    # The address and the size of each part of a library that the checksum covers.
    checked: list[list[int]]
    # What tuning chose for the rules' kernels, by their keys.
    picks: dict[str, dict[str, int]]
    # The digest of each file beside the library, by its suffix.
    files: dict[str, str]
    # These two are only for a library with a C header. The sizes are in bytes.
    c_interface: CInterface
    sizes: dict[str, int]


class Manifest(_Later):
    manifest_version: int
    name: str
    fingerprint: str
    export: Table
    versions: dict[str, str]
    needs: Table
    # The digest of all that the artifact was made from.
    inputs: str
    # How many kernels the tuning records covered; None without a database.
    tuning: dict[str, int] | None
    # The rest of the build's entry in a lock file, with which it is read without plugins.
    lock: Table


class FoundManifest(NamedTuple):
    manifest: Manifest
    offset: int
    size: int


def needs_in(manifest: Manifest) -> Needs:
    """tvmreg 0.2 stated TVM's version only among the versions."""
    stated = Needs(manifest["needs"])
    return stated if "tvm" in stated else stated | {"tvm": str(manifest["versions"].get("tvm", ""))}


def encode(manifest: Manifest, size: int | None = None) -> bytes:
    """One line of ASCII. With `size`, it takes the place of an earlier one."""
    line = _MARK + json.dumps(manifest, separators=(",", ":")).encode()
    return line.ljust(len(line) + _SPARE if size is None else size - 1) + b"\n"


def as_llvm_ir(
    manifest: Manifest, triple: Triple, is_little_endian: bool, size: int | None, may_export: bool
) -> str:
    """In an ELF file it is a note, which linkers and `strip` keep, near the file's start."""
    from tvmreg.bridge.exporting import ir_text

    line = encode(manifest, size)
    head = struct.pack("<III" if is_little_endian else ">III", 7, len(line), VERSION)
    data = head + b"tvmreg\0\0" + line + bytes(-len(line) % 4)
    if triple.is_apple or triple.object_format == "macho":
        linkage, section = "internal", "__TEXT,__tvmreg"
    elif triple.is_windows:  # Its linkers drop what nobody exports or uses.
        linkage, section = "weak_odr dllexport" if may_export else "weak_odr", ".tvmreg"
    else:
        linkage, section = "internal", ".note.tvmreg"
    return (
        f"@tvmreg_manifest = {linkage} constant [{len(data)} x i8] c{ir_text(data)}, "
        f'section "{section}", align 4\n'
        '@llvm.used = appending global [1 x ptr] [ptr @tvmreg_manifest], section "llvm.metadata"\n'
    )


def with_wasm_section(manifest: Manifest, module: bytes) -> bytes:
    """A WebAssembly module with the manifest as its first section, a custom one."""
    content = b"\6tvmreg" + encode(manifest)
    size = bytes((len(content) >> 7 * place & 127) | 128 * (place < 4) for place in range(5))
    return module[:8] + b"\0" + size + content + module[8:]


def find(file: BinaryIO, within: float = math.inf) -> FoundManifest | None:
    """Reads up to the manifest, a little at a time. Raises ConfigError for one that is damaged."""
    offset = 0
    while offset < within:
        file.seek(offset)
        chunk = file.read(_CHUNK + len(_START))
        if (index := chunk.find(_START)) >= 0:
            file.seek(offset + index)
            line = file.readline(MAX_BYTES)
            return FoundManifest(_decode(line), offset + index, len(line))
        if len(chunk) <= _CHUNK:
            break
        offset += _CHUNK
    return None


def in_text(text: str) -> Manifest | None:
    line = text.encode(errors="replace")
    return _decode(line) if line.startswith(_START) else None


def _decode(line: bytes) -> Manifest:
    hint = "Build it again, with --force."
    try:
        data = json.loads(line[len(_MARK) :])
    except (ValueError, RecursionError):
        raise refusal("bad-manifest", "its manifest is cut off or damaged", hint) from None
    if data["manifest_version"] != VERSION:
        message = f"its manifest has the format {show(data['manifest_version'])}, not {VERSION}"
        raise refusal("bad-manifest", message, "Upgrade tvmreg.")
    types = {
        "name": str,
        "inputs": str,
        "export": dict,
        "needs": dict,
        "versions": dict,
        "lock": dict,
    }
    for key, type_ in types.items():
        if not isinstance(data.get(key), type_):
            raise refusal("bad-manifest", f"its manifest lacks {key}", hint)
    for key in Needs(data["needs"]).misfits():
        raise refusal("bad-manifest", f"needs.{key} in its manifest is damaged", hint)
    tuned = data.get("tuned") or {"form": FORMS[0], "kernels": []}
    is_sound = {
        "pipeline": isinstance(data.get("pipeline"), str | None),
        "tuned": isinstance(tuned, dict)
        and tuned.get("form") in FORMS
        and _are_names(tuned.get("kernels")),
        "uncovered": _are_names(data.get("uncovered", [])),
        "functions": _are_interfaces(data.get("functions") or {}),
        "untuned": _are_names(data.get("untuned", [])),
        "model": _is_model(data.get("model") or {"name": "", "digest": ""}),
        "checksum": isinstance(data.get("checksum"), str | None),
        "checked": _are_parts(data.get("checked", [])),
        "files": _is_table_of(str, files := data.get("files", {}))
        and all(re.fullmatch(FILE_SUFFIX, each) for each in files),
        "picks": _is_table_of(dict, picks := data.get("picks", {}))
        and all(_is_table_of(int, each) for each in picks.values()),
        "sizes": _is_table_of(int, data.get("sizes", {})),
        "c_interface": "c_interface" not in data or _is_c_interface(data),
    }
    for key in is_sound:
        if not is_sound[key]:
            raise refusal("bad-manifest", f"{key} in its manifest is damaged", hint)
    return cast(Manifest, data)


def _are_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_table_of(sort: type, value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(each, sort) for each in value.values())


def _is_c_interface(data: dict[str, Any]) -> bool:
    """Its names go into C source, and its sizes decide how much memory a run gets."""
    try:
        interface = data["c_interface"]
        function, kernels = data["functions"][interface["function"]], interface["kernels"]
        tensors = [*function["inputs"], *function["outputs"]]
        sizes = [*interface["workspaces"], *(kernel["scratch"] for kernel in kernels)]
        sizes += (size for tensor in tensors for size in tensor["shape"])
        return (
            bool(
                re.fullmatch(r"[A-Za-z_]\w*", interface["name"], re.ASCII)
                and interface["workspaces"]
            )
            and all(type(size) is int and size >= 0 for size in sizes)
            and _are_names([each[key] for each in tensors for key in ("name", "dtype")])
            and all(
                isinstance(k["name"], str) and isinstance(k["arguments"], list) for k in kernels
            )
        )
    except (LookupError, TypeError):
        return False


def _is_model(model: object) -> bool:
    return isinstance(model, dict) and _are_names([model.get("name"), model.get("digest")])


def _are_parts(parts: object) -> bool:
    return (
        isinstance(parts, list)
        and len(parts) <= MOST_PARTS
        and all(isinstance(part, list) and list(map(type, part)) == [int, int] for part in parts)
    )


def _are_interfaces(functions: object) -> bool:
    if not isinstance(functions, dict) or not all(isinstance(f, dict) for f in functions.values()):
        return False
    sides = [
        function.get(side) for function in functions.values() for side in ("inputs", "outputs")
    ]
    return all(isinstance(side, list) and all(map(_is_entry, side)) for side in sides)


def _is_entry(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("name"), str)
        and isinstance(entry.get("dtype", 0), str | None)
        and isinstance(entry.get("shape", 0), list | None)
        and all(isinstance(size, int | str) for size in entry["shape"] or ())
    )
