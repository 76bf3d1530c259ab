"""`verify` holds an imported model to its file."""

import json

import pytest

import models
from helpers import python

# It makes one converter wrong, and then is the command.
FAULT = """
from tvmreg.cli import main
from tvmreg.codegen.importers.emitting import arithmetic, shaping
from tvmreg.codegen.importers.onnx.operators.table import converts

converts("Tanh")(lambda x: %s)
main()
"""
CHAIN = """g(float[n,8] x) => (float[] y) {
    [start] a = Sigmoid(x)
    [middle] b = Tanh(a)
    [end] y = Exp(b)
}"""


@pytest.fixture
def m(tvm, folder):
    import onnx_models

    return onnx_models


def loud(row):
    return [(f["code"], f["message"]) for f in row["findings"] if f["code"] not in QUIET]


QUIET = ("unset-triple", "generic-cpu")


@pytest.mark.parametrize(
    ("fault", "difference"),
    [
        ("arithmetic.multiply(arithmetic.tanh(x), 1.01)", '"b" at'),
        ("shaping.with_axis(arithmetic.tanh(x), 0)", "got float32[1, 2, 8]"),
    ],
)
def test_a_wrong_import_names_the_first_node_that_differs(m, fault, difference):
    result = python("-c", FAULT % fault, "verify", m.saved(CHAIN), "--json", timeout=300)
    (row,) = json.loads(result.stdout)["builds"]
    ((code, message),) = loud(row)
    assert (result.returncode, row["status"], code) == (1, "wrong", "wrong-result")
    assert message.startswith('the Tanh node "middle" differs from onnxruntime\'s')
    assert difference in message


def test_the_reference_evaluator_runs_what_onnxruntime_cannot(m):
    path = m.saved("g(double[4] x) => (double[] y) { a = Softsign(x) y = Expm1(a) }", opset=29)
    row = models.verify(path)["default"]
    assert (row["status"], loud(row)) == ("right", [])


def test_a_model_that_no_evaluator_runs_is_not_run(m):
    path = m.saved("g(uint16[2,2] x) => (uint32[] y) { y = com.microsoft.MatMulInteger16(x, x) }")
    row = models.verify(path)["default"]
    assert row["status"] == "not-run"
    assert "no evaluator can run the com.microsoft.MatMulInteger16 node" in loud(row)[0][1]


def test_where_the_evaluators_differ_a_note_says_so(m):
    pool = "AveragePool<kernel_shape = [3], strides = [2], dilations = [2], ceil_mode = 1, count_include_pad = 1>"  # noqa: E501
    row = models.verify(m.saved(f"g(float[1,1,6] x) => (float[] y) {{ y = {pool}(x) }}", opset=22))
    assert (row["default"]["status"], loud(row["default"])[0][0]) == ("right", "evaluators-differ")


@pytest.mark.parametrize("sort", ["quantized", "half"])
def test_honest_rounding_raises_no_alarm(m, sort):
    import numpy as np
    import onnx

    quantized = "p{i} = QLinearMatMul(h{i}, s, z, w, t, o, s, z) h{n} = Identity(p{i})"
    half = "p{i} = MatMul(h{i}, w) q{i} = Softmax(p{i}) h{n} = Div(q{i}, t)"
    layers = " ".join(
        (half if sort == "half" else quantized).format(i=i, n=i + 1) for i in range(8)
    )
    kind = "float16" if sort == "half" else "uint8"
    model = m.parsed(f"g({kind}[16,64] h0) => ({kind}[] h8) {{ {layers} }}")
    weights = {"w": m.normal(64, 64).astype("float16"), "t": np.float16(0.2)}
    if sort == "quantized":
        weights = {"w": (m.normal(64, 64) * 40).astype("int8"), "t": np.float32(0.003)}
        weights |= {"s": np.float32(0.1), "z": np.uint8(128), "o": np.int8(0)}
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, "m.onnx")
    row = models.verify("m.onnx")["default"]
    assert (row["status"], [each for each in loud(row) if each[0] != "slow-kernel"]) == (
        "right",
        [],
    )


def test_suppression_and_an_lstm_are_right_under_an_emulator(m, tool):
    tool("qemu-aarch64")
    path = m.saved("""g(float[1,n,4] boxes, float[1,2,n] scores, float[1,8,4] w, float[1,8,2] r)
        => (int64[] kept, float[] y) <int64[1] most = {5}, float[1] overlap = {0.1}> {
        kept = NonMaxSuppression(boxes, scores, most, overlap)
        y = LSTM<hidden_size = 2>(boxes, w, r)
    }""")
    row = models.verify(path, "--target=raspberry-pi/4b-aarch64")["default"]
    assert (row["status"], loud(row)) == ("right", [])
