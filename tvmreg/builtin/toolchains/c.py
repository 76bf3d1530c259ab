"""Flags for clang and GCC. With GCC, the user picks the cross compiler for the triple."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from tvmreg.base.data import packaged
from tvmreg.base.wording import show
from tvmreg.builtin.llvm import view
from tvmreg.llvm import riscv, tables, triples
from tvmreg.model.target import Target

# -mfpu's names, the most capable first, and the features that each needs.
_FPUS = {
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


@cache
def _spellings() -> dict[str, Any]:
    """From scripts/generate_compiler_tables.py."""
    return packaged(__file__, "spellings.json")


class Cpu(NamedTuple):
    """`own` are the CPU's features before mattr, and `on` those after."""

    arch: tables.Architecture
    triple: str
    name: str | None
    own: frozenset[str]
    on: frozenset[str]
    attrs: Any

    def changed(self) -> list[str]:
        """What mattr switched, as flags, with all that follows from it."""
        return [f"-{f}" for f in sorted(self.own - self.on)] + [
            f"+{f}" for f in sorted(self.on - self.own)
        ]

    def refuse_unspelt(self, spelt: Any) -> None:
        """A feature that the user asked for must not get lost."""
        for flag in tables.flags(self.attrs.get("mattr", ())):
            if flag[1:] not in spelt and (flag[1:] in self.on) != (flag[1:] in self.own):
                raise ValueError(f"it has no flag for {show(flag)}")


def cpu_target(target: Target) -> Target | None:
    """The target whose C code links with TVM's: the host where there is one."""
    target = view.as_built(target.host or target)
    return target if target.kind.name in ("llvm", "c", "hexagon") else None


def _cpu(target: Target) -> Cpu | list[str]:
    """Or, for a target without a triple, the flags that it has all the same."""
    found = cpu_target(target)
    if found is None:
        raise ValueError(f"{(target.host or target).kind.name} names no CPU; give it an llvm host")
    attrs = found.attrs
    name, mattr = attrs.get("mcpu") or None, attrs.get("mattr", ())
    is_x86 = name in tables.family("x86").cpus
    if found.kind.name == "c":
        flags = [f"-m{'arch' if is_x86 else 'cpu'}={name}"] if name else []
        return flags + ([f"-march={attrs['march']}"] if "march" in attrs else [])
    triple = attrs.get("mtriple", "hexagon" if found.kind.name == "hexagon" else "")
    triple = "" if triple in view.UNSET else triple
    name = None if name == "generic" else name
    if not triple and not name and not mattr:
        return []
    on_x86 = (is_x86 or not name) and all(f[1:] in tables.family("x86").features for f in mattr)
    arch = tables.architecture(triple or "x86_64" * on_x86)
    if arch is None:
        raise ValueError("set mtriple to a triple that LLVM knows")
    # For a CPU that LLVM lacks, TVM builds generic code. The flags must match that code.
    name = name if name in tables.family(arch.family).cpus else None
    cpu = Cpu(
        arch, triple, name, tables.features(arch, name), tables.features(arch, name, mattr), attrs
    )
    for flag in tables.flags(mattr):
        if flag[1:] not in tables.family(arch.family).features and not flag.startswith("+no"):
            raise ValueError(f"stock LLVM has no feature {show(flag)}")
    return cpu


def clang(target: Target) -> Iterator[str]:
    cpu = _cpu(target)
    if isinstance(cpu, list):
        if any(flag.startswith("-mcpu=cortex-m") for flag in cpu):
            yield "--target=arm-none-eabi"
        elif any(flag.startswith(("-mcpu", "-march=arm", "-march=rv")) for flag in cpu):
            raise ValueError("it needs a triple, which the kind c lacks; use gcc, or the kind llvm")
        yield from cpu
        return
    family = cpu.arch.family
    if cpu.triple:
        yield f"--target={cpu.triple}"
    if cpu.name and cpu.name not in _spellings()["clang"].get(family, [cpu.name]):
        if family != "x86":
            raise ValueError(f"it knows no CPU {show(cpu.name)}")
        yield from _x86_features(cpu, "clang", tables.features(cpu.arch, None))
        return
    if cpu.name:
        by_arch = family in ("x86", "mips", "systemz", "loongarch")
        yield f"-march={cpu.name}" if by_arch else f"-mcpu={cpu.name}"
    left_off = _spellings()["clang"].get(f"{family} left off", {}).get(cpu.name, ())
    left = [*(f"+{name}" for name in left_off if name in cpu.on), *cpu.changed()]
    if family == "arm":
        yield from _arm_floats(cpu, "mve" not in cpu.on)
    if family == "riscv":
        if not cpu.name or left or cpu.name.startswith("generic"):
            yield f"-march={riscv.isa_string(cpu.arch.bits, cpu.on)}"
        left = [flag for flag in left if not riscv.is_extension(flag[1:])]
    if family == "x86":
        yield from _x86_features(cpu, "clang", cpu.own)
        left = [flag for flag in left if flag[1:] not in _spellings()["clang"]["x86 features"]]
    if family == "hexagon" and (hvx := sorted(f for f in cpu.on if f.startswith("hvxv"))):
        yield f"-mhvx={hvx[-1][3:]}"
    yield from _abi(cpu)
    for flag in left:
        yield from ("-Xclang", "-target-feature", "-Xclang", flag)


