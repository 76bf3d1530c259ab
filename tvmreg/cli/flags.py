"""The flags command."""

import shlex
from typing import TYPE_CHECKING

import click

from tvmreg.cli import output
from tvmreg.cli.commands import catalog, completing, json_option
from tvmreg.cli.specs import SpecCommand, SpecOptions, read_target, spec_options
from tvmreg.resolving import toolchains

if TYPE_CHECKING:
    from typing_extensions import Unpack


@click.command(cls=SpecCommand)
@spec_options
@click.option(
    "--for",
    "tool",
    required=True,
    metavar="TOOL",
    shell_complete=completing("toolchain"),
    help="clang, gcc, nvcc, hipcc, cmake, or a plugin's.",
)
@json_option
def flags(tool: str, as_json: bool, **source: "Unpack[SpecOptions]") -> None:
    """Print a target as flags for a C or CUDA compiler.

    Use them to compile your own code for the same hardware as the model. With --for cmake, the
    output is a toolchain file.
    """
    found = toolchains.flags(catalog(), read_target(**source), tool)
    if as_json:
        output.as_json(found)
    else:
        is_file = catalog().toolchains[tool].definition.file
        output.echo("\n".join(found) if is_file else shlex.join(found))
