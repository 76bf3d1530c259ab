"""`tune`: its records, and what it makes of bad candidates. No test here asserts a speed."""

import json
import signal
import subprocess
import sys

import pytest

pytest.importorskip("onnx", reason="needs pip install '.[build]'")

import aot_models
import numpy as np
import onnx
from aot_models import AVX2, IMAGE, network, scores

from tvmreg.artifacts.reading import manifest_at

import models
import onnx_models
from helpers import PI, python, run
from models import X86, loud

pytestmark = pytest.mark.usefixtures("tvm")

COMMAND = "-m", "tvmreg", "tune", "m.onnx"
# Every candidate seems to take half of the time, so that no result depends on a clock.
RIGGED = """
import sys
import numpy as np
from tvmreg.cli import main
from tvmreg.measuring import tuner
from tvmreg.measuring.track import Track

def race(self, first, second, pairs):
    seconds = np.full((2, pairs, len(self._trace.calls)), 1e-3)
    for side, variants in enumerate((first, second)):
        for variant in variants:
            seconds[side][:, variant.places] /= 2
    return seconds

Track.race = race
{}
main()
"""


def tune(*arguments, changes=""):
    result = python("-c", RIGGED.format(changes), "tune", *arguments, "--json", timeout=600)
    assert "Traceback" not in result.stderr, result.stderr
    (row,) = json.loads(result.stdout)["builds"]
    print(row)
    return row


def records(folder="db"):
    with open(f"{folder}/database_tuning_record.json") as file:
        return file.read().splitlines()


def test_its_records_are_ordinary_and_apply_after_the_weights_change(folder):
    onnx.save(network(), "m.onnx")
    models.write_builds(folder, pc={"target": AVX2, "tuning": "db", "executor": "aot"})
    row = tune("m.onnx", "--minutes", "0.25", "--via", "sh -c")
    assert (row["status"], row["path"]) == ("tuned", "db")
    assert row["kept"] == row["tried"] > 0
    assert row["after_ms"] < row["before_ms"]
    assert run("db", "check", "db", "--replay").output.startswith(f"{len(records())} sound records")
    assert run("db", "prune", "db", "--out", "best").exit_code == 0
    picked = []
    for seed, database in enumerate(["db", "best"]):
        build = aot_models.build_of(AVX2, tuning=database)
        mod = onnx_models.imported(network(seed))
        artifact = build.compile(mod, "m.so")
        np.testing.assert_allclose(artifact.load()(IMAGE), scores(network(seed)), rtol=1e-4)
        picked.append(manifest_at("m.so")["picks"])
    assert picked[0] == picked[1] != {}
    assert loud(build.verify(mod, artifact)) == []


def test_a_plain_kernel_gets_a_schedule_of_metaschedules(folder):
    text = """g (float16[32,48] x, float16[48,16] w, float[1,8,5,5] a, float[8,8,2,2] b)
        => (float16[32,16] y, float[1,8,10,10] c) {
        y = MatMul(x, w)  c = ConvTranspose<strides=[2,2]>(a, b)
    }"""
    onnx_models.saved(text)
    given = "m.onnx", "--target", json.dumps(X86), "--tuning", "db"
    assert tune(*given, "--minutes", "0.01", changes="tuner._FIRST_ROUND = 10")["kept"] > 0
    assert "SamplePerfectTile" in "".join(records())
    row = models.verify(*given)["default"]
    assert (row["status"], manifest_at("dist/default.so")["tuning"]["covered"] > 0) == (
        "right",
        True,
    )


def test_the_schedules_of_one_pipeline_leave_another_alone(folder):
    onnx.save(network(), "m.onnx")
    own = {"target": X86, "tuning": "db"}
    models.write_builds(folder, rules=own, zero={**own, "pipeline": "zero"})
    for _ in range(2):  # The second run starts from the first one's records.
        assert tune("m.onnx", "--build", "zero", "--minutes", "0.01")["kept"] > 0
    assert {line.count("tvmreg.pipeline") for line in records()} == {1}
    assert run("db", "check", "db", "--replay").exit_code == 0
    built = python("-m", "tvmreg", "build", "m.onnx")
    assert 'of other builds: the pipeline "zero"' in built.stderr
    covered = [manifest_at(f"dist/{name}.so")["tuning"]["covered"] for name in ("rules", "zero")]
    assert covered[0] == 0 < covered[1]


def test_a_model_that_its_executor_cannot_hold_is_refused_before_any_search(folder):
    onnx_models.saved("g (float[n,64] x) => (float[n,64] y) { y = Softmax(x) }")
    row = tune("m.onnx", "--target", json.dumps(X86), "--tuning", "db", "--executor", "aot")
    assert (row["status"], models.errors_of(row)[0][0]) == ("failed", "misfit-executor")
    assert not (folder / "db").exists()


