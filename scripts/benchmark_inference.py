"""Time the libraries that `tvmreg build` makes beside onnxruntime, for each ONNX file in a folder.

benchmark_networks.py writes such a folder. Run this on an idle Linux machine, in an environment
with tvmreg[build]. The times are those of `tvmreg bench`.
The exit status is 1 if an output is wrong or a goal is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime

import tvmreg

SECTIONS = ["speed", "build", "avx512"]
LENGTHS = [7, 53, 256]
TOLERANCE = 1e-3  # Of the largest magnitude in an output.
AVX512 = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}


class Case(NamedTuple):
    name: str
    model: Path
    feed: dict[str, Any]
    is_open: bool


def random_input(name: str, shape: list[int], dtype: Any, random: np.random.Generator) -> Any:
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    if "mask" in name:
        padding = random.integers(shape[-1] // 4 + 1)
        return np.broadcast_to(np.arange(shape[-1]) < shape[-1] - padding, shape).astype(dtype, "C")
    return random.integers(2 if "type" in name else 20_000, size=shape).astype(dtype)


def cases_of(model: Path) -> Iterator[Case]:
    """An open first size is a batch of 1. Other open sizes take each of the lengths."""
    inputs = {each.name: each.type.tensor_type for each in onnx.load(model).graph.input}
    is_open = any(size.dim_value < 1 for each in inputs.values() for size in each.shape.dim[1:])
    random = np.random.default_rng(0)
    for length in LENGTHS if is_open else [1]:
        feed = {}
        for name, tensor in inputs.items():
            sizes = [size.dim_value for size in tensor.shape.dim]
            shape = [size if size > 0 else length if axis else 1 for axis, size in enumerate(sizes)]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            feed[name] = random_input(name, shape, dtype, random)
        yield Case(f"{model.stem} at {length}" if is_open else model.stem, model, feed, is_open)


class Project:
    """A folder with one build of a model."""

    def __init__(self, model: Path, parent: Path, **keys: Any) -> None:
        self.model, self.folder = model, Path(tempfile.mkdtemp(dir=parent))
        self.library = self.folder / "dist/net.so"
        (self.folder / "tvmreg.json").write_text(json.dumps({"builds": {"net": keys}}))

    def command(self, name: str, *more: str) -> list[str]:
        return [sys.executable, "-m", "tvmreg", name, str(self.model), "-f", "tvmreg.json", *more]

    def run(self, name: str, *more: str) -> Any:
        """The build's row of JSON."""
        command = self.command(name, "--json", *more)
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed for {self.model.name}:\n{(done.stdout + done.stderr)[-2000:]}")
        return json.loads(done.stdout)["builds"][0]

    def options(self, case: Case, threads: int) -> list[str]:
        for number, array in enumerate(case.feed.values()):
            np.save(self.folder / f"{number}.npy", array)
        inputs = (f"--input={name}={number}.npy" for number, name in enumerate(case.feed))
        return [f"--threads={threads}", *inputs]

    def bench(self, case: Case, threads: int) -> Any:
        return self.run("bench", "--against=onnxruntime", *self.options(case, threads))

    def error(self, case: Case) -> float:
        """The largest difference in an output, over its largest magnitude. It may be NaN."""
        theirs = onnxruntime.InferenceSession(self.model).run(None, case.feed)
        made = tvmreg.artifact(self.library).load(threads=1)(**case.feed)
        ours = made if isinstance(made, tuple) else [made]
        if [each.shape for each in ours] != [each.shape for each in theirs]:
            return float("inf")
        pairs = zip(ours, theirs, strict=True)
        return float(np.max([np.abs(a - b).max() / (np.abs(b).max() or 1) for a, b in pairs]))


