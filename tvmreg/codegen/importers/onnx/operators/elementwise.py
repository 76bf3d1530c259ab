"""Arithmetic, comparisons, casts and activations."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmreg.codegen.importers.emitting import arithmetic, shaping, sizes, values
from tvmreg.codegen.importers.emitting.arithmetic import add, divide, each, multiply
from tvmreg.codegen.importers.emitting.function import Unfit, relax, tirx
from tvmreg.codegen.importers.emitting.values import Scalar, Value, call, number
from tvmreg.codegen.importers.onnx.operators.table import among, converts, is_wanted
from tvmreg.codegen.importers.onnx.types import dtype_named


def _unary(name: str, apply: Callable[[Value], Value], wide: bool = False) -> None:
    converts(name, wide=wide)(lambda x: apply(x))


def _of_floats(apply: Callable[[Value], Value]) -> Callable[[Value], Value]:
    """Some opsets allow integers there."""
    return lambda x: (
        apply(x)
        if x.is_float
        else arithmetic.converted(apply(arithmetic.converted(x, "float64")), x.dtype)
    )


def _binary(name: str, apply: Callable[[Value, Value], Value]) -> None:
    @converts(name)
    def convert(a: Value, b: Value, *, broadcast: int = 0, axis: int | None = None) -> Value:
        """Before opset 7, `axis` said where the shape of b starts in that of a."""
        if broadcast and axis is not None:
            b = shaping.reshape(b, [*b.shape, *[1] * (a.rank - axis % a.rank - b.rank)])
        return apply(a, b)


def _variadic(name: str, apply: Callable[[Value, Value], Value]) -> None:
    converts(name)(lambda first, *others: functools.reduce(apply, others, first))


def _relax(name: str, formula: Callable[..., Scalar]) -> Callable[..., Value]:
    return arithmetic.by_relax(getattr(relax.op, name), formula)


def _like(value: Any, v: Scalar) -> Scalar:
    return number(value, values.dtype_of(v))


def _expm1(v: Scalar) -> Scalar:
    """Near 0, subtracting 1 would leave only rounding."""
    half = tirx.tanh(v / 2)
    return tirx.Select(tirx.abs(v) < 1, 2 * half / (1 - half), tirx.exp(v) - 1)


def _differ(a: Scalar, b: Scalar) -> Scalar:
    """TVM would compare booleans as floats, which LLVM refuses."""
    return tirx.Or(tirx.And(a, tirx.Not(b)), tirx.And(tirx.Not(a), b))


def _equal(a: Value, b: Value) -> Value:
    if a.dtype == "bool":
        return each(lambda x, y: tirx.Not(_differ(x, y)), a, b, name="equal")
    return _relax("equal", tirx.EQ)(a, b)


for _name in ("Exp", "Log", "Sqrt", "Tanh", "Erf", "Sin", "Cos", "Tan", "Sigmoid", "Atan"):
    _unary(_name, _of_floats(_relax(_name.lower(), getattr(tirx, _name.lower()))), wide=True)
for _name in ("Asin", "Acos", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"):
    _unary(_name, _relax(_name.lower(), getattr(tirx, _name.lower())), wide=True)
_unary("Expm1", lambda x: each(_expm1, x), wide=True)
_unary("Log1p", lambda x: each(tirx.log1p, x), wide=True)
_unary("Floor", _relax("floor", tirx.floor))
_unary("Ceil", _relax("ceil", tirx.ceil))
_unary("Round", _relax("round", tirx.nearbyint))
_unary("Abs", _relax("abs", tirx.abs))
_unary("Neg", _relax("negative", operator.neg))
_unary("Not", _relax("logical_not", tirx.Not))
_unary("BitwiseNot", _relax("bitwise_not", tirx.bitwise_not))
_unary("IsNaN", _relax("isnan", tirx.isnan), wide=True)
_unary("Reciprocal", lambda x: divide(1, x))
relu = arithmetic.by_relax(relax.op.nn.relu, lambda v: tirx.max(v, _like(0, v)))
_unary("Relu", relu)
sigmoid = _relax("sigmoid", tirx.sigmoid)

_binary("Add", add)
_binary("Sub", arithmetic.subtract)
_binary("Mul", multiply)
_binary("Div", lambda a, b: divide(a, arithmetic.divisor(b, a)))
_binary("Equal", _equal)
_binary("Less", _relax("less", tirx.LT))
_binary("LessOrEqual", _relax("less_equal", tirx.LE))
_binary("Greater", _relax("greater", tirx.GT))
_binary("GreaterOrEqual", _relax("greater_equal", tirx.GE))
_binary("And", _relax("logical_and", tirx.And))
_binary("Or", _relax("logical_or", tirx.Or))
_binary("Xor", lambda a, b: each(_differ, a, b))
_binary("BitwiseAnd", _relax("bitwise_and", tirx.bitwise_and))
_binary("BitwiseOr", _relax("bitwise_or", tirx.bitwise_or))
_binary("BitwiseXor", _relax("bitwise_xor", tirx.bitwise_xor))
_variadic("Sum", add)
_variadic("Max", arithmetic.maximum)
_variadic("Min", arithmetic.minimum)


@converts("Mean", wide=True)
def mean(first: Value, *others: Value) -> Value:
    return divide(functools.reduce(add, others, first), 1 + len(others))


@converts("Where")
def where(condition: Value, yes: Value, no: Value) -> Value:
    return arithmetic.where(condition, yes, no)


@converts("Identity")
def identity(x: Any = None) -> Any:
    return x


def power(base: Value, exponent: Value) -> Value:
    known = exponent.array
    is_whole = not base.is_float and not exponent.is_float and known is not None and known.size == 1
    if is_whole and known is not None and 1 <= known.item() <= 64:  # A float would round it.
        ones = shaping.filled(exponent.shape, 1, base.dtype)
        return functools.reduce(multiply, [base] * known.item(), ones)
    dtype = "float32" if base.is_float and base.dtype != "float64" else "float64"
    operands = (arithmetic.converted(x, dtype) for x in (base, exponent))
    return arithmetic.converted(_relax("power", tirx.pow)(*operands), base.dtype)


_binary("Pow", power)


@converts("Mod", wide=True)
def modulo(a: Value, b: Value, *, fmod: int) -> Value:
    def of_floats(x: Scalar, y: Scalar) -> Scalar:
        rest = tirx.truncmod(x, y)
        is_opposite = tirx.any(tirx.all(rest < 0, y > 0), tirx.all(rest > 0, y < 0))
        floored = tirx.Select(is_opposite, rest + y, rest)
        return rest if fmod else tirx.Select(tirx.EQ(rest, _like(0, y)), _zero_like(y), floored)

    def of_integers(x: Scalar, y: Scalar) -> Scalar:
        if sizes.is_zero(sizes.plain(y)):
            raise Unfit("it divides by zero")
        return tirx.truncmod(x, y) if fmod else tirx.floormod(x, y)

    shaping.same_type(a, b)
    return each(of_floats if a.is_float else of_integers, a, arithmetic.divisor(b, a), name="mod")


def _zero_like(v: Scalar) -> Scalar:
    return tirx.Select(v < 0, _like(-0.0, v), _like(0, v))


@converts("BitShift")
def shift(x: Value, amount: Value, *, direction: str) -> Value:
    bits, is_left = (
        np.iinfo(x.dtype).bits,
        among("direction", direction, ("LEFT", "RIGHT")) == "LEFT",
    )

    def shifted(v: Scalar, n: Scalar) -> Scalar:
        fits, most = tirx.all(n.astype("int64") >= 0, n.astype("int64") < bits), _like(bits - 1, n)
        moved = (tirx.shift_left if is_left else tirx.shift_right)(v, tirx.Select(fits, n, most))
        keeps_sign = not is_left and x.dtype.startswith("int")
        return moved if keeps_sign else tirx.Select(fits, moved, _like(0, v))

    return each(shifted, x, amount)


@converts("Sign", wide=True)
def sign(x: Value) -> Value:
    def element(v: Scalar) -> Scalar:
        below = v if x.dtype.startswith("uint") else tirx.Select(v < _like(0, v), _like(-1, v), v)
        return tirx.Select(v > _like(0, v), _like(1, v), below)

    return each(element, x, name="sign")


@converts("IsInf", wide=True)
def is_infinite(x: Value, *, detect_negative: int, detect_positive: int) -> Value:
    ends = [end for end, on in ((-np.inf, detect_negative), (np.inf, detect_positive)) if on]

    def is_at_an_end(v: Scalar) -> Scalar:
        return tirx.any(tirx.const(False), *(tirx.EQ(v, _like(end, v)) for end in ends))

    return each(is_at_an_end, x, name="isinf")


@converts("Cast")
def cast(x: Value, *, to: int | str, saturate: int = 1, round_mode: str = "") -> Value:
    """`saturate` and `round_mode` are only for types of 8 bits or fewer, which are refused."""
    return arithmetic.converted(x, dtype_named(to))


@converts("CastLike")
def cast_like(x: Value, other: Value, *, saturate: int = 1, round_mode: str = "") -> Value:
    return arithmetic.converted(x, other.dtype)


@converts("BitCast")
def bit_cast(x: Value, *, to: int) -> Value:
    dtype = values.supported(dtype_named(to))
    if np.dtype(dtype).itemsize != np.dtype(x.dtype).itemsize:
        raise Unfit(f"{x.dtype} and {dtype} differ in size")
    if "bool" in (dtype, x.dtype):
        return arithmetic.converted(x, dtype)
    return each(lambda v: tirx.reinterpret(dtype, v), x, name="bit_cast")


@converts("Dropout")
def dropout(
    x: Value,
    ratio: Value | None = None,
    training_mode: Value | None = None,
    *,
    seed: int = 0,
    is_test: int = 1,
    opset: int,
    wanted: Sequence[bool],
) -> tuple[Value, ...]:
    """Runtimes take `is_test` for set, and `seed` matters only in training."""
    if training_mode is not None:
        drops = each(lambda r: r > 0, ratio) if ratio else values.constant(True)
        is_on = each(lambda a, b: tirx.And(a, b), training_mode, drops)
        sizes.require(
            sizes.equal(arithmetic.size_in(is_on), 0), "in training it draws random numbers"
        )
    dtype = "bool" if opset >= 10 else x.dtype
    return (x, shaping.filled(x.shape, 1, dtype)) if is_wanted(wanted, 1) else (x,)


@converts("Clip")
def clip(x: Value, min: Value | None = None, max: Value | None = None) -> Value:
    for bound, apply in ((min, arithmetic.maximum), (max, arithmetic.minimum)):
        if bound is not None:
            x = apply(x, arithmetic.converted(shaping.reshape(bound, []), x.dtype))
    return x


@converts("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float) -> Value:
    return call(relax.op.nn.leakyrelu, x, alpha)


@converts("PRelu")
def prelu(x: Value, slope: Value, *, opset: int) -> Value:
    if opset < 7 and slope.rank == 1 and x.rank > 2:  # Its slopes were those of the channels.
        slope = shaping.reshape(slope, [*slope.shape, *[1] * (x.rank - 2)])
    return each(lambda v, a: tirx.Select(v < _like(0, v), v * a, v), x, slope, name="prelu")


def _exponential_unit(x: Value, alpha: float, gamma: float = 1, divisor: float = 1) -> Value:
    def element(v: Scalar) -> Scalar:
        return gamma * tirx.Select(v > 0, v, alpha * (tirx.exp(v / divisor) - 1))

    return each(element, x, name="elu")


@converts("Elu", wide=True)
def elu(x: Value, *, alpha: float) -> Value:
    return _exponential_unit(x, alpha)


@converts("Selu", wide=True)
def selu(x: Value, *, alpha: float, gamma: float) -> Value:
    return _exponential_unit(x, alpha, gamma)


@converts("Celu", wide=True)
def celu(x: Value, *, alpha: float) -> Value:
    return _exponential_unit(x, alpha, divisor=alpha)


@converts("ThresholdedRelu", wide=True)
def thresholded_relu(x: Value, *, alpha: float) -> Value:
    return each(lambda v: tirx.Select(v > alpha, v, _like(0, v)), x, name="thresholded_relu")


@converts("Shrink", wide=True)
def shrink(x: Value, *, bias: float, lambd: float) -> Value:
    def element(v: Scalar) -> Scalar:
        above = tirx.Select(v > lambd, v - bias, _like(0, v))
        return tirx.Select(v < -lambd, v + bias, above)

    return _of_floats(lambda floats: each(element, floats, name="shrink"))(x)


@converts("HardSigmoid", wide=True)
def hard_sigmoid(x: Value, *, alpha: float, beta: float) -> Value:
    return call(relax.op.clip, add(multiply(alpha, x), beta), 0, 1)


@converts("HardSwish", wide=True)
def hard_swish(x: Value) -> Value:
    return multiply(x, divide(call(relax.op.clip, add(x, 3), 0, 6), 6))


@converts("Softplus", wide=True)
def softplus(x: Value) -> Value:
    return call(relax.op.nn.softplus, x, 1.0, 40.0 if x.dtype == "float64" else 20.0)


@converts("Softsign", wide=True)
def softsign(x: Value) -> Value:
    return each(lambda v: v / (1 + tirx.abs(v)), x, name="softsign")


@converts("Mish", wide=True)
def mish(x: Value) -> Value:
    return multiply(x, arithmetic.tanh(softplus(x)))


@converts("Gelu", wide=True)
def gelu(x: Value, *, approximate: str = "none") -> Value:
    if among("approximate", approximate, ("none", "tanh")) == "none":
        return call(relax.op.nn.gelu, x)
    cubic = multiply(x, add(multiply(multiply(x, x), 0.044715), 1))
    rising = arithmetic.tanh(multiply(cubic, math.sqrt(2 / math.pi)))
    return multiply(multiply(x, 0.5), add(rising, 1))
