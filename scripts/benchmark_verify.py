"""Time `tvmreg verify` beside `tvmreg build`, and `select` beside tvmreg's cold start.

Run it on Linux, in an environment with tvmreg[build], tvmreg-boards, qemu and libc6-arm64-cross.
The exit status is 1 if a goal is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmark_build import Cost, cost_of, seconds_of

SMALL = """
import numpy as np, onnx
text = '''<ir_version: 9, opset_import: ["": 17]> g (float[1,3,32,32] x) => (float[1,10] y) {
  a = Conv(x, w) b = Relu(a) c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b) d = Flatten(c)
  e = MatMul(d, v) y = Softmax(e) }'''
model = onnx.parser.parse_model(text)
for name, shape in {"w": (8, 3, 3, 3), "v": (1800, 10)}.items():
    weights = np.random.default_rng(0).normal(0, 0.1, shape).astype("float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
onnx.save(model, "small.onnx")
"""
X86_CPUS = "x86-64 x86-64-v2 x86-64-v3 x86-64-v4 haswell skylake cascadelake znver2 znver3 znver4"
ARM_CPUS = "cortex-a53 cortex-a55 cortex-a72 cortex-a76 cortex-a78 neoverse-n1 neoverse-v1 a64fx"
SELECTED = [
    *(f"llvm -mtriple=x86_64-linux-gnu -mcpu={cpu}" for cpu in X86_CPUS.split()),
    *(f"llvm -mtriple=aarch64-linux-gnu -mcpu={cpu}" for cpu in ARM_CPUS.split()),
    "arm/rasp3b",
    "riscv/sifive-u74",
]
COLD_START = "import tvmreg; tvmreg.target('raspberry-pi/4b-aarch64')"
SELECT = "import tvmreg; tvmreg.select('dist')"
PEAK = "; print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
BOARD = "raspberry-pi/5"


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(c.seconds for c in costs), max(c.mib for c in costs))


def verifying(name: str, model: str, targets: Sequence[str], rounds: int, folder: Path) -> float:
    """How many times as long verifying takes as building."""
    builds = {f"b{number}": {"target": spec} for number, spec in enumerate(targets)}
    (folder / "builds.json").write_text(json.dumps({"builds": builds}))
    rest = [model, "-f", "builds.json", "--out", "verified"]
    commands = [["build", *rest, "--force"], ["verify", *rest, "--strict"]]
    # zig builds its own libraries once, which neither side is to pay for.
    cost_of(["-m", "tvmreg", "verify", "small.onnx", *rest[1:]], folder)
    pairs = [[cost_of(["-m", "tvmreg", *each], folder) for each in commands] for _ in range(rounds)]
    building, checking = (median(side) for side in zip(*pairs, strict=True))
    ratio = checking.seconds / building.seconds
    print(f"| {name} | {building} | {checking} | {ratio:.2f} |", flush=True)
    return ratio


def selecting(folder: Path) -> None:
    """How many times as long selecting takes as the cold start. Padding stands for weights."""
    builds = {f"b{number}": {"target": spec} for number, spec in enumerate(SELECTED)}
    (folder / "builds.json").write_text(json.dumps({"builds": builds}))
    cost_of(["-m", "tvmreg", "build", "small.onnx", "-f", "builds.json"], folder)
    for megabytes in (100, 1000):
        for path in (folder / "dist").iterdir():
            with path.open("r+b") as file:
                file.truncate(megabytes * 10**6)
        times = [
            [seconds_of(["-c", each], folder) for each in (COLD_START, SELECT)] for _ in range(21)
        ]
        start, chosen = (statistics.median(side) for side in zip(*times, strict=True))
        peak = (
            int(subprocess.check_output([sys.executable, "-c", SELECT + PEAK], cwd=folder)) / 1024
        )
        print(
            f"| 20 of {megabytes} MB | {chosen:.3f} s, {peak:.0f} MiB "
            f"| {start:.3f} s | {chosen / start:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", help="a large ONNX file")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-c", SMALL], cwd=folder, check=True)
        four = [BOARD, "arm/rasp3b", "riscv/sifive-u74", SELECTED[2]]
        ratios = [
            verifying("small, this CPU", "small.onnx", [SELECTED[2]], 7, folder),
            verifying("small, Pi 5", "small.onnx", [BOARD], 7, folder),
            verifying("small, four devices", "small.onnx", four, 7, folder),
        ]
        if given.model:
            verifying(f"{given.model.name}, Pi 5", str(given.model.resolve()), [BOARD], 1, folder)
        selecting(folder)
        sys.exit(max(ratios) >= 1)


if __name__ == "__main__":
    main()
