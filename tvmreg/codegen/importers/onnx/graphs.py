"""Converting a graph node by node, through its functions and the graphs in its attributes."""

import logging
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import onnx

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import printable, series, show
from tvmreg.bridge.failures import describe_failure
from tvmreg.codegen.importers.emitting.function import Unfit, current
from tvmreg.codegen.importers.emitting.values import Value, constant
from tvmreg.codegen.importers.onnx import files, folding, functions
from tvmreg.codegen.importers.onnx.files import domain_of, place_of
from tvmreg.codegen.importers.onnx.operators.table import CONVERTERS, NEWEST_OPSET, Item

_DEEPEST = 40
_RANDOM = (
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
)


class GraphScope(NamedTuple):
    """A weight is read when it is first used, so `items` may have a function that gives it.

    `attributes` are those of the node whose function this is, and `around` names the outer nodes.
    """

    items: ChainMap[str, Item | Callable[[], Value]]
    opsets: Mapping[str, int]
    attributes: Mapping[str, Any]
    around: tuple[str, ...] = ()

    def item(self, name: str) -> Item:
        if name and name not in self.items:
            raise Unfit(f"no input, weight or earlier node gives {show(name)}")
        found = self.items.get(name) if name else None
        return found() if callable(found) else found


def opsets_of(holder: Any) -> dict[str, int]:
    return {domain_of(each): int(each.version) for each in holder.opset_import}


