"""Values as expressions of TIR. A value that depends on a lane becomes a vector."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.schedules.formulas.indices import INT, ZERO, Axis, Division, Index, OpenSize
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point
from tvmreg.codegen.schedules.formulas.tensors import Cell, Tensor
from tvmreg.codegen.schedules.formulas.values import FLOAT, WITHIN, Branch, Holds, Number

tirx = load_tvm().tirx

# TVM has these only for single values.
_INTEGER_DIVISIONS = ("Div", "Mod", "FloorDiv", "FloorMod")
_VECTOR_FUNCTIONS = ("fma", "reinterpret", "fabs", "sqrt", "floor", "ceil", "trunc", "nearbyint")


class _Lane(Axis):
    """The place within a vector."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.rank = f"lane{width}"


@cache
def lanes(width: int) -> Index:
    """Added to an index, it makes a vector of that many neighbours."""
    return _Lane(width).index


def _lane_of(node: Node) -> _Lane | None:
    return next((axis for axis in node.axes if isinstance(axis, _Lane)), None)


def width_of(node: Node) -> int:
    lane = _lane_of(node)
    return lane.extent.usual if lane else 1


def index_as_tir(index: Index, value_of: Callable[[Node], Any]) -> Any:
    terms = []
    for factors, times in index.data:
        number = [] if times == 1 and factors else [tirx.IntImm(INT, times)]
        terms.append(reduce(tirx.Mul, [*map(value_of, factors), *number]))
    return reduce(tirx.Add, terms) if terms else tirx.IntImm(INT, 0)


def size_as_tir(node: Node, variable_of: Callable[[OpenSize], Any]) -> Any:
    if isinstance(node, OpenSize):
        return variable_of(node)
    if isinstance(node, Index):
        return index_as_tir(node, lambda factor: size_as_tir(factor, variable_of))
    if isinstance(node, Number):
        return _literal(node)
    args = [size_as_tir(each, variable_of) for each in node.args]
    if isinstance(node, Holds):
        return args[0] >= 0
    if node.op in ("Add", "Sub", "Mul", "FloorDiv", "FloorMod"):  # As the model's own shapes are.
        return getattr(tirx, node.op)(*args)
    return (
        tirx.if_then_else(*args) if isinstance(node, Branch) else _applied(node, args, node.dtype)
    )


