"""What an importer leaves for the last, when a pipeline has chosen and scheduled the kernels."""

import ctypes
import math
from functools import cache, partial
from typing import Any

from tvmreg.bridge.kernels import is_device_kernel
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.modules import attributes
from tvmreg.codegen.support import IMPORTED, TASKS


def finished(mod: Any, is_for_gpu: bool = False) -> Any:
    """Until here the kernels are those that TVM's own import gives, so tuning records fit them."""
    if IMPORTED not in attributes(mod)[0]:
        return mod
    mod = mod.clone()
    _teach_c_magnitudes()
    if is_for_gpu:
        _teach_reductions_across_threads()
    for name, function in list(mod.functions_items()):
        if is_device_kernel(function):
            if is_for_gpu and TASKS in dict(function.attrs or {}):
                function = _with_a_block_for_each_task(function)
            mod[name] = _keeping_nan(pooling_from_infinity(function), is_for_gpu)
    return mod


def pooling_from_infinity(function: Any) -> Any:
    """TVM's max_pool pads with, and starts from, the lowest finite float, which beats -inf."""
    from tvm_ffi import structural_map

    tvm = load_tvm()

    def constant(node: Any) -> Any:
        is_lowest = node.value == tvm.tirx.min_value(node.ty.dtype).value
        return tvm.tirx.const(-math.inf, node.ty.dtype) if is_lowest else node

    def block(node: Any) -> Any:
        is_of_a_pool = str(node.name_hint).startswith(("pool_max", "pad_temp"))
        return structural_map(node, (tvm.tirx.FloatImm, constant)) if is_of_a_pool else node

    return structural_map(function, (tvm.s_tir.SBlock, block))


@cache
def _teach_c_magnitudes() -> None:
    """TVM's generator for C lacks `fabs`, which many converters use."""
    tirx = load_tvm().tirx

    def lowered(call: Any) -> Any:
        dtype = str(call.ty.dtype)
        return tirx.call_pure_extern(dtype, "fabs" if dtype == "float64" else "fabsf", *call.args)

    tirx.register_intrin_lowering("tirx.fabs", "c", f=lowered)


@cache
def _teach_reductions_across_threads() -> None:
    """TVM lowers those only for the formulas that it knows."""
    from tvm_ffi import convert

    tvm = load_tvm()
    register = tvm.get_global_func("s_tir.schedule.RegisterReducer")

    def teach(sort: Any, start: Any) -> None:
        def start_for(dtype: str) -> Any:
            return start(dtype) if "float" in dtype else tvm.tirx.const(0, dtype)

        identity, *formulas = functions = [
            convert(lambda values: [start_for(str(values[0].ty.dtype))]),
            convert(lambda a, b: [_chosen(sort, a[0], b[0], True)]),
            convert(lambda a, b: [_chosen(sort, b[0], a[0], True)]),
        ]
        # TVM drops them after Python has ended. If that freed them, the process would abort.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(functions))
        for formula in formulas:
            register(1, formula, identity)

    teach(tvm.tirx.Max, tvm.tirx.min_value)
    teach(tvm.tirx.Max, partial(tvm.tirx.const, -math.inf))
    teach(tvm.tirx.Min, tvm.tirx.max_value)


def _keeping_nan(function: Any, is_for_gpu: bool) -> Any:
    """TVM's `max(a, b)` is b on a CPU if either is NaN, and on a GPU the one that is not."""
    from tvm_ffi import structural_map, structural_walk

    tirx = load_tvm().tirx

    def size_of(node: Any) -> int:
        inner: list[Any] = []
        structural_walk(node, inner.append)
        return 0 if _is_number(node) else len(inner)

    def kept(node: Any) -> Any:
        if "float" not in str(node.ty.dtype):
            return node
        # The first gets repeated, so it is the smaller.
        a, b = sorted((node.a, node.b), key=size_of)
        return _chosen(type(node), a, b, is_for_gpu)

    return function.with_body(structural_map(function.body, ((tirx.Max, tirx.Min), kept)))


def _chosen(sort: Any, a: Any, b: Any, is_for_gpu: bool) -> Any:
    tirx = load_tvm().tirx
    beats = tirx.GT if sort is tirx.Max else tirx.LT
    result = tirx.Select(beats(a, b), a, b) if is_for_gpu else sort(a, b)
    return result if _is_number(a) else tirx.Select(_is_nan(a), a, result)


def _is_number(node: Any) -> bool:
    """A constant that is not NaN."""
    inner = node.value if type(node).__name__ == "Broadcast" else node
    return type(inner).__name__ == "FloatImm" and not math.isnan(inner.value)


def _is_nan(value: Any) -> Any:
    dtype, mark, lanes = str(value.ty.dtype).partition("x")
    wide = value if dtype in ("float32", "float64") else value.astype(f"float32{mark}{lanes}")
    return load_tvm().tirx.isnan(wide)


def _with_a_block_for_each_task(function: Any) -> Any:
    """A launch needs at least one block."""
    tvm = load_tvm()
    tirx, loop = tvm.tirx, function.body.block.body
    axis = tirx.IterVar(None, loop.loop_var, tirx.IterVar.ThreadIndex, "blockIdx.x")
    body = tirx.IfThenElse(loop.loop_var < loop.extent, loop.body, None)
    blocks = tirx.max(loop.extent, 1)
    bound = tirx.For(loop.loop_var, loop.min, blocks, tirx.ForKind.THREAD_BINDING, body, axis)
    root = tvm.s_tir.SBlock([], [], [], "root", bound)
    return function.with_body(tvm.s_tir.SBlockRealize([], True, root))
