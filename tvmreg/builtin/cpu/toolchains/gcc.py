"""Flags for GCC. The user picks the cross compiler for the triple.

They use only names that GCC 12 knows. A newer CPU is given as its architecture, with those of its
features that GCC 12 has.
"""

from collections.abc import Iterator

from tvmreg import Target, ToolchainDef, hookimpl
from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.cpu.toolchains import compilers
from tvmreg.builtin.cpu.toolchains.compilers import CompilerCpu, spellings, stock_features
from tvmreg.llvm import STOCK
from tvmreg.wording import show


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("gcc", flags_for)


def flags_for(target: Target) -> Iterator[str]:
    cpu = compilers.request_for(target)
    if isinstance(cpu, list):
        yield from cpu
        return
    family, triple = cpu.arch.family, cpu.triple
    if triple.is_apple or triple.is_android or triple.environment == "msvc":
        raise ValueError(f"GCC does not build for {show(triple.text)}; use clang")
    spell = {"x86": _x86, "aarch64": _aarch64, "arm": _arm, "riscv": _riscv}
    if family not in spell:
        raise ValueError(f"tvmreg has no GCC spellings for {family}; use clang")
    # A CPU that GCC lacks is given by its architecture and features, and only its tuning is lost.
    yield from spell[family](cpu, cpu.name if cpu.name in spellings("gcc").get(family, ()) else "")


def _x86(cpu: CompilerCpu, name: str) -> Iterator[str]:
    cpu.refuse_unspelt(spellings("gcc")["x86 features"])
    if cpu.triple.text:
        yield f"-m{cpu.arch.bits}"
    base = name or ("x86-64" if cpu.arch.bits == 64 else "i386")
    yield f"-march={base}"
    on = cpu.on
    if not cpu.name:  # LLVM's generic CPU leaves out some features that every x86-64 has.
        on |= stock_features(cpu.arch, base, *cpu.mattr)
    yield from compilers.x86_feature_flags("gcc", stock_features(cpu.arch, base), on)


def _aarch64(cpu: CompilerCpu, name: str) -> Iterator[str]:
    spelt, levels = spellings("gcc")["aarch64 features"], spellings("gcc")["aarch64 levels"]
    cpu.refuse_unspelt({*spelt, *levels})
    level = next((known for known in reversed(levels) if known in cpu.on), "v8a")
    if name and level in cpu.own:
        flag, base = f"-mcpu={name}", cpu.own
    else:
        flag, base = f"-march={levels[level]}", stock_features(cpu.arch, "", f"+{level}")
    off = [f"+no{spelt[feature]}" for feature in spelt if feature in base - cpu.on]
    # GCC and LLVM disagree on what some CPUs have, so every extension is spelt out.
    on = [f"+{spelt[feature]}" for feature in spelt if feature in cpu.on - {"neon", "fp-armv8"}]
    yield "".join([flag, *off, *on])


def _arm(cpu: CompilerCpu, name: str) -> Iterator[str]:
    named = {"crypto"}.union(*compilers.FLOAT_UNITS.values())
    cpu.refuse_unspelt(set[str]().union(*(STOCK.implied("arm", feature) for feature in named)))
    levels = [level for level in spellings("gcc")["arm levels"] if level in cpu.on]
    if not name and not levels:
        raise ValueError("it needs a CPU or an Arm version; set mcpu")
    yield f"-mcpu={name}" if name else f"-march={levels[-1]}"
    yield "-mthumb" if "thumb-mode" in cpu.on else "-marm"
    name_has_the_unit = name and cpu.on & {"mve", "dotprod", "fullfp16"}
    yield from compilers.arm_float_flags(cpu, not name_has_the_unit)
    yield from compilers.abi_flags(cpu)


def _riscv(cpu: CompilerCpu, name: str) -> Iterator[str]:
    spelt = spellings("gcc")["riscv features"]
    # GCC needs no word of these: without them its code is only slower, and calls are the same.
    optional = {name for name in cpu.on if name.startswith(("zvl", "zvfh"))}
    cpu.refuse_unspelt({*spelt, *optional})
    # GCC's versions disagree on where the supervisor's extensions go, and programs use none.
    on = {name for name in cpu.on if name in spelt and name[0] != "s"}
    yield f"-march={riscv.isa_string(cpu.arch.bits, on)}"
    yield from compilers.abi_flags(cpu)
