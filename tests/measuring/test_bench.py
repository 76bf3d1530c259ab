"""What `bench` reports. No test here asserts a speed."""

import json

import pytest

pytest.importorskip("onnx", reason="needs pip install '.[build]'")

import aot_models
import numpy as np
import onnx

import models
import onnx_models
from helpers import PI, run
from models import X86

pytestmark = pytest.mark.usefixtures("tvm")


def bench(*arguments):
    result = models.hasty("bench", *arguments, "--json")
    return result.returncode, {row["name"]: row for row in json.loads(result.stdout)["builds"]}


def test_both_executors_are_timed_with_their_kernels_and_an_emulator_never(folder):
    onnx.save(aot_models.network(), "m.onnx")
    models.write_builds(folder, vm=X86, aot={"target": X86, "executor": "aot"}, pi=PI)
    status, rows = bench("m.onnx", "--threads", "1", "--against", "onnxruntime")
    assert (status, models.statuses(rows)) == (0, {"vm": "timed", "aot": "timed", "pi": "not-run"})
    assert (rows["pi"]["median_ms"], rows["pi"]["kernels"]) == (None, [])
    assert rows["vm"]["kernels"]
    for row in (rows["vm"], rows["aot"]):
        kernels = row["kernels"]
        assert {k["name"] for k in kernels} == {k["name"] for k in rows["vm"]["kernels"]}
        assert [k["ms"] for k in kernels] == sorted((k["ms"] for k in kernels), reverse=True)
        assert sum(k["share"] for k in kernels) == pytest.approx(1, abs=0.01)
        assert min(row["median_ms"], row["peak_bytes"], row["against"]["median_ms"]) > 0
        (second,) = (k for k in kernels if k["nodes"] == ["Conv d", "Atan e"])
        products = 2 * 6 * 6 * 24 * 32 * 9
        assert second["gflops"] * second["ms"] * 1e6 == pytest.approx(products, rel=0.06)


def test_open_sizes_and_bad_inputs(project):
    printed = models.hasty("bench", "m.onnx", "--threads", "1")
    assert "warning[guessed-sizes]: cpu: the model has open sizes, and ran with x=[1, 16]" in (
        printed.stderr
    )
    assert "timed      dist/cpu.so  on this machine" in printed.stdout
    assert "MatMul a" in printed.stdout
    np.save("x.npy", np.zeros((3, 5), "float32"))
    status, rows = bench("m.onnx", "--input", "x=x.npy")
    assert (status, models.errors_of(rows["cpu"])[0][0]) == (1, "bad-input")


def test_it_fails_if_nothing_can_be_timed(project):
    status, rows = bench("m.onnx", "--target", json.dumps(PI))
    assert (status, rows["default"]["status"]) == (1, "not-run")
    assert run("bench", "m.onnx", "--via", "sh -c", "--against", "onnxruntime").exit_code == 2


@pytest.mark.parametrize("executor", ["vm", "aot"])
def test_generated_divisors_are_not_zero(folder, executor):
    onnx_models.saved("g(int32[4096] a, int32[4096] b) => (int32[4096] y) { y = Div(a, b) }")
    models.write_builds(folder, cpu={"target": X86, "executor": executor, "tuning": "tuned"})
    assert models.hasty("tune", "m.onnx", "--minutes", "0.01").returncode == 0
    status, rows = bench("m.onnx", "--threads", "1")
    assert (status, models.statuses(rows)) == (0, {"cpu": "timed"})
