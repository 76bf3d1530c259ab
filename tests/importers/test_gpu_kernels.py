"""Kernels that are scheduled for a GPU, run by PoCL on this CPU."""

import pickle
import re

import pytest

import tvmreg
from tvmreg.bridge import compiling
from tvmreg.bridge.kernels import nodes_of
from tvmreg.codegen.finishing import finished

from helpers import python, require_the_extra_build, succeeded

POOL = "MaxPool<kernel_shape = [256]>"
# TVM spreads the reduction of each over threads.
GRAPHS = {
    "a pool": (f"a = {POOL}(x)  y = Abs(a)", lambda np, x: abs(x.max(2))),
    "a pool of a formula": (
        f"a = {POOL}(x)  b = Relu(a)  y = Sub(x, b)",
        lambda np, x: x - np.maximum(x.max(2, keepdims=True), 0),
    ),
    "a pool of our own": (
        "a = MaxPool<kernel_shape = [256], ceil_mode = 1>(x)  y = Sub(x, a)",
        lambda np, x: x - x.max(2, keepdims=True),
    ),
    "before a sum": (
        "a = Relu(x)  y = ReduceSum<keepdims = 0>(a, last)",
        lambda np, x: np.maximum(x, 0).sum(2),
    ),
}
# In a process of its own, since PoCL brings threads and another LLVM.
LAUNCH = """
import pickle, numpy, pyopencl as cl, pyopencl.array
source, arrays, blocks, threads = pickle.load(open("launch", "rb"))
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
arrays = [cl.array.to_device(queue, each) for each in arrays]
(kernel,) = cl.Program(queue.context, source).build(cache_dir=False).all_kernels()
kernel(queue, numpy.multiply(blocks, threads).tolist(), threads, *(each.data for each in arrays))
numpy.savez("arrays", *(each.get() for each in arrays))
"""


@pytest.fixture
def on_pocl(tvm, np, tool, folder, monkeypatch):
    """It runs a module's one fused kernel on `x`."""
    tool("clinfo")
    require_the_extra_build("pyopencl")
    monkeypatch.setenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(folder))

    def run(mod, x):
        target = tvm.target.Target(tvmreg.target("opencl").to_tvm(), host="llvm")
        mod = finished(compiling.lowered(mod, target, "default"), True)
        (kernel,) = (f for name, f in mod.functions_items() if name.name_hint.startswith("fused"))
        built = tvm.tirx.build(kernel.with_attr("global_symbol", "k"), target)
        source = built.imports[0].inspect_source()
        assert "barrier(" in source
        extents = {
            str(node.thread_binding.thread_tag): int(node.extent)
            for node in nodes_of(kernel)
            if getattr(node, "thread_binding", None) is not None
        }
        grid = [[extents.get(f"{sort}Idx.{a}", 1) for a in "xyz"] for sort in ("block", "thread")]
        arrays = [x, np.zeros(tuple(map(int, kernel.params[1].ty.shape)), x.dtype)]
        is_in_order = re.findall(r"restrict (\w+)", source)[0] == f"{kernel.params[0].name}_ptr"
        launch = source, arrays if is_in_order else arrays[::-1], *grid
        (folder / "launch").write_bytes(pickle.dumps(launch))
        succeeded(python("-c", LAUNCH))
        return np.load("arrays.npz")["arr_1" if is_in_order else "arr_0"]

    return run


@pytest.mark.parametrize("name", GRAPHS)
def test_nan_and_infinity_come_through_a_reduction_across_threads(m, np, on_pocl, name):
    nodes, expected = GRAPHS[name]
    model = m.parsed(f"g(float[2,3,256] x) => (float[] y) <int64[1] last = {{2}}> {{ {nodes} }}")
    x = m.normal(2, 3, 256)
    x[0, 0, 0] = x[0, 2, 255] = x[1, 1, 77] = np.nan
    x[1, 2] = -np.inf
    y = on_pocl(m.imported(model), x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(y.ravel(), expected(np, x).ravel(), 1e-5)


def test_a_script_that_compiles_for_a_gpu_ends_cleanly():
    """TVM keeps the formulas of those reductions, which are Python's, beyond Python's end."""
    script = """
import tvm
from tvmreg.codegen import finishing, support
finishing.finished(tvm.IRModule().with_attr(support.IMPORTED, True), is_for_gpu=True)
"""
    succeeded(python("-c", script))
