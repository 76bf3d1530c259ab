"""Printing: results to stdout, findings to stderr, and colour only on a terminal."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

import click

from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError, Finding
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


def as_json(value: object) -> None:
    echo(json_text(value).rstrip("\n"))


@contextmanager
def failing_with_json(wanted: bool, rest: Table) -> Iterator[None]:
    """With --json, a refusal is printed as JSON too: the `rest`, and its findings."""
    try:
        yield
    except ConfigError as error:
        if wanted:
            as_json({**rest, "findings": list(map(fields, error.findings))})
        raise


def json_text(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def value_text(value: object) -> str:
    return printable(json.dumps(value, ensure_ascii=False), 2000)


def finding_text(finding: Finding) -> str:
    label = f"{finding.severity}[{finding.code}]"
    return str(finding).replace(label, click.style(label, _COLOURS[finding.severity]), 1)


def fields(finding: Finding) -> dict[str, object]:
    return {
        name: value for name, value in vars(finding).items() if name not in ("_source", "steps")
    }


def findings(found: Iterable[Finding]) -> None:
    for finding in found:
        echo(finding_text(finding), err=True)


def _width() -> int:
    """The terminal's. In a pipe rows stay whole, for grep, unless COLUMNS is set."""
    stream = click.get_current_context().meta["stdout"]
    if os.environ.get("COLUMNS"):
        return shutil.get_terminal_size().columns
    if not stream.isatty():
        return 10_000
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except (OSError, ValueError):
        # The stream is a copy of stdout, and Windows before Python 3.12 takes only the original.
        return shutil.get_terminal_size().columns or 80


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
    if not body:
        return
    kept = [index for index in range(len(header)) if any(row[index] for row in body)]
    lines = [[row[index] for index in kept] for row in [[h.upper() for h in header], *body]]
    widths = _column_widths(list(zip(*lines, strict=True)))
    head, *rest = lines
    for line in _wrapped(head, widths):
        echo(click.style(line, bold=True))
    for row in rest:
        for line in _wrapped(row, widths):
            echo(line)


def _column_widths(columns: Sequence[Sequence[str]]) -> list[int]:
    widths = [max(map(len, column)) for column in columns]
    room = _width() - 2 * (len(widths) - 1)
    words = [min(max(map(len, " ".join(column).split())), 40) for column in columns]
    # Wrap between words first. Then break words, the names of the first column last.
    for floors in (words, [*widths[:1], *[_NARROWEST] * len(widths)], [1] * len(widths)):
        while sum(widths) > room:
            yielding = [index for index, width in enumerate(widths) if width > floors[index]]
            if not yielding:
                break
            widths[max(yielding, key=widths.__getitem__)] -= 1
    return widths


def _wrapped(row: Sequence[str], widths: Sequence[int]) -> Iterator[str]:
    cells = [
        textwrap.wrap(cell, width, break_on_hyphens=False) if len(cell) > width else [cell]
        for cell, width in zip(row, widths, strict=True)
    ]
    for parts in zip_longest(*cells, fillvalue=""):
        yield "  ".join(map(str.ljust, parts, widths)).rstrip()


def changes(rows: Iterable[Table], old: str, new: str) -> None:
    def cell(value: object) -> str:
        return "-" if value is None else value_text(value)

    cells = (
        [str(r.get("build", "")), str(r["path"]), cell(r["old"]), cell(r["new"])] for r in rows
    )
    table(["build", "key", old, new], cells)
