"""Rules on how TVM's code calls the system's: in which registers floats travel."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tvmreg import CheckContext, CheckDef, HintDef, hookimpl
from tvmreg.builtin.cpu.rules.triples import is_eabi
from tvmreg.llvm import STOCK, Cpu, Triple
from tvmreg.wording import series, show

# The names that clang takes for -mabi, by family and word size.
_ABIS = {
    ("aarch64", 64): "aapcs aapcs-soft darwinpcs",
    ("aarch64", 32): "aapcs darwinpcs",
    ("arm", 32): "aapcs aapcs-linux aapcs-vfp aapcs16 apcs-gnu",
    ("riscv", 32): "ilp32 ilp32f ilp32d ilp32e",
    ("riscv", 64): "lp64 lp64f lp64d lp64e",
    ("loongarch", 32): "ilp32s ilp32f ilp32d",
    ("loongarch", 64): "lp64s lp64f lp64d",
    ("mips", 32): "o32",
    ("mips", 64): "n64 n32 o32",
    ("powerpc", 64): "elfv1 elfv2",
}
_SOFT_FLOAT = ("gnueabi", "gnueabit64", "musleabi", "uclibceabi", "android", "androideabi")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("float-abi", _float_abi, kinds=["llvm"], options=["mtriple"])
    yield CheckDef("no-float-unit", _no_float_unit, kinds=["llvm"])
    yield CheckDef("wrong-abi", _wrong_abi, kinds=["llvm"], options=["mabi"])


@hookimpl
def tvmreg_hints() -> Iterator[HintDef]:
    yield HintDef("mfloat-abi", _advice_on_softfp, kind="llvm")


def _advice_on_softfp(written: object) -> str:
    if str(written).strip().lower() != "softfp":
        return ""
    return (
        "Remove it, and mtriple decides: a system such as gnueabi passes floats as GCC's softfp "
        "does, and gnueabihf needs the hard way."
    )


def _float_abi(context: CheckContext) -> None:
    """On 32-bit Arm mfloat-abi and the triple must agree, or calls with floats return garbage."""
    triple = context.triple
    if not triple.architecture or triple.architecture.family != "arm":
        return
    environment, given = triple.environment, context.get("mfloat-abi")
    wanted = "hard" if "eabihf" in environment else "soft" if environment in _SOFT_FLOAT else given
    if given is None and wanted == "hard":
        message = f'set to "hard", since {environment} passes floats in float registers'
        context.repair({"mfloat-abi": "hard"}, message, note=True)
    elif given and given != wanted:
        message = f"{environment} passes floats the {wanted} way, so libm would return garbage"
        context.error(message, path="mfloat-abi", hint=f'Write "{wanted}", or change mtriple.')
    elif given == "hard" and _lacks_eabi(triple):
        message = "LLVM sees no EABI here, so casts of floats to and from int64 give garbage"
        context.warning(message, path="mtriple", hint=f"Write {show(_with_eabi(triple))}.")


def _lacks_eabi(triple: Triple) -> bool:
    """Only systems with ELF files need one. A misspelt word has its own rule."""
    is_elf = not (triple.is_apple or triple.is_windows or triple.object_format == "macho")
    return is_elf and not is_eabi(triple) and not triple.unknown_words


def _with_eabi(triple: Triple) -> str:
    """uClibc gets musl's name, under which LLVM calls no function that only glibc has."""
    start = "-".join(triple.ordered.split("-")[:3])
    if not triple.system:
        return f"{start}-eabihf"
    is_small = re.match("musl|uclibc", triple.environment)
    return f"{start}-musleabihf" if is_small else f"{start}-gnueabihf"


def _no_float_unit(context: CheckContext) -> None:
    """Without float registers LLVM passes floats in integer ones, where libm does not look."""
    cpu = context.cpu
    if cpu is None or context.reported("unknown-cpu"):
        return
    if fix := _float_registers_missing(cpu, context.get("mfloat-abi"), context.get("mabi")):
        cause = "the system's libm takes floats in float registers, which this code does not use"
        path = "mattr" if cpu.features != cpu.own_features else "mcpu"
        context.warning(cause, path=path, hint=fix)


