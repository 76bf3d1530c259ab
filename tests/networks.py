"""Seeded ONNX models of one layer or a few, and running them as a library and in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# Around the widths of vectors and tiles, with primes among them.
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 23, 24, 31, 32, 37, 48, 53, 64, 67]


class Graph:
    """Each case adds its own inputs and outputs, so that one build holds many."""

    def __init__(self, seed, open_sizes=False):
        self.random, self.open_sizes = np.random.default_rng(seed), open_sizes
        self.nodes, self.weights, self.inputs, self.outputs, self.feed = [], [], [], [], {}

    def choice(self, *values):
        return values[self.random.integers(len(values))]

    def size(self, least=1, most=67):
        return self.choice(*(size for size in SIZES if least <= size <= most))

    def input(self, *shape, free=(), values=None):
        """With open sizes, those at the places `free` get a name, the same one for one value."""
        name = f"x{len(self.inputs)}"
        self.feed[name] = self.random.normal(size=shape).astype("f") if values is None else values
        sizes = [f"n{n}" if self.open_sizes and i in free else n for i, n in enumerate(shape)]
        dtype = helper.np_dtype_to_tensor_dtype(self.feed[name].dtype)
        self.inputs.append(helper.make_tensor_value_info(name, dtype, sizes))
        return name

    def constant(self, value, dtype=None):
        self.weights.append(
            numpy_helper.from_array(np.array(value, dtype), f"w{len(self.weights)}")
        )
        return self.weights[-1].name

    def weight(self, *shape):
        return self.constant(self.random.normal(size=shape), "f")

    def either(self, *shape):
        return self.choice(self.weight, self.weight, self.input)(*shape)

    def op(self, kind, *inputs, **attributes):
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def output(self, name):
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def model(self):
        graph = helper.make_graph(self.nodes, "g", self.inputs, self.outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)

    def save(self, path):
        onnx.save(self.model(), path)

    def expected(self):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(self.model().SerializeToString(), options)
        return session.run(None, self.feed)

    def assert_gives(self, results):
        for output, got, expected in zip(self.outputs, results, self.expected(), strict=True):
            limit = 5e-5 * max(np.abs(expected).max(), 1)
            assert got.shape == expected.shape, output.name
            np.testing.assert_allclose(got, expected, 1e-4, limit, err_msg=output.name)


def activation(g, x):
    kind = g.choice("Identity", "Relu", "Clip", "silu", "gelu", "LeakyRelu", "Tanh")
    if kind == "Clip":
        return g.op(kind, x, g.constant(0, "f"), g.constant(6, "f"))
    if kind == "silu":
        return g.op("Mul", x, g.op("Sigmoid", x))
    if kind == "gelu":
        erf = g.op("Erf", g.op("Div", x, g.constant(2**0.5, "f")))
        return g.op("Mul", x, g.op("Add", erf, g.constant(1, "f")))
    return g.op(kind, x)


def matmul(g):
    rows, depth, columns = g.choice(g.size(), g.size(), 211), g.size(), g.choice(g.size(), 131)
    batch = g.choice((), (), (g.size(2, 3),), (2, 3))
    x = g.input(*batch, rows, depth, free=[0, len(batch)])
    form = g.choice("plain", "plain", "transposed", "vector", "left")
    if form == "transposed":
        w = g.op("Transpose", g.either(columns, depth), perm=[1, 0])
    elif form == "left":
        return g.op("MatMul", g.either(columns, g.size(depth, depth)), g.input(*batch, depth, rows))
    else:
        w = g.either(depth) if form == "vector" else g.either(depth, columns)
    y = g.op("MatMul", x, w)
    return y if form == "vector" else activation(g, g.op("Add", y, g.weight(columns)))


def attention(g):
    batch, length, heads, width = g.size(1, 2), g.size(), g.size(1, 4), g.size(3, 17)
    x = g.input(batch, length, heads * width, free=[0, 1])

    def project(*order):
        y = g.op("MatMul", x, g.constant(g.random.normal(size=[heads * width] * 2) / 8, "f"))
        y = g.op("Reshape", y, g.constant([0, 0, heads, width]))
        return g.op("Transpose", y, perm=order)

    scores = g.op("MatMul", project(0, 2, 1, 3), project(0, 2, 3, 1))
    scores = g.op("Add", scores, g.input(batch, 1, 1, length, free=[0, 3]))
    y = g.op("MatMul", g.op("Softmax", scores, axis=-1), project(0, 2, 1, 3))
    y = g.op("Reshape", g.op("Transpose", y, perm=[0, 2, 1, 3]), g.constant([0, 0, heads * width]))
    return g.op("Add", x, g.op("MatMul", y, g.weight(heads * width, heads * width)))


def image(g, channels, rank=2, least=7):
    """In the model's layout, or with channels last as a convolution leaves it."""
    sizes = [g.size(least, 37 if rank < 3 else 9) for _ in range(rank)]
    is_convolved = g.choice(True, True, False)
    depth = g.size(1, 5) if is_convolved else channels
    x = g.input(g.size(1, 2), depth, *sizes, free=[0, *range(2, 2 + rank)])
    return g.op("Conv", x, g.weight(channels, depth, *[1] * rank)) if is_convolved else x


