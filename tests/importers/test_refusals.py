"""What cannot be imported is refused, with its node and the cause."""

import pytest

import tvmreg
from tvmreg.compiling.model_files import ModelFile

import models

SHAPE = "Fix the model's open sizes with --shape."
SCAN = (
    """y = Scan<num_scan_inputs = 1, body = b(float[4] row) => (float[4] r) { r = Relu(row) }>(x)"""
)


def refusal(m, nodes, inputs="float[n,4] x", opset=18):
    with pytest.raises(tvmreg.ConfigError) as caught:
        m.imported(m.parsed(f"g({inputs}) => (float[] y) {{ {nodes} }}", opset))
    (finding,) = caught.value.findings
    return finding


@pytest.mark.parametrize(
    ("nodes", "message", "hint"),
    [
        ("[first] y = Relu<slope = 2>(x)", 'Relu node "first": tvmreg does not handle its', ""),
        ("y = Relu(x, x)", 'the Relu node that gives "y": tvmreg handles only its first 1', ""),
        ("z, y = Relu(x)", 'tvmreg does not compute its output 1, "y"', ""),
        ("y = Add(x)", "it lacks its input 1", ""),
        ("y = Add(x, z)", 'no input, weight or earlier node gives "z"', ""),
        ("y = Relu(z) z = Neg(y)", 'no input, weight or earlier node gives "y"', ""),
        ("y = Softmax<axis = 2>(x)", "the axis 2 is outside a tensor of rank 2", ""),
        ("y = Cast<to = 17>(x)", "no tensors of the type float8_e4m3fn", ""),
        ("y = Cast<to = 7>(x)", 'its output "y" is declared as float32, but is int64[n, 4]', ""),
        ("y = com.microsoft.Attention(x, x)", 'it lacks its attribute "num_heads"', ""),
        ("i = Constant<value_int = 4>() y = Gather<axis = 1>(x, i)", "the index 4 is outside", ""),
        ('p = Shape(x) q = Concat<axis = 0>(p, p) y = Pad<mode = "odd">(x, q)', 'is "odd"', ""),
        ("a = ArgMax(x) y = Squeeze(x, a)", "its axes must be known", "Export the model with a"),
        (SCAN, "the length of what it scans must be known when building", SHAPE),
        ("z = NonZero(x) "
         + SCAN.replace("(x)", "(z)").replace("s = 1", "s = 1, scan_input_axes = [1]"),
         "must be known", ""),
        ("y = own.Relu(x)", "the own.Relu node that gives \"y\": tvmreg lacks this", "Export the"),
        ("a = RandomNormalLike(x) y = Det(a)", "random numbers; tvmreg lacks Det", "Export"),
    ],
)  # fmt: skip
def test_a_refusal_names_the_node_and_hints_only_at_what_helps(m, nodes, message, hint):
    finding = refusal(m, nodes)
    assert message in finding.message
    assert finding.hint.startswith(hint)
    assert bool(finding.hint) == bool(hint)


def test_the_shape_that_a_hint_asks_for_helps(m, folder):
    path = m.saved(f"g(float[n,4] x) => (float[] y) {{ {SCAN} }}")
    assert ModelFile.named(path, {"x": [3, 4]}).load()["main"].ret_ty.shape.values[0] == 3


def test_a_node_in_a_branch_is_named_with_the_node_around_it(m):
    branch = "a() => (float[] t) { [inner] t = Softmax<axis = 5>(x) }"
    nodes = f"[outer] y = If(c) <then_branch = {branch}, else_branch = {branch}>"
    message = refusal(m, nodes, "float[4] x, bool c").message
    assert message.startswith('the Softmax node "inner" in the If node "outer": the axis 5')


def test_an_opset_that_onnx_does_not_know_yet_is_refused(m):
    assert "it has opset 99" in refusal(m, "y = Relu(x)", opset=99).message


@pytest.mark.parametrize(("name", "advice"), [("m.tflite", "tf2onnx"), ("m.pth", "torch.export")])
def test_another_format_is_told_the_way_to_onnx(folder, name, advice):
    (folder / name).write_text("")
    with pytest.raises(tvmreg.ConfigError, match=advice):
        ModelFile.named(name, {})


def test_weights_are_not_read_from_outside_the_models_folder(m, folder):
    import onnx

    (folder / "inner").mkdir()
    models.write_onnx("m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    model = onnx.load("m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights"
    (folder / "inner/m.onnx").write_bytes(model.SerializeToString())
    assert ModelFile.named("m.onnx", {}).load()
    with pytest.raises(tvmreg.ConfigError, match='cannot read its tensor "w"'):
        ModelFile.named("inner/m.onnx", {}).load()
