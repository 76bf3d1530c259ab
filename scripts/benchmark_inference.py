"""Time the libraries that `tvmreg build` makes beside onnxruntime, for each ONNX file in a folder.

benchmark_networks.py writes such a folder. Run this on an idle Linux machine, in an environment
with tvmreg[build] and onnxruntime. A time is from NumPy inputs to NumPy outputs.
The exit status is 1 if an output is wrong or a goal is missed.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import cycle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SECTIONS = ["speed", "memory", "build", "avx512"]
LENGTHS = [7, 53, 256]
TURN_SECONDS = 0.25
TOLERANCE = 1e-3  # Of the largest magnitude in an output.
AVX512 = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}

Feed = dict[str, Any]
Runner = Callable[[Feed], list[Any]]


class Case(NamedTuple):
    name: str
    model: Path
    feeds: list[Feed]
    is_open: bool


class Result(NamedTuple):
    ms: float
    peak_mib: float
    added_mib: float  # The peak, less the size of the process after its imports.
    outputs: list[Any]


def random_input(name: str, shape: list[int], dtype: Any, random: np.random.Generator) -> Any:
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    if "mask" in name:
        padding = random.integers(shape[-1] // 4 + 1)
        return np.broadcast_to(np.arange(shape[-1]) < shape[-1] - padding, shape).astype(dtype, "C")
    return random.integers(2 if "type" in name else 20_000, size=shape).astype(dtype)


def cases_of(model: Path) -> Iterator[Case]:
    """An open first size is a batch of 1. Other open sizes take each of the lengths."""
    import onnx  # Not at the top, where it would count toward both sides' memory.

    inputs = {each.name: each.type.tensor_type for each in onnx.load(model).graph.input}
    is_open = any(size.dim_value < 1 for each in inputs.values() for size in each.shape.dim[1:])
    random = np.random.default_rng(0)
    for length in LENGTHS if is_open else [1]:
        feeds: list[Feed] = [{}, {}, {}]
        for name, tensor in inputs.items():
            sizes = [size.dim_value for size in tensor.shape.dim]
            shape = [size if size > 0 else length if axis else 1 for axis, size in enumerate(sizes)]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            for feed in feeds:
                feed[name] = random_input(name, shape, dtype, random)
        yield Case(f"{model.stem} at {length}" if is_open else model.stem, model, feeds, is_open)


def build(model: Path, folder: Path, **keys: str) -> Path:
    own = Path(tempfile.mkdtemp(dir=folder))
    (own / "builds.json").write_text(json.dumps({"builds": {"net": keys}}))
    command = [sys.executable, "-m", "tvmreg", "build", str(model), "-f", "builds.json"]
    done = subprocess.run(command, cwd=own, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{model.name} did not build:\n{(done.stdout + done.stderr)[-2000:]}")
    return own / "dist" / "net.so"


def load_library(tvm: Any, path: Path) -> Runner:
    machine = importlib.import_module("tvm.runtime.vm").VirtualMachine
    function = machine(tvm.runtime.load_module(str(path)), tvm.cpu())["main"]

    def run(feed: Feed) -> list[Any]:
        made = function(*map(tvm.runtime.tensor, feed.values()))
        return [each.numpy() for each in ([made] if hasattr(made, "numpy") else made)]

    return run


def load_model(onnxruntime: Any, path: Path, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def own_mib(key: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(f"{key}:")[2].split()[0]) / 1024


def serve(pipe: Connection, path: Path, threads: int, feeds: list[Feed]) -> None:
    """One side, in a fresh process. It answers first with a Result, then with each turn's times."""
    os.environ["TVM_NUM_THREADS"] = str(threads)
    # As on a device, neither TVM's compiler nor its plugins are loaded.
    os.environ.update(TVM_USE_RUNTIME_LIB="1", TVM_DEVICE_BACKEND_AUTOLOAD="0")
    is_ours = path.suffix == ".so"
    package = importlib.import_module("tvm" if is_ours else "onnxruntime")
    before = own_mib("VmRSS")
    run = load_library(package, path) if is_ours else load_model(package, path, threads)
    pipe.recv()
    outputs = [output for feed in feeds for output in run(feed)]
    peak = own_mib("VmHWM")
    pipe.send(Result(0, peak, peak - before, outputs))
    varied = cycle(feeds)
    while True:
        pipe.recv()
        run(next(varied))  # The other side's turn has emptied the caches.
        times: list[float] = []
        while len(times) < 2 or sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            run(next(varied))
            times.append(time.perf_counter() - start)
        pipe.send(times)


@contextmanager
def side(path: Path, threads: int, feeds: list[Feed]) -> Iterator[Callable[[], Any]]:
    """A function that gives the side a turn. Between turns it is stopped, as idle threads spin."""
    pipe, far = multiprocessing.Pipe()
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=serve, args=(far, path, threads, feeds))
    process.start()
    far.close()

    def turn() -> Any:
        assert process.pid
        os.kill(process.pid, signal.SIGCONT)
        try:
            pipe.send(None)
            answer = pipe.recv()
        except (EOFError, ConnectionError):
            process.join()
            sys.exit(f"The process that ran {path} ended with status {process.exitcode}.")
        os.kill(process.pid, signal.SIGSTOP)
        return answer

    try:
        yield turn
    finally:
        process.kill()
        process.join()


