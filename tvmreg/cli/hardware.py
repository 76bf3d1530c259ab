"""The flags and detect commands."""

import shlex
from dataclasses import replace
from typing import Any

import click

from tvmreg.base.findings import ConfigError
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, json_option, tvm_option
from tvmreg.cli.specs import SpecCommand, read_target, spec_options
from tvmreg.resolving import hardware_hooks
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_target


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
def flags(tool: str, as_json: bool, **source: Any) -> None:
    """Print the flags that a compiler needs beside TVM, or a CMake toolchain file."""
    found = hardware_hooks.flags(catalog(), read_target(**source), tool)
    if as_json:
        output.as_json(found)
    else:
        is_file = catalog().toolchains[tool].definition.file
        output.echo("\n".join(found) if is_file else shlex.join(found))


@click.command(cls=Command)
@tvm_option
@json_option
def detect(tvm: str | None, as_json: bool) -> None:
    """Print this machine's targets, one a line."""
    context, targets = Context.of(catalog(), tvm, complete=True), []
    for kind, detector in catalog().detectors.items():
        try:
            for options in hardware_hooks.devices(detector):
                targets.append(resolve_target(context, {**options, "kind": kind}))
                output.findings(f for f in targets[-1].findings if not f.repaired)
        except ConfigError as error:
            # Most machines lack most hardware, and the other detectors' answers still hold.
            output.findings(
                replace(f, severity="note" if f.code == "detector-absent" else "warning")
                for f in error.findings
            )
    if as_json:
        output.as_json([target.export() for target in targets])
    for target in () if as_json else targets:
        chosen = (k for k, origin in target.origins.items() if origin.source in ("user", "repair"))
        export = target.export()
        output.echo(output.value_text({"kind": target.kind.name, **{k: export[k] for k in chosen}}))
    if not targets:
        raise click.exceptions.Exit(1)
