"""Finding the source files under some paths, and migrating each."""

import ast
import io
import json
import os
import re
import subprocess
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tvmreg.base.data import MAX_BYTES
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import describe_error, show
from tvmreg.files import encoding
from tvmreg.files.documents import placed
from tvmreg.migration.converting import Converter
from tvmreg.migration.python_source import LEFT, Rewriter

_PYTHON = (".py", ".pyw")
_SHELL = (".sh", ".bash", ".zsh", ".bat", ".cmd", ".ps1")


class Migrated(NamedTuple):
    """`old` and `new` are a file's text, and `data` the new bytes if it changes."""

    findings: list[Finding]
    old: str = ""
    new: str = ""
    data: bytes | None = None


def source_files(paths: Iterable[str]) -> list[str]:
    """A file that is named counts whatever it is. In a folder, what git ignores does not."""
    found: dict[str, str] = {}
    for path in paths:
        names = _below(path) if os.path.isdir(path) else [path]
        found |= {os.path.realpath(name): name for name in names}
    return list(found.values())


def _below(folder: str) -> Iterator[str]:
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    try:
        command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *listing]
        listed = subprocess.run(command, capture_output=True, check=True).stdout
        names = [os.path.join(folder, os.fsdecode(name)) for name in listed.split(b"\0")]
    except (OSError, subprocess.CalledProcessError):
        names = []
        # A folder that cannot be listed is given as it is, and reading it then says why.
        closed: list[OSError] = []
        for top, folders, files in os.walk(folder, onerror=closed.append):
            is_environment = "pyvenv.cfg" in files
            folders[:] = [] if is_environment else [name for name in folders if name[0] != "."]
            names += [os.path.join(top, name) for name in files]
        yield from (error.filename for error in closed)
    for name in sorted(map(os.path.normpath, names)):
        if (
            name.lower().endswith(_PYTHON + _SHELL)
            and os.path.isfile(name)
            and not os.path.islink(name)
        ):
            yield name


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
    if b"\0" in data and not name.lower().endswith(_SHELL):
        return unread(encoding.binary())
    if len(data) > MAX_BYTES:
        return unread(encoding.too_long("file"))
    is_python = name.lower().endswith(_PYTHON) or re.match(rb"#!.*python", data)
    rough = data.decode(errors="replace")
    if not is_python:
        result = Migrated(list(_in_other_text(converter, rough)))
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
        line = getattr(error, "lineno", None) or 1
        # Python 2 and templates are expected in a tree. Valid code that went unread is not.
        if isinstance(error, RecursionError | MemoryError) or re.search(
            "too many|limit", str(error)
        ):
            message = "it is nested too deeply for Python's parser, or a number is too long"
            unread = Finding("over-limit", "error", message, line=line, column=1)
        else:
            message = f"this cannot be read as Python: {describe_error(error)}"
            unread = Finding("bad-syntax", "warning", message, line=line, column=1)
        return Migrated([unread, *_in_other_text(converter, rough)])
    changed = rewriter.text.encode(codec) if rewriter.text != text else None
    return Migrated(rewriter.findings, text, rewriter.text, changed)


def _in_other_text(converter: Converter, text: str) -> Iterator[Finding]:
    """An old target in a shell script stands in quotes, whose rules we cannot be sure of."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith("#"):
            continue
        quoted = [q for q in re.finditer(r"""(["'])(.*?)\1""", line) if converter.is_old(q[2])]
        trace = converter.trace.search(line.rstrip())
        # In `--target llvm -o out`, the shell ends the target at the space.
        if trace and not quoted and re.search(r"""["'(\\]""", trace[0]):
            message, hint = "an old target starts here", 'Write it as {"kind": ..., "mcpu": ...}.'
            yield Finding(LEFT, "error", message, hint, line=number, column=trace.start() + 1)
        for found in quoted:
            try:
                if "$" in found[2]:
                    hint = 'Write it as JSON, as in {"kind": "llvm", "mcpu": ...}.'
                else:
                    hint = f"Write it as JSON: {json.dumps(converter.table(found[2])[0])}"
            except ConfigError as error:
                hint = str(error.findings[0].hint or error.findings[0].message)
            message = f"{show(found[2])} is an old target string"
            yield Finding(LEFT, "error", message, hint, line=number, column=found.start() + 1)
