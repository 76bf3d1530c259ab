"""Models for the executor aot, and building them in this process."""

import numpy as np
import onnx

import tvmreg

import onnx_models
from models import X86

AVX2 = {**X86, "mcpu": "x86-64-v3"}


def network(seed=0):
    """Large enough for threads, with scratch memory in its kernels and a call of libm."""
    model = onnx_models.parsed(
        """net (float[1,16,24,24] image) => (float[1,10] scores) {
            a = Conv<pads=[1,1,1,1]>(image, w1)
            b = Relu(a)
            c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
            d = Conv<pads=[1,1,1,1], strides=[2,2]>(c, w2)
            e = Atan(d)
            f = Flatten(e)
            g = MatMul(f, w3)
            scores = Softmax(g)
        }"""
    )
    random = np.random.default_rng(seed)
    for name, shape in {"w1": (32, 16, 3, 3), "w2": (24, 32, 3, 3), "w3": (864, 10)}.items():
        weights = (random.normal(size=shape) / 16).astype("float32")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


IMAGE = onnx_models.normal(1, 16, 24, 24)


def scores(model):
    return onnx_models.by_onnxruntime(model, {"image": IMAGE})[0]


def build_of(target=X86, registry=tvmreg, **keys):
    return registry.build_config({"target": target, "executor": "aot", **keys})


def built(model, path="m.so", **keys):
    mod = onnx_models.imported(model) if isinstance(model, onnx.ModelProto) else model
    return build_of(**keys).compile(mod, path)


def macros(header):
    with open(header) as file:
        words = [line.split(None, 2) for line in file if line.startswith("#define")]
    return {each[1]: each[-1].strip() for each in words}
