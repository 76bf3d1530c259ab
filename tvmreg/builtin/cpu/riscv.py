"""RISC-V: its ISA strings and ABIs in terms of LLVM's features, and its own rules."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.wording import show

_LETTERS = "iemafdqcbvh"

# CPUs that TVM's tags name and its LLVM lacks, with those of their extensions that speed up
# kernels. From SPACEMIT_X100 in llvm/lib/Target/RISCV/RISCVProcessors.td, at LLVM's 00ec7d0f7b70.
NEWER_CPUS = {"spacemit-x100": "rv64gcv_zba_zbb_zbs_zfh_zvfh_zvl256b"}


class Isa(NamedTuple):
    bits: int
    flags: list[str]


def read_isa(text: str) -> Isa | None:
    """The width and the mattr flags that `rv64gcv_zba` or Rust's `riscv64gc` stands for."""
    pattern = rf"(?:rv|riscv)(32|64)([g{_LETTERS}]*)((?:_?[zsx][a-z0-9]+(?![a-z0-9]))*)"
    found = re.fullmatch(pattern, text[:1000])
    if not found:
        return None
    letters = dict.fromkeys(found[2].replace("g", "imafd").replace("i", ""))
    return Isa(int(found[1]), [f"+{name}" for name in (*letters, *found[3].split("_")) if name])


def extensions_in(text: str) -> set[str]:
    """Those of an ISA string as Linux or an ELF file spells it, with or without versions."""
    letters, *longer = re.sub("[0-9]+p[0-9]+", "", text[:5000].lower()).split("_")
    # Old kernels list the privilege modes s and u among the letters.
    isa = read_isa(re.sub("[su]+$|x.*", "", letters))
    return {*(flag[1:] for flag in isa.flags), *longer} if isa else set()


def isa_string(bits: int, features: Collection[str]) -> str:
    letters = "".join(letter for letter in _LETTERS[2:] if letter in features)
    longer = sorted(filter(is_extension, features), key=lambda name: ("zsx".find(name[0]), name))
    base = "e" if "e" in features else "i"
    return "_".join([f"rv{bits}{base}{letters}", *(name for name in longer if len(name) > 1)])


def is_extension(feature: str) -> bool:
    """The other features only tune the code."""
    if len(feature) == 1:
        return feature in _LETTERS
    return bool(re.fullmatch("[zsx][a-z0-9]+", feature)) and not feature.startswith("sifive")


def default_abi(bits: int, features: Collection[str]) -> str:
    suffix = next((letter for letter in "edf" if letter in features), "")
    return ("lp64" if bits == 64 else "ilp32") + suffix


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("vector-length", _vector_length, kinds=["llvm"], options=["mattr"])


def newer_cpu(context: CheckContext) -> None:
    """For a CPU that it lacks, LLVM builds code without floats. tvmreg gives its extensions."""
    name = context.get("mcpu")
    isa = read_isa(NEWER_CPUS[name]) if name in NEWER_CPUS else None
    cpu = isa and context.cpu
    if isa and cpu and not cpu.is_known and cpu.architecture[:2] == ("riscv", isa.bits):
        flags = [flag for flag in isa.flags if flag[1:] in context.llvm.features("riscv")]
        changes = {"mcpu": "generic-rv64", "mattr": [*flags, *context.get("mattr", ())]}
        message = f"LLVM {context.llvm.version} lacks {name}, so it is given by its extensions"
        hint = f'Write "generic-rv64", with {show(",".join(flags))} in mattr.'
        context.repair(changes, message, hint=hint)


def _vector_length(context: CheckContext) -> None:
    """The extension v promises only 128 bits. For longer vectors, add the CPU's zvl feature."""
    cpu = context.cpu
    if not cpu or cpu.architecture.family != "riscv" or "v" not in cpu.features - cpu.own_features:
        return
    if "zvl256b" not in cpu.features and "+zvl128b" not in context.get("mattr"):
        hint = 'Name the length in mattr: "+zvl128b", or for longer vectors "+zvl256b" or more.'
        context.note("+v assumes vectors of 128 bits", path="mattr", hint=hint)
