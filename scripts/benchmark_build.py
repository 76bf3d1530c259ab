"""Time `tvmreg build` beside a plain loop over relax.build and export_library, for 12 builds.

Run it on Linux, in an environment with tvmreg[build], tvmreg-boards and nvcc.
The exit status is 1 if a goal is missed.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tvmreg

X86 = "llvm -mtriple=x86_64-linux-gnu -mcpu="
# Each target with zig's name for its system.
SHARED = {
    f"{X86}x86-64-v2": "x86_64-linux-gnu.2.17",
    f"{X86}x86-64-v4": "x86_64-linux-gnu.2.17",
    "arm/rasp3b": "arm-linux-gnueabihf.2.17",
    "raspberry-pi/4b-aarch64": "aarch64-linux-gnu.2.17",
    "raspberry-pi/5": "aarch64-linux-gnu.2.17",
    "aws/graviton3": "aarch64-linux-gnu.2.17",
    "riscv/sifive-u74": "riscv64-linux-gnu.2.27",
    "riscv/licheepi3a": "riscv64-linux-gnu.2.27",
    "android/arm64-v8a": "aarch64-linux-android",
}
SETS = {
    "12 CPUs": {
        **SHARED,
        f"{X86}znver3": "x86_64-linux-gnu.2.17",
        "aws/graviton2": "aarch64-linux-gnu.2.17",
        "aws/graviton4": "aarch64-linux-gnu.2.17",
    },
    "9 CPUs and 3 GPUs": {
        **SHARED,
        "nvidia/jetson-agx-orin-64gb": "aarch64-linux-gnu.2.17",
        "nvidia/nvidia-a100": "x86_64-linux-gnu.2.17",
        "nvidia/nvidia-h100": "x86_64-linux-gnu.2.17",
    },
}
PLAIN = """
import json, os, subprocess, sys, onnx, tvm, ziglang
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
zig = os.path.join(os.path.dirname(ziglang.__file__), "zig")
mod = from_onnx(onnx.load(sys.argv[1]))
os.mkdir("dist")
for number, (target, system) in enumerate(json.load(open("plain.json"))):
    def link(output, objects, **_):
        libc = "-nostdlib" if "android" in system else "-lm"
        flags = ["-target", system, "-shared", libc, "-o", output]
        subprocess.check_call([zig, "cc", *objects, *flags])
    relax.build(mod, tvm.target.Target(target)).export_library(f"dist/{number}.so", fcompile=link)
"""
TINY = """
import onnx
text = '<ir_version: 9, opset_import: ["": 17]> g (float[4] x) => (float[4] y) { y = Exp(x) }'
onnx.save(onnx.parser.parse_model(text), "tiny.onnx")
"""


class Cost(NamedTuple):
    seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB"


def memory_of(pid: int) -> float:
    """Of a process and all below it, in MiB. A page that several share counts once."""
    with suppress(OSError, IndexError):
        own = Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return int(own) / 1024 + sum(memory_of(int(child)) for child in children)
    return 0


def cost_of(arguments: Sequence[str], folder: Path) -> Cost:
    """Wall time, and the most memory that a look every half second saw."""
    with tempfile.TemporaryFile() as log:
        start, most = time.perf_counter(), 0.0
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
        while process.returncode is None:
            try:
                process.wait(0.5)
            except subprocess.TimeoutExpired:
                most = max(most, memory_of(process.pid))
        if process.returncode:
            log.seek(0)
            sys.exit(log.read()[-2000:].decode(errors="replace"))
        return Cost(time.perf_counter() - start, most)


def seconds_of(arguments: Sequence[str], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


def write_inputs(targets: dict[str, str], folder: Path) -> None:
    # Both sides compile the same kernels.
    builds = {f"b{i}": {"target": spec, "pipeline": "default"} for i, spec in enumerate(targets)}
    (folder / "builds.json").write_text(json.dumps({"builds": builds}))
    plain = [(tvmreg.build_config(spec).target.export(), zig) for spec, zig in targets.items()]
    (folder / "plain.json").write_text(json.dumps(plain))


def compare(name: str, model: str, rounds: int, folder: Path) -> bool:
    """Whether the goal is met."""
    ours = ["-m", "tvmreg", "build", model, "-f", "builds.json"]
    costs: list[list[Cost]] = [[], []]
    # zig builds its own libraries on a first link, which neither side is to pay for.
    subprocess.run([sys.executable, "-c", TINY], cwd=folder, check=True)
    cost_of(["-c", PLAIN, "tiny.onnx"], folder)
    cost_of([*ours[:3], "tiny.onnx", *ours[4:]], folder)
    for _ in range(rounds):
        for found, arguments in zip(costs, (["-c", PLAIN, model], ours), strict=True):
            shutil.rmtree(folder / "dist", ignore_errors=True)
            found.append(cost_of(arguments, folder))
    plain, own = (sorted(found)[rounds // 2] for found in costs)
    faster = plain.seconds / own.seconds
    print(f"| {name} | {own} | {plain} | {faster:.2f} (goal 1.5) |", flush=True)
    pairs = [(seconds_of(ours, folder), seconds_of(["-c", "import tvm"], folder)) for _ in range(7)]
    again, importing = map(statistics.median, zip(*pairs, strict=True))
    ratio = importing / again
    print(
        f"| the same, unchanged | {again:.2f} s | {importing:.2f} s | {ratio:.1f} |",
        flush=True,
    )
    return faster >= 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--rounds", type=int, default=3, help="the median of these is printed")
    given = parser.parse_args()
    met = []
    for name, targets in SETS.items():
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(targets, Path(folder))
            met.append(compare(name, str(given.model.resolve()), given.rounds, Path(folder)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
