"""An index or a divisor that a caller gets wrong is an error, with either executor."""

import pytest

pytest.importorskip("onnx", reason="needs pip install '.[build]'")

import numpy as np
from aot_models import built

import onnx_models
from helpers import refused

pytestmark = pytest.mark.usefixtures("tvm", "folder")

BUILDS = [{"executor": e, "pipeline": p} for e in ("aot", "vm") for p in ("cpu", "default")]
INDEXING = {
    "Gather": ("int64[2] i) => (float[2,4] y", "y = Gather(x, i)"),
    "fused": ("int64[2] i) => (float[2,4] y", "a = Gather(x, i)  b = Exp(a)  y = Softmax(b)"),
    "one row": ("int64[2] i) => (float[2,4] y", "a = ReduceMax(x, zero)  y = Gather(a, i)"),
    "repeated rows": (
        "int64[2] i) => (float[2,4] y",
        "a = ReduceMax(x, zero)  s = Shape(x)  b = Expand(a, s)  y = Gather(b, i)",
    ),
    "one constant": ("int64[2] i) => (int64[2] y", "y = Gather(zero, i)"),
    "GatherElements": ("int64[1,4] i) => (float[1,4] y", "y = GatherElements(x, i)"),
    "GatherND": ("int64[2,1] i) => (float[2,4] y", "y = GatherND(x, i)"),
    "ScatterND": ("int64[3,1] i) => (float[3,4] y", 'y = ScatterND<reduction="add">(x, i, x)'),
    "ScatterElements": (
        "int64[3,4] i) => (float[3,4] y",
        'y = ScatterElements<reduction="add">(x, i, x)',
    ),
}


@pytest.mark.parametrize("build", BUILDS, ids=str)
@pytest.mark.parametrize("name", INDEXING)
def test_an_index_out_of_range_is_an_error(name, build):
    head, body = INDEXING[name]
    model = onnx_models.parsed(f"g (float[3,4] x, {head}) <int64[1] zero = {{0}}> {{ {body} }}")
    loaded, x = built(model, **build).load(), onnx_models.normal(3, 4)
    shape = [size.dim_value for size in model.graph.input[1].type.tensor_type.shape.dim]
    for index in (3, -4, 2**32, 2**62, -(2**63)):
        (error,) = refused(loaded, x, np.full(shape, index))
        assert (error.code, error.message) == ("bad-input", "an index is out of range")
    feed = {"x": x, "i": np.full(shape, -1)}
    np.testing.assert_allclose(loaded(**feed), onnx_models.by_onnxruntime(model, feed)[0], 1e-5)


@pytest.mark.parametrize("operator", ["Div", "Mod"])
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_dividing_integers_never_traps(operator, build):
    model = onnx_models.parsed(
        f"g (int32[19] a, int32[19] b) => (int32[19] y) {{ y = {operator}(a, b) }}"
    )
    loaded, a, b = (
        built(model, **build).load(),
        np.int32(range(-9, 10)),
        np.int32([4, -3] * 9 + [1]),
    )
    assert loaded(a, b).tolist() == onnx_models.by_onnxruntime(model, {"a": a, "b": b})[0].tolist()
    assert loaded([-(2**31)] * 19, [-1] * 19)[0] == (-(2**31) if operator == "Div" else 0)
    for place in (3, 18):
        zeroed = np.where(np.arange(19) == place, 0, b).astype("int32")
        assert refused(loaded, a, zeroed)[0].message == "an integer is divided by 0"


@pytest.mark.parametrize("executor", ["aot", "vm"])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint16", "uint32", "uint64", "int64"])
def test_divisors_of_each_type_are_checked(dtype, executor):
    model = onnx_models.parsed(f"""g ({dtype}[40] a, {dtype}[40] b) => ({dtype}[] q, {dtype}[] r)
        {{ q = Div(a, b)  r = Mod(a, b) }}""")
    loaded, most = built(model, executor=executor).load(), np.iinfo(dtype).max
    a, b = np.full(40, most, dtype), np.array([*range(1, 40), most], dtype)
    assert [each.tolist() for each in loaded(a, b)] == [each.tolist() for each in divmod(a, b)]
    assert refused(loaded, a, b - 1)[0].message == "an integer is divided by 0"


