"""A model with a broad set of operators, on which scripts/prove.py tries each target."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import tvm
from numpy.typing import NDArray
from tvm import relax, te, tirx

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
HALVES = ("float16", "bfloat16")
FLOATS = ("float32", "float64")
DTYPES = ("bool", *INTEGERS, *HALVES, *FLOATS)
# Long enough for the widest vectors, with a remainder.
COUNT = 139

Formula = Callable[..., Any]


def casts(source: str, results: Sequence[str]) -> list[Formula]:
    """A float goes to an integer only where it fits, so a wide one is scaled for each."""

    def cast(result: str) -> Formula:
        if "float" not in source or result not in INTEGERS:
            return lambda x: x.astype(result)
        scale = 1 if source in HALVES else 2 ** (np.iinfo(result).bits - 8)
        factor = tirx.const(float(scale), source)
        return lambda x: ((te.abs(x) if result[0] == "u" else x) * factor).astype(result)

    return [cast(result) for result in results]


def integer_formulas(dtype: str) -> list[Formula]:
    """Products are of half-width values, since TVM leaves a signed overflow undefined."""
    bits = np.iinfo(dtype).bits

    def number(value: int) -> Any:
        return tirx.const(value, dtype)

    def half(x: Any) -> Any:
        return x >> number(bits // 2)

    def divisor(y: Any) -> Any:
        return half(y) | number(3)

    return [
        lambda x, y: half(x) * half(y),
        lambda x, y: half(x) - half(y),
        lambda x, y: tirx.floordiv(x, divisor(y)),
        lambda x, y: tirx.floormod(x, divisor(y)),
        lambda x, y: tirx.truncdiv(x, divisor(y)),
        lambda x, y: tirx.floordiv(x, number(7)),
        lambda x, y: x >> (y & number(bits - 1)),
        lambda x, y: (x ^ y) ^ (half(x) & ~y),
        lambda x, y: te.max(x, y) ^ te.min(x, half(y)),
        lambda x, y: tirx.Select(x < y, x, half(y)),
    ]


def float_formulas(dtype: str) -> list[Formula]:
    one = tirx.const(1, dtype)
    return [
        lambda x, y: te.abs(x * y) + one,
        lambda x, y: x / (te.abs(y) + one),
        lambda x, y: te.max(x, y),
        lambda x, y: tirx.Select(x < y, -x, y),
        lambda x, y: te.sqrt(te.abs(x)),
        lambda x, y: te.floor(x) + te.ceil(y),
        lambda x, y: te.round(x) + te.trunc(y),
        lambda x, y: x.astype("int32").astype(dtype),
    ]


def libm_formulas(dtype: str) -> list[Formula]:
    def small(x: Any) -> Any:
        return x * tirx.const(1 / 64, dtype)

    def positive(x: Any) -> Any:
        return te.abs(x) + tirx.const(2, dtype)

    def of(function: Formula, argument: Formula) -> Formula:
        return lambda x, y: function(argument(x))

    of_small = (te.exp, te.sin, te.cos, te.tanh, te.sigmoid)
    return [
        *(of(function, small) for function in of_small),
        *(of(function, positive) for function in (te.log, te.log2, te.rsqrt)),
        lambda x, y: te.power(positive(x), small(y)),
    ]


def elementwise(dtype: str, formulas: Sequence[Formula], lanes: int = 0) -> Any:
    """One kernel with an output for each formula. With `lanes`, it has threads and vectors."""
    names = "xy"[: formulas[0].__code__.co_argcount]
    inputs = [te.placeholder((COUNT,), dtype, name=name) for name in names]

    def output(number: int) -> Any:
        formula = formulas[number]
        return te.compute((COUNT,), lambda i: formula(*(x[i] for x in inputs)), name=f"o{number}")

    function = te.create_prim_func([*inputs, *map(output, range(len(formulas)))])
    if not lanes:
        return function
    schedule = tvm.s_tir.Schedule(function)
    for number in range(len(formulas)):
        (loop,) = schedule.get_loops(schedule.get_sblock(f"o{number}"))
        whole, _rest = schedule.loop_partition(loop, [COUNT // lanes * lanes])
        outer, inner = schedule.split(whole, [None, lanes])
        schedule.parallel(outer)
        schedule.vectorize(inner)
    return schedule.mod["main"]


def kernels() -> Iterator[tuple[str, str, Any]]:
    """Each with its name and the type of its inputs. The halves are apart, being less exact."""
    for dtype in DTYPES:
        yield f"cast_{dtype}", dtype, elementwise(dtype, casts(dtype, ["bool", *INTEGERS, *FLOATS]))
        yield f"halve_{dtype}", dtype, elementwise(dtype, casts(dtype, HALVES))
    for dtype in INTEGERS:
        yield f"compute_{dtype}", dtype, elementwise(dtype, integer_formulas(dtype))
    for dtype in (*HALVES, *FLOATS):
        yield f"compute_{dtype}", dtype, elementwise(dtype, float_formulas(dtype))
    for dtype in ("float16", *FLOATS):
        yield f"libm_{dtype}", dtype, elementwise(dtype, libm_formulas(dtype))
    for dtype in ("int8", "int32"):
        yield f"vectors_{dtype}", dtype, elementwise(dtype, integer_formulas(dtype), 16)
    for dtype in ("float16", "float32"):
        yield f"vectors_{dtype}", dtype, elementwise(dtype, float_formulas(dtype), 16)


def network(builder: Any) -> None:
    """Reductions, workspaces, an open size, indices, and a call of the runtime's own sort."""
    op, batch = relax.op, tirx.Var("batch", "int64")
    x = relax.Var("image", relax.TensorType((batch, 3, 12, 12), "float32"))
    weights = relax.Var("weights", relax.TensorType((8, 3, 3, 3), "float32"))
    rows = relax.Var("rows", relax.TensorType((5,), "int64"))
    matrix = relax.Var("matrix", relax.TensorType((40, 40), "float32"))
    with builder.function("network", [x, weights, rows, matrix]):
        resized = op.image.resize2d(op.nn.conv2d(x, weights), size=(13, 13), method="linear")
        half, quantized = op.astype(matrix, "float16"), op.astype(matrix * relax.const(9.0), "int8")
        results = [
            op.nn.softmax(resized),
            op.nn.max_pool2d(resized, pool_size=(2, 2)),
            op.variance(matrix, axis=[1]),
            op.argmax(matrix, axis=1),
            op.sort(op.take(matrix, rows, axis=0)),
            op.matmul(matrix, matrix),
            op.matmul(half, half),
            op.matmul(quantized, quantized, out_dtype="int32"),
            op.sum(op.astype(quantized, "int64")),
        ]
        builder.emit_func_output([builder.emit(result) for result in results])


