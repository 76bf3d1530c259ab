"""The functions that LLVM calls to convert float16, as LLVM IR.

TVM's own weak ones take the value in the wrong registers on RISC-V and on hard-float Arm, and GCC's
library lacks several. These have the signatures that LLVM calls, so it gets their ABI right.
"""

from tvmreg.llvm import Cpu

_CONVERSIONS = """
define internal float @widen(i16 %bits) alwaysinline nounwind {
  %wide = zext i16 %bits to i32
  %sign.low = and i32 %wide, 32768
  %sign = shl i32 %sign.low, 16
  %size = and i32 %wide, 32767
  %moved = shl i32 %size, 13
  ; The exponent's bias grows from 15 to 127.
  %normal = add i32 %moved, 939524096
  ; A subnormal number is its digits times 2^-24.
  %digits = sitofp i32 %size to float
  %scaled = fmul float %digits, 0x3E70000000000000
  %subnormal = bitcast float %scaled to i32
  %special = or i32 %moved, 2139095040
  %is.subnormal = icmp ult i32 %size, 1024
  %is.special = icmp uge i32 %size, 31744
  %finite = select i1 %is.subnormal, i32 %subnormal, i32 %normal
  %unsigned = select i1 %is.special, i32 %special, i32 %finite
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

; A float32 widens exactly, so this one rounding serves both.
define internal i16 @narrow(double %value) alwaysinline nounwind {
  %bits = bitcast double %value to i64
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, 32768
  %size = and i64 %bits, 9223372036854775807
  ; The exponent's bias shrinks from 1023 to 15. Then 42 bits go, and a tie rounds to even.
  %rebiased = sub i64 %size, 4539628424389459968
  %kept = lshr i64 %rebiased, 42
  %odd = and i64 %kept, 1
  %half = add i64 %odd, 2199023255551
  %rounded = add i64 %rebiased, %half
  %normal = lshr i64 %rounded, 42
  ; Below 2^-14, adding 2^28 leaves the rounded multiple of 2^-24 in the last bits.
  %magnitude = bitcast i64 %size to double
  %sum = fadd double %magnitude, 0x41B0000000000000
  %sum.bits = bitcast double %sum to i64
  %subnormal = and i64 %sum.bits, 2047
  %is.subnormal = icmp ult i64 %size, 4544132024016830464
  %is.huge = icmp uge i64 %size, 4679240012837945344
  %is.nan = icmp ugt i64 %size, 9218868437227405312
  %finite = select i1 %is.subnormal, i64 %subnormal, i64 %normal
  %number = select i1 %is.huge, i64 31744, i64 %finite
  %unsigned = select i1 %is.nan, i64 32256, i64 %number
  %signed = or i64 %unsigned, %sign
  %result = trunc i64 %signed to i16
  ret i16 %result
}
"""
_FROM_HALF = """
define hidden {convention} {wide} @{name}({half} %value) nounwind {comdat} {{
  %bits = bitcast {half} %value to i16
  %float = call float @widen(i16 %bits)
  %result = {cast} float %float to {wide}
  ret {wide} %result
}}
"""
_TO_HALF = """
define hidden {convention} {returned} @{name}({wide} %value) nounwind {comdat} {{
  %double = {cast} {wide} %value to double
  %bits = call i16 @narrow(double %double)
  %result = bitcast i16 %bits to {half}
  ret {half} %result
}}
"""
# Each function with the wider type that it gives or takes.
_WIDENING = {"__extendhfsf2": "float", "__extendhfdf2": "double"}
_NARROWING = {"__truncsfhf2": "float", "__truncdfhf2": "double"}
_ARM_WIDENING = {"__gnu_h2f_ieee": "float", "__aeabi_h2f": "float"}
_ARM_NARROWING = {"__gnu_f2h_ieee": "float", "__aeabi_f2h": "float", "__aeabi_d2h": "double"}


def helpers_for(cpu: Cpu) -> str:
    """Empty where the CPU converts by itself, or the system's own tools finish the build."""
    family, triple = cpu.architecture.family, cpu.triple
    if family in ("aarch64", "wasm", "hexagon") or not (
        triple.system or family in ("arm", "riscv")
    ):
        return ""
    widening, narrowing, convention = _WIDENING, _NARROWING, ""
    # These pass a float16 as its bits in an integer register, whatever the float ABI.
    half = "i16" if family == "arm" or triple.is_apple else "half"
    if family == "arm":
        widening, narrowing = widening | _ARM_WIDENING, narrowing | _ARM_NARROWING
        convention = "arm_aapcscc"
    # In a comdat, so that several archives can be linked into one program. Mach-O has none.
    comdat = (
        "" if triple.is_apple or triple.object_format == "macho" or triple.is_windows else "comdat"
    )
    shared = {"convention": convention, "half": half, "comdat": comdat}
    parts = [f"${name} = comdat any" for name in widening | narrowing if comdat]
    for name, wide in widening.items():
        cast = "bitcast" if wide == "float" else "fpext"
        parts.append(_FROM_HALF.format(name=name, wide=wide, cast=cast, **shared))
    for name, wide in narrowing.items():
        cast = "fpext" if wide == "float" else "bitcast"
        returned = "zeroext i16" if half == "i16" else half
        parts.append(_TO_HALF.format(name=name, wide=wide, cast=cast, returned=returned, **shared))
    return "\n".join([*parts, _CONVERSIONS])