def ratio_in(timed: Any) -> float:
    return float(timed["median_ms"] / timed["against"]["median_ms"])


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def against_onnxruntime(models: list[Path], given: argparse.Namespace, folder: Path) -> bool:
    """The table of speed and memory. Whether the outputs are right and the goals are met."""
    cases = sorted((each for model in models for each in cases_of(model)), key=lambda c: c.is_open)
    projects = {model: Project(model, folder, target=given.target) for model in models}
    met, fixed = [], []
    titles = [title for count in given.threads for title in (f"ms on {count}", "ratio")]
    heading("network", *titles, "peak MiB", "onnxruntime's", "error")
    for case in cases:
        timed = [projects[case.model].bench(case, count) for count in given.threads]
        error, ratios = projects[case.model].error(case), list(map(ratio_in, timed))
        peaks = [each["peak_bytes"] / 2**20 for each in (timed[0], timed[0]["against"])]
        times = (cell for t in timed for cell in (f"{t['median_ms']:.1f}", f"{ratio_in(t):.2f}"))
        verdict = f"{error:.0e}" if error <= TOLERANCE else f"{error:.0e}, WRONG"
        row(case.name, *times, *(f"{peak:.0f}" for peak in peaks), verdict)
        met += [error <= TOLERANCE, max(ratios) <= 1.5, peaks[0] <= peaks[1]]
        fixed += [] if case.is_open else [ratios]
    if fixed:
        means = [statistics.geometric_mean(column) for column in zip(*fixed, strict=True)]
        worst = [max(column) for column in zip(*fixed, strict=True)]
        for name, ratios in [("geometric mean (goal 1.0)", means), ("worst (goal 1.5)", worst)]:
            row(f"fixed sizes, {name}", *(c for r in ratios for c in ("", f"{r:.2f}")), "", "", "")
        met.append(max(means) <= 1)
    return all(met)


def build_seconds(model: Path, folder: Path, **keys: str) -> float:
    start = time.perf_counter()
    Project(model, folder, **keys).run("build")
    return time.perf_counter() - start


def against_default(models: list[Path], target: str, folder: Path) -> bool:
    """The better of two builds, since zig builds its own libraries on a first link."""
    heading("build", "ours, s", 'pipeline = "default", s', "ratio (goal 3)")
    met = []
    for model in models:
        sides = [{"target": target}, {"target": target, "pipeline": "default"}]
        rounds = [[build_seconds(model, folder, **keys) for keys in sides] for _ in range(2)]
        ours, default = map(min, zip(*rounds, strict=True))
        row(model.stem, f"{ours:.1f}", f"{default:.1f}", f"{ours / default:.2f}")
        met.append(ours <= 3 * default)
    return all(met)


def against_avx512(models: list[Path], folder: Path) -> bool:
    if not AVX512.issubset(Path("/proc/cpuinfo").read_text().split()):
        print("\nx86-64-v3 over x86-64-v4: not measured, as this machine has no AVX-512.")
        return True
    heading("on one thread", "x86-64-v3, ms", "x86-64-v4, ms", "ratio (goal 2.2)")
    met = []
    for model in models:
        sides = [Project(model, folder, target=f"llvm -mcpu=x86-64-v{level}") for level in (3, 4)]
        for case in cases_of(model):
            narrow, wide = (side.bench(case, 1) for side in sides)
            is_right = all(side.error(case) <= TOLERANCE for side in sides)
            ratio = ratio_in(narrow) / ratio_in(wide)
            times = (f"{each['median_ms']:.2f}" for each in (narrow, wide))
            row(case.name, *times, f"{ratio:.2f}" if is_right else "an output is wrong")
            met += [is_right, ratio <= 2.2]
    return all(met)


def thread_counts(text: str) -> list[int]:
    return [positive(word) for word in text.split(",")]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parser_for(doc: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc)
    add = parser.add_argument
    add("folder", type=Path)
    add("--only", action="append", metavar="NAME", help="only NAME.onnx; may be repeated")
    add("--threads", type=thread_counts, default="1,2", help="default: %(default)s")
    add("--target", default="llvm -mcpu=native", metavar="SPEC", help="default: %(default)s")
    return parser


def models_in(given: argparse.Namespace) -> list[Path]:
    found = {path.stem: path.resolve() for path in sorted(given.folder.glob("*.onnx"))}
    if not found or not set(given.only or []) <= set(found):
        sys.exit(f"{given.folder} has these networks: {', '.join(found) or 'none'}")
    return [found[name] for name in given.only or found]


def fixed_cases(given: argparse.Namespace) -> Iterator[Case]:
    return (case for model in models_in(given) for case in cases_of(model) if not case.is_open)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--section", action="append", choices=SECTIONS, help="may be repeated")
    given = parser.parse_args()
    models, sections, met = models_in(given), given.section or SECTIONS, []
    few = [each for each in models if given.only or each.stem in ("resnet18", "minilm")]
    with tempfile.TemporaryDirectory() as folder:
        if "speed" in sections:
            met.append(against_onnxruntime(models, given, Path(folder)))
        if "build" in sections:
            met.append(against_default(few, given.target, Path(folder)))
        if "avx512" in sections:
            met.append(against_avx512(few, Path(folder)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
