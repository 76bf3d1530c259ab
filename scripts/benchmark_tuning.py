"""Hold `bench` and `tune` to their goals, for each ONNX file in a folder.

It needs what benchmark_inference.py does. The exit status is 1 if an output is wrong or a goal is
missed. A ratio is a time over onnxruntime's.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmark_inference import TOLERANCE, Project, fixed_cases, heading, parser_for, ratio_in, row

NOISE = 1.05


def seconds_to_the_first_candidate(project: Project, options: list[str]) -> float:
    """It tunes to the end."""
    start, pipe = time.perf_counter(), subprocess.PIPE
    command = project.command("tune", *options)
    with subprocess.Popen(command, cwd=project.folder, stdout=pipe, stderr=pipe, text=True) as run:
        assert run.stderr
        times = [time.perf_counter() - start for line in run.stderr if " tried, " in line]
    if run.returncode:
        sys.exit(f"tune failed for {project.model.name}")
    return times[0]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--minutes", default="5", help="for each network; default: %(default)s")
    given = parser.parse_args()
    threads, met, ratios = given.threads[0], [], []
    heading("network", "second bench over first (1)", "first candidate, s (20)", "untuned", "tuned")
    for case in fixed_cases(given):
        with tempfile.TemporaryDirectory() as folder:
            plain = Project(case.model, Path(folder), target=given.target)
            tuned = Project(case.model, Path(folder), target=given.target, tuning="tuned")
            options = [*tuned.options(case, threads), f"--minutes={given.minutes}"]
            wait = seconds_to_the_first_candidate(tuned, options)
            first, after, second = (each.bench(case, threads) for each in (plain, tuned, plain))
            met.append(tuned.error(case) <= TOLERANCE)
        drift = second["median_ms"] / first["median_ms"]
        ratios.append((statistics.mean(map(ratio_in, (first, second))), ratio_in(after)))
        row(case.name, f"{drift:.2f}", f"{wait:.0f}", *(f"{each:.2f}" for each in ratios[-1]))
        met += [1 / NOISE <= drift <= NOISE, wait <= 20, ratios[-1][1] <= NOISE * ratios[-1][0]]
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    row("geometric mean (goal 0.85)", "", "", *(f"{each:.2f}" for each in means))
    sys.exit(not all(met) or means[1] > 0.85)


if __name__ == "__main__":
    main()
