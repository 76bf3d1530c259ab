"""Rewriting the body of a kernel that programs call, which keeps its name and its parameters."""

from typing import Any

from tvmreg.codegen.schedules.formulas.indices import Index
from tvmreg.codegen.schedules.formulas.tensors import Tensor
from tvmreg.codegen.schedules.graph import layouts
from tvmreg.codegen.schedules.graph.reading import (
    KernelReader,
    NotCovered,
    Reader,
    dtype_of,
    extents_in,
    is_dense,
    written_by,
)
from tvmreg.codegen.schedules.graph.rows import Group
from tvmreg.codegen.schedules.kernels import functions
from tvmreg.codegen.schedules.kernels.writer import Writer
from tvmreg.codegen.schedules.vector_unit import VectorUnit


def rewritten(function: Any, unit: VectorUnit) -> Any:
    """Raises NotCovered. A caller may pass one tensor twice, unless the kernel forbids that."""
    if not dict(function.attrs).get("tirx.noalias"):
        raise NotCovered
    reader, written = Reader(extents_in(function.params)), written_by(function)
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
    plan = functions.Plan(found, outputs, unit)
    writer = Writer(unit)
    writer.sizes = {size: size.variable for size in reader.sizes}
    for group in plan.groups:
        tensor = group.output
        is_in_place = tensor in outputs and layouts.is_plain(tensor)
        if not is_in_place:
            writer.allocate(tensor)
        plan.write(writer, group)
        if tensor in outputs and not is_in_place:
            copy = layouts.plain_copy(tensor)
            parameters[copy] = parameters.pop(tensor)
            plan.write(writer, Group(copy, [], []))
    return functions.marked(function.with_body(functions.body_over(writer, parameters)), ())
