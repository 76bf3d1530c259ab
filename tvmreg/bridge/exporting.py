"""Writing a runtime module as the objects or sources that a linker takes."""

import os
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import has_own_ffi
from tvmreg.bridge.tvm_targets import options_of

# From a device's source to the name of a format, and the machine code.
Compiler = Callable[[str], tuple[str, bytes]]


def llvm_text_of(host: Any) -> str | None:
    """TVM's text for a real target. None if LLVM does not compile for it."""
    return str(host) if "mtriple" in (options_of(host.kind.name) or ()) else None


def export(module: Any, host: Any, folder: str, compilers: Mapping[str, Compiler]) -> list[str]:
    """`compilers` are by the kind of a device's module. `host` is a real target."""
    host_text = llvm_text_of(host)

    def keep(output: str, files: list[str], **_: object) -> list[str]:
        return files

    def pack(root: Any, is_system_lib: bool, prefix: str, _: str) -> str:
        return _packed(root, host_text or "", is_system_lib, prefix, folder, compilers)

    files = module.export_library(
        os.path.join(folder, "unused.tar"),
        fcompile=keep,
        fpack_imports=pack if host_text else None,
        workspace_dir=folder,
    )
    return list(files)


def _packed(
    root: Any,
    host: str,
    is_system_lib: bool,
    prefix: str,
    folder: str,
    compilers: Mapping[str, Compiler],
) -> str:
    """The object that holds the bytecode, the weights and the devices' kernels."""
    tvm = load_tvm()
    devices = [module for module in _imported(root) if _kind(module) in compilers]
    if devices:
        blob = tvm.get_global_func("runtime.ModulePackImportsToTensor")(root).numpy().tobytes()
        blob = _with_machine_code(blob, devices, compilers)
        packed = tvm.get_global_func("codegen.codegen_blob")(blob, is_system_lib, host, prefix)
    else:
        pack = tvm.get_global_func("runtime.ModulePackImportsToLLVM")
        packed = pack(root, is_system_lib, host, prefix)
    path = os.path.join(folder, "devc.o")
    _write(packed, path)
    return path


def imported_kinds(module: Any) -> set[str]:
    return {_kind(child) for child in _imported(module)}


def llvm_texts(module: Any) -> Iterator[str]:
    """The IR of each part that LLVM compiles for the host."""
    return (_ir_of(each) for each in (module, *_imported(module)) if _kind(each) == "llvm")


def _ir_of(module: Any) -> str:
    return str(module.get_source("ll") if has_own_ffi() else module.inspect_source("ll"))


def _kind(module: Any) -> str:
    return str(module.type_key if has_own_ffi() else module.kind)


def _write(module: Any, path: str) -> None:
    if has_own_ffi():
        module.save(path)
    else:
        module.write_to_file(path)


def _imported(module: Any) -> Iterator[Any]:
    for child in module.imported_modules if has_own_ffi() else module.imports:
        yield child
        yield from _imported(child)


def _sized(data: bytes) -> bytes:
    return struct.pack("<Q", len(data)) + data


def _with_machine_code(blob: bytes, devices: list[Any], compilers: Mapping[str, Compiler]) -> bytes:
    """Without a GPU's driver TVM can only pack source, so that is replaced in the packed bytes.

    As PackImportsToBytes writes them, they are a size, two lists of numbers, and then each module's
    kind and bytes. A device's bytes are its format, its functions and its code, each after a size.
    """
    sources = [module.inspect_source() for module in devices]
    position = 8
    for _ in range(2):
        position += 8 + 8 * struct.unpack_from("<Q", blob, position)[0]
    pieces = [blob[8:position]]
    while position < len(blob):
        kind, position = _read_sized(blob, position)
        pieces.append(_sized(kind))
        if kind == b"_lib":  # It stands for the linked code, and has no bytes.
            continue
        saved, position = _read_sized(blob, position)
        if compiler := compilers.get(kind.decode()):
            saved = _compiled(saved, sources, compiler)
        pieces.append(_sized(saved))
    return _sized(b"".join(pieces))


def _read_sized(blob: bytes, position: int) -> tuple[bytes, int]:
    end = position + 8 + struct.unpack_from("<Q", blob, position)[0]
    return blob[position + 8 : end], end


def _compiled(saved: bytes, sources: list[str], compiler: Compiler) -> bytes:
    old_format, start = _read_sized(saved, 0)
    if old_format in (b"ptx", b"cubin", b"fatbin"):  # The model brought it along, compiled.
        return saved
    for source in sources:
        if saved.endswith(tail := _sized(source.encode())):
            new_format, code = compiler(source)
            return _sized(new_format.encode()) + saved[start : -len(tail)] + _sized(code)
    raise ValueError("this TVM packs a device's kernels in a form that tvmreg does not know")


def write_object(text: str, llvm_target: str, path: str) -> None:
    """Compile LLVM IR with TVM's own LLVM, so that it has exactly the kernels' ABI."""
    function = load_tvm().get_global_func
    name = os.path.splitext(os.path.basename(path))[0]
    # An empty module states the triple, the data layout and the target.
    head = _ir_of(function("codegen.LLVMModuleCreate")(llvm_target, name))
    write_module(f"{head}\n{text}", path)


def write_module(text: str, path: str) -> None:
    """Compile a whole module of LLVM IR that TVM has made, and that so states its target."""
    with open(f"{path}.ll", "w", encoding="utf-8") as file:
        file.write(text)
    load = "runtime.module.loadfile_ll" if has_own_ffi() else "ffi.Module.load_from_file.ll"
    _write(load_tvm().get_global_func(load)(f"{path}.ll", "ll"), path)


def including(before: Sequence[str], path: str, after: Sequence[str]) -> str:
    """LLVM IR for a file's bytes between lines of assembly. As text they would take it minutes."""
    name = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    assembly = "\n".join([*before, f'.incbin "{name}"', *after])
    return f"module asm {ir_text(assembly.encode())}"


def ir_text(data: bytes) -> str:
    """Any bytes as a string of LLVM IR."""
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data
    )
    return '"' + "".join(plain) + '"'