def race(paths: Sequence[Path], threads: int, feeds: list[Feed], turns: int) -> list[Result]:
    with ExitStack() as stack:
        sides = [stack.enter_context(side(path, threads, feeds)) for path in paths]
        results: list[Result] = [turn() for turn in sides]
        times: list[list[float]] = [[] for _ in sides]
        for _ in range(turns):
            for found, turn in zip(times, sides, strict=True):
                found += turn()
    medians = [1000 * statistics.median(found or [0]) for found in times]
    return [result._replace(ms=ms) for result, ms in zip(results, medians, strict=True)]


def error_of(ours: Result, theirs: Result) -> float:
    """The largest difference in an output, over that output's largest magnitude. It may be NaN."""
    if [each.shape for each in ours.outputs] != [each.shape for each in theirs.outputs]:
        return float("inf")
    pairs = zip(ours.outputs, theirs.outputs, strict=True)
    return float(np.max([np.abs(a - b).max() / (np.abs(b).max() or 1) for a, b in pairs]))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def against_onnxruntime(models: list[Path], given: argparse.Namespace, folder: Path) -> bool:
    """The tables of speed and memory. Whether the outputs are right and the goals are met."""
    is_timed = "speed" in given.sections
    counts = given.threads if is_timed else given.threads[:1]
    cases = sorted((each for model in models for each in cases_of(model)), key=lambda c: c.is_open)
    libraries = {model: build(model, folder, target=given.target) for model in models}
    met, fixed, memory = [], [], {}
    titles = [(f"ours on {n}, ms", f"onnxruntime on {n}, ms", "ratio") for n in counts if is_timed]
    heading("network", *(title for three in titles for title in three), "error")
    for case in cases:
        paths, turns = [libraries[case.model], case.model], given.turns if is_timed else 0
        pairs = [race(paths, count, case.feeds, turns) for count in counts]
        error = np.max([error_of(*pair) for pair in pairs])
        times = [(ours.ms, theirs.ms, ours.ms / theirs.ms) for ours, theirs in pairs if is_timed]
        verdict = f"{error:.0e}" if error <= TOLERANCE else f"{error:.0e}, WRONG"
        row(case.name, *(f"{number:.2f}" for three in times for number in three), verdict)
        met += [error <= TOLERANCE, *(ratio <= 1.5 for *_, ratio in times)]
        memory[case.name] = pairs[0]
        if not case.is_open:
            fixed.append([ratio for *_, ratio in times])
    if is_timed and fixed:
        means = [statistics.geometric_mean(column) for column in zip(*fixed, strict=True)]
        worst = [max(column) for column in zip(*fixed, strict=True)]
        for name, ratios in [("geometric mean (goal 1.0)", means), ("worst (goal 1.5)", worst)]:
            cells = [cell for ratio in ratios for cell in ("", "", f"{ratio:.2f}")]
            row(f"fixed sizes, {name}", *cells, "")
        met.append(max(means) <= 1)
    if "memory" in given.sections:
        heading(
            "peak MiB", "ours", "onnxruntime", "ours above imports", "onnxruntime above imports"
        )
        for name, (ours, theirs) in memory.items():
            sizes = [ours.peak_mib, theirs.peak_mib, ours.added_mib, theirs.added_mib]
            row(name, *(f"{size:.0f}" for size in sizes))
            met.append(ours.peak_mib <= theirs.peak_mib)
    return all(met)


def build_seconds(model: Path, folder: Path, **keys: str) -> float:
    start = time.perf_counter()
    build(model, folder, **keys)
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


def against_avx512(models: list[Path], turns: int, folder: Path) -> bool:
    if not AVX512.issubset(Path("/proc/cpuinfo").read_text().split()):
        print("\nx86-64-v3 over x86-64-v4: not measured, as this machine has no AVX-512.")
        return True
    heading("on one thread", "x86-64-v3, ms", "x86-64-v4, ms", "ratio (goal 2.2)")
    met = []
    for model in models:
        paths = [build(model, folder, target=f"llvm -mcpu=x86-64-v{level}") for level in (3, 4)]
        for case in cases_of(model):
            narrow, wide = race(paths, 1, case.feeds, turns)
            is_right = error_of(narrow, wide) <= TOLERANCE
            ratio = f"{narrow.ms / wide.ms:.2f}" if is_right else "the outputs differ"
            row(case.name, f"{narrow.ms:.2f}", f"{wide.ms:.2f}", ratio)
            met += [is_right, narrow.ms <= 2.2 * wide.ms]
    return all(met)


def thread_counts(text: str) -> list[int]:
    return [positive(word) for word in text.split(",")]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--only", action="append", metavar="NAME", help="only NAME.onnx; may be repeated")
    add("--section", action="append", choices=SECTIONS, dest="sections", help="may be repeated")
    add("--threads", type=thread_counts, default="1,2", help="default: %(default)s")
    add("--target", default="llvm -mcpu=native", metavar="SPEC", help="default: %(default)s")
    add("--turns", type=positive, default=5, help="of each side; default: %(default)s")
    given = parser.parse_args()
    given.sections = given.sections or SECTIONS
    found = {path.stem: path.resolve() for path in sorted(given.folder.glob("*.onnx"))}
    if not found or not set(given.only or []) <= set(found):
        parser.error(f"{given.folder} has these networks: {', '.join(found) or 'none'}")
    models = [found[name] for name in given.only or found]
    few = (
        models if given.only else [found[name] for name in ("resnet18", "minilm") if name in found]
    )
    met = []
    with tempfile.TemporaryDirectory() as folder:
        if {"speed", "memory"} & set(given.sections):
            met.append(against_onnxruntime(models, given, Path(folder)))
        if "build" in given.sections:
            met.append(against_default(few, given.target, Path(folder)))
        if "avx512" in given.sections:
            met.append(against_avx512(few, given.turns, Path(folder)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
