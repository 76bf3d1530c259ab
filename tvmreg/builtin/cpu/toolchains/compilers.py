"""What clang's and GCC's flags share: the CPU to compile for, and the names of its ABI."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from tvmreg import Target
from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.lowering import as_built
from tvmreg.builtin.tables import table_beside
from tvmreg.llvm import STOCK, Architecture, Cpu, Triple, flags_in
from tvmreg.wording import show

# -mfpu's names, the most capable first, and the features that each needs.
FLOAT_UNITS = {
    "crypto-neon-fp-armv8": {"aes", "sha2", "fp-armv8", "neon"},
    "neon-fp-armv8": {"fp-armv8", "neon"},
    "neon-vfpv4": {"vfp4", "neon"},
    "neon-fp16": {"fp16", "neon"},
    "neon": {"neon"},
    "fp-armv8": {"fp-armv8"},
    "fpv5-d16": {"fp-armv8d16"},
    "fpv5-sp-d16": {"fp-armv8d16sp"},
    "vfpv4": {"vfp4"},
    "vfpv4-d16": {"vfp4d16"},
    "fpv4-sp-d16": {"vfp4d16sp"},
    "vfpv3": {"vfp3"},
    "vfpv3-d16": {"vfp3d16"},
    "vfpv3xd": {"vfp3d16sp"},
    "vfpv2": {"vfp2"},
}


# LLVM gives the Cortex-A53 and A72 their optional cryptography, which the chips of the Raspberry
# Pi 3 and 4 leave out. See the Features of BCM2711 in sbc-bench's copies of /proc/cpuinfo.
_CRYPTO = ("aes", "sha2", "crypto")
_PI_CHIPS = ("bcm2710", "bcm2837", "bcm2711")
_PI_TAG = "raspberry-pi/4b-aarch64"


def spellings(tool: str) -> dict[str, Any]:
    """The names that a compiler takes, from scripts/generate_compiler_tables.py."""
    table: dict[str, Any] = table_beside(__file__, "spellings")[tool]
    return table


class CompilerCpu(NamedTuple):
    """A CPU in the terms of a stock compiler, which lacks what plugins add to LLVM.

    `own` are the features that go with `name`, and `on` those to compile for.
    """

    arch: Architecture
    triple: Triple
    name: str
    own: frozenset[str]
    on: frozenset[str]
    mattr: list[str]
    abi: str | None
    float_abi: str | None

    def changed(self) -> list[str]:
        """How the features differ from those of the name, as flags."""
        off, on = sorted(self.own - self.on), sorted(self.on - self.own)
        return [f"-{name}" for name in off] + [f"+{name}" for name in on]

    def refuse_unspelt(self, spelt: Collection[str]) -> None:
        """A feature that the user asked for must not get lost."""
        for flag in self.mattr:
            if flag[1:] not in spelt and (flag[1:] in self.on) != (flag[1:] in self.own):
                raise ValueError(f"it has no flag for {show(flag)}")


def stock_features(arch: Architecture, name: str = "", *mattr: str) -> frozenset[str]:
    cpu = STOCK.cpu(arch.base + arch.version, name, mattr)
    if cpu is None:
        raise ValueError(f"stock LLVM has no architecture {arch.base}")
    return cpu.features


def cpu_target(target: Target) -> Target | None:
    """The target whose C code links with TVM's: the host where there is one."""
    return as_built(target.host or target, "llvm", "c", "hexagon")


def request_for(target: Target) -> CompilerCpu | list[str]:
    """Or, for a target without a triple, the flags that it has all the same."""
    found = cpu_target(target)
    if found is None:
        raise ValueError(f"{(target.host or target).kind.name} names no CPU; give it an llvm host")
    attrs = found.attrs
    name, mattr = attrs.get("mcpu", ""), flags_in(attrs.get("mattr", ()))
    if found.kind.is_like("c"):
        option = "-march" if name in STOCK.cpus("x86") else "-mcpu"
        flags = [f"{option}={name}"] if name else []
        return flags + ([f"-march={attrs['march']}"] if "march" in attrs else [])
    triple = attrs.get("mtriple", "hexagon" if found.kind.is_like("hexagon") else "")
    if not found.llvm.triple(triple).text and name in ("", "generic") and not mattr:
        return []
    cpu = found.llvm.cpu(triple, name, mattr)
    if cpu is None:
        raise ValueError("set mtriple to a triple that LLVM knows")
    # For a CPU that LLVM lacks, TVM builds generic code. The flags must match that code.
    # One that only a fork's LLVM has is spelt out by its features.
    stock_name = cpu.stock_name if cpu.stock_name in STOCK.cpus(cpu.architecture.family) else ""
    own = stock_features(cpu.architecture, stock_name)
    known = STOCK.features(cpu.architecture.family)
    for flag in mattr:
        if flag[1:] not in known and not flag.startswith("+no"):
            raise ValueError(f"stock LLVM has no feature {show(flag)}")
    on = features_of_the_chip(found, cpu).intersection(known)
    abi, float_abi = attrs.get("mabi"), attrs.get("mfloat-abi")
    return CompilerCpu(cpu.architecture, cpu.triple, stock_name, own, on, mattr, abi, float_abi)


def features_of_the_chip(target: Target, cpu: Cpu) -> frozenset[str]:
    """The CPU's, less those that LLVM gives it and the board leaves out."""
    is_stated = any(flag[1:] in _CRYPTO for flag in flags_in(target.attrs.get("mattr", ())))
    lacks_crypto = _is_pi_without_crypto(target) and not is_stated
    return cpu.features.difference(_CRYPTO) if lacks_crypto else cpu.features


def _is_pi_without_crypto(target: Target) -> bool:
    if target.attrs.get("mcpu", "generic") not in ("cortex-a53", "cortex-a72", "generic"):
        return False
    origin = target.origins.get("mcpu")
    is_tagged = _PI_TAG in (target.tag, origin and origin.name)
    return is_tagged or target.attrs.get("model") in _PI_CHIPS


def abi_flags(cpu: CompilerCpu) -> Iterator[str]:
    abi = cpu.abi
    # LLVM ignores an ABI that the CPU lacks the registers for.
    if cpu.arch.family == "riscv" and (not abi or (abi[-1] in "fd" and abi[-1] not in cpu.on)):
        abi = riscv.default_abi(cpu.arch.bits, cpu.on)
    if abi:
        yield f"-mabi={abi}"


def x86_feature_flags(tool: str, base: frozenset[str], on: frozenset[str]) -> Iterator[str]:
    spelt = spellings(tool)["x86 features"]
    yield from (f"-mno-{name}" for name in sorted(base - on) if name in spelt)
    yield from (f"-m{name}" for name in sorted(on - base) if name in spelt)


def arm_float_flags(cpu: CompilerCpu, name_the_unit: bool) -> Iterator[str]:
    unit = next((name for name, needs in FLOAT_UNITS.items() if needs <= cpu.on), None)
    if unit and name_the_unit:
        yield f"-mfpu={unit}"
    is_hard = cpu.float_abi == "hard" or (not cpu.float_abi and "eabihf" in cpu.triple.environment)
    if "fpregs" not in cpu.on:
        yield "-mfloat-abi=soft"
    else:  # LLVM's "soft" still computes in the float unit, which the C compilers call softfp.
        yield "-mfloat-abi=hard" if is_hard else "-mfloat-abi=softfp"
