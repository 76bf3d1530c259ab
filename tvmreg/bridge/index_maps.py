"""Real index maps, for replaying a trace."""

from collections.abc import Callable, Mapping
from typing import Any

from tvmreg.bridge.loading import load_tvm


def index_map(graph: str, values: Mapping[str, Any]) -> Any:
    """The map that a graph holds, with `values` for its free variables by name."""

    def bound(real: Any) -> Any:
        inverse = getattr(real, "inverse_index_map", None)
        results = [_substituted(index, values) for index in real.final_indices]
        return type(real)(real.initial_indices, results, inverse and bound(inverse))

    loaded = load_tvm().ir.load_json(graph)
    return bound(loaded) if values else loaded


def ranges(real: Any) -> Callable[..., list[tuple[Any, Any]]]:
    """The function that `annotate_buffer_access` takes, from the map that it records."""

    def of_axes(*axes: Any) -> list[tuple[Any, Any]]:
        names = (str(index.name) for index in real.initial_indices)
        values = dict(zip(names, axes, strict=True))
        ends = [_substituted(end, values) for end in real.final_indices]
        return list(zip(ends[::2], ends[1::2], strict=True))

    return of_axes


def _substituted(expression: Any, values: Mapping[str, Any]) -> Any:
    tvm = load_tvm()
    functor = getattr(tvm.tirx, "stmt_functor", None)
    if functor is None:  # It went with TVM 0.27.
        from tvm_ffi import structural_map

        return structural_map(expression, (tvm.ir.Var, lambda v: values.get(str(v.name), v)))
    nodes: list[Any] = []
    functor.post_order_visit(expression, nodes.append)
    variables = [node for node in nodes if isinstance(node, tvm.tirx.Var) and node.name in values]
    return functor.substitute(expression, {node: values[node.name] for node in variables})
