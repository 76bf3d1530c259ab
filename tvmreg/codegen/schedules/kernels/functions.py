"""Choosing the rule for each stored tensor, and making PrimFuncs of what the rules write."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.choices import Writing
from tvmreg.codegen.schedules.formulas.indices import INT, ZERO, Index, volume
from tvmreg.codegen.schedules.formulas.nodes import Node
from tvmreg.codegen.schedules.formulas.tensors import Tensor, cells_in
from tvmreg.codegen.schedules.formulas.values import cost_of
from tvmreg.codegen.schedules.graph.folding import with_folded_norms
from tvmreg.codegen.schedules.graph.fusing import fused
from tvmreg.codegen.schedules.graph.layouts import choose_layouts
from tvmreg.codegen.schedules.graph.padding import without_padded_copies
from tvmreg.codegen.schedules.graph.products import product_in
from tvmreg.codegen.schedules.graph.rows import RowGroup, grouped
from tvmreg.codegen.schedules.kernels import (
    elementwise,
    loops,
    nests,
    products,
    reductions,
    winograd,
)
from tvmreg.codegen.schedules.kernels.nests import Nest
from tvmreg.codegen.schedules.kernels.writer import Writer
from tvmreg.codegen.schedules.vector_unit import VectorUnit
from tvmreg.codegen.support import LAYOUT

tirx, s_tir = load_tvm().tirx, load_tvm().s_tir


class StoragePlan:
    """Which tensors are stored, and how. The `needed` ones are read by other code."""

    def __init__(
        self, tensors: Sequence[Tensor], needed: Collection[Tensor], unit: VectorUnit
    ) -> None:
        stored = fused(tensors, needed)
        for tensor in stored:
            tensor.formula = with_folded_norms(tensor.value)
        choose_layouts(stored, needed)
        found = ((tensor, winograd.convolution_in(tensor, unit)) for tensor in stored)
        self._convolutions = {tensor: convolution for tensor, convolution in found if convolution}
        kept = without_padded_copies(stored, needed, self._convolutions)
        self._unstored = set(stored) - set(kept)
        self.groups = grouped(kept, needed)

    def write(self, writer: Writer, group: RowGroup) -> None:
        output = group.output
        if convolution := self._convolutions.get(output):
            is_stored = convolution.image.data not in self._unstored
            sides = [*winograd.SIDES, *[0] * is_stored]
            if side := writer.pick("winograd", convolution.side, sides):
                winograd.write(writer, output, convolution._replace(side=side), is_stored)
                return
        if group.steps:
            _write_rows(writer, group)
        elif product := product_in(output):
            left, right = (nests.in_memory(side) for side in product[:2])
            products.write(writer, nests.nest_of(output, output.loops), left, right)
        else:
            _write_nest(writer, nests.nest_of(output, output.loops))


def operations_of(group: RowGroup) -> Index:
    each_row = sum((nests.nest_of(step, step.loops).operations for step in group.steps), ZERO)
    own = nests.nest_of(group.output, group.output.loops).operations
    return own + each_row * volume(group.shared)


def flops_of(group: RowGroup) -> Index:
    """Of the plain formulas, whatever a method such as Winograd's saves."""

    def count(value: Node) -> int:
        return max(cost_of(value) - len(cells_in(value)), 0)

    def of(tensor: Tensor) -> Index:
        nest = nests.nest_of(tensor, tensor.loops)
        terms = volume(nest.over) * (count(nest.term) + 1) if nest.over else ZERO
        return volume(nest.axes) * (terms + max(count(nest.value) - bool(nest.over), 0))

    return of(group.output) + sum(map(of, group.steps), ZERO) * volume(group.shared)


def _write_nest(writer: Writer, nest: Nest) -> None:
    (reductions if nest.over else elementwise).write(writer, nests.without_divisions(nest))


def _write_rows(writer: Writer, group: RowGroup) -> None:
    for point in loops.shared_points(writer, group.shared, operations_of(group)):
        with writer.on_one_thread():
            for tensor in (*group.steps, group.output):
                if tensor is not group.output:
                    writer.allocate(tensor)
                nest = nests.nest_of(tensor, [a for a in tensor.loops if a not in group.shared])
                _write_nest(writer, nest.at(point))


def kernel_of(writer: Writer, output: Tensor) -> Writing:
    """The model has checked the open sizes, so a parameter takes any."""
    inputs = [t for t in writer.buffers if t not in writer.own and t is not output]

    def parameter(tensor: Tensor) -> Any:
        sizes = (size.number for size in tensor.stored_shape)
        shape = [tirx.Var("any", INT) if n is None else tirx.IntImm(INT, n) for n in sizes]
        return tirx.decl_buffer(shape, tensor.dtype, "tensor", layout=None)

    buffers = {tensor: parameter(tensor) for tensor in (*inputs, output)}
    *given, result = buffers.values()
    function = tirx.PrimFunc([*given, *writer.sizes.values(), result], body_over(writer, buffers))
    offers = writer.chooser.offers
    return Writing(marked(function, output.order), inputs, list(writer.sizes), offers)


def body_over(writer: Writer, parameters: Mapping[Tensor, Any]) -> Any:
    flat = [
        tirx.DeclBuffer(writer.buffers[tensor], data=parameter.data)
        for tensor, parameter in parameters.items()
        if tensor in writer.buffers
    ]
    # TVM's search for reshapes takes only kernels that have a root block.
    root = s_tir.SBlock([], [], [], "root", tirx.SeqStmt([*flat, writer.body()]))
    return s_tir.SBlockRealize([], True, root)


def marked(function: Any, order: Sequence[int]) -> Any:
    return function.with_attr(
        {"tirx.noalias": True, "tirx.is_scheduled": True, LAYOUT: list(order)}
    )