class Graphs:
    """`path` is the model's."""

    def __init__(self, model: Any, path: str) -> None:
        self.model, self._path = model, path
        self._functions = {(domain_of(f), f.name, f.overload): f for f in model.functions}

    def outputs(self, graph: Any, outer: GraphScope, *inputs: Item) -> list[Item]:
        scope = self.run(graph, outer, *inputs)
        return [scope.item(each.name) for each in graph.output]

    def run(self, graph: Any, outer: GraphScope, *inputs: Item) -> GraphScope:
        """The graph's own scope, with all that its outputs depend on."""
        items: dict[str, Any] = {
            **{each.name: cache(partial(self._tensor, each)) for each in graph.initializer},
            **{
                each.values.name: cache(partial(self._tensor, each))
                for each in graph.sparse_initializer
            },
        }
        names = list(files.inputs_of(graph))
        if len(names) != len(inputs):
            raise Unfit(f"its graph has {len(names)} inputs, and gets {len(inputs)}")
        scope = outer._replace(
            items=outer.items.new_child(items | dict(zip(names, inputs, strict=True)))
        )
        self._run(graph.node, [each.name for each in graph.output], scope)
        return scope

    def _run(self, nodes: Sequence[Any], outputs: Sequence[str], scope: GraphScope) -> None:
        for node, used in files.needed_nodes(nodes, outputs):
            place = " in ".join((place_of(node), *scope.around))
            current().place = place
            try:
                self._enter(node, [name in used for name in node.output], scope)
                if current().from_values and not current().opened_by:
                    current().opened_by = place
            except (ConfigError, MemoryError):
                raise
            except Unfit as error:
                raise refusal("bad-model", f"{place}: {error.args[0]}", *error.args[1:]) from None
            except Exception as error:
                logging.getLogger("tvmreg").debug("%s raised", place, exc_info=error)
                given = series(
                    map(_described, (scope.items.get(name) for name in node.input)), "and"
                )
                message = f"{place} cannot be imported for {given}: {describe_failure(error)}"
                raise refusal("bad-model", message) from error

    def _enter(self, node: Any, wanted: Sequence[bool], scope: GraphScope) -> None:
        results = self._results(_with_attributes(node, scope.attributes), wanted, scope)
        for index, name in enumerate(node.output):
            is_made = index < len(results) and (results[index] is not None or len(wanted) == 1)
            if wanted[index] and not is_made:
                raise Unfit(f"tvmreg does not compute its output {index}, {show(name)}")
            if wanted[index]:
                scope.items[name] = item = results[index]
                if isinstance(item, Value) and item.variable_name and not scope.around:
                    label = f"{node.op_type} {node.name or name}"
                    current().nodes.setdefault(item.variable_name, label)

    def _results(self, node: Any, wanted: Sequence[bool], scope: GraphScope) -> Sequence[Item]:
        domain, inputs = domain_of(node), list(map(scope.item, node.input))
        if own := self._functions.get((domain, node.op_type, node.overload)):
            return self._called(own, node, inputs, wanted, own.attribute_proto, scope)
        opset = scope.opsets.get(domain, 1)
        schema = functions.schema_of(domain, node.op_type, opset)
        defaults = functions.default_attributes(schema)
        if converter := CONVERTERS.get((domain, node.op_type)):
            if schema and schema.since_version > NEWEST_OPSET:
                hint = f"Export the model with opset {NEWEST_OPSET} or lower."
                raise Unfit(f"tvmreg lacks its version {schema.since_version}", hint)
            inner = scope._replace(around=(place_of(node), *scope.around))
            given, usual = (
                {a.name: self._attribute(a, inner) for a in each}
                for each in (node.attribute, defaults)
            )
            results = converter.convert(inputs, given, usual, {"opset": opset, "wanted": wanted})
            is_few = all(isinstance(each, Value) and each.is_few for each in inputs if each)
            if node.op_type in folding.ARITHMETIC and is_few and results[0].array is None:  # type: ignore[union-attr]
                return folding.folded(node, inputs, opset) or results
            return results
        if functions.has_function(schema) and node.op_type not in _RANDOM:
            for name in sorted({each.name for each in node.attribute} - set(schema.attributes)):
                raise Unfit(f"ONNX gives it no attribute {show(name)}")
            if body := functions.function_of(schema, node, inputs, opset):
                return self._called(body, node, inputs, wanted, defaults, scope)
            raise Unfit("ONNX defines no function for these attributes and inputs")
        is_foldable = not domain and node.op_type in folding.ONLY_CONSTANT
        if is_foldable and (constants := folding.folded(node, inputs, opset)):
            return constants
        raise self._lack(node, scope)

    def _called(
        self,
        function: Any,
        node: Any,
        inputs: Sequence[Item],
        wanted: Sequence[bool],
        defaults: Iterable[Any],
        outer: GraphScope,
    ) -> list[Item]:
        if len(outer.around) > _DEEPEST:
            raise refusal("bad-model", f"the function {show(function.name)} calls itself")
        if len(inputs) > len(function.input) and any(
            each is not None for each in inputs[len(function.input) :]
        ):
            raise Unfit(f"its function has only {len(function.input)} inputs")
        items: dict[str, Any] = dict.fromkeys(function.input) | dict(
            zip(function.input, inputs, strict=False)
        )
        attributes = {each.name: each for each in (*defaults, *node.attribute)}
        opsets = {**outer.opsets, **opsets_of(function)}
        scope = GraphScope(ChainMap(items), opsets, attributes, (place_of(node), *outer.around))
        names = [
            name if is_wanted else ""
            for name, is_wanted in zip(function.output, wanted, strict=False)
        ]
        self._run(function.node, names, scope)
        return list(map(scope.item, names))

    def _attribute(self, attribute: Any, scope: GraphScope) -> Any:
        def plain(value: Any) -> Any:
            if isinstance(value, onnx.GraphProto):
                return partial(self.outputs, value, scope)
            if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
                return self._tensor(value)
            if isinstance(value, list):
                return list(map(plain, value))
            return value.decode(errors="replace") if isinstance(value, bytes) else value

        return plain(onnx.helper.get_attribute_value(attribute))

    def _tensor(self, tensor: Any) -> Value:
        if isinstance(tensor, onnx.TensorProto):
            return constant(files.array_of(tensor, self._path))
        values, places = (
            files.array_of(each, self._path) for each in (tensor.values, tensor.indices)
        )
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        dense.flat[places if places.ndim == 1 else np.ravel_multi_index(places.T, dense.shape)] = (
            values
        )
        return constant(dense)

    def _lack(self, node: Any, scope: GraphScope) -> ConfigError:
        """It names the others too, so that one new export is enough."""
        place = " in ".join((place_of(node), *scope.around))
        cause = (
            "it draws random numbers" if node.op_type in _RANDOM else "tvmreg lacks this operator"
        )
        others = sorted(
            {printable(each.op_type) for each in self.model.graph.node if self._lacks(each, scope)}
            - {node.op_type}
        )
        also = f"; tvmreg lacks {series(others, 'and')} too" if others else ""
        hint = f"Export the model without {'them' if others else 'it'}."
        return refusal("unsupported-operator", f"{place}: {cause}{also}", hint)

    def _lacks(self, node: Any, scope: GraphScope) -> bool:
        key = domain_of(node), node.op_type
        schema = functions.schema_of(*key, scope.opsets.get(key[0], 1))
        is_defined = functions.has_function(schema) or (*key, node.overload) in self._functions
        return node.op_type in _RANDOM or not (key in CONVERTERS or is_defined)


def _with_attributes(node: Any, given: Mapping[str, Any]) -> Any:
    """In a function, an attribute may stand for one of the node that calls it."""
    if not any(each.ref_attr_name for each in node.attribute):
        return node
    copy = onnx.NodeProto.FromString(node.SerializeToString())
    del copy.attribute[:]
    for each in node.attribute:
        if source := given.get(each.ref_attr_name) if each.ref_attr_name else each:
            copy.attribute.add().CopyFrom(source)
            copy.attribute[-1].name = each.name
    return copy


def _described(item: object) -> str:
    item = item() if callable(item) else item
    return "nothing" if item is None else "a sequence" if isinstance(item, list) else str(item)
