"""Migrating one file: reading it, and rewriting it if it is Python."""

import ast
import io
import os
import re
import tokenize
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tvmreg.base.data import MAX_BYTES
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import describe_error
from tvmreg.files import encoding
from tvmreg.files.documents import placed
from tvmreg.migration.converting import Converter
from tvmreg.migration.other_text import old_targets_in
from tvmreg.migration.python_source import Rewriter
from tvmreg.migration.source_files import PYTHON, SHELL


class Migrated(NamedTuple):
    """`old` and `new` are a file's text, and `data` the new bytes if it changes."""

    findings: list[Finding]
    old: str = ""
    new: str = ""
    data: bytes | None = None


def migrate_file(converter: Converter, name: str) -> Migrated:
    def unread(error: ConfigError) -> Migrated:
        return Migrated(placed(error.findings, name))

    try:
        with Path(name).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = "it cannot be listed" if os.path.isdir(name) else error.strerror
        return unread(refusal("unreadable-file", f"cannot read it: {cause}"))
    # A shell script may well be UTF-16, or carry an archive.
    if b"\0" in data and not name.lower().endswith(SHELL):
        return unread(encoding.binary())
    if len(data) > MAX_BYTES:
        return unread(encoding.too_long("file"))
    is_python = name.lower().endswith(PYTHON) or re.match(rb"#!.*python", data)
    rough = data.decode(errors="replace")
    if not is_python:
        result = Migrated(list(old_targets_in(converter, rough)))
    elif converter.mention.search(rough) or "target" in rough.lower():
        result = _in_python(converter, data, rough)
    else:
        result = Migrated([])
    return result._replace(findings=[replace(f, file=name) for f in result.findings])


def _in_python(converter: Converter, data: bytes, rough: str) -> Migrated:
    try:
        codec, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(codec)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Odd escapes in the user's code are not our business.
            rewriter = Rewriter(converter, text)
            ast.parse(rewriter.text)
        if text.encode(codec) != data:
            raise ValueError(f"{codec} would not write it back unchanged")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return Migrated([_unparsed(error), *old_targets_in(converter, rough)])
    changed = rewriter.text.encode(codec) if rewriter.text != text else None
    return Migrated(rewriter.findings, text, rewriter.text, changed)


def _unparsed(error: Exception) -> Finding:
    """Python 2 and templates are expected in a tree. Valid code that went unread is not."""
    line = getattr(error, "lineno", None) or 1
    if isinstance(error, RecursionError | MemoryError) or re.search("too many|limit", str(error)):
        message = "it is nested too deeply for Python's parser, or a number is too long"
        return Finding("over-limit", "error", message, line=line, column=1)
    message = f"this cannot be read as Python: {describe_error(error)}"
    return Finding("bad-syntax", "warning", message, line=line, column=1)
