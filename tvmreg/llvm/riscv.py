"""RISC-V's ISA strings and ABIs, in terms of LLVM's features."""

import re
from collections.abc import Collection

_LETTERS = "iemafdqcbvh"


def flags_of(isa: str) -> tuple[int, list[str]] | None:
    """The width and the mattr flags that `rv64gcv_zba` or Rust's `riscv64gc` stands for."""
    found = re.fullmatch(rf"(?:rv|riscv)(32|64)([g{_LETTERS}]*)((?:_?[zsx][a-z0-9]+)*)", isa[:200])
    if not found:
        return None
    letters = dict.fromkeys(found[2].replace("g", "imafd").replace("i", ""))
    return int(found[1]), [f"+{name}" for name in (*letters, *found[3].split("_")) if name]


def isa_string(bits: int, features: Collection[str]) -> str:
    letters = "".join(letter for letter in _LETTERS[2:] if letter in features)
    longer = sorted(filter(is_extension, features), key=lambda name: ("zsx".find(name[0]), name))
    base = "e" if "e" in features else "i"
    return "_".join([f"rv{bits}{base}{letters}", *(name for name in longer if len(name) > 1)])


def is_extension(feature: str) -> bool:
    """The other features only tune the code."""
    longer = re.fullmatch("[zsx][a-z0-9]+", feature) and not feature.startswith("sifive")
    return bool(longer) or (len(feature) == 1 and feature in _LETTERS)


def default_abi(bits: int, features: Collection[str]) -> str:
    suffix = next((letter for letter in "edf" if letter in features), "")
    return ("lp64" if bits == 64 else "ilp32") + suffix
