"""The list-builds command."""

import click

from tvmreg.base.wording import series
from tvmreg.builds.assembling import Choices
from tvmreg.builds.choosing import from_file
from tvmreg.builds.file_forms import nearest_file
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.target import Target


@click.command("list-builds", cls=Command)
@click.argument("source", metavar="[FILE]", required=False, type=click.Path(readable=False))
@click.option("-f", "--file", metavar="FILE", help="The same as FILE.")
@json_option
def list_builds(source: str | None, file: str | None, as_json: bool) -> None:
    """List the builds of a build or lock file.

    Without FILE, it reads the nearest build file.
    """
    chosen = from_file(Choices.of(catalog()), source or file or nearest_file(), ())
    builds = chosen.builds
    groups = [*(each.findings for each in builds.values()), *chosen.refused.values()]
    output.findings(dict.fromkeys(f for group in groups for f in group if f.severity != "note"))
    if as_json:
        output.as_json(
            [{"name": n, "fingerprint": b.fingerprint, **b.export()} for n, b in builds.items()]
        )
    else:
        header = ["name", "target", "host", "runtime", "executor", "tvm", "fingerprint"]
        output.table(header, ([name, *_cells(each)] for name, each in builds.items()))
    if chosen.refused:
        raise click.exceptions.Exit(1)


def _cells(each: BuildConfig) -> list[str]:
    targets = series(map(_brief, each.targets), "and")
    host = _brief(each.host) if each.host.device_type != each.target.device_type else ""
    return [targets, host, each.runtime.name, each.executor.name, each.tvm, each.fingerprint[:12]]


def _brief(target: Target) -> str:
    values = (target.attrs.get(option) for option in ("arch", "mtriple", "mcpu"))
    return " ".join([target.kind.name, *(value for value in values if isinstance(value, str))])
