"""Printing: results to stdout, findings to stderr, and colour only on a terminal."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from tvmreg.base.findings import Finding
from tvmreg.base.wording import printable

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_NARROWEST = 12
_UP, _ERASE = "\x1b[A", "\r\x1b[K"


def echo(text: str = "", *, err: bool = False, newline: bool = True) -> None:
    meta = click.get_current_context().meta
    stream = sys.stderr if err else meta["stdout"]
    if meta.get("progress") and stream.isatty():
        sys.stderr.write(_ERASE)
        sys.stderr.flush()
    click.echo(text, stream, newline, color=stream.isatty() and not os.environ.get("NO_COLOR"))


def say(message: str, *, err: bool = False) -> None:
    """A line that may quote the input, such as a file's name."""
    echo(printable(message, 5000), err=err)


def source(text: str) -> None:
    """Exact in a pipe, for `patch`. A terminal gets its control characters escaped."""
    if click.get_current_context().meta["stdout"].isatty():
        text = re.sub(r"[^\t\r\n]+", lambda found: printable(found[0], len(text)), text)
    echo(text, newline=False)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and the function that moves it on. Other output takes its place."""
    meta = click.get_current_context().meta
    meta["progress"] = shown = sys.stderr.isatty()
    bar = click.progressbar(
        length=total, file=sys.stderr, hidden=not shown, update_min_steps=total // 500 or 1
    )
    try:
        with bar:
            yield bar.update
    finally:
        meta["progress"] = False
        if shown:
            sys.stderr.write(_UP + _ERASE)
            sys.stderr.flush()


def as_json(value: Any) -> None:
    echo(json_text(value).rstrip("\n"))


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def value_text(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False), 2000)


def finding_text(finding: Finding) -> str:
    label = f"{finding.severity}[{finding.code}]"
    return str(finding).replace(label, click.style(label, _COLOURS[finding.severity]), 1)


def fields(finding: Finding) -> dict[str, Any]:
    return {
        name: value for name, value in vars(finding).items() if name not in ("_source", "steps")
    }


def findings(found: Iterable[Finding]) -> None:
    for finding in found:
        echo(finding_text(finding), err=True)


def _width() -> int:
    """The terminal's. In a pipe rows stay whole, for grep, unless COLUMNS is set."""
    stream = click.get_current_context().meta["stdout"]
    if stream.isatty() and not os.environ.get("COLUMNS"):
        return os.get_terminal_size(stream.fileno()).columns or 80
    return shutil.get_terminal_size().columns if os.environ.get("COLUMNS") else 10_000


def paragraph(text: str) -> None:
    echo(
        textwrap.fill(
            printable(text, 5000),
            min(_width(), 100),
            break_long_words=_width() < 100,
            break_on_hyphens=False,
        )
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Columns that say nothing are left out, and the widest wrap until the table fits."""
    body = [[printable(cell, 5000) for cell in row] for row in rows]
    kept = [index for index in range(len(header)) if any(row[index] for row in body)]
    lines = [[row[index] for index in kept] for row in [[h.upper() for h in header], *body]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    room = _width() - 2 * (len(widths) - 1)
    words = [
        min(max(len(word) for cell in column for word in cell.split()), 40)
        for column in zip(*lines, strict=True)
    ]
    # Wrap between words first. Then break words, the names of the first column last.
    for floors in (words, [*widths[:1], *[_NARROWEST] * len(widths)], [1] * len(widths)):
        while sum(widths) > room and (open_ := [i for i, w in enumerate(widths) if w > floors[i]]):
            widths[max(open_, key=widths.__getitem__)] -= 1
    for number, row in enumerate(lines if body else ()):
        cells = [
            textwrap.wrap(cell, width, break_on_hyphens=False) if len(cell) > width else [cell]
            for cell, width in zip(row, widths, strict=True)
        ]
        for depth in range(max(map(len, cells))):
            parts = (
                "".join(c[depth : depth + 1]).ljust(w) for c, w in zip(cells, widths, strict=True)
            )
            line = "  ".join(parts).rstrip()
            echo(line if number else click.style(line, bold=True))


def changes(rows: Iterable[dict[str, Any]], old: str, new: str) -> None:
    def cell(value: Any) -> str:
        return "-" if value is None else value_text(value)

    cells = ([r.get("build", ""), r["path"], cell(r["old"]), cell(r["new"])] for r in rows)
    table(["build", "key", old, new], cells)
