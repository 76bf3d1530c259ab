"""Rewriting the old targets in one Python module. The module is parsed, never run."""

import ast
import json
import re
from dataclasses import replace

from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError, Finding, first_error
from tvmreg.base.wording import printable, sentences, show
from tvmreg.migration.constructors import CONSTRUCTORS
from tvmreg.migration.converting import LEFT, Converter, source_of
from tvmreg.migration.python_names import Names
from tvmreg.migration.python_uses import BUILDERS, takers

# These take a Target or a string, but no dict.
_NEED_AN_OBJECT = re.compile(r"(tvm\.)?relax(\.\w+)*\.build|tvm(\.\w+)*\.compile")
_CONSTRUCTOR = re.compile(r"tvm\.target(?:\.target)?\.(\w+)")
_TARGET = ("Target", "tvm.target.Target", "tvm.target.target.Target")
_AS_DICT = 'Write a dict, as in {"kind": "llvm", "mcpu": cpu}.'
# The nodes that know where they stand in the source.
_Placed = ast.expr | ast.stmt | ast.alias | ast.arg | ast.keyword | ast.excepthandler


class Rewriter:
    """`text` is the new source. Errors are what is left to do."""

    def __init__(self, converter: Converter, text: str) -> None:
        self._converter = converter
        self._lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
        self._starts = [0]
        for line in self._lines:
            self._starts.append(self._starts[-1] + len(line))
        self._source = text
        self._names = Names(ast.parse(text))
        self._edits: list[tuple[int, int, str]] = []
        self._settled: set[ast.AST] = set()
        self.findings: list[Finding] = []
        for node in self._names.nodes:
            if node not in self._settled:
                self._visit(node)
        for node in self._names.nodes:
            if isinstance(node, ast.ImportFrom):
                self._mend_import(node)
        for start, end, new in sorted(self._edits, reverse=True):
            text = text[:start] + new + text[end:]
        self.text = text
        self.findings.sort(key=lambda finding: (finding.line, finding.column))

    def _visit(self, node: ast.AST) -> None:
        parent = self._names.parent.get(node)
        if isinstance(node, ast.Call) and (name := self._constructor(node.func)):
            self._constructor_call(node, name)
        elif isinstance(node, ast.Name | ast.Attribute) and (name := self._constructor(node)):
            if isinstance(node.ctx, ast.Load) and not isinstance(parent, ast.Attribute):
                self._leave(
                    node, f"tvm.target.{name} is gone", "Call tvm.target.Target with a dict."
                )
        elif isinstance(node, ast.Constant) and type(node.value) is str:
            is_docstring = isinstance(parent, ast.Expr)
            if not is_docstring:
                self._string(node, node.value)

    def _constructor(self, node: ast.AST) -> str | None:
        found = _CONSTRUCTOR.fullmatch(self._names.dotted(node))
        return found[1] if found and found[1] in CONSTRUCTORS else None

    def _string(self, node: ast.Constant, text: str) -> None:
        parent = self._names.parent[node]
        if isinstance(parent, ast.JoinedStr | ast.BinOp | ast.Attribute | ast.AugAssign):
            self._part(parent, text)
            return
        uses = takers(self._names, node)
        callees = list(filter(None, uses))
        if not self._is_old_target(text, callees):
            return
        # With nothing else to go by, "c -o main" is a command.
        is_doubtful = not callees and not re.search("=|--", text)
        table = self._table(node, text, is_doubtful)
        if table and callees and all(uses):
            self._replace(node, self._as_argument(node, table, callees))
        elif table:
            hint = "If it is only ever a target, write " + source_of(table, '"')
            self._leave(node, f"{show(text)} is not used as a target alone", hint)

    def _is_old_target(self, text: str, callees: list[str]) -> bool:
        if self._converter.is_old(text):
            return True
        if self._converter.is_current(text):
            return False
        if "Target" in callees or "tvm.target.Target" in callees:
            return True
        return any(map(BUILDERS.fullmatch, callees)) and self._converter.may_be_target(text)

    def _part(self, whole: ast.AST, text: str) -> None:
        if isinstance(whole, ast.Attribute) and isinstance(self._names.parent[whole], _Placed):
            whole = self._names.parent[whole]
        while isinstance(self._names.parent[whole], ast.BinOp | ast.AugAssign):
            whole = self._names.parent[whole]
        is_taken = any(takers(self._names, whole))
        has_option = is_taken and re.search(r"\s--?[a-z][\w-]*([= ]|$)", text)
        is_part = has_option or self._converter.is_old(text, complete=not is_taken)
        if is_part and whole not in self._settled:
            self._settled.update(ast.walk(whole))
            self._leave(whole, "this target string is put together at run time", _AS_DICT)

    def _as_argument(self, node: ast.AST, table: Table, callees: list[str]) -> str:
        start, _ = self._span(node)
        quote = next((c for c in self._source[start : start + 3] if c in "'\""), '"')
        written = source_of(table, quote)
        if any(map(_NEED_AN_OBJECT.fullmatch, callees)):
            name = self._names.spelling(node, "tvm.target.Target")
            return f"{name}({written})" if name else ascii(json.dumps(table))
        for callee in callees:
            if not (BUILDERS.fullmatch(callee) or callee.endswith(("Target", "with_host"))):
                message = (
                    f"{callee.rpartition('.')[2].strip('?') or 'the function'} now gets a dict"
                )
                hint = "If it needs more than Target(...) does, put the dict in Target(...)."
                self._place(node, Finding(LEFT, "warning", message, hint))
        return written

    def _constructor_call(self, call: ast.Call, name: str) -> None:
        self._settled.update(ast.walk(call))
        try:
            keywords = {k.arg or "**": ast.literal_eval(k.value) for k in call.keywords}
            arguments = [ast.literal_eval(argument) for argument in call.args]
        except (ValueError, TypeError):
            message = f"tvm.target.{name} is gone, and its arguments are known only at run time"
            self._leave(call, message, "Call tvm.target.Target with a dict.")
            return
        try:
            spec = CONSTRUCTORS[name](*arguments, **keywords)
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            self._leave(call, f"tvm.target.{name} is gone, and {printable(str(error))}", _AS_DICT)
            return
        if not (table := self._table(call, spec)):
            return
        function, new = call.func, f"Target({source_of(table, chr(34))})"
        if isinstance(function, ast.Attribute):
            self._replace(call, f"{self._text(function.value)}.{new}")
        elif self._are_names_taken(call):
            message = f"tvm.target.{name} is gone, and this file has other uses for the names"
            self._leave(call, message, f"Write tvm.target.{new}")
        else:
            self._replace(call, new)

    def _are_names_taken(self, call: ast.Call) -> bool:
        """Whether the file has its own use for the constructor's name, or for `Target`."""
        if self._names.is_assigned(call, self._text(call.func)):
            return True
        return self._names.meaning(call, "Target") not in _TARGET

    def _mend_import(self, node: ast.ImportFrom) -> None:
        """Import Target in place of the constructors that nothing calls any more."""
        if node.module not in ("tvm.target", "tvm.target.target") or node.level:
            return

        def is_done(alias: ast.alias) -> bool:
            uses = self._names.mentions(alias.asname or alias.name)
            spans = (self._span(use)[0] for use in uses if self._constructor(use))
            return all(any(start <= at < end for start, end, _ in self._edits) for at in spans)

        gone = [alias for alias in node.names if alias.name in CONSTRUCTORS]
        kept = [alias for alias in node.names if alias not in gone or not is_done(alias)]
        names = [self._text(alias) for alias in kept]
        needs_target = any(new.startswith("Target(") for _, _, new in self._edits) or not names
        if needs_target and "Target" not in names:
            names.append("Target")
        if gone and names != [self._text(alias) for alias in node.names]:
            start, end = self._span(node.names[0])[0], self._span(node.names[-1])[1]
            # Comments between the names must not get lost.
            comments = re.findall(r"[ \t]*#[^\r\n]*\s+", self._source[start:end])
            self._edits.append((start, end, "".join(comments).lstrip() + ", ".join(names)))

    def _table(self, node: ast.AST, spec: object, is_doubtful: bool = False) -> Table | None:
        try:
            table, remarks = self._converter.table(spec)
        except ConfigError as error:
            if is_doubtful:
                return None
            cause = first_error(error)
            message = sentences(f"{cause.path}:", cause.message) if cause.path else cause.message
            self._leave(node, message, cause.hint)
            return None
        for remark in remarks:
            hint = remark.hint
            if remark.repaired:
                hint = sentences(hint, "migrate makes no repair, so write that into the dict.")
            self._place(node, replace(remark, severity="warning", hint=hint, repaired=False))
        return table

    def _replace(self, node: ast.AST, new: str) -> None:
        has_comment = re.search(r"#[^\r\n]*[\r\n]", self._text(node))
        if has_comment or self._names.inside(node, ast.JoinedStr):
            self._leave(node, "this old target cannot be replaced in place", f"Write {new}")
        else:
            self._edits.append((*self._span(node), new))

    def _leave(self, node: ast.AST, message: str, hint: str) -> None:
        self._place(node, Finding(LEFT, "error", message, hint))

    def _place(self, node: ast.AST, finding: Finding) -> None:
        assert isinstance(node, _Placed)
        line = node.lineno
        column = self._span(node)[0] - self._starts[line - 1] + 1
        self.findings.append(replace(finding, line=line, column=column))

    def _span(self, node: ast.AST) -> tuple[int, int]:
        assert isinstance(node, _Placed)

        def offset(line: int | None, utf8_column: int | None) -> int:
            assert line is not None  # Only nodes that a program made lack an end.
            before = self._lines[line - 1].encode()[:utf8_column].decode(errors="ignore")
            return self._starts[line - 1] + len(before)

        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)

    def _text(self, node: ast.AST) -> str:
        return self._source[slice(*self._span(node))]
