"""The migrate command."""

import click

from tvmreg.base.findings import Finding
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option
from tvmreg.files.writing import replace_file
from tvmreg.migration.converting import SpecConverter
from tvmreg.migration.migrating import Migrator
from tvmreg.migration.source_files import source_files
from tvmreg.resolving.context import Context


@click.command(cls=Command)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, readable=False))
@click.option("--write", is_flag=True, help="Apply the changes.")
@json_option
def migrate(paths: tuple[str, ...], write: bool, as_json: bool) -> None:
    """Rewrite old targets in Python files and notebooks.

    It prints the changes as a diff, and makes them only with --write. It reports what it cannot
    convert with certainty, and exits 1 while anything is left to do.

    In a folder it also reads shell scripts, CMake files, Makefiles, Dockerfiles, and YAML, TOML and
    INI files, where it only reports. It skips what git ignores, or without git, hidden folders and
    virtual environments. It reads other files, submodules and outside links if you name them.
    """
    files = source_files(paths)
    migrator = Migrator(SpecConverter(Context.of(catalog())), files.names)
    diffs: dict[str, str] = {}
    findings = list(files.skipped)
    with output.progress(len(files.names)) as advance:
        for name in files.names:
            advance(1)
            result = migrator.migrate(name)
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
                diffs[name] = result.diff
    left = sum(finding.severity == "error" for finding in findings)
    if as_json:
        output.as_json(
            {"written": write, "diffs": diffs, "findings": list(map(output.fields, findings))}
        )
    else:
        output.source("".join(diffs.values()))
        output.findings(findings)
        done = "rewritten" if write else "to rewrite with --write"
        summary = f"Files {done}: {len(diffs)}. Left to do by hand: {left}."
        if files.skipped:
            summary += f" Places not read: {len(files.skipped)}."
        output.echo(summary, err=True)
    if left or (diffs and not write):
        raise click.exceptions.Exit(1)
