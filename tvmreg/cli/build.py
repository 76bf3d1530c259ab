"""The build command."""

from typing import TYPE_CHECKING

import click

from tvmreg.cli.build_options import BuildOptions, batch_for, build_options
from tvmreg.cli.commands import Command
from tvmreg.cli.outcomes import exit_for, shown
from tvmreg.compiling.building import build_all

if TYPE_CHECKING:
    from typing_extensions import Unpack


@click.command(cls=Command)
@build_options
def build(**options: "Unpack[BuildOptions]") -> None:
    """Compile and link a model for each build.

    MODEL is FILE.onnx, FILE.pt2 from torch.export.save, FILE.json from tvm.ir.save_json, or
    FILE.py[:NAME], where NAME is an IRModule or a function that returns one.

    The builds are those of tvmreg.toml, in this folder or one above it. With no build file and no
    --target, the model is built for this machine's architecture.
    """
    batch, names = batch_for(options)
    exit_for(shown(build_all(batch), names, options), {"failed": "failed"}, options)
