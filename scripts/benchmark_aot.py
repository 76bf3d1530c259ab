"""Hold the libraries of aot to their goals, for each ONNX file in a folder.

It needs what benchmark_inference.py does, and gcc and binutils. The exit status is 1 if a goal is
missed. The program is a plain C loop around the library, so it also shows whether `bench` is right.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmark_inference import Case, Project, fixed_cases, heading, parser_for, ratio_in, row

from tvmreg.artifacts.reading import manifest_at

PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "dist/net.h"
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}
static void *input(const char *path, size_t size) {
  void *data = aligned_alloc(64, size + 63 & -64);
  if (!fread(data, size, 1, fopen(path, "rb"))) exit(1);
  return data;
}
int main(int count, char **words) {
  char line[200];
  model_set_threads(atoi(words[1]));
  void *p[] = {POINTERS};
  if (model_run(ARGUMENTS)) return 1;
  for (double end = now() + atof(words[2]), start; (start = now()) < end;)
    model_run(ARGUMENTS), printf("%f\n", now() - start);
  for (FILE *file = fopen("/proc/self/status", "r"); fgets(line, 200, file);) fputs(line, stderr);
}
"""
# Python's start and the import are not counted against onnxruntime.
FIRST_RESULT = """
import sys, time, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
start = time.perf_counter()
session = onnxruntime.InferenceSession(sys.argv[1], options)
session.run(None, {n: numpy.load(f"{i}.npy") for i, n in enumerate(sys.argv[3:])})
print(time.perf_counter() - start)
"""
NOISE = 1.05


def printed(project: Project, *command: object) -> subprocess.CompletedProcess[str]:
    words = list(map(str, command))
    return subprocess.run(words, cwd=project.folder, capture_output=True, text=True, check=True)


def write_program(project: Project, case: Case) -> None:
    manifest = manifest_at(str(project.library))
    assert manifest
    for number, array in enumerate(case.feed.values()):
        array.tofile(project.folder / f"{number}.bin")
    pointers = [f'input("{n}.bin", {array.nbytes})' for n, array in enumerate(case.feed.values())]
    outputs = (manifest["functions"] or {})["main"]["outputs"]
    pointers += (f"aligned_alloc(64, 64 * {'*'.join(map(str, e['shape'])) or 1})" for e in outputs)
    pointers.append("malloc(MODEL_WORKSPACE_BYTES)")
    arguments = ", ".join(f"p[{number}]" for number in range(len(pointers)))
    source = PROGRAM.replace("POINTERS", ", ".join(pointers)).replace("ARGUMENTS", arguments)
    (project.folder / "loop.c").write_text(source)
    printed(project, "gcc", "-O2", "loop.c", project.library, "-Wl,-rpath,$ORIGIN/dist")


def first_results(project: Project, case: Case, threads: int) -> tuple[float, float, float]:
    """Our median seconds and onnxruntime's, taken in turns, and our whole process's peak bytes."""
    ours, theirs = [], []
    for _ in range(3):
        start = time.perf_counter()
        status = printed(project, "./a.out", threads, 0).stderr
        ours.append(time.perf_counter() - start)
        peer = sys.executable, "-c", FIRST_RESULT, case.model, threads, *case.feed
        theirs.append(float(printed(project, *peer).stdout))
    peak = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return statistics.median(ours), statistics.median(theirs), peak


def bytes_of_the_kernels(model: Path, folder: Path, target: str) -> int:
    """A shared library has no symbols, but an archive holds the kernels as one member."""
    project = Project(model, folder, target=target, runtime={"name": "crt", "system-lib": True})
    members = printed(project, "size", project.run("build")["path"]).stdout.splitlines()
    (text,) = (line.split()[0] for line in members if "tvmreg_kernels" in line)
    return int(text)


def main() -> None:
    given, met = parser_for(__doc__).parse_args(), []
    threads = given.threads[0]
    heading(
        "network",
        *("time over vm's (goal 1)", "runtime, KB (30)", "workspace over live bytes (1.1)"),
        *("first result, ms", "onnxruntime's", "peak MiB", "what onnxruntime adds"),
        "bench over the C loop (1)",
    )
    for case in fixed_cases(given):
        with tempfile.TemporaryDirectory() as folder:
            vm = Project(case.model, Path(folder), target=given.target).bench(case, threads)
            project = Project(case.model, Path(folder), target=given.target, executor="aot")
            aot = project.bench(case, threads)
            write_program(project, case)
            loop = statistics.median(
                map(float, printed(project, "./a.out", threads, 3000).stdout.split())
            )
            ours, theirs, peak = first_results(project, case, threads)
            manifest = manifest_at(str(project.library))
            kernels = bytes_of_the_kernels(case.model, Path(folder), given.target)
        assert manifest
        runtime = manifest["sizes"]["code"] - kernels
        waste = manifest["sizes"]["workspace"] / manifest["c_interface"]["most_live"]
        slower, added, off = (
            ratio_in(aot) / ratio_in(vm),
            aot["against"]["peak_bytes"],
            aot["median_ms"] / loop,
        )
        sizes = (
            f"{each:.0f}" for each in (1000 * ours, 1000 * theirs, peak / 2**20, added / 2**20)
        )
        row(
            case.name,
            f"{slower:.2f}",
            f"{runtime / 1000:.1f}",
            f"{waste:.3f}",
            *sizes,
            f"{off:.2f}",
        )
        met += [slower <= NOISE, runtime < 30_000, waste <= 1.1, ours < theirs, peak < added]
        met.append(1 / NOISE <= off <= NOISE)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
