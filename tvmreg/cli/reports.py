"""Findings as a command's result: as text with excerpts, as JSON, or as GitHub annotations."""

import json
from collections import Counter
from collections.abc import Callable, Iterable

import click

from tvmreg.base.findings import Finding
from tvmreg.base.wording import counted, printable, sentences
from tvmreg.cli import output
from tvmreg.files.documents import Document

PlacedFindings = Iterable[tuple[Finding, Document | None]]

_EXCERPT = 100


def _as_text(found: PlacedFindings) -> None:
    for finding, document in found:
        head, _, hint = output.finding_text(finding).partition("\n")
        output.echo("\n".join(filter(None, [head, _excerpt(finding, document), hint])))


def _excerpt(finding: Finding, document: Document | None) -> str:
    """The offending line, or the part of it around the column, over a caret."""
    line = document.line(finding.line or 1) if document else finding.source_line
    column = (finding.column or 1) - 1
    start = 0 if column < _EXCERPT - 30 else column - 30
    before, after = (
        printable(part.replace("\t", " "), _EXCERPT)
        for part in (line[start:column], line[column : start + _EXCERPT])
    )
    dots = "..." if start else ""
    return f"    {dots}{before}{after}\n    {' ' * len(dots + before)}^" if line.strip() else ""


def _as_json(found: PlacedFindings) -> None:
    """One finding a line, printed as they come."""
    output.echo('{"findings": [', newline=False)
    separator = "\n"
    for finding, _ in found:
        output.echo(f"{separator}  {json.dumps(output.fields(finding))}", newline=False)
        separator = ",\n"
    output.echo("]}" if separator == "\n" else "\n]}")


def _as_github(found: PlacedFindings) -> None:
    """Workflow commands, which GitHub Actions shows as annotations."""

    def escaped(text: object, more: str = "") -> str:
        quoted = "".join(f"%{ord(c):02X}" if c in "%\r\n" + more else c for c in str(text))
        return printable(quoted, 10_000)

    for f, _ in found:
        fields = {"file": f.file, "line": f.line, "col": f.column, "title": f.code}
        place = ",".join(f"{k}={escaped(v, ':,')}" for k, v in fields.items() if v is not None)
        text = f"{f.path}: {f.message}" if f.path else f.message
        if f.hint:
            text += f"\n{f.hint}"
        output.echo(f"::{f.severity.replace('note', 'notice')} {place}::{escaped(text)}")


_FORMATS: dict[str, Callable[[PlacedFindings], None]] = {
    "text": _as_text,
    "json": _as_json,
    "github": _as_github,
}


strict_option = click.option("--strict", is_flag=True, help="Fail on warnings too.")
format_option = click.option("--format", "form", type=click.Choice(list(_FORMATS)), default="text")


def report(
    found: PlacedFindings, form: str, strict: bool, summary: Callable[[], str] = str
) -> None:
    """Print the findings as they come, and exit 1 if they fail the check."""
    counts: Counter[str] = Counter()

    def counting() -> PlacedFindings:
        for finding, document in found:
            counts[finding.severity] += 1
            yield finding, document

    _FORMATS[form](counting())
    totals = ", ".join(counted(number, severity) for severity, number in sorted(counts.items()))
    if form == "text" and (line := sentences(summary(), totals)):
        output.echo(line, err=True)
    if counts["error"] or (strict and counts["warning"]):
        raise click.exceptions.Exit(1)
