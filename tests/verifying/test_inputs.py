"""Inputs fit the function, and an input is never blamed on the build."""

import pytest

import tvmreg

import models
from helpers import summary
from models import X86, loud, relax_model, verified

PI = "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76"
TABLE = 'x: R.Tensor((3, 4), "float32"), i: R.Tensor((50,), "int32")'


@pytest.fixture
def np(tvm, tool, folder):
    import numpy

    tool("qemu-aarch64")
    return numpy


@pytest.mark.parametrize(
    ("line", "parameters"),
    [
        ("R.take(x, i, axis=0)", TABLE),
        ("R.take(x, i + R.const(2, 'int32'), axis=0)", TABLE),
        ("R.take(x, R.astype(R.exp(R.astype(i, 'float32')), 'int32'), axis=0)", TABLE),
        ("R.scatter_elements(x, i, x)", 'x: R.Tensor((9,), "float32"), i: R.Tensor((9,), "int64")'),
        ("R.floor_divide(i, R.subtract(i, R.const(5, 'int32')))", TABLE),
        ("R.left_shift(i, i)", TABLE),
        ("R.astype(R.log(x), 'int32')", TABLE),
        ("R.astype(x, 'uint32')", TABLE),
        ("R.add(x, x)", 'x: R.Tensor(("n", "2 * n + 1"), "bfloat16")'),
        ("R.logical_not(x)", 'x: R.Tensor((), "bool")'),
        ("R.add(x, x)", 'x: R.Tensor((0, 3), "float64")'),
        ("R.nn.max_pool2d(x, pool_size=(25, 25))", 'x: R.Tensor(("n", 1, "h", "w"), "float32")'),
    ],
)
def test_seeded_inputs_give_a_defined_result(np, line, parameters):
    assert loud(verified(relax_model(f"return {line}", parameters=parameters), PI)) == []


def test_given_inputs_are_used_however_they_were_saved(np, folder):
    models.write_onnx("m.onnx")
    x = np.arange(48, dtype="float32").reshape(3, 16) / 50
    np.save("odd name.npy", np.asfortranarray(x).astype(">f4"))
    assert models.statuses(models.verify("m.onnx", "--input", "x=odd name.npy")) == {
        "default": "right"
    }
    (folder / "text.npy").write_text("1 2 3")
    row = models.verify("m.onnx", "--input", "x=text.npy")["default"]
    assert (row["status"], row["findings"][-1]["file"]) == ("failed", "text.npy")


@pytest.mark.parametrize(
    ("name", "make", "said"),
    [
        ("j", lambda np: np.zeros(50, "int32"), 'no input "j"'),
        ("i", lambda np: np.zeros(50, "int64"), "takes int32, not int64"),
        ("i", lambda np: np.zeros(49, "int32"), "[49] does not fit"),
        ("x", lambda np: np.zeros(12, "float32"), "[12] does not fit"),
        ("main.i", lambda np: np.full(50, 3, "int32"), 'an index out of range in "take"'),
    ],
)
def test_an_input_that_does_not_fit_is_named(np, name, make, said):
    mod = relax_model("return R.take(x, i, axis=0)", parameters=TABLE)
    ((code, message),) = loud(verified(mod, X86, inputs={name: make(np)}))
    assert (code, said in message) == ("bad-input", True), message


def test_a_function_without_inputs_leaves_the_build_unproven(np):
    mod = relax_model("return x", parameters='x: R.Tensor(dtype="float32")')
    mod["other"] = relax_model("return R.exp(x)")["main"].with_attr("global_symbol", "other")
    assert summary(verified(mod, X86)) == [("warning", "not-run", "")]
    assert verified(mod, X86, inputs={"main.x": np.ones(3, "float32")}) == []


def test_a_result_of_only_nan_proves_nothing(np):
    assert [f.code for f in verified(relax_model("return R.log(-R.exp(x))"), X86)] == ["not-run"]


