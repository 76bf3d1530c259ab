"""The migrate command."""

import difflib
import re

import click

from tvmreg.base.findings import Finding
from tvmreg.base.wording import printable
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option
from tvmreg.files.writing import replace_file
from tvmreg.migration.converting import Converter
from tvmreg.migration.migrating import migrate_file
from tvmreg.migration.source_files import source_files
from tvmreg.resolving.context import Context


@click.command(cls=Command)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, readable=False))
@click.option("--write", is_flag=True, help="Apply the changes.")
@json_option
def migrate(paths: tuple[str, ...], write: bool, as_json: bool) -> None:
    """Rewrite old target strings and constructors in Python source, as a diff.

    It reports what it cannot convert with certainty, and exits 1 while anything is left to do.
    """
    converter = Converter(Context.of(catalog()))
    diffs: dict[str, str] = {}
    findings: list[Finding] = []
    names = source_files(paths)
    with output.progress(len(names)) as advance:
        for name in names:
            advance(1)
            result = migrate_file(converter, name)
            findings += result.findings
            if result.data is None:
                continue
            try:
                if write:
                    replace_file(name, result.data)
            except OSError as error:
                message = f"cannot write it: {error.strerror}"
                findings.append(Finding("unreadable-file", "error", message, file=name))
            else:
                diffs[name] = _diff(name, result.old, result.new)
    left = sum(finding.severity == "error" for finding in findings)
    if as_json:
        output.as_json(
            {"written": write, "diffs": diffs, "findings": list(map(output.fields, findings))}
        )
    else:
        output.source("".join(diffs.values()))
        output.findings(findings)
        done = "rewritten" if write else "to rewrite with --write"
        output.echo(f"Files {done}: {len(diffs)}. Left to do by hand: {left}.", err=True)
    if left or (diffs and not write):
        raise click.exceptions.Exit(1)


def _diff(name: str, old: str, new: str) -> str:
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    name = printable(name, 4096)
    lines = difflib.unified_diff(before, after, name, name)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
