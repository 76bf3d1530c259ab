"""Run tvmreg and TVM 0.27 side by side, as whole processes, and print their costs.

It installs this checkout and TVM into a temporary folder. It needs Linux, and takes some minutes.
The second table shows how time and memory grow with ten times the work. The exit status is 1 if
a goal is missed; a start has none.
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
OUR_TARGETS = EACH.format("tvmreg", "tvmreg.target")
TVMS_TARGETS = EACH.format("tvm", "tvm.target.Target")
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
        return f"{self.seconds:.{3 if self.seconds < 0.5 else 2}f} s, {self.mib:.0f} MiB"


class Row(NamedTuple):
    cells: list[str]
    meets_goals: bool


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


def starts(programs: Path, folder: Path, rounds: int) -> Iterator[Row]:
    python, profile = programs / "python", folder / "profile.json"
    cost_of(Job([programs / "tvmreg", "learn", "--out", profile]), folder)
    ours = [python, "-c", f"import tvmreg; tvmreg.target({ONE})"]
    jobs = [
        Job([python, "-c", f"import tvm; tvm.target.Target({ONE})"]),
        Job(ours),
        Job(ours, folder / "jupyter"),
        Job(ours, folder / "plugins"),
        Job([python, "-c", f"import tvmreg; tvmreg.target({ONE}, tvm={profile.name!r})"]),
    ]
    theirs, alone, beside_jupyter, with_plugins, with_profile = in_turn(jobs, rounds, folder)
    yield compared("import, and one AArch64 target", alone, theirs)
    yield compared("the same beside `jsonschema[format-nongpl]`", beside_jupyter, theirs)
    yield compared("the same with this repository's plugins", with_plugins, theirs)
    yield compared("the same with a profile of TVM 0.27", with_profile, theirs)


def comparisons(programs: Path, folder: Path, rounds: int) -> Iterator[Row]:
    yield from starts(programs, folder, rounds)
    python, tvmreg = programs / "python", programs / "tvmreg"
    kinds = Job([python, "-c", "import tvm; print(tvm.target.Target.list_kinds())"])
    ours, theirs = in_turn([Job([tvmreg, "list-targets"]), kinds], rounds, folder)
    yield compared("`tvmreg list-targets`", ours, theirs)

    targets = inputs.targets(folder, 10_000)
    jobs = [Job([python, "-c", OUR_TARGETS, targets]), Job([python, "-c", TVMS_TARGETS, targets])]
    ours, theirs = in_turn(jobs, _fewer(rounds), folder)
    yield compared("10,000 targets, all different", ours, theirs, 2.5)

    database = inputs.database(folder, 10_000)
    jobs = [Job([tvmreg, "db", "check", database]), Job([python, "-c", LOAD, database])]
    ours, theirs = in_turn(jobs, _fewer(rounds), folder)
    yield compared("`db check` of 10,000 different records", ours, theirs, 20)


def _fewer(rounds: int) -> int:
    """The rounds of a long job."""
    return max(rounds // 3, 1)


def compared(name: str, ours: Cost, theirs: Cost, goal: float = 0) -> Row:
    """`goal` is how many times faster it must be, in under 100 MiB. A start has none."""
    time, memory = theirs.seconds / ours.seconds, theirs.mib / ours.mib
    cells = [name, str(ours), str(theirs), _ratio(time, goal), f"{memory:.1f}"]
    return Row(cells, not goal or (time >= goal and ours.mib < 100))


def _ratio(value: float, goal: float) -> str:
    return f"{value:.1f} (goal {goal})" if goal else f"{value:.1f}"


def growth(programs: Path, folder: Path, rounds: int) -> Iterator[Row]:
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
            "different targets",
            10_000,
            lambda n: Job([programs / "python", "-c", OUR_TARGETS, inputs.targets(folder, n)]),
            True,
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
        a, b = in_turn([job(small), job(10 * small)], _fewer(rounds), folder)
        time, memory = b.seconds / a.seconds, b.mib / a.mib
        cells = [
            f"{small:,} and {10 * small:,} {name}",
            str(a),
            str(b),
            f"{time:.1f}",
            f"{memory:.1f}",
        ]
        yield Row(cells, time <= 12 and (memory <= 1.2 or not streams))


def table(header: list[str], rows: Iterator[Row]) -> bool:
    """Print it as Markdown, and say whether every goal is met."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    met = True
    for cells, is_met in rows:
        print(f"| {' | '.join(cells)} |" + ("" if is_met else " MISSED"), flush=True)
        met &= is_met
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="runs of each short job")
    parser.add_argument("--only", choices=["tvm", "growth"], help="print one of the two tables")
    arguments = parser.parse_args()
    rounds, met = max(arguments.rounds, 1), True
    about = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    cpu, cores = about.strip(": \t") or platform.machine(), len(os.sched_getaffinity(0))
    print(f"{cpu}, {cores} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = install(folder)
        if arguments.only != "growth":
            header = ["work", "tvmreg", "TVM 0.27", "times faster", "times smaller"]
            met &= table(header, comparisons(programs, folder, rounds))
        if arguments.only != "tvm":
            header = ["job", "the smaller", "the larger", "time grows by", "memory grows by"]
            met &= table(header, growth(programs, folder, rounds))
    sys.exit(not met)


if __name__ == "__main__":
    main()
