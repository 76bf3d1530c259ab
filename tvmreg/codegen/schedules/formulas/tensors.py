"""Tensors, and reading their elements."""

import itertools
from collections.abc import Callable, Sequence

from tvmreg.base.arrays import Array
from tvmreg.codegen.schedules.formulas.indices import (
    ONE,
    Axis,
    Division,
    Index,
    OpenSize,
    flattened,
    product,
)
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point, walk
from tvmreg.codegen.schedules.formulas.values import Number, keeping_marks, number

# Reshapes and transposes that do not cancel double a load's indices at each step.
LONGEST_LOAD = 120
_serials = itertools.count()


class Tensor:
    """It is given, or a constant with an `array`, or has a `formula` of its `axes`.

    In memory its axes come in the `order` given. `origins` name the kernels that its formula
    comes from.
    """

    def __init__(self, shape: Sequence[Index | int], dtype: str) -> None:
        self.shape, self.dtype = tuple(map(Index.of, shape)), dtype
        self.axes = tuple(map(Axis, self.shape))
        self.order = tuple(range(len(shape)))
        self.array: Array | None = None
        self.formula: Node | None = None
        self.origins: tuple[str, ...] = ()
        self._serial = next(_serials)

    def __repr__(self) -> str:
        return f"tensor{self._serial:012}"

    @property
    def size(self) -> Index:
        return product(self.shape)

    @property
    def stored_shape(self) -> list[Index]:
        return [self.shape[place] for place in self.order]

    @property
    def loops(self) -> list[Axis]:
        """Its axes in the order of memory, less those of one element."""
        return [self.axes[place] for place in self.order if self.shape[place] is not ONE]

    @property
    def value(self) -> Node:
        assert self.formula
        return self.formula

    @property
    def element(self) -> "Load":
        """At the point that its own axes give."""
        return load(self, [axis.index for axis in self.axes])

    def computed_at(self, indices: Sequence[Index]) -> Node:
        value = at_point(self.value, dict(zip(self.axes, indices, strict=True)))
        return keeping_marks(value, indices)

    def read(self, indices: Sequence[Index]) -> Node:
        """A view is read through, and a constant of one element is a number."""
        if self.array is not None and self.array.size == 1:
            return keeping_marks(number(self.array.item(), self.dtype), indices)
        return self.computed_at(indices) if self.is_view else load(self, indices)

    @property
    def is_view(self) -> bool:
        """Whether it only repeats a number, or moves another tensor's elements by a fixed rule."""
        if not isinstance(self.formula, Load):
            return isinstance(self.formula, Number)
        if self.formula.length > LONGEST_LOAD:
            return False
        return all(
            isinstance(n, Index | Axis | OpenSize | Division) for n in walk(*self.formula.args)
        )

    def __getitem__(self, offset: Index | int) -> "Cell":
        return Cell.make("Cell", self.dtype, (Index.of(offset),), self)


def constant(array: Array) -> Tensor:
    tensor = Tensor(array.shape, str(array.dtype))
    tensor.array = array
    return tensor


def computed(shape: Sequence[Index], dtype: str, formula: Callable[[list[Index]], Node]) -> Tensor:
    tensor = Tensor(shape, dtype)
    tensor.formula = formula([axis.index for axis in tensor.axes])
    return tensor


class Load(Node):
    """An element by its indices, wherever the layout puts it."""

    data: Tensor

    @property
    def indices(self) -> list[Index]:
        return list(map(Index.of, self.args))

    @property
    def is_inside(self) -> bool:
        """True only if it never reads outside the tensor."""
        return all(i.is_below(n) for i, n in zip(self.indices, self.data.shape, strict=True))

    @property
    def cell(self) -> "Cell":
        """The tensor's layout must be settled."""
        tensor, indices = self.data, self.indices
        offset = flattened([indices[place] for place in tensor.order], tensor.stored_shape)
        return tensor[offset.recombined]


class Cell(Node):
    """An element by its place in memory."""

    data: Tensor

    @property
    def offset(self) -> Index:
        return Index.of(self.args[0])


def load(tensor: Tensor, indices: Sequence[Index]) -> Load:
    return Load.make("Load", tensor.dtype, indices, tensor)


def loads_in(*values: Node) -> list[Load]:
    return [node for node in walk(*values) if isinstance(node, Load)]


def cells_in(*values: Node) -> list[Cell]:
    return [node for node in walk(*values) if isinstance(node, Cell)]
