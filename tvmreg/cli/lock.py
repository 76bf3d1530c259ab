"""The lock command."""

import json
import os

import click

from tvmreg.base.wording import counted, series
from tvmreg.builds.assembling import Choices
from tvmreg.builds.file_forms import nearest_file
from tvmreg.builds.loading import load
from tvmreg.builds.lock_drift import drift
from tvmreg.builds.lock_reading import as_lock, read_lock
from tvmreg.builds.lock_writing import FILE_NAME, lock_of
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option
from tvmreg.files import documents
from tvmreg.files.writing import replace_file
from tvmreg.model.build_config import BuildConfig


@click.command(cls=Command)
@click.argument("source", metavar="[FILE]", required=False, type=click.Path(readable=False))
@click.option("-f", "--file", metavar="FILE", help="The same as FILE.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if a value has drifted.")
@json_option
def lock(source: str | None, file: str | None, check: bool, as_json: bool) -> None:
    """Pin the resolved builds in a lock file.

    It writes tvmreg.lock beside the build file. Without FILE, it reads the nearest build file.
    """
    source = source or file or nearest_file()
    if source.lower().endswith(".lock"):
        raise click.UsageError("Name the build file, not its lock.")
    builds, findings = load(Choices.of(catalog()), source)
    output.findings(findings)
    path = os.path.join(os.path.dirname(source), FILE_NAME)
    if check:
        _check(path, builds, as_json)
        return
    fresh = lock_of(catalog(), builds)
    replace_file(path, json.dumps(fresh, indent=2, sort_keys=True, ensure_ascii=False) + "\n")
    if as_json:
        output.as_json({"file": path, "builds": {n: b.fingerprint for n, b in builds.items()}})
    else:
        output.say(f"Locked {counted(len(builds), 'build')} in {path}.")


def _check(path: str, builds: dict[str, BuildConfig], as_json: bool) -> None:
    if not os.path.exists(path):
        raise click.ClickException(f"There is no {path}. Run `tvmreg lock` to write it.")
    document = documents.read(path)
    read_lock(catalog(), document)
    drifts = drift(catalog(), as_lock(document), builds)
    changes = [change.as_json() for change in drifts]
    if as_json:
        output.as_json({"file": path, "changes": changes})
    elif changes:
        output.changes(changes, "locked", "now")
        for code in dict.fromkeys(filter(None, (each.repaired_by for each in drifts))):
            keys = {str(each.difference.steps[-1]) for each in drifts if each.repaired_by == code}
            cause = catalog().codes()[code]
            output.paragraph(f"The rule {code} now sets {series(sorted(keys), 'and')}. {cause}")
        output.say(f"{path} is out of date. If these are meant, run `tvmreg lock`.", err=True)
    else:
        output.say(f"{path} is up to date.")
    if changes:
        raise click.exceptions.Exit(1)