@pytest.mark.parametrize("pipeline", ["cpu", "default"])
def test_an_index_is_held_to_an_open_size(pipeline):
    model = onnx_models.parsed(
        "g (float[n,512] x, int32[m] i) => (float[m,512] y) { a = Gather(x, i)  y = Exp(a) }"
    )
    loaded = built(model, executor="vm", pipeline=pipeline).load(threads=2)
    x, i = onnx_models.normal(5, 512), np.resize(np.int32([4, -5, 0]), 3000)
    for place, index in ((0, 5), (-1, -6)):
        bad = i.copy()
        bad[place] = index
        assert refused(loaded, x, bad)[0].message == "an index is out of range"
    np.testing.assert_allclose(loaded(x, i), np.exp(x[i]), 1e-5)
    assert "indices for an empty axis" in refused(loaded, x[:0], i)[0].message
    assert loaded(x[:0], i[:0]).shape == (0, 512)


@pytest.mark.parametrize(
    "build",
    [{"target": "llvm -opt-level=0"}, {"executor": {"name": "vm", "exec-mode": "compiled"}}],
)
def test_a_library_checks_however_it_is_compiled(build):
    model = onnx_models.parsed("""g (float[3] x, int64[2] i, int64[2] d) => (float[2] y, int64[2] q)
        { y = Gather(x, i)  q = Div(i, d) }""")
    loaded, x = built(model, **{"executor": "vm", **build}).load(), [5, 6, 7]
    assert refused(loaded, x, [0, 3], [1, 1])[0].message == "an index is out of range"
    assert refused(loaded, x, [0, 2], [1, 0])[0].message == "an integer is divided by 0"
    assert [each.tolist() for each in loaded(x, [0, 2], [1, 2])] == [[5, 7], [0, 1]]


# With the sizes of x that each must refuse.
OF_OPEN_SIZES = {
    "a size as an index": ("s = Shape(x)  y = Gather(table, s)", [4, 50_000]),
    "a position": (
        "n = Size(x)  end = Add(n, one)  r = Range(n, end, one)  y = Gather(table, r)",
        [4, 50_000],
    ),
    "elements": ("s = Shape(x)  n = Neg(s)  y = GatherElements(table, n)", [5]),
    "a size as a divisor": ("s = Shape(x)  y = Mod(i, s)", [0]),
    "a quotient of sizes": ("s = Shape(x)  y = Div(table, s)", [0]),
    "an index among sizes": ("s = Shape(x)  k = Mul(i, s)  y = Gather(s, k)", [1, 4]),
}


@pytest.mark.parametrize("name", OF_OPEN_SIZES)
def test_open_sizes_are_checked_as_indices_and_divisors(name):
    body, bad_sizes = OF_OPEN_SIZES[name]
    model = onnx_models.parsed(f"""g (float[n] x, int64[1] i) => (int64[] y)
        <int64[4] table = {{5, 6, 7, 8}}, int64 one = {{1}}> {{ {body} }}""")
    loaded, feed = built(model, executor="vm").load(), {"x": np.zeros(3, "f"), "i": np.int64([0])}
    assert loaded(**feed).tolist() == onnx_models.by_onnxruntime(model, feed)[0].tolist()
    for size in bad_sizes:
        assert refused(loaded, np.zeros(size, "f"), [1])[0].code == "bad-input"


LENGTHS = {
    "TensorScatter": ("int64", "a = Slice(x, zero, one, one)  y = TensorScatter(x, a, n)", 2),
    "ReverseSequence": ("int64", "y = ReverseSequence<batch_axis = 0, time_axis = 1>(x, n)", 3),
    "RNN": (
        "int32",
        'a = Transpose<perm = [1, 0, 2]>(x)  y = RNN<hidden_size = 1>(a, w, w, "", n)',
        3,
    ),
}


@pytest.mark.parametrize("executor", ["aot", "vm"])
@pytest.mark.parametrize("name", LENGTHS)
def test_a_length_or_an_offset_must_fit_its_sequence(name, executor):
    dtype, body, most = LENGTHS[name]
    model = onnx_models.parsed(
        f"""g (float[2,3,1] x, {dtype}[2] n) => (float[] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, float[1,1,1] w = {{0.5}}> {{ {body} }}""",
        24,
    )
    loaded, x = built(model, executor=executor).load(), onnx_models.normal(2, 3, 1)
    feed = {"x": x, "n": np.array([most, 1], dtype)}
    np.testing.assert_allclose(loaded(**feed), onnx_models.by_onnxruntime(model, feed)[0], 1e-5)
    for bad in (most + 1, -1):
        assert refused(loaded, x, [1, bad])[0].message == "an index is out of range"
