"""A parsed Python module: where its nodes stand, and what its names refer to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst
from libcst import metadata

from tvmreg.migration.constructors import CONSTRUCTORS
from tvmreg.migration.edits import Lines

# The meaning of a name that the module gives a value itself, or that nothing explains.
UNKNOWN = "?"

# What a name that nothing defines is taken for, as in a snippet or after `from tvm import *`.
_CUSTOMARY = {
    "Target": "tvm.target.Target",
    "relax": "tvm.relax",
    "relay": "tvm.relay",
    "tirx": "tvm.tirx",
}


class PythonVariable(NamedTuple):
    scope: metadata.Scope
    name: str

    @property
    def bindings(self) -> list[cst.CSTNode]:
        """The nodes that give it a value: names, parameters, definitions and imports."""
        assignments = self.scope.assignments[self.name]
        return [found.node for found in assignments if isinstance(found, metadata.Assignment)]


class _Parents(cst.CSTVisitor):
    def __init__(self) -> None:
        self.found: dict[cst.CSTNode, cst.CSTNode] = {}
        self._open: list[cst.CSTNode] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if self._open:
            self.found[node] = self._open[-1]
        self._open.append(node)
        return True

    def on_leave(self, original_node: cst.CSTNode) -> None:
        self._open.pop()


class PythonModule:
    """Raises LibCST's ParserSyntaxError."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = Lines(text)
        plain = re.sub(r"\r\n?", "\n", text)
        wrapper = metadata.MetadataWrapper(cst.parse_module(plain), unsafe_skip_copy=True)
        self._positions = wrapper.resolve(metadata.PositionProvider)
        self._scopes = wrapper.resolve(metadata.ScopeProvider)
        self._lines_read = plain.split("\n")
        self._lines_written = wrapper.module.code.split("\n")
        parents = _Parents()
        wrapper.module.visit(parents)
        # In the order of the source, each node before its children.
        self.parent = parents.found
        self._meanings: dict[PythonVariable, set[str]] = {}
        self._bound: dict[cst.CSTNode, PythonVariable] = {}
        self._reads: dict[PythonVariable, list[cst.CSTNode]] = defaultdict(list)
        for scope in dict.fromkeys(self._scopes.values()):
            if scope:
                self._add_scope(scope)
        self._starred = {
            self.source_of_import(self.parent[node])
            for node in self.parent
            if isinstance(node, cst.ImportStar)
        }

    def _add_scope(self, scope: metadata.Scope) -> None:
        for assignment in scope.assignments:
            if isinstance(assignment, metadata.Assignment):
                self._bound[assignment.node] = PythonVariable(scope, assignment.name)
        for access in scope.accesses:
            if not isinstance(access.node, cst.Name):
                continue
            # Until a class has set a name, its body reads the one outside.
            seen = [scope, scope.parent] if isinstance(scope, metadata.ClassScope) else [scope]
            for place in seen:
                if variable := _look_up(place, access.node.value):
                    self._reads[variable].append(access.node)

    def scope(self, node: cst.CSTNode) -> metadata.Scope:
        while not (scope := self._scopes.get(node)):
            node = self.parent[node]
        return scope

    def variable(self, node: cst.CSTNode) -> PythonVariable | None:
        """The variable that a node gives a value, or that a name reads."""
        if node in self._bound or not isinstance(node, cst.Name):
            return self._bound.get(node)
        return _look_up(self.scope(node), node.value)

    def reads(self, variable: PythonVariable) -> list[cst.CSTNode]:
        """In the order of the source. LibCST keeps them in a set."""
        return sorted(self._reads[variable], key=self.span)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def assigned(self, binding: cst.CSTNode) -> cst.BaseExpression | None:
        """The value, if the binding is the name in `name = value`."""
        statement = self.parent[binding]
        if isinstance(statement, cst.AssignTarget):
            statement = self.parent[statement]
        return statement.value if isinstance(statement, cst.Assign | cst.AnnAssign) else None

    def dotted(self, node: cst.CSTNode) -> str:
        """The one meaning of an expression, or UNKNOWN."""
        meanings = self.meanings(node)
        return next(iter(meanings)) if len(meanings) == 1 else UNKNOWN

    def meanings(self, node: cst.CSTNode) -> set[str]:
        """`tvm.target.cuda` for `t.cuda` after `from tvm import target as t`."""
        if isinstance(node, cst.Attribute):
            return {f"{base}.{node.attr.value}" for base in self.meanings(node.value)}
        if not isinstance(node, cst.Name):
            return {UNKNOWN}
        if variable := self.variable(node):
            return self.meanings_of(variable)
        return {self._undefined(node.value)}

    def meanings_of(self, variable: PythonVariable) -> set[str]:
        if variable not in self._meanings:
            self._meanings[variable] = {UNKNOWN}  # For a name that is defined by itself.
            found = set()
            for assignment in variable.scope.assignments[variable.name]:
                found |= self._meanings_given_by(assignment)
            self._meanings[variable] = found
        return self._meanings[variable]

    def _meanings_given_by(self, assignment: metadata.BaseAssignment) -> set[str]:
        if not isinstance(assignment, metadata.Assignment):
            return {assignment.name}  # A built-in.
        if isinstance(assignment.node, cst.Import | cst.ImportFrom):
            names = {found.name for found in assignment.get_qualified_names_for(assignment.name)}
            # Projects that bundle TVM offer it as in `from bitblas import tvm`.
            return {re.sub(r"^\w+\.tvm$", "tvm", name) for name in names}
        value = self.assigned(assignment.node)
        if isinstance(value, cst.Name) and value.value == "None":
            return set()  # As after `except ImportError`. None is never called.
        if (
            isinstance(value, cst.Attribute)
            and len(assignment.scope.assignments[assignment.name]) == 1
        ):
            return self.meanings(value)
        return {UNKNOWN}

    def _undefined(self, name: str) -> str:
        if name == "tvm":
            return name
        if "tvm.target" in self._starred and name in CONSTRUCTORS:
            return f"tvm.target.{name}"
        if self.has_foreign_star():
            return UNKNOWN
        return _CUSTOMARY.get(name, UNKNOWN)

    def has_foreign_star(self) -> bool:
        """Whether a `from ... import *` brings names that are not TVM's."""
        return any(source.partition(".")[0] != "tvm" for source in self._starred)

    def source_of_import(self, statement: cst.CSTNode) -> str:
        assert isinstance(statement, cst.ImportFrom)
        module = self.source(statement.module) if statement.module else ""
        return "." * len(statement.relative) + module

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        """The offsets of a node's start and end, without the brackets around it."""
        place = self._positions[node]
        starts = self._lines.starts
        return (
            starts[place.start.line - 1] + place.start.column,
            starts[place.end.line - 1] + place.end.column,
        )

    def source(self, node: cst.CSTNode) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def has_exact_span(self, node: cst.CSTNode) -> bool:
        """LibCST measures the text that it would write, which loses some odd spacing."""
        place = self._positions[node]
        lines = slice(place.start.line - 1, place.end.line)
        return self._lines_read[lines] == self._lines_written[lines]


def _look_up(scope: metadata.Scope, name: str) -> PythonVariable | None:
    for assignment in scope[name]:
        return PythonVariable(assignment.scope, name)
    return None


def literal(node: cst.CSTNode | None) -> str | int | None:
    """The value of a plain string, or of an integer without a sign."""
    if isinstance(node, cst.SimpleString | cst.ConcatenatedString | cst.Integer):
        value = node.evaluated_value
        return None if isinstance(value, bytes) else value
    return None


def keyword_of(argument: cst.Arg) -> str | None:
    return argument.keyword.value if argument.keyword else None


def method_of(call: cst.Call) -> str | None:
    return call.func.attr.value if isinstance(call.func, cst.Attribute) else None
