"""Following a value in a Python module to the functions that take it as a target."""

import ast
import re

from tvmreg.migration.python_names import Names

BUILDERS = re.compile(r"(tvm|(tvm\.)?(relax|relay|tirx?|driver)(\.\w+)*)\.(build|compile)")

_KEYWORDS = ("target", "host", "target_host")
# These print or store a keyword, whatever it is called.
_HOLDERS = re.compile(r"(.*\.)?(\w*[dD]ict|format|\w*substitute|set_defaults|update|\w*Namespace)")

Takers = list[str | None]


def takers(names: Names, node: ast.AST, seen: frozenset[ast.AST] = frozenset()) -> Takers:
    """For each use of a value, the function that takes it as a target, or None for another use."""
    if node in seen:
        return []
    seen |= {node}
    parent = names.parent[node]
    if isinstance(parent, ast.IfExp) and node is not parent.test:
        return takers(names, parent, seen)
    if isinstance(node, ast.AugAssign):
        return _through(names, node.target, seen)
    if isinstance(parent, ast.Assign) and len(parent.targets) == 1:
        return _through(names, parent.targets[0], seen)
    if isinstance(parent, ast.AnnAssign):
        return _through(names, parent.target, seen)
    call = names.parent[parent] if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call) or node is call.func:
        return [None]
    callee = names.dotted(call.func)
    if callee == "print":
        return []
    if isinstance(parent, ast.keyword):
        if parameter := names.parameter(call.func, parent.arg):
            return _through(names, parameter, seen)
        return [callee if parent.arg in _KEYWORDS and not _HOLDERS.fullmatch(callee) else None]
    index = [*call.args, node].index(node)
    if callee.rpartition(".")[2] in ("Target", "with_host") and index < 2:
        return [callee]
    # The third is the target in tvm.build(schedule, args, target), and Relay's host.
    return [callee if BUILDERS.fullmatch(callee) and index in (1, 2) else None]


def _through(names: Names, variable: ast.AST, seen: frozenset[ast.AST]) -> Takers:
    if not isinstance(variable, ast.Name | ast.arg):
        return [None]
    name = variable.id if isinstance(variable, ast.Name) else variable.arg
    found: Takers = [None] if names.is_open(variable, name) else []
    for use in names.uses(variable, name):
        # A copy is not followed: chains of them could take very long.
        is_copied = isinstance(names.parent[use], ast.Assign | ast.AnnAssign)
        found += [None] if is_copied else takers(names, use, seen)
    return found
