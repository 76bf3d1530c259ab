"""Judging an ONNX model node by node, each on the inputs that the imported model gave it.

So rounding does not add up, the first wrong node has a name, and each node may have another judge.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from tvmreg.base.arrays import Array
from tvmreg.base.wording import describe_error
from tvmreg.codegen.importers.onnx import files
from tvmreg.verifying.originals import comparing, evaluators
from tvmreg.verifying.tolerances import Mismatch, Tolerance, is_float

# They round a float on the way, which may go either way near a half.
_REQUANTIZING = ("QLinear", "QGemm")
_IR_VERSION = 10


class Opinion(NamedTuple):
    """An evaluator's on one node. It agrees if it has neither a `mismatch` nor a `failure`."""

    evaluator: str
    mismatch: Mismatch | None = None
    failure: str = ""

    @property
    def agrees(self) -> bool:
        return not self.mismatch and not self.failure


def opinions(
    model: Any, path: str, values: Mapping[str, Array], tolerance: Tolerance
) -> Iterator[tuple[str, list[Opinion]]]:
    """Each node's place, with the opinions up to the first that agrees.

    `values` are the inputs, and those tensors that the imported model has.
    """
    known: dict[str, Any] = dict(values)
    for node, used in files.needed_nodes(
        model.graph.node, [each.name for each in model.graph.output]
    ):
        outputs, heard = [name for name in node.output if name], []
        feeds = {name: known[name] for name in files.names_read_by(node) if name in known}
        for name, evaluate in evaluators.OF_ONNX.items():
            try:
                results = evaluate(_alone(node, model, feeds), evaluators.folder_of(path), feeds)
            except Exception as error:
                heard.append(Opinion(name, failure=describe_error(error)))
                continue
            theirs = dict(zip(outputs, results, strict=False))
            ours = {key: values[key] for key in outputs if key in values and key in used}
            heard.append(Opinion(name, _difference(node, feeds, theirs, ours, tolerance)))
            if heard[-1].agrees:
                known = theirs | known
                break
        yield files.place_of(node), heard


def _difference(
    node: Any,
    feeds: Mapping[str, Any],
    theirs: Mapping[str, Any],
    ours: Mapping[str, Array],
    tolerance: Tolerance,
) -> Mismatch | None:
    dtypes = {str(each.dtype) for each in feeds.values() if is_float(getattr(each, "dtype", ""))}
    for name, got in ours.items():
        leeway = (
            np.ones(got.shape)
            if node.op_type.startswith(_REQUANTIZING) and not is_float(got.dtype)
            else None
        )
        expected = np.asarray(theirs.get(name))
        if found := comparing.in_value(
            name, expected, got, tolerance._replace(dtypes=dtypes), leeway
        ):
            return found
    return None


def _alone(node: Any, model: Any, feeds: Mapping[str, Any]) -> Any:
    """A model of this one node, in the oldest opset that means the same, which most can run."""
    read, graph = files.names_read_by(node), model.graph
    inputs = [onnx.helper.make_value_info(name, _type_of(value)) for name, value in feeds.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    weights = [each for each in graph.initializer if each.name in read]
    sparse = [each for each in graph.sparse_initializer if each.values.name in read]
    alone = onnx.helper.make_graph(
        [node], "node", inputs, outputs, weights, sparse_initializer=sparse
    )
    opsets = {files.domain_of(each): each.version for each in model.opset_import}
    domain, has_graphs = files.domain_of(node), any(each.HasField("g") for each in node.attribute)
    if not has_graphs and onnx.defs.has(node.op_type, opsets.get(domain, 1), domain):
        since = onnx.defs.get_schema(node.op_type, opsets.get(domain, 1), domain).since_version
        opsets[domain] = since if domain else max(since, min(opsets[domain], 7))
    imports = [onnx.helper.make_opsetid(*each) for each in opsets.items()]
    return onnx.helper.make_model(alone, opset_imports=imports, ir_version=_IR_VERSION)


def _type_of(value: Any) -> Any:
    if isinstance(value, list):
        first = np.asarray(value[0] if value else np.float32(0))
        code = onnx.helper.np_dtype_to_tensor_dtype(first.dtype)
        return onnx.helper.make_sequence_type_proto(onnx.helper.make_tensor_type_proto(code, None))
    array = np.asarray(np.float32(0) if value is None else value)
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_type_proto(code, array.shape)
