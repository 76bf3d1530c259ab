"""Hiding a fused formula from TVM's simplifier, so that each operator keeps its own meaning.

TVM simplifies as if there were no NaN, no rounding and no overflow, as in `x == x` and `x + c - c`.
It also writes out a shared value at each use, and may round each copy in another way. It leaves
alone what goes through memory, and LLVM keeps that in a register.
"""

from collections import Counter
from collections.abc import Callable

from tvmreg.codegen.schedules.formulas.indices import INT, Division, Index, Least
from tvmreg.codegen.schedules.formulas.nodes import Node, rewritten, walk
from tvmreg.codegen.schedules.formulas.tensors import Cell, cells_in
from tvmreg.codegen.schedules.formulas.values import (
    FLOAT,
    WITHIN,
    Branch,
    Holds,
    Number,
    cast,
    number,
)
from tvmreg.codegen.schedules.kernels.expressions import has_vector_form


def step_by_step(value: Node, stored: Callable[[Node], Node]) -> Node:
    """`stored` writes a part to memory, and gives the cell. The value is then one of such cells."""
    value = rewritten(value, _wrapping, _is_arithmetic)
    nodes, certain = list(walk(value)), _always_computed(value)
    uses = Counter(each for node in nodes for each in node.args)
    for node in filter(_is_arithmetic, nodes):
        # A call is opaque to TVM. One without a vector form would take its arguments by lane.
        if not has_vector_form(node):
            uses.update(node.args)
        elif node.op != "Call":
            uses.update(each for each in node.args if each.op != "Call")
    done: dict[Node, Node] = {}
    for node in nodes:
        args = [done[each] for each in node.args]
        if node in certain and _is_arithmetic(node):
            args = [stored(each) if _would_vanish(node, i) else each for i, each in enumerate(args)]
        done[node] = node if args == list(node.args) else node.with_args(args)
        is_step = _is_arithmetic(node) or isinstance(node, Branch)
        if is_step and node in certain and uses[node] > 1:
            done[node] = stored(done[node])
    return done[value]


def _always_computed(value: Node) -> set[Node]:
    """All but what only the sides of a branch have."""
    found: set[Node] = set()
    pending = [value]
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.args[:1] if isinstance(node, Branch) else node.args
    return found


def _is_arithmetic(node: Node) -> bool:
    is_other = isinstance(node, Index | Division | Least | Holds | Cell | Branch)
    return bool(node.args) and not is_other and node.op != WITHIN


def _wrapping(node: Node) -> Node:
    """Between TVM's own kernels an int32 wraps, but LLVM would assume that it cannot overflow.

    An unsigned type is no way out, since TVM tells LLVM the same of those.
    """
    if node.op not in ("Add", "Sub", "Mul") or node.dtype != "int32" or not cells_in(node):
        return node
    args = [
        number(each.value, INT) if isinstance(each, Number) else cast(each, INT)
        for each in node.args
    ]
    return cast(Node.make(node.op, INT, args), node.dtype)


def _would_vanish(node: Node, place: int) -> bool:
    """Whether TVM would drop an operation for this argument, as in `x - x` and `x * 0`."""
    argument = node.args[place]
    if argument.dtype != FLOAT or node.op in ("Call", "Select"):
        return False
    if isinstance(argument, Number):
        return argument.value == 0 and node.op in ("Add", "Sub", "Mul", "Div")
    return place == 1 and argument is node.args[0] and node.op != "Mul"
