"""Putting a server's source together from the files in servers/, for one library."""

import io
import os
import re
from pathlib import Path
from typing import Literal

from tvmreg.artifacts import elf, formats
from tvmreg.codegen.aot import RUNTIME_HEADER

Loader = Literal["OF_THE_SYSTEM", "LINKED_IN", "OWN"]

_FOLDER = Path(__file__).with_name("servers")
FOR_WASM = str(_FOLDER / "memory_server.js")
# Compilers bring the simpler functions of libm for firmware. This machine computes the others.
_OF_THE_HOST = "acos acosh asin asinh atan atan2 atanh cbrt cosh erf erfc exp10 expm1 hypot log1p"
_OF_THE_HOST += " nearbyint pow remainder rint sinh tanh"
_WITHOUT_SLOTS = "#define SET_THREADS 0\nstatic void fill_slots(void) {}"
_FOR_THE_POOL = """\
#define TVMREG(name) crt_##name
#define TVMREG_HAS_SYSTEM 1
#define TVMREG_HAS_PARALLEL_LOOPS 1
#define TVMREG_TASK_BYTES 0
#define TVMREG_ALIGNMENT 64
#define SET_THREADS crt_set_threads
typedef uint32_t tvmreg_word, tvmreg_offset;"""
_STAND_IN = """\
{type} stand_in_{own}({type} a, {type} b) __asm__("{own}");
{type} stand_in_{own}({type} a, {type} b) {{ return computed_by_the_host("{name}", a, b); }}"""


def write(folder: str, loader: Loader, known: list[str], *pieces: str) -> str:
    """`known` are the symbols that the program must link in. Gives the file's path."""
    names = " ".join(f"X({name})" for name in sorted(known) if re.fullmatch(r"\w+", name, re.ASCII))
    settings = (
        "#define OF_THE_SYSTEM 1\n#define LINKED_IN 2\n#define OWN 3\n"
        f"#define LOADER {loader}\n#define KNOWN(X) {names}\n"
    )
    path = os.path.join(folder, "server.c")
    Path(path).write_text("\n".join([settings, piece("line.c"), piece("loading.c"), *pieces]))
    return path


def piece(name: str) -> str:
    return (_FOLDER / name).read_text()


def memory_server(most_arguments: int, is_for_vm: bool) -> str:
    words = ", ".join(f"X({number})" for number in range(most_arguments))
    settings = f"#define WORD_COUNT {most_arguments}\n#define WORDS(X) {words}"
    slots = [_WITHOUT_SLOTS]
    if is_for_vm:
        names = ("tvmreg_runtime.h", "tvmreg_system.h", "threads.c")
        pool = "\n".join(Path(RUNTIME_HEADER).with_name(name).read_text() for name in names)
        slots = [_FOR_THE_POOL, re.sub('#include ".*', "", pool), piece("slots.c")]
    return "\n".join([settings, *slots, piece("memory_server.c")])


def libm_for(archive: str) -> str:
    """C for the functions that a static library calls, and firmware may not have."""
    with open(archive, "rb") as file:
        members = [io.BytesIO(formats.read_at(file, *at)) for at in formats.members_of(file)]
    called = {n for m in members if formats.format_of(m) == "ELF" for n in elf.undefined_in(m)}
    lines = [
        _STAND_IN.format(type=type_, own=own, name=name)
        for name in _OF_THE_HOST.split()
        for own, type_ in ((name, "double"), (f"{name}f", "float"))
        if own in called
    ]
    return "\n".join(["#if !__STDC_HOSTED__", *lines, "#endif"])
