"""Computing a tensor where it is read, so that it is never stored."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from tvmreg.codegen.schedules.formulas.indices import ONE, volume
from tvmreg.codegen.schedules.formulas.nodes import replaced, walk
from tvmreg.codegen.schedules.formulas.tensors import LONGEST_LOAD, Load, Tensor, loads_in
from tvmreg.codegen.schedules.formulas.values import Branch, cost_of, reduction_in

# Past this cost, a formula would run out of registers.
_MOST_FOR_A_FORMULA = 100


def fused(tensors: Sequence[Tensor], needed: Collection[Tensor]) -> list[Tensor]:
    """Those that must be stored, in order. The others are now part of their formulas."""
    readers: dict[Tensor, list[Tensor]] = defaultdict(list)
    stored = []
    for tensor in reversed(tensors):
        if tensor not in needed and not readers[tensor]:
            continue
        home = tensor
        if tensor not in needed and len(readers[tensor]) == 1:
            (reader,) = readers[tensor]
            loads = [each for each in loads_in(reader.value) if each.data is tensor]
            if len(loads) == 1 and _gains(reader, loads[0]):
                inline(tensor, reader)
                home = reader
        if home is tensor:
            stored.append(tensor)
        for each in loads_in(tensor.value):
            if home not in readers[each.data]:
                readers[each.data].append(home)
    return stored[::-1]


def inline(tensor: Tensor, reader: Tensor) -> None:
    loads = (each for each in loads_in(reader.value) if each.data is tensor)
    reader.formula = replaced(reader.value, {e: tensor.computed_at(e.indices) for e in loads})
    reader.origins = tuple(dict.fromkeys(tensor.origins + reader.origins))


def _gains(reader: Tensor, load: Load) -> bool:
    """Inlining is always right. It pays where no element is then computed twice."""
    value, tensor = reader.value, load.data
    if cost_of(value) + cost_of(tensor.value) > _MOST_FOR_A_FORMULA:
        return False
    if any(load in walk(node) for node in walk(value) if isinstance(node, Branch)):
        return False
    if any(load in walk(*other.args) for other in loads_in(value)):
        return False
    axes, total = [axis for axis in reader.axes if axis.extent is not ONE], reduction_in(value)
    if total and load in walk(total):
        axes += total.over
    if not load.axes >= set(axes) or not (tensor.size - volume(axes)).is_natural:
        return False
    if any(each.length > LONGEST_LOAD for each in loads_in(tensor.computed_at(load.indices))):
        return False
    if reduction_in(tensor.value):
        return not total and all(index.is_linear for index in load.indices)
    return True
