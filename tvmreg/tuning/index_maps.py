"""Index maps: kept as the text that TVM wrote, and read only for their variables and to print."""

import json
import keyword
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache

from tvmreg.tuning.graphs import MALFORMED, Graph

_COMPARISONS = {"LT": "<", "LE": "<=", "EQ": "==", "NE": "!=", "GT": ">", "GE": ">="}
# By how tightly Python binds them. A call or a name binds tightest of all.
_LEVELS = [
    {"Or": "or"},
    {"And": "and"},
    {"Not": "not "},
    _COMPARISONS,
    {"BitwiseOr": "|"},
    {"BitwiseXor": "^"},
    {"BitwiseAnd": "&"},
    {"LShift": "<<", "RShift": ">>"},
    {"Add": "+", "Sub": "-"},
    {"Mul": "*", "Div": "/", "FloorDiv": "//", "FloorMod": "%"},
    {"BitwiseNot": "~"},
]
_OPERATORS = {sort: (n, sign) for n, level in enumerate(_LEVELS) for sort, sign in level.items()}
_CALLS = {"Min": "min", "Max": "max", "Mod": "truncmod", "Select": "Select"}
_OPERANDS = ("a", "b", "condition", "true_value", "false_value")
# The constants on each side of an operator that TVM folds away.
_FOLDS_LEFT = {"Add": [0], "Mul": [0, 1], "FloorDiv": [0], "FloorMod": [0]}
_FOLDS_RIGHT = {"Add": [0], "Sub": [0], "Mul": [0, 1], "FloorDiv": [1], "FloorMod": [1]}
_LONGEST = 100_000


class IndexMap:
    """`free` names the sampled variables and the sizes in it. Raises ValueError for other text."""

    def __init__(self, text: str) -> None:
        self.text = text
        graph = Graph(text, "IndexMap")
        self.version, self.release = graph.version, graph.release
        try:
            maps = [node for node, sort in enumerate(graph.sorts) if sort == "IndexMap"]
            axes = {axis for node in maps for axis in _indices(graph, node, "initial")}
            variables = {node for node, sort in enumerate(graph.sorts) if sort.endswith("Var")}
            self.bound = {_name(graph, node) for node in axes}
            self.free = sorted({_name(graph, node) for node in variables - axes})
            _indices(graph, graph.root, "final")
        except MALFORMED:
            raise ValueError("its graph is damaged") from None

    def renamed(self, names: Mapping[str, str], taken: Collection[str]) -> str:
        """The text with new names for sampled variables. Its own axes make way for `taken`."""
        new = {name: names[name] for name in self.free if name in names}
        for name in sorted(self.bound.intersection(taken)):
            new[name] = name
            while new[name] in taken or new[name] in self.bound:
                new[name] += "_"
        named = r'("(?:data|repr_str)"\s*:\s*")(\w+)(?=")'
        return re.sub(named, lambda found: found[1] + new.get(found[2], found[2]), self.text)

    def as_python(self, as_ranges: bool = False) -> str:
        """A lambda as TVM prints it, or else a call that loads the graph."""
        with suppress(*MALFORMED):
            graph = Graph(self.text, "IndexMap")
            forward = _lambda(graph, graph.root, as_ranges)
            inverse = int(graph.data(graph.root).get("inverse_index_map", 0))
            if as_ranges or graph.sort(inverse) != "IndexMap":
                return forward
            backward = _lambda(graph, inverse, False)
            return f"tvm.tirx.IndexMap.from_func({forward}, inverse_index_map={backward})"
        return f"tvm.ir.load_json({json.dumps(self.text)})"


def _indices(graph: Graph, node: int, which: str) -> list[int]:
    nodes = list(graph.data(graph.field(node, f"{which}_indices")))
    for index in nodes:
        graph.sort(index)
    return nodes


def _name(graph: Graph, variable: int) -> str:
    name = graph.data(graph.field(variable, "name"))
    return name if isinstance(name, str) else ""


def _word(text: str) -> str:
    if not text.isidentifier() or keyword.iskeyword(text):
        raise ValueError
    return text


def _lambda(graph: Graph, root: int, as_ranges: bool) -> str:
    @cache
    def printed(node: int) -> tuple[int, str]:
        """How tightly it binds, and its text."""
        sort = graph.sort(node)
        parts = [graph.field(node, name) for name in _OPERANDS if name in graph.data(node)]
        level, text = len(_LEVELS), ""
        if sort.endswith("Var"):
            text = _word(_name(graph, node))
        elif sort.endswith("Imm"):
            text = _literal(graph, node)
        elif sort == "Cast":
            value = printed(graph.field(node, "value"))[1]
            text = f'T.Cast("{_word(graph.dtype(node))}", {value})'
        elif sort == "Call":
            name = _word(graph.data(graph.field(node, "op")).rpartition(".")[2])
            text = call(name, graph.data(graph.field(node, "args")))
        elif sort in _CALLS or _would_fold(graph, node, parts):
            text = call(_CALLS.get(sort, sort), parts)
        elif sort.endswith("Not"):
            level, sign = _OPERATORS[sort]
            (only,) = parts
            text = sign + operand(only, level)
        else:
            level, sign = _OPERATORS[sort]
            left, right = parts
            # Python chains comparisons, and reads all else from the left.
            left_level = level + 1 if sort in _COMPARISONS else level
            text = f"{operand(left, left_level)} {sign} {operand(right, level + 1)}"
        if len(text) > _LONGEST:
            raise ValueError
        return level, text

    def operand(node: int, least: int) -> str:
        level, text = printed(node)
        return text if level >= least else f"({text})"

    def call(name: str, arguments: list[int]) -> str:
        return f"T.{name}({', '.join(printed(argument)[1] for argument in arguments)})"

    names = [_word(_name(graph, axis)) for axis in _indices(graph, root, "initial")]
    if len(set(names)) < len(names):
        raise ValueError
    axes = ", ".join(names)
    nodes = _indices(graph, root, "final")
    if not as_ranges:
        return f"lambda {axes}: ({' '.join(printed(node)[1] + ',' for node in nodes)})"
    ranges = (
        printed(start)[1] if start == end else f"({printed(start)[1]}, {printed(end)[1]})"
        for start, end in zip(nodes[::2], nodes[1::2], strict=True)
    )
    return f"lambda {axes}: [{', '.join(ranges)}]"


def _would_fold(graph: Graph, node: int, parts: list[int]) -> bool:
    """Whether Python's operator would not give this node back, so that TVM prints a call."""
    sort = graph.sort(node)
    if sort == "Div" and "float" not in graph.dtype(node):
        return True
    is_bitwise = sort.startswith("Bit") or "Shift" in sort
    if is_bitwise or sort not in _OPERATORS or len(parts) != 2:
        return False
    a, b = (graph.number(part) if graph.sort(part) == "IntImm" else None for part in parts)
    if a is not None and b is not None:
        return True
    return a in _FOLDS_LEFT.get(sort, []) or b in _FOLDS_RIGHT.get(sort, [])


def _literal(graph: Graph, node: int) -> str:
    dtype = _word(graph.dtype(node))
    if graph.sort(node) == "IntImm":
        number = int(graph.number(node))
        value = str(bool(number) if dtype == "bool" else number)
        return value if dtype == "int32" else f"T.{dtype}({value})"
    real = float(graph.data(node)["value"])
    value = f"{real:.1f}" if real.is_integer() else f"{real:.17g}"
    return f"T.{dtype}({value if math.isfinite(real) else json.dumps(value)})"
