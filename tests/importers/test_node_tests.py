"""ONNX's own tests of single nodes. scripts/onnx_node_tests.py runs them all."""

import random
import re

import pytest

from helpers import ROOT

WRONG_IN_TVM = (ROOT / "tests/data/onnx-wrong-in-tvm.txt").read_text().split()
ADDED = (
    "lstm_with_peepholes gru_batchwise rnn_seq_length attention_3d_gqa_causal scan9_sum "
    "rotary_embedding_interleaved qlinearconv qlinearmatmul_2D_uint8_float32 "
    "convinteger_with_padding lpnormalization_default"
)


@pytest.fixture(scope="module")
def script():
    import onnx_node_tests

    return onnx_node_tests


@pytest.fixture(scope="module")
def cases(script):
    return script.node_tests()


@pytest.mark.parametrize("name", [*WRONG_IN_TVM, *(f"test_{name}" for name in ADDED.split())])
def test_what_tvm_gets_wrong_or_lacks_is_right(m, script, cases, name):
    if name not in cases:
        assert name.startswith("test_training_dropout")
        return
    model, inputs, expected = script.prepared(cases[name])
    assert script.difference(m.ours(model, *inputs), expected) == ""


def test_a_seeded_sample_gives_what_the_page_says(script, cases):
    page = (ROOT / "docs/reference/onnx-operators.md").read_text()
    always = set(re.findall(r"\w+", page.split("## ")[1]))
    sample = random.Random(0).sample([cases[name] for name in sorted(cases)], 24)
    results = {case.name: result for case, result in script.outcomes(sample, 1)}
    for case in sample:
        is_promised = case.model.graph.node[-1].op_type in always
        assert results[case.name] in [script.RIGHT, *[script.REFUSED] * (not is_promised)]


def test_the_comparison_notices_values_shapes_and_types(np, script):
    x = np.array([1, 2, np.nan], "float32")
    assert script.difference([x], [x]) == ""
    for other in (x * 1.01, x[None], x.astype("float64"), np.nan_to_num(x)):
        assert script.difference([other], [x])
