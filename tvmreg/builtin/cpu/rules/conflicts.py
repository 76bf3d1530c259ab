"""Sets of features on which LLVM 22 stops. Each was found by compiling with real TVM."""

from collections.abc import Iterator
from functools import lru_cache

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.llvm import Architecture, Cpu
from tvmreg.wording import show

# Registers that calls need, by the feature that reserves each.
_NEEDED = {
    "aarch64": [f"reserve-x{n}" for n in range(1, 8)],
    "riscv": [f"reserve-x{n}" for n in (1, 2, *range(10, 18))],
}
_WIDTH_IS_A_FEATURE = ("riscv", "loongarch")
_RV32_ONLY = ("xqci", "xwchc", "zcf", "zclsd", "zilsd")
_USE_ZCD_ENCODINGS = ("zcmp", "zcmt", "xqccmp", "xqciac", "xqcicm")
_EXCLUSIVE = {
    "riscv": [("f", "zfinx"), ("zcf", "zclsd"), ("xwchc", "zcb"), ("xwchc", "d"), ("e", "h")],
    "arm": [("soft-float", "neon"), ("soft-float", "mve")],
}


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("word-size", _word_size, kinds=["llvm"])
    yield CheckDef("feature-conflict", _feature_conflict, kinds=["llvm"])


def _word_size(context: CheckContext) -> None:
    """The CPU and its features must have the triple's word size, or LLVM ends the process."""
    cpu = context.cpu
    if not cpu or not cpu.is_known or not (wrong := wrong_width(cpu.architecture, cpu.features)):
        return
    holder = "the triple" if cpu.triple.text else "the build machine"
    mismatch = f"but {holder} is {cpu.architecture.bits}-bit"
    if by_cpu := wrong_width(cpu.architecture, cpu.own_features):
        hint = f"Set mtriple to {show(_other_width(cpu))}, or name a CPU of its word size."
        context.error(f"{show(cpu.name)} {by_cpu}, {mismatch}", path="mcpu", hint=hint)
    else:
        context.error(f"with these features the CPU {wrong}, {mismatch}", path="mattr")


def _other_width(cpu: Cpu) -> str:
    """The triple for the family's other word size."""
    first, dash, rest = (cpu.triple.text or "x86_64-unknown-linux-gnu").partition("-")
    if cpu.architecture.family == "x86":
        other = "i686"
    elif cpu.architecture.bits == 32:
        other = first.replace("32", "64")
    else:
        other = first.replace("64", "32" if cpu.architecture.family in _WIDTH_IS_A_FEATURE else "")
    return other + dash + rest


def _feature_conflict(context: CheckContext) -> None:
    """On some sets of features LLVM ends the process. Remove one of the features."""
    cpu = context.cpu
    if cpu and cpu.is_known:
        for conflict in _conflicts(cpu.architecture, cpu.features):
            context.error(conflict, path="mattr" if context.get("mattr") else "mcpu")


def wrong_width(arch: Architecture, on: frozenset[str]) -> str | None:
    """What is wrong with the word size that these features give, under this triple."""
    if arch.family in _WIDTH_IS_A_FEATURE:
        widths = [bits for bits in (32, 64) if f"{bits}bit" in on]
        if widths != [arch.bits]:
            return f"is {' and '.join(map(str, widths))}-bit" if widths else "has no word size"
    needs = {"x86": "64bit", "mips": "gp64"}.get(arch.family)
    is_narrow = (needs and needs not in on) or (arch.family == "powerpc" and "spe" in on)
    return "is 32-bit" if arch.bits == 64 and is_narrow else None


@lru_cache(256)
def _conflicts(arch: Architecture, on: frozenset[str]) -> tuple[str, ...]:
    found = [
        f"{name} takes a register that calls need"
        for name in _NEEDED.get(arch.family, ())
        if name in on
    ]
    found += [
        f"{a} and {b} exclude each other"
        for a, b in _EXCLUSIVE.get(arch.family, ())
        if {a, b} <= on
    ]
    rules = {"x86": _x86, "arm": _arm, "riscv": _riscv, "mips": _mips}.get(arch.family)
    return (*found, *(rules(arch, on) if rules else ()))


def _x86(arch: Architecture, on: frozenset[str]) -> Iterator[str]:
    if ("64bit-mode" in on) != (arch.bits == 64):
        yield f"the mode must stay that of the {arch.bits}-bit triple"
    if arch.bits == 32 and "lvi-load-hardening" in on:
        yield "lvi-load-hardening exists only on x86_64"
    if arch.bits == 64 and "sse" not in on and "soft-float" not in on:
        yield "x86-64 passes floats in SSE registers, so sse must stay on"


def _arm(arch: Architecture, on: frozenset[str]) -> Iterator[str]:
    if "noarm" in on and "thumb-mode" not in on:
        yield "noarm leaves only Thumb instructions, but thumb-mode is off"
    if {"thumb-mode", "thumb2"} <= on and "v8m" not in on:
        yield "thumb2 needs the architecture versions below it, up to v8m"
    if {"thumb-mode", "neon"} <= on and "thumb2" not in on:
        yield "in Thumb mode, neon needs thumb2"
    if {"harden-sls-blr", "long-calls"} <= on and "v5t" not in on:
        yield "harden-sls-blr with long-calls needs v5t or later"
    if "execute-only" in on and "v6m" not in on:
        yield "execute-only needs v6m or later"


def _mips(arch: Architecture, on: frozenset[str]) -> Iterator[str]:
    if "mips5" in on and "mips64" not in on:
        yield "LLVM cannot generate code for MIPS V"


def _riscv(arch: Architecture, on: frozenset[str]) -> Iterator[str]:
    if arch.bits == 64 and (narrow := sorted(f for f in on if f.startswith(_RV32_ONLY))):
        yield f"{narrow[0]} exists only on riscv32"
    if "d" in on and on & {"c", "zcd"} and (rivals := sorted(on.intersection(_USE_ZCD_ENCODINGS))):
        yield f"{rivals[0]} excludes c and zcd while d is on"
    if "zvl32b" in on and "zve32x" not in on:
        yield "a vector length needs v or a zve extension"
    if "xsfvfbfexp16e" in on and not on & {"zvfbfmin", "experimental-zvfbfa"}:
        yield "xsfvfbfexp16e needs zvfbfmin"
    if arch.bits == 32 and "zve32x" in on and "zvl64b" not in on:
        yield "LLVM cannot vectorize for 32-bit vector registers, so zvl64b or more must be on"