def gcc(target: Target) -> Iterator[str]:
    cpu = _cpu(target)
    if isinstance(cpu, list):
        yield from cpu
        return
    family, triple = cpu.arch.family, triples.parse(cpu.triple)
    if triple.system in triples.APPLE or triple.environment in ("msvc", "android", "androideabi"):
        raise ValueError(f"GCC does not build for {show(cpu.triple)}; use clang")
    spell = {"x86": _gcc_x86, "aarch64": _gcc_aarch64, "arm": _gcc_arm, "riscv": _gcc_riscv}
    if family not in spell:
        raise ValueError(f"tvmreg has no GCC spellings for {family}; use clang")
    # A CPU that GCC lacks is given by its architecture and features, and only its tuning is lost.
    yield from spell[family](
        cpu, cpu.name if cpu.name in _spellings()["gcc"].get(family, ()) else None
    )


def _abi(cpu: Cpu) -> Iterator[str]:
    abi = cpu.attrs.get("mabi")
    # LLVM ignores an ABI that the CPU lacks the registers for.
    if cpu.arch.family == "riscv" and (not abi or (abi[-1] in "fd" and abi[-1] not in cpu.on)):
        abi = riscv.default_abi(cpu.arch.bits, cpu.on)
    if abi:
        yield f"-mabi={abi}"


def _x86_features(cpu: Cpu, tool: str, base: frozenset[str]) -> Iterator[str]:
    spelt = _spellings()[tool]["x86 features"]
    yield from (f"-mno-{name}" for name in sorted(base - cpu.on) if name in spelt)
    yield from (f"-m{name}" for name in sorted(cpu.on - base) if name in spelt)


def _gcc_x86(cpu: Cpu, name: str | None) -> Iterator[str]:
    cpu.refuse_unspelt(_spellings()["gcc"]["x86 features"])
    if cpu.triple:
        yield f"-m{cpu.arch.bits}"
    base = name or ("x86-64" if cpu.arch.bits == 64 else "i386")
    yield f"-march={base}"
    if not cpu.name:  # LLVM's generic CPU leaves out some features that every x86-64 has.
        mattr = cpu.attrs.get("mattr", ())
        cpu = cpu._replace(on=cpu.on | tables.features(cpu.arch, base, mattr))
    yield from _x86_features(cpu, "gcc", tables.features(cpu.arch, base))


def _gcc_aarch64(cpu: Cpu, name: str | None) -> Iterator[str]:
    spelt, levels = (_spellings()["gcc"][f"aarch64 {what}"] for what in ("features", "levels"))
    cpu.refuse_unspelt({*spelt, *levels})
    level = [known for known in levels if known in cpu.on][-1:] or ["v8a"]
    if name and level[0] in cpu.own:
        flag, base = f"-mcpu={name}", cpu.own
    else:
        flag, base = (
            f"-march={levels[level[0]]}",
            tables.features(cpu.arch, None, (f"+{level[0]}",)),
        )
    off = (f"+no{spelt[f]}" for f in spelt if f in base - cpu.on)
    # GCC and LLVM disagree on what some CPUs have, so every extension is spelt out.
    yield flag + "".join(
        [*off, *(f"+{spelt[f]}" for f in spelt if f in cpu.on - {"neon", "fp-armv8"})]
    )


def _arm_floats(cpu: Cpu, name_the_unit: bool) -> Iterator[str]:
    unit = next((name for name, needs in _FPUS.items() if needs <= cpu.on), None)
    if unit and name_the_unit:
        yield f"-mfpu={unit}"
    hard = cpu.attrs.get("mfloat-abi", "eabihf" in cpu.triple and "hard") == "hard"
    # LLVM's "soft" still computes in the float unit, which the C compilers call softfp.
    yield f"-mfloat-abi={'soft' if 'fpregs' not in cpu.on else 'hard' if hard else 'softfp'}"


def _gcc_arm(cpu: Cpu, name: str | None) -> Iterator[str]:
    unit_features = tables.family("arm").switched(set().union(*_FPUS.values()), ["+crypto"])
    cpu.refuse_unspelt(unit_features)
    levels = [level for level in _spellings()["gcc"]["arm levels"] if level in cpu.on]
    if not name and not levels:
        raise ValueError("it needs a CPU or an Arm version; set mcpu")
    yield f"-mcpu={name}" if name else f"-march={levels[-1]}"
    yield "-mthumb" if "thumb-mode" in cpu.on else "-marm"
    yield from _arm_floats(cpu, not cpu.on & {"mve", "dotprod", "fullfp16"} or not name)
    yield from _abi(cpu)


def _gcc_riscv(cpu: Cpu, name: str | None) -> Iterator[str]:
    spelt = _spellings()["gcc"]["riscv features"]
    cpu.refuse_unspelt(spelt)
    # GCC's versions disagree on where the supervisor's extensions go, and programs use none.
    on = {name for name in cpu.on if name in spelt and name[0] != "s"}
    yield f"-march={riscv.isa_string(cpu.arch.bits, on)}"
    yield from _abi(cpu)
