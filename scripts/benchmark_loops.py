"""Estimate, with llvm-mca, how near to their peak some Arm cores run the rules' inner loops.

    python scripts/benchmark_loops.py

It needs llvm-mca-22. The peak is what the same model of the core gives for multiply-adds alone.
It exits 1 if a loop spills registers or stays below the goal.
"""

import re
import subprocess
import sys
from typing import Any

import numpy as np
import tvm
from tvm import relax

import tvmreg

CPUS = ("cortex-a72", "cortex-a76", "neoverse-v1")
GOAL = 0.7
# Each layer's operator, the shapes of its input and its weight, and its attributes.
LAYERS: dict[str, tuple[Any, tuple[int, ...], tuple[int, ...], dict[str, int]]] = {
    "matmul": (relax.op.matmul, (128, 384), (384, 1536), {}),
    "1 by 1": (relax.op.nn.conv2d, (1, 256, 14, 14), (1024, 256, 1, 1), {}),
    "3 by 3": (relax.op.nn.conv2d, (1, 128, 28, 28), (128, 128, 3, 3), {"padding": 1}),
    "3 by 3, stride 2": (relax.op.nn.conv2d, (1, 64, 56, 56), (128, 64, 3, 3), {"strides": 2}),
}


def assembly_of(layer: str, spec: object) -> str:
    operator, shape, weight, attributes = LAYERS[layer]
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType(shape, "float32"))
    with builder.function("main", [x]):
        # A convolution before it gives the layer an input that the rules laid out, as in a network.
        first = relax.op.nn.conv2d(x, _ones(shape[1], shape[1], 1, 1)) if len(shape) == 4 else x
        builder.emit_func_output(builder.emit(operator(first, _ones(*weight), **attributes)))
    built = relax.build(builder.get(), **tvmreg.build_config({"target": spec}).tvm_kwargs())
    return str(built.mod.imports[0].inspect_source("asm"))


def _ones(*shape: int) -> Any:
    return relax.const(tvm.runtime.tensor(np.ones(shape, "float32")))


def inner_loops(assembly: str, instruction: str) -> list[list[str]]:
    """The loops of one block that hold the most of this instruction, or nearly."""
    loops = []
    for label, body in re.findall(r"(?ms)^(\.LBB\w+):(.*?)(?=^\.LBB\w+:|\Z)", assembly):
        lines = [line.strip() for line in body.splitlines() if re.match(r"\t[a-z]", line)]
        ends = [i for i, line in enumerate(lines) if line.endswith(label)]
        # Winograd's transforms make constants, and a product only loads.
        if ends and not count(loop := lines[: ends[0] + 1], "^fmov"):
            loops.append(loop)
    most = max((count(loop, instruction) for loop in loops), default=0)
    return [loop for loop in loops if most and count(loop, instruction) > most / 2]


def count(loop: list[str], pattern: str) -> int:
    return sum(bool(re.search(pattern, line)) for line in loop)


def per_cycle(loop: list[str], cpu: str) -> float:
    """Multiply-adds."""
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=1000"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    return 1000 * count(loop, "^fmla") / int(re.findall(r"Total Cycles: +(\d+)", report)[0])


def main() -> None:
    print("| CPU | layer | share of the peak | spills and reloads |\n| --- | --- | --- | --- |")
    is_met = True
    for cpu in CPUS:
        peak = per_cycle([f"fmla v{i}.4s, v30.4s, v31.4s" for i in range(28)], cpu)
        for layer in LAYERS:
            spec = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": cpu}
            loops = inner_loops(assembly_of(layer, spec), "^fmla")
            share = min(per_cycle(loop, cpu) for loop in loops) / peak
            spills = max(count(loop, r"^st|\[sp") for loop in loops)
            print(f"| {cpu} | {layer} | {share:.0%} | {spills} |")
            is_met &= share >= GOAL and not spills
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
