"""The C that is written for a model: its header, its tables, and the runtime's settings."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tvmreg.codegen.aot.kernels import Kernels
from tvmreg.codegen.aot.layout import FilledPool
from tvmreg.codegen.aot.program import Block, Copy, Fork, Invoke, Program, Step, View
from tvmreg.codegen.support import WRITTEN_BY_TVMREG

# Words of C and C++, and the macros in lower case that compilers and common headers define.
_RESERVED = """
alignas alignof and and_eq asm assert auto bitand bitor bool break case catch cdecl char class
co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit
continue decltype default delete do double dynamic_cast else emit enum errno explicit export extern
false far float for foreach forever friend goto i386 if imaginary inline int interface linux long
mips mutable namespace near new noexcept noreturn not not_eq nullptr operator or or_eq pascal pixel
places private protected public register reinterpret_cast requires restrict return short signals
signed sizeof slots small sparc static static_assert static_cast stderr stdin stdout struct sun
switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union
unix unsigned using vector virtual void volatile while xor xor_eq
"""
_TYPES = {"float32": "float", "float64": "double", "bool": "bool"}


class Model(NamedTuple):
    """All that the sources are made from. `name` starts the header's names.

    `scratch` has each call's block by the call's `id`.
    """

    name: str
    program: Program
    kernels: Kernels
    scratch: Mapping[int, Block]
    workspaces: Sequence[FilledPool]
    constants: Sequence[FilledPool]
    alignment: int
    has_system: bool

    @property
    def tensors(self) -> list[View]:
        return [*self.program.inputs, *self.program.outputs]


def inner_prefix(name: str) -> str:
    """Of the symbols that are no part of the header."""
    return f"{name}_tvmreg_"


def weights_symbol(name: str, number: int) -> str:
    return f"{inner_prefix(name)}weights{number}"


def _c_names(model: Model) -> list[str]:
    """For the tensors and then the workspaces. No two are alike, whatever their case."""
    pools = [pool.name.lower() or "workspace" for pool in model.workspaces]
    pools = [f"{name}_pool" if name in _RESERVED.split() else name for name in pools]
    taken = {*_RESERVED.split(), *pools, "workspace", *(p.name.lower() for p in model.constants)}
    names = []
    for view in model.tensors:
        name = re.sub("[^a-z0-9]+", "_", view.block.name.lower()).strip("_")[:60]
        is_usable = re.match("[a-z]", name) and not name.endswith("_t")
        stem = name = (
            name if is_usable else f"tensor_{name}".rstrip("_") + "_" * name.endswith("_t")
        )
        for number in range(1, len(taken) + 2):
            name = f"{stem.rstrip('_')}_{number}" if name in taken else name
        taken.add(name)
        names.append(name)
    return [*names, *pools]


def _c_type(view: View) -> str:
    """A float that C lacks is given by its bits."""
    is_integer = re.fullmatch("u?int(8|16|32|64)", view.dtype)
    return (
        _TYPES.get(view.dtype)
        or f"{view.dtype if is_integer else f'uint{8 * view.block.item_size}'}_t"
    )


def _signature(model: Model, names: Sequence[str]) -> str:
    inputs, outputs = model.program[:2]
    types = [*(f"const {_c_type(view)}" for view in inputs), *map(_c_type, outputs)]
    types += ["void"] * len(model.workspaces)
    parameters = (f"{type_} *{name}" for type_, name in zip(types, names, strict=True))
    return f"int {model.name}_run({', '.join(parameters)})"


def _in_a_comment(text: str) -> str:
    return re.sub(r"[*?]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(text))


def header(model: Model) -> str:
    name, upper, names = model.name, model.name.upper(), _c_names(model)
    lines = []
    for number, (view, own) in enumerate(zip(model.tensors, names, strict=False)):
        side = "input" if number < len(model.program.inputs) else "output"
        macro = f"#define {upper}_{own.upper().rstrip('_')}"
        lines += [
            f"/* The {side} {_in_a_comment(view.block.name)}: {view.dtype}{list(view.shape)} */",
            f"{macro}_RANK {len(view.shape)}",
            f"{macro}_SHAPE {{{', '.join(map(str, view.shape or [1]))}}}",
            f"{macro}_SIZE {math.prod(view.shape)}",
            f"{macro}_BYTES {view.block.size}",
            "",
        ]
    lines.append("/* The memory that a run needs. It may have any alignment and any content. */")
    sizes = {pool.name.upper() or "WORKSPACE": pool.size for pool in model.workspaces}
    if len(sizes) == 1:
        sizes.setdefault("WORKSPACE", model.workspaces[0].size)
    lines += (f"#define {upper}_{pool}_BYTES {size}" for pool, size in sizes.items())
    if model.constants[0].name:
        lines += ["", "/* The weights that the library has in each section .rodata.POOL.* */"]
        lines += (f"#define {upper}_{p.name.upper()}_BYTES {p.size}" for p in model.constants)
    macros = "\n".join(lines)
    return f"""\
/* {WRITTEN_BY_TVMREG} It holds only for the library beside it, so do not edit it. */
#ifndef {upper}_TVMREG_H
#define {upper}_TVMREG_H

#include <stdbool.h>
#include <stdint.h>

{macros}