SABOTAGE = """
import itertools
import tvm
from tvm import tirx
from tvmreg.codegen.tuning import objects, spaces

write = objects.write_kernels
BODIES = [
    lambda body: tirx.Evaluate(0),
    lambda body: tirx.Evaluate(tirx.call_extern("int32", "raise", 11)),
    lambda body: tirx.While(tirx.call_extern("int32", "getpid") > 0, tirx.Evaluate(0)),
    lambda body: __import__("os").abort(),
    lambda body: body,
]

def sabotaged(kernels, like, *rest):
    if like:
        ((name, kernel),) = kernels.items()
        kernels = {name: kernel.with_body(BODIES[int(name.rpartition("_")[2]) % 5](kernel.body))}
    return write(kernels, like, *rest)

objects.write_kernels, tuner._FIRST_ROUND = sabotaged, 5
spaces.hash_of = lambda kernel, numbers=itertools.count(): next(numbers) + id(kernel)
"""


def test_a_candidate_that_is_wrong_crashes_or_hangs_costs_only_itself(folder):
    onnx.save(network(), "m.onnx")
    models.write_builds(folder, pc={"target": AVX2, "tuning": "db"})
    row = tune("m.onnx", "--minutes", "0.01", changes=SABOTAGE)
    assert (row["status"], row["tried"], row["kept"]) == ("tuned", 4, 1)
    assert [json.loads(line)[1][1] for line in records()].count([1e10]) == 4


KERNELS = """
from tvm.script import ir as I, relax as R, tirx as T

@I.ir_module
class InPlace:
    @T.prim_func(private=True, s_tir=True)
    def turn(S: T.Buffer((64, 64), "float32"), A: T.Buffer((64, 64), "float32")):
        for i, j in T.grid(64, 64):
            with T.sblock("S"):
                a, b = T.axis.remap("SS", [i, j])
                S[a, b] = A[b, a] * T.float32(2)

    @R.function
    def main(s: R.Tensor((64, 64), "float32"), x: R.Tensor((64, 64), "float32")):
        t = R.exp(x)
        return R.call_tir_inplace(InPlace.turn, (s, t), [0], R.Tensor((64, 64), "float32"))

from tvm import IRModule, te
a, k = te.placeholder((48, 48)), te.reduce_axis((0, 48))
square = te.compute((48, 48), lambda i, j: te.sum(a[i, k] * a[k, j], k))
Alone = IRModule({"main": te.create_prim_func([a, square])})
"""
IDLE = SABOTAGE.replace("% 5]", "* 0]")


def test_a_kernel_that_writes_in_place_or_stands_alone_is_checked_too(folder):
    (folder / "m.py").write_text(KERNELS)
    given = "--target", json.dumps(AVX2), "--minutes", "0.01", "--tuning"
    row = tune("m.py:InPlace", *given, "idle", changes=IDLE)
    assert (row["tried"], row["kept"]) == (2, 0)
    assert tune("m.py:Alone", *given, "db")["kept"] == 1
    assert models.verify("m.py:Alone", *given[:2], "--tuning", "db")["default"]["status"] == "right"
    assert manifest_at("dist/default.so")["picks"]


def test_runs_of_different_speeds_rank_by_their_ratios(folder):
    from tvmreg.tuning.db.appending import Addition, append

    append("db", [Addition('["1","w"]', [], "slightly better", 0.9, "own", 1.0)])
    append("db", [Addition('["1","w"]', [], "much better", 1.5, "own", 3.0)])
    found = [json.loads(line)[1] for line in records()]
    assert found == [["own", [1.0]], ["slightly better", [0.9]], ["much better", [0.5]]]


def test_two_runs_at_once_and_ctrl_c_lose_nothing_and_a_later_run_goes_on(project):
    models.write_builds(project, pc={"target": AVX2, "tuning": "db"})
    command = [sys.executable, *COMMAND, "--shape", "x=64,16"]
    runs = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    for each in runs:
        assert "tried" in each.stderr.readline()
    seen = records()
    for each in runs:
        each.send_signal(signal.SIGINT)
        assert each.wait(30) in (130, 0)
    assert sorted(path.name for path in (project / "db").iterdir()) == [
        "database_tuning_record.json",
        "database_workload.json",
    ]
    first = records()
    assert first[: len(seen)] == seen
    assert tune("m.onnx", "--shape", "x=64,16", "--minutes", "0.01")["status"] == "tuned"
    assert records()[: len(first)] == first
    traces = [
        [json.loads(line)[1][0] for line in lines] for lines in (first, records()[len(first) :])
    ]
    picks = [trace for trace in traces[1] if len(trace[0]) > 2 and "tvmreg.kernel" in str(trace)]
    assert not [trace for trace in picks if trace in traces[0]]
    assert run("db", "check", "db").exit_code == 0


def test_what_it_refuses(project):
    models.write_builds(project, pc=X86, pi={"target": PI, "tuning": "db"})
    result = python(*COMMAND, "--json")
    rows = {row["name"]: row for row in json.loads(result.stdout)["builds"]}
    assert (result.returncode, models.statuses(rows)) == (1, {"pc": "failed", "pi": "not-run"})
    assert not (project / "db").exists()
    (project / "db").mkdir()
    (project / "db/database_workload.json").write_text("damaged\n")
    (project / "db/database_tuning_record.json").write_text("[0, mine]\n")
    row = tune("m.onnx", "--target", json.dumps(X86), "--tuning", "db")
    assert (row["status"], records()) == ("failed", ["[0, mine]"])