def window(g, rank, most=5):
    kernel = [g.size(1, most) for _ in range(rank)]
    return {
        "kernel_shape": kernel,
        "strides": [g.choice(1, 1, 2, 3) for _ in range(rank)],
        "pads": [int(g.random.integers(size)) for size in kernel * 2],
    }


def convolution(g):
    rank, groups = g.choice(1, 2, 2, 2, 3), g.choice(1, 1, 2, 3)
    depth, width, attributes = g.size(1, 17), g.size(1, 37), window(g, rank, 3)
    dilations = [g.choice(1, 1, 2) for _ in range(rank)]
    w = g.either(groups * width, depth, *attributes["kernel_shape"])
    x = image(g, groups * depth, rank)
    y = g.op(
        "Conv", x, w, g.weight(groups * width), group=groups, dilations=dilations, **attributes
    )
    return activation(g, y)


def winograd(g):
    depth, width = g.size(16, 37), g.size(16, 53)
    w = g.constant(g.random.normal(size=(width, depth, 3, 3)) / 16, "f")
    pads = g.choice([1] * 4, [1] * 4, [0] * 4, [0, 1, 2, 0])
    y = g.op("Conv", image(g, depth), w, pads=pads)
    scale, shift, mean = (g.weight(width) for _ in range(3))
    variance = g.constant(g.random.uniform(0.5, 2, width), "f")
    return activation(g, g.op("BatchNormalization", y, scale, shift, mean, variance))


def depthwise(g):
    rank, channels = g.choice(1, 2, 2), g.size(2)
    attributes = window(g, rank, 7)
    w = g.either(channels * g.choice(1, 1, 2), 1, *attributes["kernel_shape"])
    return activation(g, g.op("Conv", image(g, channels, rank), w, group=channels, **attributes))


def transposed(g):
    rank, groups, depth, width = g.choice(1, 2, 2), g.choice(1, 1, 2), g.size(1, 17), g.size(1, 17)
    attributes = window(g, rank)
    attributes["output_padding"] = [int(g.random.integers(s)) for s in attributes["strides"]]
    w = g.either(groups * depth, width, *attributes["kernel_shape"])
    x = image(g, groups * depth, rank, 9)
    return g.op("ConvTranspose", x, w, g.weight(groups * width), group=groups, **attributes)


def pooling(g):
    rank, kind = g.choice(1, 2, 2), g.choice("MaxPool", "AveragePool", "GlobalAveragePool")
    return g.op(kind, image(g, g.size(), rank), **({} if "Global" in kind else window(g, rank)))


def normalization(g):
    kind = g.choice("Softmax", "LogSoftmax", "LayerNormalization", "InstanceNormalization", "rms")
    if kind == "InstanceNormalization":
        channels = g.size()
        return g.op(kind, image(g, channels), g.weight(channels), g.weight(channels))
    shape = [g.size(1, 17), g.size(), g.choice(g.size(3), 197)]
    if "Softmax" in kind:
        return g.op(kind, g.input(*shape, free=[0, 1, 2]), axis=g.choice(-1, -1, 1, 0))
    x = g.input(*shape, free=[0, 1])
    if kind == "LayerNormalization":
        return g.op(kind, x, g.weight(shape[2]), g.weight(shape[2]))
    mean = g.op("ReduceMean", g.op("Pow", x, g.constant(2, "f")), axes=[-1])
    return g.op("Div", x, g.op("Sqrt", g.op("Add", mean, g.constant(1e-3, "f"))))


def reduction(g):
    kind = g.choice("ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceSumSquare")
    axes = sorted(g.random.permutation(4)[: g.size(1, 4)].tolist())
    return g.op(kind, activation(g, image(g, g.size())), axes=axes, keepdims=g.choice(0, 1))


def movement(g):
    channels, kind = g.size(2), g.choice("Transpose", "Concat", "Slice", "Pad", "Gather", "shuffle")
    x = image(g, 2 * channels)
    if kind == "Transpose":
        return activation(g, g.op(kind, x, perm=g.random.permutation(4).tolist()))
    if kind == "Concat":
        return g.op(kind, x, activation(g, x), g.op("Neg", x), axis=g.choice(0, 1, 1, 2, 3))
    if kind == "Slice":
        parts = [1], [channels + 2], [1], [g.size(1, 3)]
        return g.op("Neg", g.op(kind, x, *map(g.constant, parts)))
    if kind == "Pad":
        return g.op(kind, x, g.constant(g.random.integers(0, 3, 8)), g.constant(1.5, "f"))
    if kind == "Gather":
        places = g.input(5, values=g.random.integers(0, 4, 5))
        return g.op("Exp", g.op(kind, g.op("Tanh", x), places, axis=g.choice(1, 2, 3)))
    return g.op("Where", g.op("Greater", x, g.weight(2 * channels, 1, 1)), x, g.op("Abs", x))


LAYERS = [
    matmul,
    attention,
    convolution,
    winograd,
    depthwise,
    transposed,
    pooling,
    normalization,
    reduction,
    movement,
]


def generated(layers, seed, open_sizes=False):
    graph = Graph(seed, open_sizes)
    for layer in layers:
        graph.output(layer(graph))
    return graph
