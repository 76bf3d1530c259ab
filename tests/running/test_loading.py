"""`artifact.load()`, and the manifest's `functions` behind it."""

import json
import os
import shutil

import pytest

import tvmreg

import models
from helpers import python, run, succeeded

MODEL = """g(float[batch,2] a, int64[batch] b) => (float[batch,2] y, int64[?,found] z) {
    y = Relu(a)
    z = NonZero(b)
}"""


@pytest.fixture(scope="module")
def library(tvm, tmp_path_factory):
    import onnx

    import onnx_models

    folder, model = tmp_path_factory.mktemp("calling"), onnx_models.parsed(MODEL)
    for index, name in enumerate(["input.1", "self"]):
        model.graph.input[index].name = model.graph.node[index].input[0] = name
    onnx.save(model, folder / "m.onnx")
    return models.build(folder / "m.onnx", f"--out={folder}")["default"]["path"]


@pytest.fixture
def arrays():
    import numpy as np

    return np.array([[1, -2], [-3, 4]], "float32"), np.array([0, 7])


def test_the_manifest_has_the_models_own_names(library):
    assert json.loads(run("inspect", library, "--json").stdout)["functions"] == {
        "main": {
            "inputs": [
                {"name": "input.1", "dtype": "float32", "shape": ["batch", 2]},
                {"name": "self", "dtype": "int64", "shape": ["batch"]},
            ],
            "outputs": [
                {"name": "y", "dtype": "float32", "shape": ["batch", 2]},
                {"name": "z", "dtype": "int64", "shape": [1, "found"]},
            ],
        }
    }
    assert "input.1: float32[batch, 2]" in run("inspect", library).stdout


def test_inputs_go_by_position_or_by_name_and_in_any_layout(library, arrays):
    model, (a, b) = tvmreg.artifact(library).load(), arrays
    swapped = a.T.astype(">f4", order="C").T
    for y, z in (model(a, b), model(**{"self": b, "input.1": swapped}), model(a.tolist(), [0, 7])):
        assert (y.tolist(), z.tolist()) == ([[1, 0], [0, 4]], [[1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f, a, b: f(a.astype(float), b), 'the input "input.1" takes float32, not float64'),
        (lambda f, a, b: f(a[0], b), r'the shape \[2\] does not fit the input "input.1"'),
        (lambda f, a, b: f(a, b[:1]), r'input "self"\n.*batch is 2 in "input.1"'),
        (lambda f, a, b: f(a, [0.5, 1]), 'the input "self" takes int64'),
        (lambda f, a, b: f(a), 'no array is given for "self"'),
        (lambda f, a, b: f(a, b, b), "takes 2 inputs, not 3"),
        (lambda f, a, b: f(a, b, self=b), "is given twice"),
        (lambda f, a, b: f(input_1=a), 'Did you mean "input.1"'),
    ],
)
def test_a_wrong_input_is_named(library, arrays, call, message):
    with pytest.raises(tvmreg.ConfigError, match=message):
        call(tvmreg.artifact(library).load(), *arrays)


def test_a_library_without_functions_is_called_by_position(library, arrays, folder):
    with open(library, "rb") as file:
        (folder / "old.so").write_bytes(
            file.read().replace(b'"functions":{"main', b'"fvnctions":{"main')
        )
    model = tvmreg.artifact("old.so").load()
    assert model(*arrays)[1].tolist() == [[1]]
    with pytest.raises(tvmreg.ConfigError, match="does not record"):
        model(self=arrays[1])


def test_a_damaged_library_and_one_for_another_cpu_are_not_loaded(tvm, library, folder):
    os.truncate(shutil.copy(library, "cut.so"), os.path.getsize(library) // 2)
    with pytest.raises(tvmreg.ConfigError, match="cut off"):
        tvmreg.artifact("cut.so").load()
    other = tvmreg.build_config("raspberry-pi/4b-aarch64").compile(models.small(tvm), "pi.so")
    with pytest.raises(tvmreg.ConfigError, match="does-not-run"):
        other.load()


def test_a_file_that_was_built_anew_is_loaded_anew(tvm, folder):
    build = tvmreg.build_config({"target": "llvm", "functions": {"main": {"global_symbol": "run"}}})
    results = []
    for operator in ("add", "multiply"):
        mod = models.relax_model(
            f"return R.{operator}(x, x)", parameters='x: R.Tensor(("n",), "int32")'
        )
        results.append(build.compile(mod, "a.so").load()(x=[3]).tolist())
    assert results == [[6], [9]]


def test_each_model_has_its_own_number_of_threads(library):
    script = f"""
import os, tvmreg
artifact, counts, kept = tvmreg.artifact({library!r}), [], []
for threads in (1, 1, 4):
    kept.append(artifact.load(threads))
    kept[-1]([[1.0, 2.0]], [1])
    counts.append(len(os.listdir("/proc/self/task")))
print(counts[1] - counts[0], counts[2] - counts[1])
"""
    assert succeeded(python("-c", script)) == "1 4\n"
    with pytest.raises(tvmreg.ConfigError, match="threads must be"):
        tvmreg.artifact(library).load(0)
