"""Flags for clang."""

from collections.abc import Iterator

from tvmreg import Target, ToolchainDef, hookimpl
from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.cpu.toolchains import compilers
from tvmreg.llvm import Triple
from tvmreg.wording import show


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("clang", flags_for)


def android_level(triple: Triple) -> str:
    """The triple's API level, or else the oldest that the NDK has libraries for since its r26."""
    is_riscv = triple.architecture and triple.architecture.family == "riscv"
    return triple.environment_version or ("35" if is_riscv else "21")


def _triple_for_clang(triple: Triple) -> str:
    """Without an API level, the NDK's clang finds no C library."""
    if triple.is_android and not triple.environment_version:
        return triple.text.replace(triple.environment, triple.environment + android_level(triple))
    return triple.text


def flags_for(target: Target) -> Iterator[str]:
    cpu = compilers.request_for(target)
    if isinstance(cpu, list):
        if any(flag.startswith("-mcpu=cortex-m") for flag in cpu):
            yield "--target=arm-none-eabi"
        elif any(flag.startswith(("-mcpu", "-march=arm", "-march=rv")) for flag in cpu):
            raise ValueError("it needs a triple, which the kind c lacks; use gcc, or the kind llvm")
        yield from cpu
        return
    family, spelt = cpu.arch.family, compilers.spellings("clang")
    if cpu.triple.text:
        yield f"--target={_triple_for_clang(cpu.triple)}"
    if cpu.name and cpu.name not in spelt.get(family, [cpu.name]):
        if family != "x86":
            raise ValueError(f"it knows no CPU {show(cpu.name)}")
        yield from compilers.x86_feature_flags("clang", compilers.stock_features(cpu.arch), cpu.on)
        return
    if cpu.name:
        by_arch = family in ("x86", "mips", "systemz", "loongarch")
        yield f"-march={cpu.name}" if by_arch else f"-mcpu={cpu.name}"
    left_off = spelt.get(f"{family} left off", {}).get(cpu.name, ())
    left = [*(f"+{name}" for name in left_off if name in cpu.on), *cpu.changed()]
    if family == "arm":
        yield from compilers.arm_float_flags(cpu, "mve" not in cpu.on)
    if family == "riscv":
        if not cpu.name or left or cpu.name.startswith("generic"):
            yield f"-march={riscv.isa_string(cpu.arch.bits, cpu.on)}"
        left = [flag for flag in left if not riscv.is_extension(flag[1:])]
    if family == "x86":
        yield from compilers.x86_feature_flags("clang", cpu.own, cpu.on)
        left = [flag for flag in left if flag[1:] not in spelt["x86 features"]]
    if family == "hexagon" and (hvx := sorted(f for f in cpu.on if f.startswith("hvxv"))):
        yield f"-mhvx={hvx[-1][3:]}"
    yield from compilers.abi_flags(cpu)
    for flag in left:
        yield from ("-Xclang", "-target-feature", "-Xclang", flag)
