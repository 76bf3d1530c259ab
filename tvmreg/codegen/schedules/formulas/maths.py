"""exp, log, erf, tanh and sigmoid as arithmetic, which a vector unit does for all lanes at once.

The coefficients are minimax fits, by Lawson's iteration in float64. TVM's Min and Max give their
second argument for NaN, so a clamp has its limit first and lets NaN through.
"""

import math
from collections.abc import Callable, Sequence

from tvmreg.codegen.schedules.formulas.nodes import Node, rewritten
from tvmreg.codegen.schedules.formulas.values import (
    FLOAT,
    Branch,
    Number,
    binary,
    call,
    cast,
    is_call,
    number,
)

# exp(r), for r within log(2) / 2 of 0.
_EXP = (1, 1, 0.49999994, 0.16666521, 0.04166839, 0.008368736, 0.0013814559)
# erf(x) / x - 1 in x * x, up to 1.
_ERF = (0.12837917, -0.37612626, 0.112835854, -0.026853813, 0.00518833, -0.0008010207, 7.853901e-5)
# The eighth root of 1 - erf(x) in x - 1, up to 4.
_ERFC = (
    0.7935802,
    -0.2617806,
    -0.040434707,
    0.018600676,
    0.0028767916,
    -0.0016105403,
    1.6064548e-4,
)
# (tanh(x) / x - 1) / (x * x) in x * x, up to 0.625.
_TANH = (-0.3333328, 0.13331442, -0.053739715, 0.020639082, -0.0057049817)
# (log(1 + x) - x) / (x * x), for 1 + x within a factor of sqrt(2) of 1.
_LOG = (
    -0.49999988,
    0.33333325,
    -0.25001577,
    0.20001979,
    -0.16609196,
    0.14181781,
    -0.1324211,
    0.12904395,
    -0.0762369,
)
_ROOT_OF_A_HALFS_BITS = 0x3F3504F3
# The first part of log(2) has so few bits that its multiples are exact.
_LOG_2 = (355 / 512, math.log(2) - 355 / 512)
# Adding it rounds a small float to a whole number, which then stands in the sum's last bits.
_ROUNDER, _ROUNDERS_BITS = 3 * 2**22, 0x4B400000
_BITS, _MANTISSA, _BIAS, _SIGN = "uint32", 23, 127, 2**31


def as_arithmetic(value: Node) -> Node:
    """A branch stays as it is: TVM would write out each value there as often as it is used."""
    return rewritten(value, _expanded, lambda node: not isinstance(node, Branch))


def fma(a: Node, b: Node, c: Node) -> Node:
    """It is fused where the CPU can do that."""
    return call("fma", a, b, c)


def _expanded(node: Node) -> Node:
    if node.dtype != FLOAT:
        return node
    if is_call(node, *_FORMS):
        return _FORMS[node.data](*node.args)
    last = node.args[-1] if node.args else None
    if is_call(node, "pow") and isinstance(last, Number) and last.value in (1, 2, 3, 4):
        return _power(node.args[0], int(last.value))
    if node.op == "Div" and isinstance(last, Number) and _has_exact_inverse(last.value):
        return _times(node.args[0], number(1 / last.value))
    return node


def _has_exact_inverse(value: float) -> bool:
    mantissa, exponent = math.frexp(value)
    return abs(mantissa) == 0.5 and abs(exponent) < 100


def _power(x: Node, exponent: int) -> Node:
    return x if exponent == 1 else _times(_power(x, exponent - 1), x)


def _times(a: Node, b: Node) -> Node:
    return binary("Mul", a, b)


def _polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    total: Node = number(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, number(coefficient))
    return total


def _bits(x: Node) -> Node:
    return call("reinterpret", x, dtype=_BITS)


def _power_of_two(biased: Node) -> Node:
    """Only the last nine bits of the exponent count."""
    return call("reinterpret", binary("LShift", biased, number(_MANTISSA, _BITS)))