def layers(builder: Any) -> None:
    """What the pipeline cpu does with constant weights: Winograd, depthwise and packed products."""
    nn, random = relax.op.nn, np.random.default_rng(0)
    x = relax.Var("picture", relax.TensorType((1, 17, 13, 14), "float32"))

    def weight(*shape: int) -> Any:
        return relax.const(random.normal(0, 0.1, shape).astype("float32"))

    with builder.function("layers", [x]):
        y = nn.silu(nn.conv2d(x, weight(29, 17, 3, 3), padding=1))
        y = nn.conv2d(y, weight(29, 1, 3, 3), strides=2, padding=1, groups=29)
        y = nn.gelu(relax.op.matmul(relax.op.reshape(y, (29, 49)), weight(49, 43)))
        builder.emit_func_output(builder.emit(nn.layer_norm(y, weight(43), weight(43), -1)))


def model() -> Any:
    builder = relax.BlockBuilder()
    network(builder)
    layers(builder)
    mod = builder.get()
    for name, _, function in kernels():
        mod[name] = function.with_attr("global_symbol", name)
    return mod


def values(dtype: str, seed: int) -> NDArray[Any]:
    """Integers from all of their range, and floats up to 127 in size."""
    random = np.random.default_rng(seed)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        whole = random.integers(limits.min + 1, limits.max, COUNT, dtype=np.dtype(dtype))
        return np.asarray(whole >> random.integers(0, limits.bits, COUNT).astype(dtype))
    if dtype == "bool":
        return random.random(COUNT) < 0.5
    numbers = random.uniform(-127, 127, COUNT) * random.choice([1, 1, 0.01], COUNT)
    return np.asarray(numbers, ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def inputs() -> dict[str, NDArray[Any]]:
    """For the kernels. The network takes the seeded inputs of `verify`."""
    return {
        f"{name}.{parameter.name}": values(dtype, seed)
        for name, dtype, function in kernels()
        for seed, parameter in enumerate(function.params)
        if parameter.name in ("x", "y")
    }
