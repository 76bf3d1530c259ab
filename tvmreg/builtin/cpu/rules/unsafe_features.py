"""Features that LLVM takes, and with which some kernels fail or give wrong numbers.

Each was found by running the kernels of generated targets under qemu.
"""

from collections.abc import Iterator
from functools import lru_cache

from tvmreg import CheckContext, CheckDef, ModelContext, hookimpl
from tvmreg.llvm import Cpu

# The features that only some of Arm's microcontrollers have.
_M_PROFILE = ("mclass", "mve", "lob", "cde")
_OLD_ARM_VERSIONS = ("v4t", "v5t", "v5te", "v6", "v6k", "v6m", "v8m", "v6t2", "thumb2")
# TVM's own functions pass further arguments in these registers of RISC-V.
_TEMPORARIES = [f"reserve-x{number}" for number in (7, 28, 29, 30, 31)]


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("unsafe-feature", _unsafe_feature, kinds=["llvm"], options=["mattr"])
    yield CheckDef("unsupported-dtype", _float16_in_wasm_vectors, scope="model", kinds=["llvm"])


def _float16_in_wasm_vectors(context: ModelContext) -> None:
    """The model has a data type that the target cannot take. Cast it, or change the target."""
    cpu = (context.target.host or context.target).cpu
    if cpu and cpu.architecture.family == "wasm" and "simd128" in cpu.features:
        for kernel in context.kernels:
            if "float16" in kernel.dtypes:
                message = f"{kernel.name} has float16, and with simd128 LLVM may never finish it"
                hint = "Cast it to float32, or remove +simd128. Only comparisons are known to hang."
                context.error(message, hint=hint)
                return


def _unsafe_feature(context: CheckContext) -> None:
    """With this change of features some kernels fail to compile, or give wrong numbers."""
    cpu = context.cpu
    if cpu and cpu.is_known and not context.reported("feature-conflict"):
        for harm in _harms(cpu):
            context.warning(harm, path="mattr", hint="Remove that change from mattr.")


@lru_cache(256)
def _harms(cpu: Cpu) -> tuple[str, ...]:
    rules = {"x86": _x86, "aarch64": _aarch64, "arm": _arm, "riscv": _riscv}
    rule = rules.get(cpu.architecture.family)
    return tuple(rule(cpu, cpu.features - cpu.own_features)) if rule else ()


def _x86(cpu: Cpu, added: frozenset[str]) -> Iterator[str]:
    is_wide = cpu.architecture.bits == 64
    if "16bit-mode" in added or (not is_wide and "32bit-mode" not in cpu.features):
        yield "in another mode than the triple's, the instructions mean something else"
    if "x32" in added and not cpu.triple.environment.endswith("x32"):
        yield "x32 cuts pointers to 32 bits, which this system does not"
    if "tagged-globals" in added and not is_wide:
        yield "tagged-globals needs 64-bit addresses"
    if is_wide and "sse2" not in cpu.features and "soft-float" not in cpu.features:
        yield "x86-64 passes float64 in SSE2's registers, but sse2 is off"


def _aarch64(cpu: Cpu, added: frozenset[str]) -> Iterator[str]:
    for name in sorted(added):
        if name.startswith("call-saved-"):
            yield f"with {name}, values stay in a register that libm overwrites"
    if "sve" in cpu.features and "neon" not in cpu.features:
        yield "with sve but without neon, vectorized loops give wrong numbers"


def _arm(cpu: Cpu, added: frozenset[str]) -> Iterator[str]:
    dropped = cpu.own_features - cpu.features
    if lowest := next((name for name in _OLD_ARM_VERSIONS if name in dropped), None):
        yield f"without {lowest} the features of the newer versions stay on, and do not fit"
    is_microcontroller = "mclass" in cpu.own_features or not (cpu.name or cpu.architecture.version)
    foreign: tuple[str, ...] = ("neon", "aclass") if "mclass" in cpu.features else ()
    if not is_microcontroller or cpu.triple.system == "linux":
        foreign = _M_PROFILE
    if name := next((name for name in foreign if name in added), None):
        yield f"{name} belongs to another profile of Arm than this CPU"
    if {"fpregs", "fp64"} <= cpu.features and "vfp2sp" in dropped:
        yield "without vfp2sp there is no float unit, but fp64 is still on"


def _riscv(cpu: Cpu, added: frozenset[str]) -> Iterator[str]:
    for name in _TEMPORARIES:
        if name in added:
            yield f"{name} takes a register that TVM's own calls may need"
    if "exact-asm" in added:
        yield "with exact-asm, LLVM cannot lengthen a branch that is too far"
