"""Expressions. Equal ones are one object, so a value that two formulas share is computed once."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

N = TypeVar("N", bound="Node")

_KNOWN: "WeakValueDictionary[Hashable, Node]" = WeakValueDictionary()


class Node:
    """`op` is the name of one of TIR's expressions, or that of a subclass's own.

    `axes` are those that its value depends on. Never loop over them: they have no fixed order.
    """

    def __init__(self, op: str, dtype: str, args: tuple["Node", ...], data: Any = None) -> None:
        self.op, self.dtype, self.args, self.data = op, dtype, args, data
        self.axes: frozenset[Any] = frozenset().union(*[each.axes for each in args])

    @classmethod
    def make(cls: type[N], op: str, dtype: str, args: Sequence["Node"], data: Any = None) -> N:
        key = op, dtype, tuple(args), data
        found = _KNOWN.get(key)
        if found is None:
            found = _KNOWN[key] = cls(*key)
        return cast(N, found)

    def with_args(self, args: Sequence["Node"]) -> "Node":
        """A subclass simplifies here."""
        return self.make(self.op, self.dtype, args, self.data)

    @cached_property
    def length(self) -> int:
        """How many nodes it has, written out as a tree."""
        return 1 + sum(each.length for each in self.args)

    @cached_property
    def rank(self) -> str:
        """Sorts nodes in the same way in every run."""
        return f"{self.op}:{self.data!r}({','.join(each.rank for each in self.args)})"


def walk(*roots: Node, into: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """Each node once, after its arguments."""
    seen: set[Node] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            if into(node):
                pending += ((each, False) for each in reversed(node.args))


def rewritten(
    root: Node, change: Callable[[Node], Node], into: Callable[[Node], bool] = lambda _: True
) -> Node:
    """`change` gets each node, with its arguments changed already."""
    done: dict[Node, Node] = {}
    for node in walk(root, into=into):
        args = tuple(done.get(each, each) for each in node.args)
        done[node] = change(node if args == node.args else node.with_args(args))
    return done[root]


def replaced(root: Node, others: Mapping[Any, Node]) -> Node:
    return rewritten(root, lambda node: others.get(node, node), lambda node: node not in others)


def at_point(root: N, point: Mapping[Any, Node]) -> N:
    """With an index in place of each of these axes. An index or a load stays one."""
    done: dict[Node, Node] = dict(point.items())

    def visit(node: Node) -> Node:
        if node not in done:
            if node.axes.isdisjoint(point):
                return node
            done[node] = node.with_args([visit(each) for each in node.args])
        return done[node]

    return cast(N, visit(root))
