"""Migrating one file: reading it, and rewriting it if it is Python or a notebook."""

import ast
import io
import json
import os
import re
import tokenize
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tvmreg.base.data import MAX_BYTES
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import describe_error, printable
from tvmreg.files import encoding
from tvmreg.files.documents import placed
from tvmreg.migration.constructors import CONSTRUCTORS
from tvmreg.migration.converting import SpecConverter, is_joint
from tvmreg.migration.edits import Changes, Lines, Remark, applied, unified_diff
from tvmreg.migration.importers import Importers
from tvmreg.migration.notebooks import Notebook
from tvmreg.migration.other_text import old_targets_in
from tvmreg.migration.source_files import is_notebook, is_other_text, is_python

# From Python 3.11 the parser stops near here. LibCST's would crash some way beyond.
_DEEPEST = 3000
# A file that uses a constructor has `target.cuda`, imports from tvm.target, or renames it.
_TARGET_PACKAGE = re.compile(
    rf"\btarget[\s\\]*\.\s*({'|'.join(CONSTRUCTORS)})\b|\.target\b(?!\.)|\btarget\s+as\b"
)
# tvmreg's own build files take option strings.
_BUILD_FILE = re.compile(r"(?m)^\[?(tool\.tvmreg|builds)[]:.]")


class Migrated(NamedTuple):
    """`data` has the new bytes, if the file changes."""

    findings: list[Finding]
    diff: str = ""
    data: bytes | None = None


class Migrator:
    """`names` are all the files of a run, which may import each other."""

    def __init__(self, converter: SpecConverter, names: Sequence[str]) -> None:
        self._converter = converter
        self._importers = Importers(names)

    def migrate(self, name: str) -> Migrated:
        try:
            data = _read(name)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Odd escapes in the user's code are not ours.
                return self._migrate(name, data)
        except ConfigError as error:
            return Migrated(placed(error.findings, name))

    def _migrate(self, name: str, data: bytes) -> Migrated:
        # A shell script may well be UTF-16, or carry an archive.
        if b"\0" in data and not is_other_text(name):
            raise encoding.binary()
        codec: str = json.detect_encoding(data)
        text = data.decode(codec, "replace")
        try:
            if is_notebook(name):
                text = _decoded(data, codec)
                changes = self._in_notebook(text)
            elif is_python(name) or re.match(rb"#!.*python", data):
                codec, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
                text = _decoded(data, codec)
                changes = self._in_python(text, lambda word: self._importers.using(name, word))
            elif _BUILD_FILE.search(text):
                changes = Changes()
            else:
                changes = Changes(remarks=old_targets_in(self._converter, text))
        except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError) as error:
            changes = Changes(remarks=old_targets_in(self._converter, text))
            if changes.remarks or "target" in text.lower() or is_notebook(name):
                changes.remarks.insert(0, _unparsed(error, text))
        findings = _placed(changes.remarks, name, text)
        if not changes.edits:
            return Migrated(findings)
        diff = unified_diff(printable(name, 4096), text, changes.edits)
        return Migrated(findings, diff, applied(text, changes.edits).encode(codec))

    def _in_notebook(self, text: str) -> Changes:
        notebook = Notebook(text)
        words = set(re.findall(r"(?<![\w-])\w+", notebook.other))
        changes = self._in_python(
            notebook.python, lambda word: "a line that is not Python" if word in words else None
        )
        changes.remarks += old_targets_in(self._converter, notebook.other)
        return notebook.in_file(changes)

    def _in_python(self, text: str, used_elsewhere: Callable[[str], str | None]) -> Changes:
        if not self._may_hold_a_target(ast.parse(text), text):
            return Changes()
        from tvmreg.migration.python_source import changes_in_python  # LibCST is slow to import.

        changes = changes_in_python(self._converter, text, used_elsewhere)
        ast.parse(applied(text, changes.edits))
        return changes

    def _may_hold_a_target(self, tree: ast.AST, text: str) -> bool:
        """Python's own parser is far quicker than LibCST, and clears most files."""
        names_tvm = "tvm" in text
        found = names_tvm and ("device(" in text or "eabihf" in text)
        names_package = names_tvm and bool(_TARGET_PACKAGE.search(text))
        waiting = [(tree, 0)]
        while waiting:
            node, depth = waiting.pop()
            if depth > _DEEPEST:
                raise RecursionError
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue  # A docstring.
            waiting += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found = found or self._converter.is_suspect(node.value)
            elif names_tvm and _joins_words(node):
                found = True
            elif names_package and isinstance(node, ast.Name | ast.Attribute | ast.alias):
                found = found or _last_word(node) in CONSTRUCTORS
        return found


def _joins_words(node: ast.AST) -> bool:
    """Whether all the text of an f-string, an operation or a method's owner is a joint."""
    if not isinstance(node, ast.JoinedStr | ast.BinOp | ast.Attribute):
        return False
    parts = [part.value for part in ast.iter_child_nodes(node) if isinstance(part, ast.Constant)]
    return bool(parts) and all(isinstance(part, str) and is_joint(part) for part in parts)


def _last_word(node: ast.Name | ast.Attribute | ast.alias) -> str:
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else node.name


def _read(name: str) -> bytes:
    try:
        with Path(name).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = "it cannot be listed" if os.path.isdir(name) else error.strerror
        raise refusal("unreadable-file", f"cannot read it: {cause}") from None
    if len(data) > MAX_BYTES:
        raise encoding.binary() if b"\0" in data else encoding.too_long("file")
    return data


def _decoded(data: bytes, codec: str) -> str:
    text = data.decode(codec)
    if text.encode(codec) != data:
        raise ValueError(f"{codec} would not write it back unchanged")
    return text


def _placed(remarks: list[Remark], name: str, text: str) -> list[Finding]:
    lines = Lines(text)
    return [
        replace(finding, file=name, line=lines.line(offset), column=lines.column(offset))
        for offset, finding in sorted(remarks, key=lambda remark: remark.offset)
    ]


def _unparsed(error: Exception, text: str) -> Remark:
    """Python 2 and templates are expected in a tree. Valid code that went unread is not."""
    cause = error.findings[0] if isinstance(error, ConfigError) else None
    line = (cause.line if cause else getattr(error, "lineno", None)) or 1
    offset = Lines(text).starts[:line][-1]
    if cause:
        return Remark(offset, replace(cause, severity="warning"))
    if isinstance(error, RecursionError | MemoryError) or re.search("too many|limit", str(error)):
        message = "it is nested too deeply for the parser, or a number is too long"
        return Remark(offset, Finding("over-limit", "error", message))
    message = f"this cannot be read as Python: {describe_error(error)}"
    return Remark(offset, Finding("bad-syntax", "warning", message))