class Expressions:
    """A load gets a variable in `statements`, and each value is `known` until its scope ends.

    `buffers` are flat. Those of the tensors in `own` are scratch, and may be written again.
    """

    def __init__(self) -> None:
        self.statements: list[Any] = []
        self.known: ChainMap[Node, Any] = ChainMap()
        self.buffers: dict[Tensor, Any] = {}
        self.sizes: dict[OpenSize, Any] = {}
        self.own: set[Tensor] = set()
        # Within a branch, nothing may be loaded ahead.
        self._is_lazy = False
        self._scratch_read: dict[Node, frozenset[Tensor]] = {}

    @contextmanager
    def scope(self) -> Iterator[list[Any]]:
        outer, known = self.statements, self.known
        self.statements, self.known = [], known.new_child()
        yield self.statements
        self.statements, self.known = outer, known

    def forget(self, tensor: Tensor) -> None:
        for table in self.known.maps:
            for node in [n for n in table if tensor in self._scratch_read.get(n, ())]:
                del table[node]

    def buffer(self, tensor: Tensor) -> Any:
        if tensor not in self.buffers:
            shape = [size_as_tir(tensor.size, self.value)]
            self.buffers[tensor] = tirx.decl_buffer(shape, tensor.dtype, "flat", layout=None)
        return self.buffers[tensor]

    def wide(self, node: Node, width: int) -> Any:
        value = self.value(node)
        return value if width_of(node) == width else tirx.Broadcast(value, width)

    def value(self, node: Node) -> Any:
        if isinstance(node, OpenSize):
            return self.sizes.setdefault(node, tirx.Var("size", INT))
        # Within a loop, what scratch memory held before it is out of date.
        known = self.known.maps[0] if self._scratch_read.get(node) else self.known
        if node not in known:
            value = self._new(node)
            # TVM's analyzer fails on a variable that holds a vector of any other type.
            can_bind = not self._is_lazy and (node.dtype == FLOAT or width_of(node) == 1)
            if isinstance(node, Cell) and can_bind:
                variable = tirx.Var("v", value.ty)
                self.statements.append(tirx.Bind(variable, value))
                value = variable
            self.known[node] = value
            read = [self._scratch_read.get(each, frozenset()) for each in node.args]
            own = {node.data} & self.own if isinstance(node, Cell) else set()
            self._scratch_read[node] = frozenset(own).union(*read)
        return self.known[node]

    def _new(self, node: Node) -> Any:
        width = width_of(node)
        if isinstance(node, Number):
            return _literal(node)
        if isinstance(node, Index):
            return self._index(node)
        if isinstance(node, Cell):
            return self._load(node)
        if isinstance(node, Holds):
            return tirx.GE(self.value(node.index), self.wide(ZERO, width))
        if isinstance(node, Branch):
            return self._branch(node)
        if (lane := _lane_of(node)) and not has_vector_form(node):
            return self._by_lane(node, lane)
        dtype = node.dtype if width == 1 else f"{node.dtype}x{width}"
        return _applied(node, [self.wide(each, width) for each in node.args], dtype)

    def _load(self, cell: Cell) -> Any:
        lane, width = _lane_of(cell), width_of(cell)
        if lane is None or cell.offset.stride(lane) is not Index.of(2):
            return tirx.BufferLoad(self.buffer(cell.data), [self.value(cell.offset)])
        # Every other element of two vectors, which overlap so that nothing is read past the last.
        start = at_point(cell.offset, {lane: ZERO}) + lane.index
        halves = [self.value(cell.data[start + shift]) for shift in (0, width - 1)]
        return tirx.Shuffle(halves, [i + (i >= width) for i in range(0, 2 * width, 2)])

    def _index(self, index: Index) -> Any:
        lane = _lane_of(index)
        if lane is None:
            return index_as_tir(index, self.value)
        if (stride := index.stride(lane)) is None:
            return self._by_lane(index, lane)
        start = at_point(index, {lane: ZERO})
        return tirx.Ramp(self.value(start), self.value(stride), width_of(index))

    def _by_lane(self, node: Node, lane: Axis) -> Any:
        places = map(Index.of, range(lane.extent.usual))
        values = [self.value(at_point(node, {lane: place})) for place in places]
        return tirx.Shuffle(values, list(range(len(values))))

    def _branch(self, node: Branch) -> Any:
        if lane := _lane_of(node.args[0]):
            return self._by_lane(node, lane)
        condition = self.value(node.args[0])
        was_lazy, self._is_lazy = self._is_lazy, True
        with self.scope():
            sides = [self.wide(side, width_of(node)) for side in node.args[1:]]
        self._is_lazy = was_lazy
        return tirx.if_then_else(condition, *sides)


def _literal(number: Number) -> Any:
    if number.dtype == FLOAT:
        return tirx.FloatImm(FLOAT, number.value)
    return tirx.const(bool(number.value) if number.dtype == "bool" else number.value, number.dtype)


@cache
def _operators() -> dict[str, str]:
    """The full name of each intrinsic."""
    names = (name.partition(".") for name in load_tvm().ir.Op.list_op_names())
    return {name: f"{space}.{name}" for space, _, name in names if space in ("tirx", "prim")}


def has_vector_form(node: Node) -> bool:
    if node.op == "Call":
        return node.data in _VECTOR_FUNCTIONS
    return node.op not in (*_INTEGER_DIVISIONS, WITHIN) or (node.op, node.dtype) == ("Div", FLOAT)


def _divided(node: Division, dividend: Any, divisor: Any) -> Any:
    if node.divisor.number is None:  # TVM may move it out of a loop that an empty tensor skips.
        divisor = tirx.Max(divisor, tirx.IntImm(INT, 1))
    if node.dividend.is_natural:  # This needs no test of the sign.
        return (tirx.Div if node.op == "FloorDiv" else tirx.Mod)(dividend, divisor)
    return getattr(tirx, node.op)(dividend, divisor)


def _applied(node: Node, args: list[Any], dtype: str) -> Any:
    if node.op == "Cast":
        return tirx.Cast(dtype, *args)
    if node.op == WITHIN:  # Any lowering simplifies this away, and input_checks.py finds it before.
        return tirx.Select(tirx.const(True), *args)
    if node.op == "Call":
        return tirx.call_intrin(dtype, _operators()[node.data], *args)
    if isinstance(node, Division):
        return _divided(node, *args)
    return getattr(tirx, node.op)(*args)
