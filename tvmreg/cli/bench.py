"""The bench command."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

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
from tvmreg.compiling.building import build_and_ask
from tvmreg.compiling.tasks import Outcome
from tvmreg.measuring.conditions import Conditions
from tvmreg.measuring.requests import Bench
from tvmreg.running.hardware import without_misfits

if TYPE_CHECKING:
    from typing_extensions import Unpack

_KERNELS, _NODES = 8, 3


@click.command(cls=Command)
@build_options
@input_option
@threads_option
@via_option
@click.option(
    "--against",
    type=click.Choice(["onnxruntime"]),
    help="Also time this on the same inputs and threads.",
)
def bench(
    inputs: dict[str, str],
    threads: int | None,
    via: str | None,
    against: str | None,
    **options: "Unpack[BuildOptions]",
) -> None:
    """Time each build of a model, and show its slowest kernels.

    It builds what is missing, and runs each library on this machine, or with --via on a device. A
    build that would need an emulator is not timed. It fails if a build fails, or none can be timed.

    `tvmreg build --help` explains MODEL.
    """
    if against and via is not None:
        raise click.UsageError("--against runs on this machine, so it does not go with --via.")
    if against and not options["model"].lower().endswith(".onnx"):
        raise click.UsageError("--against onnxruntime needs an ONNX model.")
    with device_behind(via, options["as_json"]) as device:
        batch, names = batch_for(options)
        batch = without_misfits(batch, device) if device else batch
        coming = build_and_ask(batch, Bench(Conditions(inputs, threads, device), against))
        outcomes = shown(coming, names, options, _tell, {"median_ms": None, "kernels": []})
    exit_for(outcomes, failing_statuses(outcomes), options)


def _tell(outcome: Outcome) -> None:
    figures = outcome.figures
    output.say(f"{_line(figures)}, on {counted(figures['threads'], 'thread')}")
    if peer := figures.get("against"):
        ratio = figures["median_ms"] / peer["median_ms"]
        output.say(f"{peer['name']}: {_line(peer)}. The library takes {ratio:.2f} of that time.")
    header = ["kernel", "calls", "ms", "share", "gflops", "nodes"]
    output.table(header, map(_row, figures["kernels"][:_KERNELS]))


def _line(figures: Mapping[str, Any]) -> str:
    memory = f"peak memory {figures['peak_bytes'] / 2**20:.1f} MiB"
    return (
        f"{figures['median_ms']:g} ms ± {figures['spread']:.1%} in {figures['runs']} runs, {memory}"
    )


def _row(kernel: Mapping[str, Any]) -> list[str]:
    nodes, gflops = kernel["nodes"], kernel["gflops"]
    more = f" and {len(nodes) - _NODES} more" if nodes[_NODES:] else ""
    numbers = str(kernel["calls"]), f"{kernel['ms']:.3g}", f"{kernel['share']:.0%}"
    return [
        kernel["name"],
        *numbers,
        f"{gflops:.1f}" if gflops else "",
        ", ".join(nodes[:_NODES]) + more,
    ]
