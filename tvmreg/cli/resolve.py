"""The resolve command."""

import io
from typing import TYPE_CHECKING

import click

from tvmreg.base.data import Table
from tvmreg.base.findings import refusal
from tvmreg.builds.assembling import own_catalog
from tvmreg.cli import output
from tvmreg.cli.commands import catalog, json_option
from tvmreg.cli.specs import SpecCommand, SpecOptions, read_target_or_build, spec_options
from tvmreg.model.target import Target
from tvmreg.resolving.context import Context
from tvmreg.resolving.shortest_form import option_string

if TYPE_CHECKING:
    from typing_extensions import Unpack


@click.command(cls=SpecCommand)
@spec_options
@click.option("--lower", is_flag=True, help="Print the target that stock TVM builds in its place.")
@click.option(
    "--format", "syntax", type=click.Choice(["json", "toml", "yaml", "string"]), default="json"
)
@json_option
def resolve(lower: bool, syntax: str, as_json: bool, **source: "Unpack[SpecOptions]") -> None:
    """Check a target, and print it with all its values.

    SPEC is a kind, a tag, JSON, an option string such as llvm -mcpu=skylake, or - for standard
    input.
    """
    found = read_target_or_build(**source)
    if isinstance(found, Target):
        target, resolved_by = found, catalog()
    else:
        target, resolved_by = found.target, own_catalog(found) or catalog()
    if lower:
        known = target.findings
        target = target.lower()
        output.findings(finding for finding in target.findings if finding not in known)
    if syntax == "string" and not as_json:
        output.echo(option_string(Context.of(resolved_by).for_release(target.release), target))
        return
    output.echo(_written(target.export(), "json" if as_json else syntax).rstrip("\n"))


def _written(config: Table, syntax: str) -> str:
    if syntax == "toml":
        import tomli_w

        try:
            text = tomli_w.dumps(config)
        except TypeError:
            raise refusal("bad-value", "a feature is null, which TOML cannot say") from None
        return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text)
    if syntax == "yaml":
        from ruamel.yaml import YAML

        yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
        yaml.default_flow_style = False
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.dump(config, stream)
        return stream.getvalue()
    return output.json_text(config)
