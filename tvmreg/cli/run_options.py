"""The options of the commands that run a model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import click

from tvmreg.base.wording import show
from tvmreg.cli import output
from tvmreg.cli.commands import catalog
from tvmreg.compiling.tasks import Outcome
from tvmreg.running.via import Via, connected


def _inputs(_: click.Context, __: click.Parameter, written: tuple[str, ...]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for text in written:
        name, _equals, path = text.partition("=")
        if not name or not path:
            raise click.BadParameter(f"expected NAME=FILE.npy, got {show(text)}.")
        if name in paths:
            raise click.BadParameter(f"the input {show(name)} is given twice.")
        paths[name] = os.path.expanduser(path)  # A shell leaves ~ after = alone.
        if not os.path.isfile(paths[name]):
            raise click.BadParameter(f"there is no file {show(path)}.")
    return paths


input_option = click.option(
    "--input",
    "inputs",
    metavar="NAME=FILE.npy",
    multiple=True,
    callback=_inputs,
    help="Use this input, and not a generated one. May be repeated.",
)
via_option = click.option(
    "--via",
    metavar="COMMAND",
    help="Run on the device where this command runs a line of shell, such as 'ssh pi'.",
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    help="How many threads the kernels use. By default, one per core.",
)


@contextmanager
def device_behind(command: str | None, as_json: bool) -> Iterator[Via | None]:
    with ExitStack() as stack:
        with output.failing_with_json(as_json, {"builds": []}):
            via = None if command is None else stack.enter_context(connected(catalog(), command))
        yield via


def failing_statuses(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """A build for another device is no failure, as long as one could be run."""
    is_all = all(outcome.status in ("failed", "not-run") for outcome in outcomes)
    return {"failed": "failed", **({"not-run": "could not be run"} if is_all else {})}
