"""Faults that a wide tolerance, a weak input or the wrong library could hide."""

import pytest

import tvmreg

import models
from helpers import refused
from models import X86, loud, relax_model, verified

PI = "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76"
COMPILED = {"name": "vm", "exec-mode": "compiled"}
PAIR = 'A: T.Buffer((64,), "{}"), B: T.Buffer((64,), "float32")'


@pytest.fixture(autouse=True)
def np(tvm, tool, folder):
    import numpy

    for name in ("qemu-aarch64", "qemu-x86_64"):
        tool(name)
    return numpy


def built_from(other, mod, target=X86, **keys):
    """What `verify` says of a library of another module."""
    build = tvmreg.build_config({"target": target, **keys})
    return loud(build.verify(mod, build.compile(other, "a.so")))


def codes(found):
    return [code for code, _ in found]


def kernel(parameters, *lines):
    body = "".join(f"        {line}\n" for line in lines)
    head = "@I.ir_module\nclass M:\n    @T.prim_func(s_tir=True)\n"
    return models.parse(f"{head}    def main({parameters}):\n{body}")


def with_weights(tvm, make, *weights, shape=(1, 16), dtype="float16"):
    builder, x = tvm.relax.BlockBuilder(), tvm.relax.Var("x", tvm.relax.TensorType(shape, dtype))
    with builder.function("main", [x]):
        with builder.dataflow():
            result = builder.emit_output(make(x, *map(tvm.relax.const, weights)))
        builder.emit_func_output(result)
    return builder.get()


def test_a_path_that_the_script_has_loaded_is_read_anew(tvm):
    build, old = tvmreg.build_config(X86), relax_model("return R.nn.relu(x)")
    loaded = tvm.runtime.load_module(build.compile(old, "a.so").path)
    new = relax_model("return R.negative(x)")
    build.compile(new, "a.so")
    assert codes(loud(build.verify(old, "a.so"))) == ["wrong-result"]
    assert build.verify(new, "a.so") == []
    assert loaded.implements_function("relu", query_imports=True)


@pytest.mark.parametrize(
    ("target", "keys"), [(X86, {"pipeline": "zero"}), (PI, {"executor": COMPILED})]
)
def test_one_bit_of_a_weight_that_no_input_reaches_is_found(tvm, np, target, keys):
    weights = np.random.default_rng(0).normal(size=(300, 2)).astype("float16")
    other = weights.copy()
    other.view("uint16")[299, 1] ^= 1

    def lookup(x, table):
        return tvm.relax.op.take(table, x, axis=0)

    mods = (with_weights(tvm, lookup, w, shape=(2,), dtype="int64") for w in (other, weights))
    ((code, message),) = built_from(*mods, target, **keys)
    assert (code, "float16[300, 2] at [299, 1]" in message) == ("wrong-result", True)


def test_a_folded_weight_may_differ_only_by_rounding(tvm, np):
    def folding(factor):
        weights = np.linspace(1, 2, 16, dtype="float32") * np.float32(factor)
        return with_weights(tvm, lambda x, w: x * tvm.relax.op.exp(w), weights, dtype="float32")

    assert built_from(folding(1 + 2e-7), folding(1), pipeline="zero") == []
    assert "weight" in built_from(folding(1.01), folding(1), pipeline="zero")[0][1]


@pytest.mark.parametrize("target", [X86, PI])
def test_weights_in_each_others_place_are_found(tvm, np, target):
    def layer(x, first, second):
        return tvm.relax.op.matmul(x, first) * tvm.relax.op.matmul(x + x * x, second)

    weights = np.random.default_rng(0).normal(size=(16, 8)).astype("float16")
    near = weights * np.float16(1.002)
    near[0, 0] = weights[0, 0]
    swapped, mod = (with_weights(tvm, layer, *pair) for pair in ((near, weights), (weights, near)))
    ((code, message),) = built_from(swapped, mod, target)
    assert (code, "bytecode or its weights" in message) == ("wrong-result", True)


def reduction(dtype, count, step, end=None, backwards=False):
    k = f"{count - 1} - j" if backwards else "j"
    shape = f'T.Buffer((16, {count}), "{dtype}")'
    return kernel(
        f'A: {shape}, W: {shape}, B: T.Buffer((16,), "{dtype}")',
        "for i in range(16):",
        f"    B[i] = T.{dtype}(0)",
        f"    for j in range({count if end is None else end}):",
        f"        B[i] = {step.format(k=k)}",
    )


PRODUCTS, MEAN = "B[i] + A[i, {k}] * W[i, {k}]", "B[i] + A[i, {k}] * T.bfloat16(0.0001)"


@pytest.mark.parametrize(
    ("dtype", "count", "step", "end", "code"),
    [
        ("bfloat16", 1000, "T.max(B[i], A[i, {k}])", 0, "wrong-result"),
        ("bfloat16", 1027, PRODUCTS, 1024, "wrong-result"),
        ("float16", 4099, PRODUCTS, 4096, "wrong-result"),
        ("bfloat16", 40000, MEAN, 0, "not-run"),
    ],
)
def test_terms_that_a_long_sum_loses_are_never_right(dtype, count, step, end, code):
    found = built_from(reduction(dtype, count, step, end), reduction(dtype, count, step))
    assert codes(found) == [code]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_long_sum_in_another_order_is_right(dtype):
    backwards = reduction(dtype, 2000, PRODUCTS, backwards=True)
    assert built_from(backwards, reduction(dtype, 2000, PRODUCTS)) == []


