"""The commands that resolve a target: resolve, explain and diff."""

import io
from collections.abc import Iterator
from typing import Any

import click

from tvmreg.base.data import Config, differences, thaw
from tvmreg.base.findings import refusal
from tvmreg.base.paths import Steps, path_text
from tvmreg.builtin.llvm.view import feature_changes
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option
from tvmreg.cli.specs import (
    SpecCommand,
    complete_spec,
    read_target,
    resolving_options,
    spec_options,
)
from tvmreg.model.target import Target
from tvmreg.model.value import Origin
from tvmreg.resolving.context import Context
from tvmreg.resolving.shortest_form import option_string


@click.command(cls=SpecCommand)
@spec_options
@click.option("--lower", is_flag=True, help="Give a target that stock TVM knows.")
@click.option(
    "--format", "syntax", type=click.Choice(["json", "toml", "yaml", "string"]), default="json"
)
@json_option
def resolve(lower: bool, syntax: str, as_json: bool, **source: Any) -> None:
    """Print a target's canonical config.

    SPEC is a kind, a tag, JSON, an option string, or - for standard input.
    """
    target = read_target(**source)
    if lower:
        known = target.findings
        target = target.lower()
        output.findings(finding for finding in target.findings if finding not in known)
    if syntax == "string" and not as_json:
        output.echo(option_string(Context.of(catalog())._replace(release=target.release), target))
        return
    output.echo(_written(target.export(), "json" if as_json else syntax).rstrip("\n"))


def _written(config: Config, syntax: str) -> str:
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


@click.command(cls=SpecCommand)
@spec_options
@json_option
def explain(as_json: bool, **source: Any) -> None:
    """Show where each value of a target came from."""
    rows = list(_origins(read_target(**source), ()))
    if as_json:
        output.as_json(rows)
        return
    cells = ([r["path"], output.value_text(r["value"]), _origin_text(r)] for r in rows)
    output.table(["key", "value", "from"], cells)


def _origins(target: Target, path: Steps) -> Iterator[Config]:
    for key, value in target.export().items():
        inner = target.host if key == "host" else target.attrs.get(key)
        here = (*path, key)
        if isinstance(inner, Target):
            yield from _origins(inner, here)
        elif isinstance(inner, tuple) and inner and isinstance(inner[0], Target):
            for index, part in enumerate(inner):
                yield from _origins(part, (*here, index))
        else:
            origin = target.origins.get(key, Origin("default"))
            yield {
                "path": path_text(here),
                "value": thaw(value),
                "origin": origin.source,
                "by": origin.name,
            }


def _origin_text(row: Config) -> str:
    words = {"user": "you", "derived": "derived by", "repair": "repaired by"}
    return f"{words.get(row['origin'], row['origin'])} {row['by']}".strip()


@click.command(cls=Command)
@click.argument("a", shell_complete=complete_spec)
@click.argument("b", shell_complete=complete_spec)
@click.option("-f", "--file", metavar="FILE", help="Take A and B as the names of builds in FILE.")
@resolving_options
@json_option
def diff(a: str, b: str, file: str | None, as_json: bool, **choices: Any) -> None:
    """Show what differs between two targets, CPU features included.

    A and B are each a SPEC or a file. The exit status is 0 whether or not they differ.
    """

    old, new = (
        read_target((), file, word, **choices) if file else read_target((word,), **choices)
        for word in (a, b)
    )
    changes = [change.as_json() for change in differences(old.export(), new.export())]
    features = list(feature_changes(old, new))
    if as_json:
        output.as_json({"same": old == new, "changes": changes, "cpu_features": features})
    elif changes:
        output.changes(changes, "a", "b")
        for row in features:
            for way in ("gained", "lost"):
                if row[way]:
                    whose = "The host's" if row["of"] == "host" else "CPU"
                    output.paragraph(f"{whose} features {way}: {' '.join(row[way])}")
    else:
        output.echo("The targets are the same.")
