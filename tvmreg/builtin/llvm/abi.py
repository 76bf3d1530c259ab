"""Rules on how code calls other code, and on LLVM's remaining options."""

import re
from collections.abc import Iterator

from tvmreg.base.wording import series, show
from tvmreg.builtin.llvm import view
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.hookspecs import hookimpl
from tvmreg.llvm import triples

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

_CL_OPT = re.compile(
    r"--?[^-:=][^:=]*(:u?int=\s*[+-]?[0-9]{1,18}|:string=.*|((:bool)?=(0|1|(?i:true|false)))?)",
    re.S,
)


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("float-abi", _float_abi, kinds=["llvm"])
    yield CheckDef("no-float-unit", _no_float_unit, kinds=["llvm"])
    yield CheckDef("wrong-abi", _wrong_abi, kinds=["llvm"], options=["mabi"])
    yield CheckDef("cl-opt-syntax", _cl_opt_syntax, kinds=["llvm"], options=["cl-opt"])
    yield CheckDef("vector-width", _vector_width, kinds=["llvm"], options=["vector-width"])


def _float_abi(context: CheckContext) -> None:
    """On 32-bit Arm mfloat-abi must match the system, or every call of libm returns garbage."""
    arch = view.architecture(context)
    if not arch or arch.family != "arm":
        return
    environment, given = (
        triples.parse(context.get("mtriple")).environment,
        context.get("mfloat-abi"),
    )
    wanted = "hard" if "eabihf" in environment else "soft" if environment in _SOFT_FLOAT else given
    if given is None and wanted == "hard":
        message = f'set to "hard" for {environment}; without it, calls of libm can return garbage'
        context.repair({"mfloat-abi": "hard"}, message, note=True)
    elif given and given != wanted:
        message = (
            f"{environment} passes floats the {wanted} way, so calls of libm would return garbage"
        )
        context.error(message, path="mfloat-abi", hint=f'Write "{wanted}", or change mtriple.')


def _no_float_unit(context: CheckContext) -> None:
    """Without float registers LLVM passes floats in integer ones, where libm does not look."""
    arch, on = view.architecture(context), view.features(context)
    if not arch or on is None:
        return
    if arch.family == "arm" and context.get("mfloat-abi") == "hard" and "fpregs" not in on:
        fix = 'Set mcpu, or add a float unit to mattr, such as "+neon".'
    elif arch.family == "riscv" and not context.get("mabi") and "d" not in on:
        if triples.parse(context.get("mtriple")).system != "linux":
            return
        fix = 'Set mcpu, or add "+m", "+a", "+f", "+d" and "+c" to mattr. For soft float, set mabi.'
    else:
        return
    # A generic CPU is an oversight, and its code runs and computes wrongly. A named one is a fact.
    say = context.warning if context.get("mcpu", "generic").startswith("generic") else context.note
    say("this CPU lacks the float registers that the system's libm expects", path="mcpu", hint=fix)


def _wrong_abi(context: CheckContext) -> None:
    """LLVM ignores an mabi that the architecture or the features cannot have."""
    abi, arch = context.get("mabi"), view.architecture(context)
    if not abi or not arch:
        return
    known = _ABIS.get((arch.family, arch.bits), "").split()
    if abi not in known:
        hint = f"Use {series(map(show, known))}." if known else "It has only one. Remove mabi."
        context.error(f"{arch.base} has no ABI {show(abi)}", path="mabi", hint=hint)
    elif arch.family in ("riscv", "loongarch") and (needed := abi[-1]) in "fd":
        on, known_features = view.features(context), view.feature_names(context, arch.family)
        # An unknown feature, reported already, may have been meant to give the registers.
        all_known = all(flag[1:] in known_features for flag in context.get("mattr", ()))
        if on is not None and needed not in on and all_known:
            message = f"{abi} passes floats in registers that this CPU lacks"
            context.error(message, path="mabi", hint=f'Add "+{needed}" to mattr, or set mcpu.')


def _cl_opt_syntax(context: CheckContext) -> None:
    """Each cl-opt is -name, or -name:type=value with the type bool, int, uint or string."""
    for index, option in enumerate(context.get("cl-opt", ())):
        if not _CL_OPT.fullmatch(option):
            name, _, value = option.lstrip("-").partition("=")
            typed = f"{name.partition(':')[0]}:{'uint' if value.isdigit() else 'string'}={value}"
            hint = f"Try {show('-' + (typed if value else name.partition(':')[0] or 'name'))}, "
            hint += "with the type that LLVM gives the option: bool, int, uint or string."
            context.error(f"TVM cannot read {show(option)}", path=f"cl-opt[{index}]", hint=hint)


def _vector_width(context: CheckContext) -> None:
    """vector-width counts the bits of a register, so it is a power of two such as 128."""
    width = context.get("vector-width")
    if width and width & (width - 1):
        hint = f"The nearest are {1 << width.bit_length() - 1} and {1 << width.bit_length()}."
        context.error(f"no register has {width} bits", path="vector-width", hint=hint)
    elif width and width < 32:
        context.warning(f"{width} bits hold no float", path="vector-width", hint="Count bits.")
