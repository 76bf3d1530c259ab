"""Reading one of TVM's plain kernels as formulas."""

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from tvmreg.codegen.schedules.formulas import values
from tvmreg.codegen.schedules.formulas.indices import INT, ONE, ZERO, Axis, Index, OpenSize
from tvmreg.codegen.schedules.formulas.nodes import Node, at_point, walk
from tvmreg.codegen.schedules.formulas.tensors import Load, Tensor, load, loads_in
from tvmreg.codegen.schedules.formulas.values import FLOAT, Number, Reduction, holds, number

DTYPES = {FLOAT, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}

_INDEX_OPS: dict[str, Callable[[Index, Index], Index]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
}
# Each as what must not be negative.
_COMPARISONS: dict[str, Callable[[Index, Index], Index]] = {
    "LT": lambda a, b: b - a - 1,
    "LE": lambda a, b: b - a,
    "GT": lambda a, b: a - b - 1,
    "GE": lambda a, b: a - b,
}
_DIVISIONS = ("Div", "Mod", "FloorDiv", "FloorMod")
_BITWISE = ("LShift", "RShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
_BINARY = {
    *_INDEX_OPS,
    *_COMPARISONS,
    *_DIVISIONS,
    *_BITWISE,
    "Min",
    "Max",
    "EQ",
    "NE",
    "And",
    "Or",
}
_FUNCTIONS = (
    "exp exp2 exp10 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh "
    "atanh atan2 erf sigmoid sqrt rsqrt pow fabs floor ceil round nearbyint trunc fmod isnan "
    "reinterpret"
)
# A deeper expression, as of a concat of so many tensors, would overflow Python's stack.
_DEEPEST = 80
_SPATIAL, _REDUCING = 0, 2


class NotCovered(Exception):
    """The rules leave this kernel as it is."""


def sort_of(node: Any) -> str:
    return type(node).__name__


def dtype_of(node: Any) -> str:
    dtype = str(getattr(node.ty, "dtype", ""))
    if dtype not in DTYPES:
        raise NotCovered
    return dtype


def extents_in(variables: Iterable[Any]) -> set[Any]:
    """The open sizes that are a whole dimension of one of these tensors or buffers."""
    shapes = (getattr(variable.ty, "shape", None) for variable in variables)
    sizes = (getattr(shape, "values", shape) for shape in shapes if sort_of(shape) != "Var")
    return {size for each in sizes for size in each or () if sort_of(size) == "Var"}


class ExpressionReader:
    """Reads expressions. A variable that it has not met is an open size.

    Those in `extents` are known to be the size of some tensor.
    """

    def __init__(self, extents: Collection[Any] = ()) -> None:
        self._extents, self._depth = extents, 0
        self.sizes: list[OpenSize] = []
        self.variables: dict[Any, Node] = {}
        self.tensors: dict[Any, Tensor] = {}

    def shape(self, sizes: Sequence[Any]) -> list[Index]:
        shape = [self.index(size) for size in sizes]
        if any(size.number is not None and size.number < 1 for size in shape):
            raise NotCovered
        return shape

    def index(self, expression: Any) -> Index:
        value = self.value(expression)
        return _as_index(value) or Index.of(values.cast(value, INT))

    def value(self, expression: Any) -> Node:
        self._depth += 1
        try:
            if self._depth > _DEEPEST:
                raise NotCovered
            return self._value(expression)
        finally:
            self._depth -= 1

    def _value(self, expression: Any) -> Node:
        sort, dtype = sort_of(expression), dtype_of(expression)
        if sort in ("IntImm", "FloatImm"):
            return number(expression.value, dtype)
        if sort == "Var":
            return self.variable(expression)
        if sort == "TensorLoad" and expression.source in self.tensors:
            tensor, indices = self.tensors[expression.source], map(self.index, expression.indices)
            return tensor.read(list(map(_marked, indices, tensor.shape)))
        if sort in _BINARY:
            return _binary(sort, dtype, self.value(expression.a), self.value(expression.b))
        if sort in ("Not", "BitwiseNot"):
            return Node.make(sort, dtype, (self.value(expression.a),))
        if sort == "Cast":
            return values.cast(self.value(expression.value), dtype)
        if sort == "Select":
            sides = expression.condition, expression.true_value, expression.false_value
            return _choice(*map(self.value, sides))
        if sort == "Let":
            self.variables[expression.var] = self.value(expression.value)
            return self.value(expression.body)
        if sort == "Call" and sort_of(expression.op) == "Op":
            name, args = expression.op.name.rpartition(".")[2], expression.args
            if name == "if_then_else":
                return _choice(*map(self.value, args))
            if name in _FUNCTIONS.split():
                return values.call(name, *map(self.value, args), dtype=dtype)
        raise NotCovered

    def variable(self, variable: Any) -> Node:
        if variable not in self.variables:
            if dtype_of(variable) not in ("int32", INT):
                raise NotCovered
            self.sizes.append(OpenSize(variable, variable in self._extents))
            self.variables[variable] = values.cast(Index.of(self.sizes[-1]), dtype_of(variable))
        return self.variables[variable]


def _marked(index: Index, extent: Index) -> Index:
    is_data = any(each.data.array is None for each in loads_in(index))
    return values.within(index, extent) if is_data else index


def _as_index(value: Node) -> Index | None:
    """Loop variables of 32 bits are indices too."""
    if isinstance(value, Number) and value.dtype in ("int32", INT):
        return Index.of(int(value.value))
    if value.op == "Cast" and value.dtype in ("int32", INT):
        inner = _as_index(value.args[0])
        ends = inner.bounds or () if inner and value.dtype == "int32" else ()
        return None if any(abs(end.number or 0) >= 2**31 for end in ends) else inner
    return value if isinstance(value, Index) else None


def _binary(op: str, dtype: str, a: Node, b: Node) -> Node:
    first, second = _as_index(a), _as_index(b)
    if isinstance(a, Number) and isinstance(b, Number):  # They are data, and may overflow.
        return Node.make(op, dtype, (a, b))
    if first and second and op in _COMPARISONS:
        return holds(_COMPARISONS[op](first, second))
    if first and second and op in _INDEX_OPS:
        is_positive = second.is_natural and second is not ZERO and not second.axes
        if op not in _DIVISIONS or is_positive:
            return values.cast(_INDEX_OPS[op](first, second), dtype)
    return Node.make(op, dtype, (a, b))


def _choice(condition: Node, yes: Node, no: Node) -> Node:
    """Both sides are computed where that is safe, since a vector can then choose by lane."""
    on_indices = all(n.op in ("And", "Holds") for n in walk(condition, into=_is_conjunction))
    is_risky = any(
        not node.is_inside if isinstance(node, Load) else _may_trap(node)
        for node in walk(yes, no, into=lambda node: not isinstance(node, Index))
    )
    if is_risky or on_indices or isinstance(condition, Number):
        return values.branch(condition, yes, no)
    return Node.make("Select", yes.dtype, (condition, yes, no))


def _is_conjunction(node: Node) -> bool:
    return node.op == "And"


def _may_trap(node: Node) -> bool:
    if isinstance(node, Index):
        return bool(loads_in(node)) or any(n.op in _DIVISIONS for n in walk(node))
    return node.op in _DIVISIONS and node.dtype != FLOAT


class KernelReader(ExpressionReader):
    """`finish` gets each tensor once it has its formula, and may simplify it."""

    def __init__(self, function: Any, finish: Callable[[Tensor], None]) -> None:
        super().__init__()
        self._function, self._finish = function, finish
        # The buffers that are still to be written.
        self._unwritten: dict[Any, Tensor] = {}

    def variable(self, variable: Any) -> Node:
        if variable not in self.variables:
            raise NotCovered
        return self.variables[variable]

    def read(self, inputs: Sequence[Tensor | Index], outputs: Sequence[Tensor]) -> None:
        """The kernel must take them in this order, and write the outputs and no input."""
        arguments = [*inputs, *outputs]
        if len(self._function.params) != len(arguments):
            raise NotCovered
        pairs = list(zip(self._function.params, arguments, strict=True))
        equal: list[tuple[Any, Index]] = []
        for parameter, argument in pairs:
            if isinstance(argument, Index):
                equal.append((parameter, argument))
            elif is_dense(parameter) and len(parameter.ty.shape) == len(argument.shape):
                equal += zip(parameter.ty.shape, argument.shape, strict=True)
            else:
                raise NotCovered
        for expression, index in equal:
            if sort_of(expression) == "Var":
                self.variables.setdefault(expression, values.cast(index, dtype_of(expression)))
        if any(self.index(expression) is not index for expression, index in equal):
            raise NotCovered
        for parameter, argument in pairs:
            if isinstance(argument, Tensor):
                if argument.dtype != dtype_of(parameter):
                    raise NotCovered
                (self._unwritten if argument in outputs else self.tensors)[parameter] = argument
        for nest in self._nests():
            self._read_nest(nest)
        if any(tensor in outputs for tensor in self._unwritten.values()):
            raise NotCovered

    def _nests(self) -> list[Any]:
        root = _root_of(self._function)
        for buffer in root.alloc_buffers:
            if not is_dense(buffer):
                raise NotCovered
            self._unwritten[buffer] = Tensor(self.shape(buffer.ty.shape), dtype_of(buffer))
        return _statements(root.body)

    def _read_nest(self, nest: Any) -> None:
        loops, realized = _loops_around(nest)
        block = realized.block
        axes = {each.var: Axis(self.shape([each.dom.extent])[0]) for each in block.iter_vars}
        counters = [(loop.loop_var, self.index(loop.extent)) for loop in loops]
        bound = zip(realized.iter_values, axes.values(), strict=True)
        taken = [(value, axis.extent) for value, axis in bound if axis.extent is not ONE]
        counters = [counter for counter in counters if counter[1] is not ONE]
        if len(taken) != len(counters) or not all(
            a.same_as(b) and n is m for (a, n), (b, m) in zip(taken, counters, strict=True)
        ):
            raise NotCovered
        kinds: dict[int, list[Axis]] = {_SPATIAL: [], _REDUCING: []}
        for each in block.iter_vars:
            if each.iter_type not in kinds or self.index(each.dom.min) is not ZERO:
                raise NotCovered
            self.variables[each.var] = values.cast(axes[each.var].index, dtype_of(each.var))
            if axes[each.var].extent is not ONE:
                kinds[each.iter_type].append(axes[each.var])
        self._read_block(block, kinds[_SPATIAL], kinds[_REDUCING])

    def _read_block(self, block: Any, spatial: list[Axis], over: list[Axis]) -> None:
        statements = _statements(block.body)
        stores = [each for each in statements if sort_of(each) == "BufferStore"]
        inits = [] if block.init is None else _statements(block.init)
        if any(sort_of(each) != "BufferStore" for each in inits) or (over and not inits):
            raise NotCovered
        outputs = [self._start_writing(store.buffer) for store in stores]
        for statement in statements:
            if sort_of(statement) == "Bind":
                self.variables[statement.var] = self.value(statement.value)
            elif sort_of(statement) != "BufferStore":
                raise NotCovered
        formulas = []
        for store, tensor in zip(stores, outputs, strict=True):
            own, value = load(tensor, list(map(self.index, store.indices))), self.value(store.value)
            if inits:
                value = self._reduction(own, value, over, [i for i in inits if _same(i, store)])
            if any(each.data in outputs for each in loads_in(value)):
                raise NotCovered
            formulas.append(at_point(value, _own_axes(own, spatial)))
        for tensor, formula in zip(outputs, formulas, strict=True):
            tensor.formula = formula
            self._finish(tensor)

    def _start_writing(self, buffer: Any) -> Tensor:
        if buffer not in self._unwritten:
            raise NotCovered
        self.tensors[buffer] = self._unwritten.pop(buffer)
        return self.tensors[buffer]

    def _reduction(self, own: Load, step: Node, over: list[Axis], inits: list[Any]) -> Node:
        if len(inits) != 1 or list(map(self.index, inits[0].indices)) != own.indices:
            raise NotCovered
        start = self.value(inits[0].value)
        if not isinstance(start, Number) or len(step.args) != 2 or step.args.count(own) != 1:
            raise NotCovered
        if step.op not in ("Max", "Min") and (step.op, start.value) not in (("Add", 0), ("Mul", 1)):
            raise NotCovered
        term = step.args[step.args[0] is own]
        if own.dtype == "bool" or any(isinstance(node, Reduction) for node in walk(term)):
            raise NotCovered
        return values.reduction(step.op, term, start, over)


def _same(first: Any, second: Any) -> bool:
    return bool(first.buffer.same_as(second.buffer))


def _own_axes(own: Load, spatial: list[Axis]) -> dict[Axis, Index]:
    """The block must write each element once."""
    point = {}
    for index, axis in zip(own.indices, own.data.axes, strict=True):
        if isinstance(index.only, Axis) and index.only.extent is axis.extent:
            if index.only in point:
                raise NotCovered
            point[index.only] = axis.index
        elif index is not ZERO or axis.extent is not ONE:
            raise NotCovered
    if set(point) != set(spatial):
        raise NotCovered
    return point


def is_dense(buffer: Any) -> bool:
    type_ = buffer.ty
    if sort_of(type_) != "BufferType" or len(type_.strides) or type_.storage_scope != "global":
        return False
    return _is_number(type_.elem_offset, 0)


def _is_number(expression: Any, value: int) -> bool:
    return sort_of(expression) == "IntImm" and expression.value == value


def _statements(body: Any) -> list[Any]:
    return list(body.seq) if sort_of(body) == "SeqStmt" else [body]


def _root_of(function: Any) -> Any:
    attrs = dict(function.attrs or {})
    if attrs.get("tirx.is_scheduled") or attrs.get("tirx.is_host_func") or "target" in attrs:
        raise NotCovered
    root = function.body.block if sort_of(function.body) == "SBlockRealize" else None
    if root is None or len(root.iter_vars) or len(root.match_buffers):
        raise NotCovered
    return root


def _loops_around(nest: Any) -> tuple[list[Any], Any]:
    """Any other form than plain loops around one block is somebody's schedule."""
    loops = []
    while sort_of(nest) == "For":
        is_plain = nest.kind == 0 and not nest.annotations and _is_number(nest.min, 0)
        if not is_plain or not (nest.step is None or _is_number(nest.step, 1)):
            raise NotCovered
        loops.append(nest)
        nest = nest.body
    if sort_of(nest) != "SBlockRealize" or not _is_number(nest.predicate, 1):
        raise NotCovered
    if len(nest.block.alloc_buffers) or len(nest.block.match_buffers):
        raise NotCovered
    return loops, nest


def written_by(function: Any) -> set[Any]:
    """The buffers that a plain kernel writes. Raises NotCovered for another kernel."""
    blocks = (_loops_around(nest)[1].block for nest in _statements(_root_of(function).body))
    stores = (each for block in blocks for each in _statements(block.body))
    return {store.buffer for store in stores if sort_of(store) == "BufferStore"}
