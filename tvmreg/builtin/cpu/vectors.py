"""The length of RISC-V's and SVE's vectors, which each CPU chooses."""

import re
from collections.abc import Mapping
from typing import Any

from tvmreg import RunsOnContext, Target
from tvmreg.llvm import Cpu

# As qemu 10's models of these CPUs have them.
SVE_BITS = {"a64fx": 512, "neoverse-v1": 256, "neoverse-n2": 128, "cortex-a710": 128}
_BOUND = r"--?(?:riscv-v|aarch64-sve)-vector-bits-(min|max):u?int=\s*\+?([0-9]{1,9})"


def promised_bits(cpu: Cpu) -> int:
    """The least that a CPU with these features has; 0 without such vectors."""
    if cpu.architecture.family == "aarch64":
        return 128 if "sve" in cpu.features else 0
    lengths = (re.fullmatch("zvl([0-9]+)b", feature) for feature in cpu.features)
    has_vectors = "zve32x" in cpu.features
    return max((int(found[1]) for found in lengths if found and has_vectors), default=0)


def assumed_bits(target: Target, cpu: Cpu) -> tuple[int, int | None]:
    """The least and the most that the target's code is right for."""
    least = promised_bits(cpu)
    found = (re.fullmatch(_BOUND, option) for option in target.attrs.get("cl-opt", ()))
    bounds = {each[1]: int(each[2]) for each in found if each and least}
    return max(least, bounds.get("min", 0)), bounds.get("max") or None


def device_bits(target: Target, cpu: Cpu, facts: Mapping[str, Any]) -> int | None:
    """None if it is not known."""
    if "vector_bits" in facts:
        bits: int | None = facts["vector_bits"]
        return bits
    least, most = assumed_bits(target, cpu)
    if cpu.architecture.family == "aarch64" and least != most:
        return SVE_BITS.get(cpu.stock_name)
    return least


def compare(context: RunsOnContext, target: Target, code: Cpu, device: Cpu) -> None:
    least, most = assumed_bits(target, code)
    promised, bits = promised_bits(device), device_bits(context.device, device, context.facts)
    if not least or not promised:  # Lacking the vectors altogether is a missing instruction.
        return
    wanted = f"{least} to {most}" if most and most != least else str(least)
    assumption = f"the code assumes vectors of {wanted} bits{'' if most else ' or more'}"
    if bits is None and (most or least > promised):
        hint = "Give the device as a target that states it."
        context.unknown(f"{assumption}, and the device's length is not known", hint=hint)
    elif bits is not None and not least <= bits <= (most or bits):
        context.lacks(f"{assumption}, and the device has {bits}, so its numbers may be wrong")
