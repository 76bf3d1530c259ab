"""The list-* commands."""

import re
from collections.abc import Callable, Sequence

import click

from tvmreg.base.data import Config
from tvmreg.base.releases import NEWEST, minor
from tvmreg.base.wording import did_you_mean, sentences, series, show
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, json_option, tvm_option
from tvmreg.resolving import descriptions
from tvmreg.resolving.context import Context

Columns = dict[str, Callable[[Config], str]]


def releases_text(row: Config) -> str:
    return " to ".join(dict.fromkeys(filter(None, [row["since"], row["until"]])))


def _print(rows: Sequence[Config], as_json: bool, columns: Columns) -> None:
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
    entries = descriptions.current(catalog(), "kind", minor(tvm))
    if everything:
        entries = [entry for _, entry in sorted(catalog().kinds.items())]
    rows = [descriptions.of_entry(entry, minor(tvm) or NEWEST) for entry in entries]
    rows = [row for row in rows if row["is_external_codegen"] or not external_codegen]
    columns: Columns = {
        "device": lambda row: row["device"].lower() or str(row["device_type"]),
        "tvm": releases_text,
    }
    _print(rows, as_json, columns)


def _list_components(role: str) -> click.Command:
    @click.command(f"list-{role}s", cls=Command, help=f"List the {role}s, with their TVM releases.")
    @tvm_option
    @json_option
    def command(tvm: str | None, as_json: bool) -> None:
        entries = descriptions.current(catalog(), role, minor(tvm))
        rows = [{**descriptions.of_entry(e, NEWEST), "options": list(e.options)} for e in entries]
        _print(rows, as_json, {"tvm": releases_text, "options": lambda r: " ".join(r["options"])})

    return command


list_runtimes = _list_components("runtime")
list_executors = _list_components("executor")


@click.command("list-tags", cls=Command)
@click.argument("words", nargs=-1)
@json_option
def list_tags(words: tuple[str, ...], as_json: bool) -> None:
    """List the tags, or those that have all WORDS in their name, kind or hardware."""
    context = Context.of(catalog())
    wanted = [_bare(word) for word in " ".join(words).split()]
    rows = [descriptions.of_tag(context, name, tag) for name, tag in sorted(context.tags.items())]
    rows = [row for row in rows if all(word in _searched(row) for word in wanted)]
    if not rows:
        near = did_you_mean("-".join(words), context.tags)
        output.echo(sentences(f"No tag has {series(map(show, words), 'and')}.", near), err=True)
    _print(rows, as_json, {"kind": lambda row: row["kind"] or "?", "hardware": _hardware})


def _bare(text: str) -> str:
    return re.sub("[-_]", "", text.lower())


def _searched(row: Config) -> str:
    return _bare(f"{row['name']} {row['kind']} {row['doc']} {_hardware(row)}")


def _hardware(row: Config) -> str:
    config = row["config"] or {}
    host = config.get("host")
    tables = (config, host) if isinstance(host, dict) else (config,)
    values = (table.get(key) for table in tables for key in ("arch", "mcpu", "mtriple", "model"))
    return " ".join(dict.fromkeys(value for value in values if isinstance(value, str)))


@click.command("list-plugins", cls=Command)
@json_option
def list_plugins(as_json: bool) -> None:
    """List the plugins, and why any of them failed."""
    rows: list[Config] = [
        {
            "name": plugin.name,
            "version": plugin.version,
            "entry_point": plugin.entry_point,
            "status": plugin.status,
            "error": plugin.error,
            "clashes": [name for (_, name), by in catalog().clashes.items() if plugin.name in by],
        }
        for plugin in catalog().plugins
    ]
    if as_json:
        output.as_json(rows)
        return
    header = ["name", "version", "entry_point", "status", "error"]
    cells = ([*(row[key] or "" for key in header), " ".join(row["clashes"] or ())] for row in rows)
    output.table([*header, "clashes"], cells)
