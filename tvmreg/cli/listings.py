"""The list-* commands."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from tvmreg.base.data import Table
from tvmreg.base.releases import NEWEST, runs_of
from tvmreg.base.wording import did_you_mean, sentences, series, show
from tvmreg.catalog.plugins import BUILTIN, Plugin
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option, release_in, tvm_option
from tvmreg.resolving import descriptions
from tvmreg.resolving.context import Context
from tvmreg.resolving.descriptions import About, EntryFacts, KindFacts, Releases, TagFacts

Row = TypeVar("Row", bound=About)


class _ComponentRow(EntryFacts):
    options: list[str]


def releases_text(row: Releases) -> str:
    return runs_of(row["releases"])


def _print(rows: Sequence[Row], as_json: bool, columns: dict[str, Callable[[Row], str]]) -> None:
    if as_json:
        output.as_json(rows)
        return
    columns = {"name": lambda row: row["name"], **columns}
    if any(row["plugin"] != BUILTIN for row in rows):
        columns["plugin"] = lambda row: row["plugin"]
    columns["description"] = lambda row: re.split(r"(?<=\.) ", row["doc"])[0]
    output.table(list(columns), ([cell(row) for cell in columns.values()] for row in rows))


@click.command("list-targets", cls=Command)
@click.option("--external-codegen", "--external", is_flag=True, help="Only external codegens.")
@click.option("--all", "everything", is_flag=True, help="Also the kinds that TVM has dropped.")
@tvm_option
@json_option
def list_targets(external_codegen: bool, everything: bool, tvm: str | None, as_json: bool) -> None:
    """List the target kinds."""
    names = [entry.name for entry in descriptions.current(catalog(), "kind", release_in(tvm))]
    if everything:
        names = sorted(catalog().kinds)
    rows = [
        descriptions.of_kind(catalog().kinds[name], release_in(tvm) or NEWEST) for name in names
    ]
    if external_codegen:
        rows = [row for row in rows if row["is_external_codegen"]]
    _print(rows, as_json, {"device": _device, "tvm": releases_text})


def _device(row: KindFacts) -> str:
    return row["device"].lower() or str(row["device_type"])


def _list_components(role: str) -> click.Command:
    @click.command(f"list-{role}s", cls=Command, help=f"List the {role}s, with their TVM releases.")
    @tvm_option
    @json_option
    def command(tvm: str | None, as_json: bool) -> None:
        entries = descriptions.current(catalog(), role, release_in(tvm))
        rows: list[_ComponentRow] = [
            {
                **descriptions.of_entry(e),
                "options": list(e.shape(release_in(tvm) if catalog().tvm_name else None).options),
            }
            for e in entries
        ]
        _print(rows, as_json, {"tvm": releases_text, "options": lambda r: " ".join(r["options"])})

    return command


list_runtimes = _list_components("runtime")
list_executors = _list_components("executor")


@click.command("list-tags", cls=Command)
@click.argument("words", nargs=-1)
@tvm_option
@json_option
def list_tags(words: tuple[str, ...], tvm: str | None, as_json: bool) -> None:
    """List the tags, which are ready-made targets.

    With WORDS, it lists only the tags that have each word in their name, kind or hardware.
    """
    context = Context.of(catalog(), tvm)
    wanted = [_bare(word) for word in " ".join(words).split()]
    rows = [descriptions.of_tag(context, tag) for _, tag in sorted(context.tags.items())]
    rows = [row for row in rows if all(word in _searched(row) for word in wanted)]
    if not rows:
        near = did_you_mean("-".join(words), context.tags)
        output.echo(sentences(f"No tag has {series(map(show, words), 'and')}.", near), err=True)
    _print(rows, as_json, {"kind": lambda row: row["kind"] or "?", "hardware": _hardware})


def _bare(text: str) -> str:
    return re.sub("[-_]", "", text.lower())


def _searched(row: TagFacts) -> str:
    return _bare(f"{row['name']} {row['kind']} {row['doc']} {_hardware(row)}")


def _hardware(row: TagFacts) -> str:
    config = row["config"] or {}
    host = config.get("host")
    tables = (config, host) if isinstance(host, dict) else (config,)
    values = (table.get(key) for table in tables for key in ("arch", "mcpu", "mtriple", "model"))
    return " ".join(dict.fromkeys(value for value in values if isinstance(value, str)))


@click.command("list-plugins", cls=Command)
@json_option
def list_plugins(as_json: bool) -> None:
    """List the plugins, and why any of them failed."""
    if as_json:
        output.as_json([_plugin_row(plugin) for plugin in catalog().plugins])
        return
    cells = (
        [p.name, p.version or "", p.entry_point, p.status, p.error or "", " ".join(_clashes(p))]
        for p in catalog().plugins
    )
    output.table(["name", "version", "entry_point", "status", "error", "clashes"], cells)


def _plugin_row(plugin: Plugin) -> Table:
    return {
        "name": plugin.name,
        "version": plugin.version,
        "entry_point": plugin.entry_point,
        "status": plugin.status,
        "error": plugin.error,
        "clashes": _clashes(plugin),
    }


def _clashes(plugin: Plugin) -> list[str]:
    return [name for (_, name), rivals in catalog().clashes.items() if plugin.name in rivals]
