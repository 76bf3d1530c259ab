"""The validate command."""

from typing import TYPE_CHECKING

import click

from tvmreg.base.findings import ConfigError
from tvmreg.builds.file_forms import nearest_file
from tvmreg.builds.loading import findings_in
from tvmreg.cli.commands import Command, json_option
from tvmreg.cli.reports import PlacedFindings, format_option, report, strict_option
from tvmreg.cli.specs import ResolvingOptions, choices_from, resolving_options

if TYPE_CHECKING:
    from typing_extensions import Unpack


@click.command(cls=Command)
@click.argument("files", nargs=-1, type=click.Path(readable=False))
@strict_option
@format_option
@click.option("--skip-foreign", is_flag=True, help="Skip a pyproject.toml without [tool.tvmreg].")
@click.option(
    "--for", "purpose", type=click.Choice(["tuning"]), help="Also report what tuning would miss."
)
@resolving_options
@json_option
def validate(
    files: tuple[str, ...],
    strict: bool,
    form: str,
    purpose: str | None,
    skip_foreign: bool,
    as_json: bool,
    **options: "Unpack[ResolvingOptions]",
) -> None:
    """Report every mistake in build, lock and target files.

    Without FILES, it reads the nearest build file. A .jsonl file has one target on each line.
    """
    choices = choices_from(options, tuning=purpose == "tuning")

    def found() -> PlacedFindings:
        try:
            names = dict.fromkeys(files or [nearest_file()])
        except ConfigError as error:
            yield error.findings[0], None
            return
        for name in names:
            yield from findings_in(choices, name, skip_foreign)

    report(found(), "json" if as_json else form, strict)
