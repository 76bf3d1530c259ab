"""From an ONNX model to a Relax module with one function, `main`."""

import json
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

import onnx

from tvmreg.base.findings import refusal
from tvmreg.base.wording import show
from tvmreg.bridge.interfaces import with_interface
from tvmreg.codegen.importers.emitting import sizes, values
from tvmreg.codegen.importers.emitting.blocks import in_blocks
from tvmreg.codegen.importers.emitting.function import FunctionBuilder, Unfit, current, relax
from tvmreg.codegen.importers.emitting.values import Value
from tvmreg.codegen.importers.onnx import files
from tvmreg.codegen.importers.onnx.graphs import Graphs, GraphScope, opsets_of
from tvmreg.codegen.importers.onnx.operators.table import Item
from tvmreg.codegen.importers.onnx.types import dtype_named
from tvmreg.codegen.names import identifier
from tvmreg.codegen.support import IMPORTED, NODES, OPENED_BY

ValuesCheck = Callable[[Mapping[str, Value]], None]


def imported(
    model: Any, path: str, every_tensor: bool = False, check: ValuesCheck | None = None
) -> Any:
    """Raises ConfigError. `path` is the model's, beside which its weights may lie.

    With `every_tensor`, the outputs are all tensors that the nodes of its main graph give.
    """
    opset, newest = opsets_of(model).get("", 1), onnx.defs.onnx_opset_version()
    if opset > newest:
        message = f"it has opset {opset}, and onnx {onnx.__version__} knows only {newest}"
        raise refusal("bad-model", message, "Upgrade onnx, or export the model with a lower opset.")
    try:
        return _module(Graphs(model, path), every_tensor, check)
    except Unfit as error:
        raise refusal("bad-model", *error.args) from None


def _module(graphs: Graphs, every_tensor: bool, check: ValuesCheck | None) -> Any:
    function, graph, named = FunctionBuilder(), graphs.model.graph, dict[str, Any]()
    builder, outermost = function.builder, GraphScope(ChainMap(), opsets_of(graphs.model), {})
    with function.writing():
        inputs = {
            name: _input(name, type_, named) for name, type_ in files.inputs_of(graph).items()
        }
        with builder.function(
            "main", [x.expr for x in inputs.values()], {"num_input": len(inputs)}
        ):
            if check:
                check(inputs)
            scope = graphs.run(graph, outermost, *inputs.values())
            declared = _tensors_in(graph, scope) if every_tensor else graph.output
            outputs = [(each, scope.item(each.name)) for each in declared]
            results = [_result(*output) for output in outputs]
            builder.emit_func_output(
                builder.emit(results[0] if len(results) == 1 else relax.Tuple(results))
            )
        described = [_described(name, value) for name, value in inputs.items()]
        entries = [entry for output in outputs for entry in _outputs(*output)]
    mod = relax.transform.DeadCodeElimination()(builder.get())
    mod["main"] = in_blocks(mod["main"], function.early)
    mod = relax.transform.Normalize()(mod)
    mod = with_interface(mod, {"inputs": described, "outputs": entries})
    mod = mod.with_attr(NODES, json.dumps(function.nodes)).with_attr(OPENED_BY, function.opened_by)
    return mod.with_attr(IMPORTED, True)


def _tensors_in(graph: Any, scope: GraphScope) -> list[Any]:
    items = {name: scope.items.get(name) for node in graph.node for name in node.output}
    names = [n for n, x in items.items() if isinstance(x, Value) and x.dtype in values.DTYPES]
    return [onnx.ValueInfoProto(name=name) for name in names]


def _input(name: str, type_: Any, named: dict[str, Any]) -> Value:
    if not type_.HasField("tensor_type"):
        hint = "Export the model with tensors as its inputs."
        raise refusal("bad-model", f"its input {show(name)} is no tensor", hint)
    if not type_.tensor_type.HasField("shape"):
        raise refusal("bad-model", f"its input {show(name)} has no shape", "Give one with --shape.")
    try:
        dtype = values.supported(dtype_named(type_.tensor_type.elem_type))
    except Unfit as error:
        raise refusal("bad-model", f"its input {show(name)}: {error}") from None
    shape = []
    for axis, size in enumerate(map(files.size_of, type_.tensor_type.shape.dim)):
        if not isinstance(size, int):
            size = size or f"{name}.shape[{axis}]"
            if size not in named:
                named[size] = current().new_size(size)
                current().input_sizes[named[size]] = size
        shape.append(named.get(size, size) if isinstance(size, str) else size)
    variable = relax.Var(identifier(name), relax.TensorType(values.shape_as_tir(shape), dtype))
    return Value(shape, dtype, variable)


def _result(declared: Any, item: Item) -> Any:
    if item is None:
        raise Unfit(f"its output {show(declared.name)} is an optional that is empty")
    if isinstance(item, list):
        return relax.Tuple([each.expr for each in item])
    code = declared.type.tensor_type.elem_type
    if code and dtype_named(code) != item.dtype:
        raise Unfit(
            f"its output {show(declared.name)} is declared as {dtype_named(code)}, but is {item}"
        )
    return item.expr


def _described(name: str, value: Value) -> dict[str, Any]:
    return {"name": name, "dtype": value.dtype, "shape": list(map(sizes.text_of, value.shape))}


def _outputs(declared: Any, item: Item) -> list[dict[str, Any]]:
    """A size that is no input's has the name that the model declares for it, or else a new one."""
    if not isinstance(item, Value):
        return [_described(f"{declared.name}[{i}]", each) for i, each in enumerate(item or ())]
    entry, dimensions = _described(declared.name, item), declared.type.tensor_type.shape.dim
    for axis, size in enumerate(item.shape):
        if not sizes.is_number(size) and not sizes.is_an_inputs(size):
            own = files.size_of(dimensions[axis]) if len(dimensions) == item.rank else None
            entry["shape"][axis] = own if isinstance(own, str) else f"{declared.name}.shape[{axis}]"
    return [entry]
