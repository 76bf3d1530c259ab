"""Rewriting the body of a kernel that programs call, which keeps its name and its parameters."""

from typing import Any

from tvmreg.codegen.choices import Picks, Writing
from tvmreg.codegen.schedules.formulas.indices import ZERO, Index
from tvmreg.codegen.schedules.formulas.tensors import Tensor
from tvmreg.codegen.schedules.graph import layouts
from tvmreg.codegen.schedules.graph.reading import (
    ExpressionReader,
    KernelReader,
    NotCovered,
    dtype_of,
    extents_in,
    is_dense,
    written_by,
)
from tvmreg.codegen.schedules.graph.rows import RowGroup
from tvmreg.codegen.schedules.kernels import functions
from tvmreg.codegen.schedules.kernels.choosing import chosen
from tvmreg.codegen.schedules.kernels.writer import Writer
from tvmreg.codegen.schedules.vector_unit import VectorUnit


def rewritten(function: Any, unit: VectorUnit) -> Any:
    """Raises NotCovered. A caller may pass one tensor twice, unless the kernel forbids that."""
    if not dict(function.attrs).get("tirx.noalias"):
        raise NotCovered
    reader, written = ExpressionReader(extents_in(function.params)), written_by(function)
    inputs: list[Tensor | Index] = []
    outputs: list[Tensor] = []
    parameters: dict[Tensor, Any] = {}
    for parameter in function.params:
        if not is_dense(parameter):
            inputs.append(reader.index(parameter))
            continue
        tensor = Tensor(reader.shape(parameter.ty.shape), dtype_of(parameter))
        parameters[tensor] = parameter
        (outputs if parameter in written else inputs).append(tensor)
    found: list[Tensor] = []
    KernelReader(function, found.append).read(inputs, outputs)
    plan = functions.StoragePlan(found, outputs, unit)

    def write(picks: Picks) -> Writing:
        writer, given = Writer(unit, picks), dict(parameters)
        writer.sizes = {size: size.variable for size in reader.sizes}
        for group in plan.groups:
            tensor = group.output
            is_in_place = tensor in outputs and layouts.is_plain(tensor)
            if not is_in_place:
                writer.allocate(tensor)
            plan.write(writer, group)
            if tensor in outputs and not is_in_place:
                copy = layouts.plain_copy(tensor)
                given[copy] = given.pop(tensor)
                plan.write(writer, RowGroup(copy, [], []))
        made = functions.marked(function.with_body(functions.body_over(writer, given)), ())
        return Writing(made, [], [], writer.chooser.offers, written_numbers)

    written_numbers = [n for n, parameter in enumerate(function.params) if parameter in written]
    return chosen(write, lambda: sum(map(functions.flops_of, plan.groups), ZERO)).function
