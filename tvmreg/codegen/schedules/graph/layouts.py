"""Choosing the order of each stored tensor's axes in memory.

A product writes its columns last, so convolutions give channels last. Any other tensor follows
the one that it reads most of.
"""

from collections.abc import Collection, Sequence

from tvmreg.codegen.schedules.formulas.indices import ONE, Axis, Division, OpenSize, product
from tvmreg.codegen.schedules.formulas.tensors import Load, Tensor, computed, load, loads_in
from tvmreg.codegen.schedules.formulas.values import reduction_in
from tvmreg.codegen.schedules.graph.products import product_in


def choose_layouts(tensors: Sequence[Tensor], plain: Collection[Tensor]) -> None:
    """Those in `plain` are wanted in the model's layout. A costly one may need a copy for that."""
    for tensor in tensors:
        if tensor in plain and not reduction_in(tensor.value) and not _gathers(tensor):
            continue
        if found := product_in(tensor):
            axes = sorted(tensor.axes, key=lambda axis: axis in found.columns)
        else:
            axes = _following_its_input(tensor)
        # An axis of one element keeps its place.
        moving = iter(tensor.axes.index(axis) for axis in axes if axis.extent is not ONE)
        tensor.order = tuple(i if n is ONE else next(moving) for i, n in enumerate(tensor.shape))


def _gathers(tensor: Tensor) -> bool:
    """Whether it works out where to read, as a resize does."""
    return any(
        not isinstance(f, Axis | OpenSize | Division)
        for e in loads_in(tensor.value)
        for i in e.indices
        for f in i.args
    )


def _following_its_input(tensor: Tensor) -> list[Axis]:
    axes = [axis for axis in tensor.axes if axis.extent is not ONE]
    whole = [each for each in loads_in(tensor.value) if each.axes >= set(axes)]
    if not whole:
        return axes
    # Among equals, a computed tensor has the layout that suits the kernels around it.
    main = max(whole, key=lambda each: (each.data.size.usual, each.data.formula is not None))
    return sorted(axes, key=lambda axis: -_step(main, axis))


def _step(element: Load, axis: Axis) -> int:
    """About how far apart in memory two neighbours along the axis are."""
    tensor, steps = element.data, []
    for depth, place in enumerate(tensor.order):
        if axis in (index := element.indices[place]).axes:
            stride = index.stride(axis) or ONE
            steps.append(abs(stride.usual) * product(tensor.stored_shape[depth + 1 :]).usual)
    return min(steps)


def is_plain(tensor: Tensor) -> bool:
    return tensor.order == tuple(range(len(tensor.shape)))


def plain_copy(tensor: Tensor) -> Tensor:
    copy = computed(tensor.shape, tensor.dtype, lambda indices: load(tensor, indices))
    copy.origins = ("copy",)
    return copy
