"""The names by which code under a short Arm triple converts between floats and 64-bit integers.

GCC's library has them, and zig's has only those of the EABI. With these, a build that ignores
`short-triple` gives the same library with either linker, and `verify` can show its wrong kernel.
"""

from tvmreg.llvm import Cpu

_EABI_NAMES = {
    "__fixsfdi": "f2lz",
    "__fixunssfdi": "f2ulz",
    "__fixdfdi": "d2lz",
    "__fixunsdfdi": "d2ulz",
    "__floatdisf": "l2f",
    "__floatundisf": "ul2f",
    "__floatdidf": "l2d",
    "__floatundidf": "ul2d",
}
# The core registers pass through, as they do in GCC's library, where both names are one function.
_FORWARD = """
declare arm_aapcscc i64 @__aeabi_{eabi}(i64)
define weak hidden arm_aapcscc i64 @{name}(i64 %value) nounwind {{
  %result = tail call arm_aapcscc i64 @__aeabi_{eabi}(i64 %value)
  ret i64 %result
}}
"""


def helpers_for(cpu: Cpu) -> str:
    """LLVM IR. It is empty for a triple whose words LLVM all sees."""
    triple = cpu.triple
    is_short = "eabi" in triple.environment and triple.text.count("-") < 3
    if cpu.architecture.family != "arm" or not is_short:
        return ""
    return "".join(_FORWARD.format(name=name, eabi=eabi) for name, eabi in _EABI_NAMES.items())