@lru_cache(256)
def _float_registers_missing(cpu: Cpu, float_abi: str | None, abi: str | None) -> str:
    """How to get them, if the system expects them and the code does without. Else empty."""
    family, on, triple = cpu.architecture.family, cpu.features, cpu.triple
    if family == "arm":
        is_hard = float_abi == "hard" or "eabihf" in triple.environment
        return _arm_registers_missing(cpu) if is_hard else ""
    if "soft-float" in on and family in ("x86", "systemz", "sparc"):
        return 'Remove "+soft-float" from mattr.'
    if family == "x86" and cpu.architecture.bits == 32 and "x87" not in on:
        return "" if triple.system == "elfiamcu" else 'Add "+x87" to mattr, or set another mcpu.'
    if family == "aarch64" and "fp-armv8" not in on and abi != "aapcs-soft":
        return (
            'Remove "-fp-armv8" from mattr. For a system without floats, set mabi to "aapcs-soft".'
        )
    if family == "powerpc" and cpu.architecture.bits == 64 and "hard-float" not in on:
        return 'Remove "-hard-float" from mattr.'
    if family == "riscv" and triple.system == "linux" and not abi and "d" not in on:
        return (
            'Set mcpu, or add "+m", "+a", "+f", "+d" and "+c" to mattr. For soft float, set mabi.'
        )
    return ""


def _arm_registers_missing(cpu: Cpu) -> str:
    on = cpu.features
    soft_system = show(cpu.triple.text.replace("eabihf", "eabi"))
    if "soft-float" in on:
        return 'Remove "+soft-float" from mattr.'
    if "fpregs" not in on and not cpu.name:
        return 'Set mcpu, or add a float unit to mattr, such as "+neon".'
    if "fpregs" not in on:
        return f"Choose a CPU with a float unit, or a system without hard floats: {soft_system}."
    if "thumb-mode" in on and "thumb2" not in on:
        if cpu.architecture.base.startswith("thumb"):
            arm = show(cpu.triple.text.replace("thumb", "arm", 1))
            return f"This CPU's Thumb instructions cannot reach them. Write {arm} in mtriple."
        return 'Remove "+thumb-mode" from mattr: this CPU\'s Thumb instructions cannot reach them.'
    return ""


def _wrong_abi(context: CheckContext) -> None:
    """LLVM ignores an mabi that the architecture or the features cannot have."""
    abi, triple = context.get("mabi"), context.triple
    arch = triple.architecture
    if not abi or not arch or not STOCK.cpus(arch.family):  # Only a fork knows its own ABIs.
        return
    known = _ABIS.get((arch.family, arch.bits), "").split()
    if abi not in known:
        hint = f"Use {series(map(show, known))}." if known else "It has only one. Remove mabi."
        context.error(f"{arch.base} has no ABI {show(abi)}", path="mabi", hint=hint)
    elif arch.family in ("riscv", "loongarch") and abi[-1] in "fd":
        _require_registers(context, abi)
    elif abi in ("aapcs16", "apcs-gnu") and is_eabi(triple):
        message = f"{triple.environment} passes values otherwise than {abi}"
        context.warning(message, path="mabi", hint="Remove it.")


def _require_registers(context: CheckContext, abi: str) -> None:
    cpu, needed = context.cpu, abi[-1]
    # An unknown feature may have been meant to give the registers.
    if cpu is None or needed in cpu.features or context.reported("unknown-feature"):
        return
    if cpu.is_known:
        message = f"{abi} passes floats in registers that this CPU lacks"
        context.error(message, path="mabi", hint=f'Add "+{needed}" to mattr, or set mcpu.')
    else:
        message = f"LLVM takes {show(cpu.name)} as a generic CPU, without the registers of {abi}"
        context.warning(message, path="mabi", hint=f'Add "+{needed}" to mattr.')
