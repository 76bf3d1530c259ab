"""What the names in a Python module refer to, as far as reading it can tell."""

import ast
from collections import defaultdict

from tvmreg.migration.constructors import CONSTRUCTORS

_SCOPES = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
# From Python 3.11 the parser stops near here. Each look-up climbs the tree, so we must too.
_DEEPEST = 3000


class Names:
    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self.parent = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        depths: dict[ast.AST, int] = {}
        for child, node in self.parent.items():
            depths[child] = depths.get(node, 0) + 1
        if max(depths.values(), default=0) > _DEEPEST:
            raise RecursionError
        self._imports: dict[tuple[ast.AST, str], str] = {}
        self._starred: set[str | None] = set()
        self._mentions: dict[str, list[ast.Name]] = defaultdict(list)
        # By scope and name, each node that gives the name a value there.
        self._bindings: dict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
        self._shared: set[str] = set()
        for node in self.nodes:
            if isinstance(node, ast.alias):
                self._add_import(node)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                self._shared.update(node.names)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._mentions[node.id].append(node)
            elif isinstance(node, ast.Name):
                self._bindings[self._scope(node), node.id].append(node)
            elif isinstance(node, ast.arg):
                self._bindings[self._scope(node), node.arg].append(node)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._bindings[self._scope(node), node.name].append(node)

    def _add_import(self, alias: ast.alias) -> None:
        statement, top = self.parent[alias], alias.name.partition(".")[0]
        dotted = alias.name if alias.asname else top
        if isinstance(statement, ast.ImportFrom):
            dotted = f"{'.' * statement.level}{statement.module}.{alias.name}"
            if alias.name == "*":
                self._starred.add(statement.module)
        self._imports[self._scope(alias), alias.asname or top] = dotted

    def _scope(self, node: ast.AST) -> ast.AST:
        node = self.parent[node]
        while not isinstance(node, _SCOPES):
            node = self.parent[node]
        return node

    def _home(self, node: ast.AST, name: str) -> ast.AST | None:
        """The nearest scope around a node that gives the name a value."""
        scope = self._scope(node)
        while not self._bindings.get((scope, name)) and (scope, name) not in self._imports:
            if isinstance(scope, ast.Module):
                return None
            scope = self._scope(scope)
        return scope

    def dotted(self, node: ast.AST) -> str:
        """`tvm.target.cuda` for `t.cuda` after `from tvm import target as t`."""
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        if not isinstance(node, ast.Name):
            return "?"
        return self.meaning(node, node.id)

    def meaning(self, place: ast.AST, name: str) -> str:
        """What an import makes of a name at some place. "?" for the module's own names."""
        if home := self._home(place, name):
            return self._imports.get((home, name), "?")
        is_starred = "tvm.target" in self._starred and name in CONSTRUCTORS
        return f"tvm.target.{name}" if is_starred else name

    def is_assigned(self, place: ast.AST, name: str) -> bool:
        home = self._home(place, name)
        return bool(home and self._bindings.get((home, name)))

    def spelling(self, place: ast.AST, dotted: str) -> str | None:
        """How the imports let one write a dotted name at some place."""
        for _, name in self._imports:
            meaning = self.meaning(place, name)
            is_imported = self._home(place, name) and not self.is_assigned(place, name)
            if is_imported and f"{dotted}.".startswith(f"{meaning}."):
                return name + dotted.removeprefix(meaning)
        return None

    def parameter(self, callee: ast.AST, keyword: str | None) -> ast.AST | None:
        """The parameter that a keyword sets, if the callee is a function of this module."""
        if isinstance(callee, ast.Name) and (home := self._home(callee, callee.id)):
            for function in self._bindings.get((home, callee.id), ()):
                if isinstance(function, ast.FunctionDef):
                    named = (*function.args.args, *function.args.kwonlyargs)
                    return next((found for found in named if found.arg == keyword), None)
        return None

    def mentions(self, name: str) -> list[ast.Name]:
        return self._mentions[name]

    def is_open(self, binding: ast.AST, name: str) -> bool:
        """Whether others can reach a variable, or change it in place."""
        scope = self._scope(binding)
        stores = (self.parent[other] for other in self._bindings[scope, name])
        is_changed = any(isinstance(statement, ast.AugAssign) for statement in stores)
        return is_changed or name in self._shared or isinstance(scope, ast.ClassDef)

    def uses(self, binding: ast.AST, name: str) -> list[ast.Name]:
        scope = self._scope(binding)
        return [use for use in self._mentions[name] if self._home(use, name) is scope]

    def inside(self, node: ast.AST, sort: type[ast.AST]) -> bool:
        while node in self.parent:
            if isinstance(node := self.parent[node], sort):
                return True
        return False
