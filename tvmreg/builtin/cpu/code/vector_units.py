"""What a CPU's features say of its vector unit. The pipeline `cpu` knows nothing else of it."""

from tvmreg import Target
from tvmreg.builtin.cpu import vectors
from tvmreg.builtin.cpu.code import backend
from tvmreg.codegen.schedules.vector_unit import VectorUnit
from tvmreg.llvm import Cpu

_FLOAT_BITS = 32
_WIDEST = 1024
# By family, the best first: a feature, and the bits and the number of its registers, as LLVM 22's
# assembler takes them. WebAssembly has no registers, and x86 has 8 in 32-bit mode. Of the 16 of
# NEON on 32-bit Arm, LLVM needs two for itself, and VSX has more than a tile can use.
_UNITS = {
    "x86": [("avx512f", 512, 32), ("avx", 256, 16), ("sse2", 128, 16)],
    "aarch64": [("neon", 128, 32)],
    "arm": [("neon", 128, 14), ("mve.fp", 128, 8)],
    "riscv": [("zve32f", 32, 32)],
    "wasm": [("simd128", 128, 16)],
    "powerpc": [("vsx", 128, 32)],
    "loongarch": [("lasx", 256, 32), ("lsx", 128, 32)],
}
_FUSED = {
    "x86": ("fma", "fma4"),
    "aarch64": ("fp-armv8",),
    "arm": ("vfp4d16sp",),
    "riscv": ("f",),
    "powerpc": ("fpu", "vsx"),
    "loongarch": ("f",),
}


def unit_of(target: Target) -> VectorUnit:
    cpu = backend.settled_cpu(target)
    family = cpu.architecture.family
    units = (unit[1:] for unit in _UNITS.get(family, ()) if unit[0] in cpu.features)
    bits, registers = next(units, (0, 16))
    if bits:
        # Code for SVE or RISC-V can count only on the length that the target promises.
        bits = max(bits, vectors.assumed_bits(target, cpu)[0])
        bits = min(bits, target.attrs.get("vector-width", bits), _WIDEST)
    if family == "x86" and cpu.architecture.bits == 32:
        registers = 8
    lanes = 1 << max(bits // _FLOAT_BITS, 1).bit_length() - 1
    has_fma = not cpu.features.isdisjoint(_FUSED.get(family, ()))
    return VectorUnit(lanes, registers, has_fma, _has_threads(target, cpu))


def _has_threads(target: Target, cpu: Cpu) -> bool:
    has_system = bool(cpu.triple.system) or cpu.triple.is_android
    return has_system and cpu.architecture.family != "wasm" and target.attrs.get("num-cores") != 1
