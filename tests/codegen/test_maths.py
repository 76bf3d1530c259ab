"""The vector forms of exp, log, erf, tanh and sigmoid, against float64."""

import math

import pytest

import rules

EXACT = {
    "exp": lambda x: math.exp(min(x, 700)),
    "erf": math.erf,
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(min(-x, 700))),
}
FAST_MATH = {"kind": "llvm", "mcpu": "native", "fast-math-reassoc": True}


def computed(tvm, name, x, target):
    mod = rules.optimized(rules.function_of(getattr(tvm.relax.op, name), x.shape), target)
    assert f"T.{name}(" not in mod.script()
    return rules.results(mod, x, target=target)[0]


@pytest.mark.parametrize("target", [rules.NATIVE, "llvm"])
@pytest.mark.parametrize("name", EXACT)
def test_each_is_within_three_units_of_the_last_place(tvm, np, name, target):
    sizes = np.concatenate([np.geomspace(1e-37, 87, 50_001), np.linspace(0, 10, 100_000)])
    x = np.concatenate([sizes, -sizes]).astype("float32")
    exact = np.array([EXACT[name](value) for value in x.tolist()])
    errors = np.abs(computed(tvm, name, x, target) - exact) / np.spacing(np.abs(exact), dtype="f")
    assert errors.max() <= 3


@pytest.mark.parametrize("name", EXACT)
def test_nan_infinity_zeros_and_the_ends_of_the_range_stay(tvm, np, name):
    sizes = [0, 1e-44, 88.7, 88.8, 100, 104, 200, 3e38, math.inf]
    x = np.array([*sizes, *(-float(size) for size in sizes), math.nan], "float32")
    with np.errstate(over="ignore"):
        exact = np.array([EXACT[name](value) for value in x.tolist()]).astype("float32")
    got = computed(tvm, name, x, rules.NATIVE)
    # As in TVM, a sigmoid is 0 where the exponential overflows.
    np.testing.assert_allclose(got, exact, 3e-7, 3e-39 if name == "sigmoid" else 2e-45)
    assert list(np.signbit(got[:-1])) == list(np.signbit(exact[:-1]))
    assert list(np.abs(got) == 1) == list(np.abs(exact) == 1)


def test_a_logarithm_is_as_exact_and_keeps_its_special_values(tvm, np):
    special = [0, -0.0, -1, -1e-44, -math.inf, math.inf, math.nan, 1]
    x = np.array([*special, *np.geomspace(2e-45, 3e38, 50_000), *np.linspace(0.5, 2, 50_000)], "f")
    with np.errstate(all="ignore"):
        exact = np.log(x.astype(float)).astype("float32")
    np.testing.assert_array_max_ulp(computed(tvm, "log", x, rules.NATIVE)[8:], exact[8:], 2)
    np.testing.assert_array_equal(computed(tvm, "log", x[:8], rules.NATIVE), exact[:8])


def test_a_target_that_lets_llvm_reorder_keeps_exp_right(tvm, np):
    x = np.linspace(-20, 20, 999, dtype="float32")
    np.testing.assert_allclose(computed(tvm, "exp", x, FAST_MATH), np.exp(x), 1e-5)
