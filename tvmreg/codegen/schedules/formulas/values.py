"""The values that formulas are made of: numbers, arithmetic, conditions and reductions."""

from collections.abc import Sequence
from functools import partial, reduce

from tvmreg.codegen.schedules.formulas.indices import ZERO, Axis, Index
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point, walk

FLOAT, WITHIN = "float32", "Within"
# A function costs about as much as this many additions.
_COST_OF_A_FUNCTION = 20
_CHEAP_FUNCTIONS = ("fma", "fabs", "reinterpret", "floor", "ceil", "round", "nearbyint")


class Number(Node):
    """Its data is text, which tells 0.0 from -0.0 and makes NaN equal to itself."""

    @property
    def value(self) -> float | int:
        return float(self.data) if self.dtype == FLOAT else int(self.data)


def number(value: float | int, dtype: str = FLOAT) -> Number:
    return Number.make("Number", dtype, (), repr(float(value) if dtype == FLOAT else int(value)))


TRUE, FALSE = number(1, "bool"), number(0, "bool")


def binary(op: str, a: Node, b: Node) -> Node:
    return Node.make(op, a.dtype, (a, b))


def call(name: str, *args: Node, dtype: str = FLOAT) -> Node:
    """One of TVM's intrinsics."""
    return Node.make("Call", dtype, args, name)


def is_call(node: Node, *names: str) -> bool:
    return node.op == "Call" and node.data in names


def cast(value: Node, dtype: str) -> Node:
    return value if value.dtype == dtype else Node.make("Cast", dtype, (value,))


def within(index: Index, extent: Index) -> Index:
    """An index that comes from data, marked with the size of its axis, for a check."""
    return Index.of(Node.make(WITHIN, index.dtype, (index, extent)))


class Holds(Node):
    """The condition that an index is not negative."""

    @property
    def index(self) -> Index:
        return Index.of(self.args[0])

    def with_args(self, args: Sequence[Node]) -> Node:
        return holds(Index.of(args[0]))


def holds(index: Index) -> Node:
    if index.is_natural:
        return TRUE
    return FALSE if (index * -1 - 1).is_natural else Holds.make("Holds", "bool", (index,))


def hold_throughout(conditions: Sequence[Node], axes: Sequence[Axis]) -> Node:
    """A condition under which these hold at each point of the axes. FALSE if none is known."""
    tests = []
    for condition in conditions:
        for axis in axes:
            if isinstance(condition, Holds):
                stride = condition.index.stride(axis)
                if stride is None or stride.number is None:
                    return FALSE
                worst = ZERO if stride.number >= 0 else axis.extent - 1
                condition = at_point(condition, {axis: worst})
        if condition is FALSE:
            return FALSE
        if condition is not TRUE:
            tests.append(condition)
    return reduce(partial(binary, "And"), tests) if tests else TRUE


class Branch(Node):
    """A choice whose other side must not be computed, since it may read outside a tensor."""

    def with_args(self, args: Sequence[Node]) -> Node:
        return branch(*args)


def branch(condition: Node, yes: Node, no: Node) -> Node:
    if condition is TRUE or condition is FALSE or yes is no:
        return no if condition is FALSE else yes
    if condition.op == "And":  # Each part can then be settled by itself.
        return branch(condition.args[0], branch(condition.args[1], yes, no), no)
    return Branch.make("Branch", yes.dtype, (condition, yes, no))


def keeping_marks(value: Node, indices: Sequence[Index]) -> Node:
    """An index is checked even where the value at it does not depend on it."""
    for mark in walk(*indices, into=lambda node: node.op != WITHIN):
        if mark.op == WITHIN and mark not in walk(value):
            other = number(value is number(0, value.dtype), value.dtype)
            value = branch(holds(Index.of(mark)), value, other)
    return value


def conditions_in(value: Node) -> list[Holds]:
    """Those on indices that choose a branch, the outer ones first.

    One that a float goes into is left out. Tested apart, it might be rounded otherwise.
    """
    found = (node.args[0] for node in walk(value) if isinstance(node, Branch))
    plain = [c for c in found if isinstance(c, Holds) and all(n.dtype != FLOAT for n in walk(c))]
    return list(dict.fromkeys(reversed(plain)))


class Reduction(Node):
    """Combines a `term` at each point of the axes `over`, starting from `start`."""

    def __init__(self, op: str, dtype: str, args: tuple[Node, ...], data: tuple[Axis, ...]) -> None:
        super().__init__(op, dtype, args, data)
        self.term, self.start = args
        self.over, self.combine = data, op.removeprefix("Reduce")
        self.axes -= set(data)


def reduction(combine: str, term: Node, start: Node, over: Sequence[Axis]) -> Node:
    """`combine` is Add, Mul, Max or Min. Combining `start` a second time must change nothing."""
    if not over:
        return term if combine in ("Add", "Mul") else binary(combine, start, term)
    return Reduction.make(f"Reduce{combine}", term.dtype, (term, start), tuple(over))


def reduction_in(value: Node) -> Reduction | None:
    """A formula has at most one."""
    return next((node for node in walk(value) if isinstance(node, Reduction)), None)


def cost_of(value: Node) -> int:
    """About how many instructions it takes."""
    nodes = walk(value, into=lambda node: not isinstance(node, Index))
    return sum(
        _COST_OF_A_FUNCTION if node.op == "Call" and node.data not in _CHEAP_FUNCTIONS else 1
        for node in nodes
        if not isinstance(node, Index | Number)
    )