@pytest.mark.parametrize(
    ("dtype", "value", "last", "code"),
    [
        ("bool", "A[i] > 0.0", "not B[4098]", "wrong-result"),
        ("bool", "A[i] * A[i] > 0.5", "not B[4098]", "not-run"),
        ("int32", 'T.Cast("int32", A[i])', "B[4098] + 1", "wrong-result"),
    ],
)
def test_one_element_in_thousands_is_never_right_by_chance(dtype, value, last, code):
    parameters = f'A: T.Buffer((4099,), "float32"), B: T.Buffer((4099,), "{dtype}")'
    lines = ["for i in range(4099):", f"    B[i] = {value}"]
    faulty = kernel(parameters, *lines, f"B[4098] = {last}")
    assert codes(built_from(faulty, kernel(parameters, *lines))) == [code]


@pytest.mark.parametrize(("dtype", "through"), [("int64", "int32"), ("uint8", "int8")])
def test_seeded_integers_fill_their_type(dtype, through):
    def cast(value):
        return kernel(PAIR.format(dtype), "for i in range(64):", f"    B[i] = T.float32({value})")

    assert codes(built_from(cast(f'T.Cast("{through}", A[i])'), cast("A[i]"))) == ["wrong-result"]


def test_a_loop_over_a_seeded_number_runs():
    def adding(number):
        parameters = PAIR.format("float32") + ", length: T.int32"
        return kernel(parameters, "for i in range(length):", f"    B[i] = A[i] + {number}")

    assert codes(built_from(adding(999.0), adding(1.0))) == ["wrong-result"]


@pytest.mark.parametrize(
    "line", ["B[i] = T.sqrt(-T.abs(A[i]) - 1.0)", "if A[i] > 1000.0: B[i] = 1.0"]
)
def test_a_kernel_that_writes_no_number_proves_nothing(line):
    mod = kernel(PAIR.format("float32"), "for i in range(64):", f"    {line}")
    assert codes(loud(verified(mod, X86))) == ["not-run"]


def test_an_inner_kernel_that_writes_only_nan_is_unchecked():
    ((code, message),) = loud(verified(relax_model("return (R.log(-R.exp(x)), x)"), X86))
    assert (code, "log" in message) == ("unchecked-kernel", True)


def test_seeded_sizes_and_offsets_stay_within_the_tensors(tvm, np):
    parameters = 'A: T.Buffer((12,), "float32"), B: T.Buffer((8,), "float32"), k: T.int32'
    assert verified(kernel(parameters, "for i in range(8):", "    B[i] = A[i + k]"), PI) == []
    shape = (1, tvm.tirx.Var("n", "int64"))
    mod = with_weights(tvm, tvm.relax.op.matmul, np.ones((8, 4), "float16"), shape=shape)
    assert verified(mod, PI) == []
    found = verified(mod, X86, inputs={"x": np.ones((1, 9), "float16")})
    assert codes(loud(found)) == ["bad-input"]


def test_sizes_that_never_fit_point_to_shape():
    lines = ["n = T.int64()", 'A = T.match_buffer(a, (n,), "float32")', "A[0] = A[n + 500]"]
    (finding,) = verified(kernel("a: T.handle", *lines), X86)
    assert (finding.code, "--shape" in finding.hint) == ("not-run", True)


def test_a_library_without_a_manifest_is_held_to_the_builds_cpu(tvm):
    mod = relax_model("return R.add(x, x)")
    tvm.compile(mod, tvm.target.Target({"kind": "llvm", "mcpu": "haswell"})).export_library("a.so")
    found = {
        cpu: codes(loud(tvmreg.build_config({**X86, "mcpu": cpu}).verify(mod, "a.so")))
        for cpu in ("nehalem", "haswell")
    }
    assert found == {"nehalem": ["run-failed"], "haswell": []}
    assert codes(loud(tvmreg.build_config(PI).verify(mod, "a.so"))) == ["other-build"]


def test_another_builds_artifact_is_refused(tvm):
    mod = models.small(tvm)
    artifact = tvmreg.build_config(X86).compile(mod, "a.so")
    assert codes(loud(tvmreg.build_config(PI).verify(mod, artifact))) == ["other-build"]
    assert artifact.build.verify(mod, artifact) == []


def test_a_fused_library_of_tvms_own_export_is_compared_by_its_kernels(tvm, np):
    def scaled(factor):
        return with_weights(tvm, lambda x, k: tvm.relax.op.sigmoid(x) * k, np.float16(factor))

    tvm.compile(tvm.relax.get_pipeline("zero")(scaled(2.3)), "llvm").export_library("a.so")
    build = tvmreg.build_config("llvm")
    assert build.verify(scaled(2.3), "a.so") == []
    assert 'the kernel "fused_' in loud(build.verify(scaled(2), "a.so"))[0][1]


def test_kernels_of_other_names_are_not_called_right_or_unreached():
    mod = relax_model("return R.add(x, x)")
    ((code, message),) = built_from(relax_model("return R.multiply(x, R.const(2.0))"), mod)
    assert (code, "do not share 2 kernels" in message) == ("unchecked-kernel", True)
    ((code, message),) = built_from(relax_model("return R.multiply(x, x)"), mod)
    assert (code, "a kernel that the reference lacks" in message) == ("wrong-result", True)


def test_inputs_may_be_tvms_tensors_and_must_be_named_arrays(tvm, np):
    build, mod = tvmreg.build_config(X86), relax_model("return R.log(x)")
    artifact, ones = build.compile(mod, "a.so"), np.ones(40, "float32")
    assert build.verify(mod, artifact, inputs={"x": tvm.runtime.tensor(ones)}) == []
    for inputs in ([ones], {0: ones}, {"x": [[1], [1, 2]]}, {"x": None}):
        assert refused(build.verify, mod, artifact, inputs=inputs)[0].code == "bad-input"
