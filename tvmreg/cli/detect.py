"""The detect command."""

import click

from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option, tvm_option
from tvmreg.devices.device import as_found, save_device, this_machine
from tvmreg.resolving.context import Context


@click.command(cls=Command)
@click.option("--save", metavar="FILE", help="Also write a device file, for runs-on and select.")
@tvm_option
@json_option
def detect(save: str | None, tvm: str | None, as_json: bool) -> None:
    """Print a target for this machine's CPU and for each GPU."""
    device = this_machine(Context.of(catalog(), tvm, complete=True))
    output.findings(device.findings)
    if as_json:
        output.as_json([target.export() for target in device.targets])
    else:
        for target in device.targets:
            output.echo(output.value_text(as_found(target)))
    if not device.targets:
        raise click.exceptions.Exit(1)
    if save is not None:
        save_device(device, save)