#ifdef __cplusplus
extern "C" {{
#endif

/* Gives 0, or a status for {name}_error. Tensors are dense and in row-major order, need only their
   type's alignment, and must not overlap. Calls with different workspaces may run at once. */
{_signature(model, names)};

const char *{name}_error(int status);

/* 0 stands for the usable cores, which is also the default. Without an operating system there is
   one thread. Gives 0, or a status. It starts the threads, which else the first run does. */
int {name}_set_threads(int count);

#ifdef __cplusplus
}}
#endif

#endif
"""


class _Tables:
    """The program as words, and its tensors as their offsets and places."""

    def __init__(self, model: Model) -> None:
        self._model, self.words = model, list[int | str]()
        self.tensors: dict[tuple[int, int], int] = {}
        self._places = {view.block: (0, place) for place, view in enumerate(model.tensors)}
        for place, pool in enumerate([*model.workspaces, *model.constants], len(model.tensors)):
            self._places |= {block: (offset, place) for block, offset in pool.offsets.items()}
        self._numbers = {kernel.call.form: n for n, kernel in enumerate(model.kernels.built)}
        self._write(model.program.steps)
        self.words.append("TVMREG_END")

    def _entry(self, offset: int, place: int) -> int:
        return self.tensors.setdefault((offset, place), len(self.tensors))

    def _tensor(self, block: Block) -> int:
        return self._entry(*self._places[block.settled])

    def _write(self, steps: Sequence[Step]) -> None:
        words = self.words
        for step in steps:
            match step:
                case Invoke():
                    blocks = [self._model.scratch[id(step)], *(view.block for view in step.views)]
                    words += ["TVMREG_CALL", self._numbers[step.form], len(blocks) - 1]
                    words += map(self._tensor, blocks)
                case Copy(_, source):
                    words += ["TVMREG_COPY", *map(self._tensor, step), self._entry(source.size, 0)]
                case Fork(condition, yes, no):
                    words += ["TVMREG_UNLESS", self._tensor(condition), condition.item_size, 0]
                    to_no = len(words) - 1
                    self._write(yes)
                    words += ["TVMREG_JUMP", 0]
                    words[to_no] = to_end = len(words)
                    self._write(no)
                    words[to_end - 1] = len(words)


def generated(model: Model) -> dict[str, str]:
    """By their files' names: the tables with the header's functions, and the runtime's settings."""
    tables = _Tables(model)
    return {
        "tvmreg_model.c": "\n".join(_source(model, tables)),
        "tvmreg_config.h": _config(model, tables),
    }


def _source(model: Model, tables: _Tables) -> Iterator[str]:
    name, symbols = model.name, [kernel.symbol for kernel in model.kernels.built]
    weights = [weights_symbol(name, number) for number in range(len(model.constants))]
    yield '#include <stdbool.h>\n#include "tvmreg_runtime.h"\n'
    yield from (f"tvmreg_kernel {symbol};" for symbol in symbols)
    yield from (f"extern const char {symbol}[];" for symbol in weights)
    yield f"\ntvmreg_kernel *const TVMREG(kernels)[] = {{{', '.join(symbols) or 0}}};"
    pairs = ", ".join(f"{{{offset}, {place}}}" for offset, place in tables.tensors or [(0, 0)])
    yield f"const tvmreg_tensor TVMREG(tensors)[] = {{{pairs}}};"
    words = "".join(
        f"\n  {word}," if isinstance(word, str) else f" {word}," for word in tables.words
    )
    yield f"const tvmreg_word TVMREG(program)[] = {{{words}\n}};\n"
    names = [f"p{number}" for number in range(len(model.tensors) + len(model.workspaces))]
    # A tensor with no elements may be NULL.
    given = [
        f"({n} ? {n} : {names[-1]})" if not v.block.size else n
        for n, v in zip(names, model.tensors, strict=False)
    ]
    places = ", ".join(f"(void *){each}" for each in (*given, *names[len(given) :], *weights))
    yield f"TVMREG_EXPORT {_signature(model, names)} {{"
    yield f"  void *places[] = {{{places}}};\n  return TVMREG(run)(places);\n}}\n"
    for result, own in (("const char *", "error"), ("int ", "set_threads")):
        yield f"TVMREG_EXPORT {result}{name}_{own}(int n) {{ return TVMREG({own})(n); }}\n"


def _config(model: Model, tables: _Tables) -> str:
    built = model.kernels.built
    settings = {
        "TENSORS": len(model.tensors),
        "WORKSPACES": len(model.workspaces),
        "ALIGNMENT": model.alignment,
        "MOST_ARGUMENTS": max([1, *(len(kernel.call.views) for kernel in built)]),
        "TASK_BYTES": max([0, *(kernel.task_scratch for kernel in built)]),
        "HAS_SYSTEM": model.has_system,
        "HAS_PARALLEL_LOOPS": model.kernels.has_parallel_loops,
        "SORTS": model.kernels.sorts,
    }
    most_word = max(
        len(tables.words), len(model.tensors) + len(model.workspaces) + len(model.constants)
    )
    most_offset = max((offset for offset, _ in tables.tensors), default=0)
    macros = "\n".join(f"#define TVMREG_{name} {int(value)}" for name, value in settings.items())
    return f"""\
#define TVMREG(name) {inner_prefix(model.name)}##name
{macros}
typedef uint{16 if most_word < 2**16 else 32}_t tvmreg_word;
typedef uint{32 if most_offset < 2**32 else 64}_t tvmreg_offset;
"""
