"""The verify command."""

from typing import TYPE_CHECKING

import click

from tvmreg.cli import output
from tvmreg.cli.build_options import BuildOptions, batch_for, build_options
from tvmreg.cli.commands import Command, catalog, completing
from tvmreg.cli.outcomes import exit_for, shown
from tvmreg.cli.run_options import device_behind, input_option, via_option
from tvmreg.compiling.building import build_and_ask
from tvmreg.running.hardware import without_misfits
from tvmreg.verifying.requests import Verify

if TYPE_CHECKING:
    from typing_extensions import Unpack


@click.command(cls=Command)
@build_options
@click.option(
    "--on",
    metavar="DEVICE",
    shell_complete=completing("tag"),
    help="Run the library as this device would.",
)
@via_option
@input_option
@click.option(
    "--rtol", type=float, help="The relative tolerance. By default, it depends on the data type."
)
@click.option(
    "--atol", type=float, help="The absolute tolerance. By default, it scales with the values."
)
@click.option(
    "--allow-not-run", is_flag=True, help="Do not fail for a build that could not be run."
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def verify(
    on: str | None,
    via: str | None,
    inputs: dict[str, str],
    rtol: float | None,
    atol: float | None,
    allow_not_run: bool,
    strict: bool,
    **options: "Unpack[BuildOptions]",
) -> None:
    """Check that each build of a model gives the right numbers.

    It builds what is missing, runs each library on this machine, under an emulator or with --via
    on a device, and compares each kernel with a plain build of the model. It holds that build to
    onnxruntime for an ONNX model, and to PyTorch for a .pt2 model.

    `tvmreg build --help` explains MODEL, and `tvmreg runs-on --help` explains DEVICE.
    """
    if on is not None and via is not None:
        raise click.UsageError("--via runs on the device as it is, so it does not go with --on.")
    with output.failing_with_json(options["as_json"], {"builds": []}):
        request = Verify.checked(catalog(), on, inputs, rtol, atol)
    with device_behind(via, options["as_json"]) as device:
        batch, names = batch_for(options)
        batch = without_misfits(batch, device) if device else batch
        outcomes = shown(build_and_ask(batch, request._replace(via=device)), names, options)
    verbs = {"failed": "failed", "wrong": "gave wrong numbers"}
    verbs |= (
        {} if allow_not_run else {"not-run": "could not be run; --allow-not-run lets that pass"}
    )
    exit_for(outcomes, verbs, options)
    findings = (finding for outcome in outcomes for finding in outcome.findings)
    if strict and any(f.severity == "warning" and f.code != "not-run" for f in findings):
        output.say("There are warnings, and --strict fails on those.", err=True)
        raise click.exceptions.Exit(1)
