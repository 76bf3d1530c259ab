"""Run tvmreg and TVM 0.27 side by side, as whole processes, and print their costs.

It installs this checkout and TVM into a temporary folder. It needs Linux, and takes some minutes.
The exit status is 1 if a goal is missed.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import benchmark_inputs as inputs

ROOT = Path(__file__).resolve().parent.parent
ONE = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": "cortex-a76", "num-cores": 4}
EACH = "import json, sys, {}\nfor line in open(sys.argv[1]): {}(json.loads(line))"
LOAD = """
import sys
from tvm.s_tir.meta_schedule.database import JSONDatabase
assert len(JSONDatabase(work_dir=sys.argv[1], allow_missing=False)) == 10_000
"""


class Job(NamedTuple):
    """`extra` is a folder of further packages."""

    command: Sequence[object]
    extra: Path | None = None


class Cost(NamedTuple):
    seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB"


def cost_of(job: Job, folder: Path) -> Cost:
    """CPU time and peak memory. A job that fails would be no measure, so it ends the run."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("TVMREG_", "PYTHON"))}
    env |= {"PYTHONPATH": str(job.extra)} if job.extra else {}
    with tempfile.TemporaryFile() as log:
        command = list(map(str, job.command))
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read(2000).decode(errors='replace')}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def in_turn(jobs: Sequence[Job], rounds: int, folder: Path) -> list[Cost]:
    """Each job's median. Taking turns spreads the machine's noise over all of them."""
    runs = [[cost_of(job, folder) for job in jobs] for _ in range(rounds)]
    by_job = zip(*runs, strict=True)
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in by_job]


def install(folder: Path) -> Path:
    """As a user would have it: not editable, and compiled."""
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    pip = [str(folder / "env/bin/pip"), "install", "--quiet", "--disable-pip-version-check"]
    plugins = map(str, sorted(ROOT.glob("plugins/*/")))
    for arguments in (
        [f"{ROOT}[tvm]"],
        ["--target", str(folder / "jupyter"), "jsonschema[format-nongpl]"],
        ["--target", str(folder / "plugins"), "--no-deps", *plugins],
    ):
        subprocess.run([*pip, *arguments], check=True)
    return folder / "env/bin"


def comparisons(programs: Path, folder: Path, rounds: int) -> Iterator[tuple[list[str], bool]]:
    python, tvmreg = programs / "python", programs / "tvmreg"
    ours = [python, "-c", f"import tvmreg; tvmreg.target({ONE})"]
    theirs = Job([python, "-c", f"import tvm; tvm.target.Target({ONE})"])
    kinds = Job([python, "-c", "import tvm; print(tvm.target.Target.list_kinds())"])
    targets, database = inputs.targets(folder, 10_000), inputs.database(folder, 10_000)
    rows = [
        ("import, and one AArch64 target", Job(ours), theirs, 12, 7),
        (
            "the same beside `jsonschema[format-nongpl]`",
            Job(ours, folder / "jupyter"),
            theirs,
            12,
            0,
        ),
        (
            "the same with this repository's three plugins",
            Job(ours, folder / "plugins"),
            theirs,
            0,
            0,
        ),
        ("`tvmreg list-targets`", Job([tvmreg, "list-targets"]), kinds, 12, 0),
        (
            "10,000 different targets",
            Job([python, "-c", EACH.format("tvmreg", "tvmreg.target"), targets]),
            Job([python, "-c", EACH.format("tvm", "tvm.target.Target"), targets]),
            1.5,
            0,
        ),
        (
            "`db check` of 10,000 different records",
            Job([tvmreg, "db", "check", database]),
            Job([python, "-c", LOAD, database]),
            20,
            0,
        ),
    ]
    for name, our_job, their_job, time_goal, memory_goal in rows:
        is_long = database in our_job.command
        a, b = in_turn([our_job, their_job], max(rounds // 3, 1) if is_long else rounds, folder)
        time, memory = b.seconds / a.seconds, b.mib / a.mib
        cells = [name, str(a), str(b), _ratio(time, time_goal), _ratio(memory, memory_goal)]
        yield cells, time >= time_goal and memory >= memory_goal and a.mib < 100


def _ratio(value: float, goal: float) -> str:
    return f"{value:.1f}" + f" (goal {goal})" * bool(goal)


def growth(programs: Path, folder: Path, rounds: int) -> Iterator[tuple[list[str], bool]]:
    """Ten times the job may take ten times as long, and a fifth more for noise."""
    tvmreg = programs / "tvmreg"
    rows: tuple[tuple[str, int, Callable[[int], Job], bool], ...] = (
        (
            "builds in a file",
            1000,
            lambda n: Job([tvmreg, "validate", inputs.builds(folder, n)]),
            False,
        ),
        (
            "installed plugins",
            10,
            lambda n: Job([tvmreg, "list-targets"], inputs.plugins(folder, n)),
            False,
        ),
        (
            "lines of .jsonl",
            10_000,
            lambda n: Job([tvmreg, "validate", inputs.targets(folder, n)]),
            True,
        ),
        (
            "tuning records",
            10_000,
            lambda n: Job([tvmreg, "db", "check", inputs.database(folder, n)]),
            True,
        ),
    )
    for name, small, job, streams in rows:
        a, b = in_turn([job(small), job(10 * small)], max(rounds // 3, 1), folder)
        time, memory = b.seconds / a.seconds, b.mib / a.mib
        cells = [
            f"{small:,} and {10 * small:,} {name}",
            str(a),
            str(b),
            f"{time:.1f}",
            f"{memory:.1f}",
        ]
        yield cells, time <= 12 and (memory <= 1.2 or not streams)


def table(header: list[str], rows: Iterator[tuple[list[str], bool]]) -> bool:
    """Print it as Markdown, and say whether every goal is met."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    met = True
    for cells, is_met in rows:
        print(f"| {' | '.join(cells)} |" + " MISSED" * (not is_met), flush=True)
        met &= is_met
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="runs of each short job")
    rounds = max(parser.parse_args().rounds, 1)
    about = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    cpu, cores = about.strip(": \t") or platform.machine(), len(os.sched_getaffinity(0))
    print(f"{cpu}, {cores} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = install(folder)
        header = ["work", "tvmreg", "TVM 0.27", "times faster", "times smaller"]
        fast = table(header, comparisons(programs, folder, rounds))
        header = ["job", "the smaller", "the larger", "time grows by", "memory grows by"]
        linear = table(header, growth(programs, folder, rounds))
    sys.exit(not (fast and linear))


if __name__ == "__main__":
    main()
