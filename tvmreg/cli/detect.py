"""The detect command."""

from dataclasses import replace

import click

from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError, Finding
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option, tvm_option
from tvmreg.model.target import Target
from tvmreg.resolving import detectors
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_target


@click.command(cls=Command)
@tvm_option
@json_option
def detect(tvm: str | None, as_json: bool) -> None:
    """Print this machine's targets, one a line."""
    context, targets = Context.of(catalog(), tvm, complete=True), []
    for kind, detector in catalog().detectors.items():
        try:
            found = detectors.devices(detector)
            for doubt in {str(facts["doubt"]) for _, facts in found if "doubt" in facts}:
                output.findings([Finding("from-device", "warning", doubt)])
            for options, _ in found:
                options = detectors.in_release(options, catalog(), kind, context.release)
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
    else:
        for target in targets:
            output.echo(output.value_text(_as_found(target)))
    if not targets:
        raise click.exceptions.Exit(1)


def _as_found(target: Target) -> Table:
    """The export, less the defaults and what follows from the rest."""
    export = target.export()
    found = (name for name, origin in target.origins.items() if origin.source in ("user", "repair"))
    return {"kind": target.kind.name, **{name: export[name] for name in found}}