def _exp_in_parts(x: Node, bias: int) -> tuple[Node, Node]:
    """exp(x) / 2**n, and bits that end in n + bias."""
    bits = _bits(fma(x, number(1 / math.log(2)), number(_ROUNDER + bias)))
    # Subtracting the float again would be quicker, but a target's fast-math would cancel both.
    whole = cast(cast(binary("Sub", bits, number(_ROUNDERS_BITS + bias, _BITS)), "int32"), FLOAT)
    for part in _LOG_2:
        x = fma(whole, number(-part), x)
    return _polynomial(x, _EXP), bits


def _exp(x: Node) -> Node:
    """The power of two comes in halves, so that it can overflow or vanish as the result does.

    At the lower limit both halves are 0. Masked values thus avoid the slow path for underflow.
    """
    x = binary("Min", number(89), binary("Max", number(-176), x))
    fraction, bits = _exp_in_parts(x, 2 * _BIAS)
    half = binary("RShift", bits, number(1, _BITS))
    return _times(_times(fraction, _power_of_two(half)), _power_of_two(binary("Sub", bits, half)))


def _log(x: Node) -> Node:
    is_tiny = _is(x, "LT", 2.0 ** (1 - _BIAS))
    bits = call("reinterpret", _choice(is_tiny, _times(x, number(2**_MANTISSA)), x), dtype="int32")
    shift, edge = number(_MANTISSA, "int32"), number(_ROOT_OF_A_HALFS_BITS, "int32")
    power = binary("RShift", binary("Sub", binary("Max", bits, number(0, "int32")), edge), shift)
    fraction = call(
        "reinterpret",
        binary("Sub", _bits(bits), binary("LShift", _bits(power), number(_MANTISSA, _BITS))),
    )
    rest = binary("Sub", fraction, number(1))
    whole = binary("Sub", cast(power, FLOAT), _choice(is_tiny, number(_MANTISSA), number(0)))
    small = fma(_times(rest, rest), _polynomial(rest, _LOG), _times(whole, number(_LOG_2[1])))
    result = fma(whole, number(_LOG_2[0]), binary("Add", small, rest))
    outside = _choice(_is(x, "EQ", 0), number(-math.inf), number(math.nan))
    return _choice(_is(x, "GT", 0), _choice(_is(x, "LT", math.inf), result, x), outside)


def _is(x: Node, comparison: str, limit: float) -> Node:
    return Node.make(comparison, "bool", (x, number(limit)))


def _choice(condition: Node, yes: Node, no: Node) -> Node:
    return Node.make("Select", FLOAT, (condition, yes, no))


def _sigmoid(x: Node) -> Node:
    one = number(1)
    return binary("Div", one, binary("Add", one, _exp(_times(x, number(-1)))))


def _odd(x: Node, edge: float, near: Node, far: Node) -> Node:
    """`far` is the result's magnitude from `edge` on, and `near` the result below it."""
    sign = binary("BitwiseAnd", _bits(x), number(_SIGN, _BITS))
    chosen = _choice(_is(call("fabs", x), "GE", edge), far, near)
    return call("reinterpret", binary("BitwiseOr", _bits(chosen), sign))


def _erf(x: Node) -> Node:
    near = fma(_polynomial(_times(x, x), _ERF), x, x)
    root = _polynomial(binary("Sub", binary("Min", call("fabs", x), number(4)), number(1)), _ERFC)
    for _ in range(2):
        root = _times(root, root)
    return _odd(x, 1, near, binary("Sub", number(1), _times(root, root)))


def _tanh(x: Node) -> Node:
    square, size = _times(x, x), binary("Min", call("fabs", x), number(10))
    near = fma(_times(_polynomial(square, _TANH), square), x, x)
    fraction, bits = _exp_in_parts(binary("Add", size, size), _BIAS)
    rest = binary("Div", number(2), fma(fraction, _power_of_two(bits), number(1)))
    return _odd(x, 0.625, near, binary("Sub", number(1), rest))


_FORMS: dict[str, Callable[..., Node]] = {
    "exp": _exp,
    "log": _log,
    "erf": _erf,
    "tanh": _tanh,
    "sigmoid": _sigmoid,
}
