"""The tune command."""

import math
import os
import time
from typing import TYPE_CHECKING

import click

from tvmreg.base.wording import counted
from tvmreg.cli import output
from tvmreg.cli.build_options import BuildOptions, batch_for, build_options
from tvmreg.cli.commands import Command
from tvmreg.cli.outcomes import exit_for, shown
from tvmreg.cli.run_options import (
    device_behind,
    failing_statuses,
    input_option,
    threads_option,
    via_option,
)
from tvmreg.compiling.building import ask
from tvmreg.compiling.tasks import Outcome
from tvmreg.measuring.conditions import Conditions
from tvmreg.measuring.requests import Tune, with_databases
from tvmreg.running.hardware import without_misfits

if TYPE_CHECKING:
    from typing_extensions import Unpack


@click.command(cls=Command)
@build_options
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    default=5,
    show_default=True,
    help="For how long to search, for all builds together. Each gets at least one round.",
)
@input_option
@threads_option
@via_option
def tune(
    minutes: float,
    inputs: dict[str, str],
    threads: int | None,
    via: str | None,
    **options: "Unpack[BuildOptions]",
) -> None:
    """Search for faster kernels, and keep them for later builds.

    It times candidates on this machine, or with --via on a device, and adds its records to the
    folder that the build's key `tuning` names. `tvmreg build` applies them. You can stop it at any
    time, and a later run goes on from what it found.

    `tvmreg build --help` explains MODEL.
    """
    if not math.isfinite(minutes):
        raise click.BadParameter("it is no number of minutes.", param_hint="--minutes")
    started = time.time()

    def tell(outcome: Outcome) -> None:
        figures, is_news = outcome.figures, outcome.status == "running"
        counts = f"{counted(figures['tried'], 'candidate')} tried, {figures['kept']} kept"
        before, after = (f"{figures[key]:g} ms" for key in ("before_ms", "after_ms"))
        if is_news:
            clock = "{}:{:02}".format(*divmod(round(time.time() - started), 60))
            output.say(f"{outcome.name}  {clock}  {counts}, about {after}", err=True)
        else:
            threads = counted(figures["threads"], "thread")
            output.say(f"{before} before and {after} after, on {threads}; {counts}")

    with device_behind(via, options["as_json"]) as device:
        batch, names = batch_for(options, is_for_tuning=True)
        batch = with_databases(without_misfits(batch, device))
        folders = {
            n: os.path.relpath(task.job.tuning_folder or "") for n, task in batch.tasks.items()
        }
        request = Tune(Conditions(inputs, threads, device), started + 60 * minutes, folders)
        outcomes = shown(ask(batch, request), names, options, tell)
    exit_for(outcomes, failing_statuses(outcomes), options)