@pytest.mark.parametrize("target", [X86, PI])
def test_a_kernel_on_a_branch_that_the_inputs_never_take_is_run_too(np, target):
    lines = ["if R.sum(R.exp(x)) > R.const(0, 'float32'):", "    y = R.sin(x)", "else:"]
    mod = relax_model(*lines, "    y = R.cos(x)", "return y")
    assert loud(verified(mod, target)) == []
    models.patch("a.so", "__tvm_ffi_tir_cos", b"\x0f\x0b\0\0" if target is X86 else bytes(4))
    ((code, message),) = loud(tvmreg.build_config(target).verify(mod, "a.so"))
    assert (code, 'cos" has an illegal instruction' in message) == ("run-failed", True)


def test_a_kernel_that_cannot_be_run_leaves_the_library_unproven(np):
    never = "    y = R.cos(R.take(x, R.const([99], 'int64'), axis=0))"
    lines = ["if R.sum(R.exp(x)) > R.const(0, 'float32'):", "    y = R.sin(x)", "else:", never]
    ((code, message),) = loud(verified(relax_model(*lines, "return y"), X86))
    assert (code, "no input reached" in message, "cos" in message) == ("not-run", True, True)


def test_rounding_that_a_model_magnifies_is_unproven_and_under_the_users_tolerance_wrong(np):
    lines = ["y = R.matmul(x, x)", "return R.sin(y * R.const(1e6))"]
    mod = relax_model(*lines, parameters='x: R.Tensor((50, 50), "float32")')
    assert [code for code, _ in loud(verified(mod, PI))] == ["rounding-adds-up", "not-run"]
    assert [code for code, _ in loud(verified(mod, PI, rtol=1e-2, atol=1e-2))] == ["wrong-result"]


def test_long_sums_of_float16_pass_with_and_without_fused_products(np):
    mod = relax_model(
        "return R.matmul(x, R.permute_dims(x))", parameters='x: R.Tensor((40, 900), "float16")'
    )
    assert loud(verified(mod, PI)) == []


NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("dtype", "expected", "got", "place"),
    [
        ("float32", [1, 2, NAN, INF], [1.00001, 2, NAN, INF], None),
        ("float32", [1, 2], [1, NAN], 1),
        ("float32", [NAN, 2], [1, 2], 0),
        ("float32", [INF, 2], [-INF, 2], 0),
        ("float32", [1, 2, 3], [1.01, 2.5, 3], 1),
        ("float32", [1e-20, 2e-20], [1e-20, 0], 1),
        ("float32", [-3e38, -3e38, 1, 2], [-3e38, -3e38, 1, 2.01], 3),
        ("float32", [1e-40, 1e-40], [0, 0], None),
        ("float16", [1, 2], [1.003, 2], None),
        ("float64", [1, 2], [1.000001, 2], 0),
        ("int64", [2**60, 1], [2**60 + 1, 1], 0),
    ],
)
def test_tolerances_follow_the_type_and_the_values(np, dtype, expected, got, place):
    from tvmreg.verifying.tolerances import Tolerance, first_mismatch

    sides = ({"a": np.array(values, dtype)} for values in (expected, got))
    found = first_mismatch(*sides, Tolerance())
    assert (found and found.place) == (None if place is None else (place,))


def test_the_reference_casts_as_numpy_does(np, tvm):
    from tvmreg.bridge.running import machines
    from tvmreg.codegen.reference.plain import plain

    import operators

    inputs = operators.inputs()
    kernels = {name: f for name, _, f in operators.kernels() if name.startswith("halve_")}
    mod = tvm.IRModule({name: f.with_attr("global_symbol", name) for name, f in kernels.items()})
    machine = machines.on_this_cpu(plain(mod).reference.module)
    for name in kernels:
        x = inputs[f"{name}.x"]
        results = machine.call_kernel(name, [x, *(np.zeros(x.shape, h) for h in operators.HALVES)])
        for number, half in enumerate(operators.HALVES, 1):
            with np.errstate(over="ignore"):
                wanted = x.astype("float64").astype(half).astype("float64")
            np.testing.assert_allclose(
                results[f"argument[{number}]"].astype("float64"), wanted, 1e-2
            )
    assert len(kernels) == len(operators.DTYPES)
