"""Padding on the fly, in the kernels that can do it, in place of a padded copy."""

from collections.abc import Collection, Sequence

from tvmreg.codegen.schedules.formulas.tensors import Load, Tensor, loads_in
from tvmreg.codegen.schedules.formulas.values import Branch, Holds, Number, reduction_in
from tvmreg.codegen.schedules.graph.fusing import inline
from tvmreg.codegen.schedules.graph.products import product_in


def is_padding(tensor: Tensor) -> bool:
    """Whether it is another tensor with a border of one number, but none on its last axis."""
    value, last = tensor.value, tensor.loops[-1:]
    while isinstance(value, Branch):
        condition, value, border = value.args
        if not isinstance(condition, Holds) or not isinstance(border, Number):
            return False
        if not condition.axes.isdisjoint(last):
            return False
    return value is not tensor.value and isinstance(value, Load)


def without_padded_copies(
    tensors: Sequence[Tensor], needed: Collection[Tensor], transforming: Collection[Tensor]
) -> list[Tensor]:
    """Pooling and depthwise convolutions pad as they go. So do those that are `transforming`.

    Such a product keeps its load of the padded tensor, which is then not stored.
    """
    readers: dict[Tensor, list[Tensor]] = {tensor: [] for tensor in tensors}
    for tensor in tensors:
        for source in dict.fromkeys(each.data for each in loads_in(tensor.value)):
            readers.get(source, []).append(tensor)
    kept = []
    for tensor in tensors:
        others = [reader for reader in readers[tensor] if reader not in transforming]
        if tensor in needed or not is_padding(tensor) or not all(map(_is_window, others)):
            kept.append(tensor)
            continue
        for reader in others:
            inline(tensor, reader)
    return kept


def _is_window(tensor: Tensor) -> bool:
    return reduction_in(tensor.value) is not None and product_in(tensor) is None
