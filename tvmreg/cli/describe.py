"""The describe command."""

from collections.abc import Iterator
from typing import Any

import click

from tvmreg.base.data import Config, leaves
from tvmreg.base.findings import ConfigError
from tvmreg.base.paths import path_text
from tvmreg.base.releases import NEWEST, minor
from tvmreg.base.wording import only_match, sentences, series
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import not_in_release, unknown_name
from tvmreg.cli import output
from tvmreg.cli.commands import Command, catalog, completing, json_option, tvm_option
from tvmreg.cli.listings import releases_text
from tvmreg.resolving import descriptions
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_target

_ROLES = ("kind", "tag", "runtime", "executor", "attribute")


@click.command(cls=Command)
@click.argument("name", shell_complete=completing(*_ROLES, "code"))
@tvm_option
@json_option
def describe(name: str, tvm: str | None, as_json: bool) -> None:
    """Show a kind, tag, runtime, executor, attribute or finding code."""
    tables = {**{role: catalog().table(role) for role in _ROLES}, "code": catalog().codes()}
    if not any(name in table for table in tables.values()):
        name = only_match(name, {known for table in tables.values() for known in table}) or name
    roles = [role for role, table in tables.items() if name in table]
    if not roles:
        raise unknown_name(catalog(), tables, name, ())
    # A plugin may well give its kind, runtime and executor one name.
    found = [{"what": role, **_facts(role, name, tvm)} for role in roles]
    if as_json:
        output.as_json({**found[0], "also": found[1:]} if found[1:] else found[0])
        return
    for number, row in enumerate(found):
        if number:
            output.echo()
        _print(row)


def _facts(role: str, name: str, tvm: str | None) -> Config:
    if role == "code":
        check = catalog().checks_by_code.get(name)
        plugin = check.plugin if check else BUILTIN
        return {"name": name, "plugin": plugin, "doc": catalog().codes()[name]}
    if role == "attribute":
        return descriptions.of_attribute(catalog().attributes[name])
    if role == "tag":
        context = Context.of(catalog(), tvm)
        target = resolve_target(context, {"tag": name})
        output.findings(target.findings)
        return {
            **descriptions.of_tag(context, name, context.tags[name]),
            "resolved": target.export(),
        }
    entry: Entry[Any] = catalog().entries(role)[name]
    release = minor(tvm)
    if release and not entry.releases.has(release):
        raise not_in_release(f"{role} {name}", entry.releases, release, ())
    options = entry.shape(release).options if release else entry.options
    checks = catalog().checks_for(name) if role == "kind" else ()
    return {
        **descriptions.of_entry(entry, release or NEWEST),
        "options": [descriptions.of_option(entry, option) for option in options.values()],
        "functions": list(_functions(role, name)),
        "checks": [{"name": check.definition.name, "plugin": check.plugin} for check in checks],
    }


def _functions(role: str, name: str) -> Iterator[Config]:
    for declared in catalog().functions.values():
        plugin, definition = declared.plugin, declared.definition
        if name in definition.providers.get(role, ()):
            from tvmreg.builds.functions import signature_of

            try:
                signature = str(signature_of(declared))
            except ConfigError as error:
                signature = error.findings[0].message
            row = {"name": definition.name, "plugin": plugin, "doc": definition.doc}
            yield {**row, "signature": signature, "calling_conv": definition.calling_conv}


def _print(row: Config) -> None:
    what = "finding code" if row["what"] == "code" else row["what"]
    where = f", in TVM {releases_text(row)}" if row.get("since") else ""
    output.paragraph(f"{row['name']}: {what} from {row['plugin']}{where}")
    if row["doc"]:
        output.paragraph(row["doc"])
    if "scope" in row:
        choices = f", one of {output.value_text(row['choices'])}" if row["choices"] else ""
        output.paragraph(f"On a {row['scope']}. Type: {row['type']}{choices}")
    if "device_type" in row:
        output.paragraph(f"Device type: {row['device_type']} {row['device']}".strip())
        output.paragraph(f"Default keys: {output.value_text(row['default_keys'])}")
        for name, value in row["attrs"].items():
            output.paragraph(f"Attribute {name}: {output.value_text(value)}")
        for plugin in dict.fromkeys(check["plugin"] for check in row["checks"]):
            names = (check["name"] for check in row["checks"] if check["plugin"] == plugin)
            output.paragraph(f"Checks from {plugin}: {', '.join(names)}")
    if row.get("extended_by"):
        output.paragraph(f"Extended by {series(dict.fromkeys(row['extended_by']), 'and')}")
    if "resolved" in row:
        output.echo()
        values = leaves(row["resolved"])
        output.table(
            ["key", "value"], ([path_text(path), output.value_text(v)] for path, v in values)
        )
    if row.get("options"):
        output.echo()
        rows = (option_row(option, row) for option in row["options"])
        output.table(["option", "type", "default", "description"], rows)
    if row.get("functions"):
        output.echo()
        columns = ("name", "signature", "calling_conv", "doc")
        cells = ([function[column] for column in columns] for function in row["functions"])
        output.table(["function", "signature", "call", "description"], cells)


def option_row(option: Config, owner: Config) -> list[str]:
    default = "required" if "required" in option else "computed" * ("computed_default" in option)
    span = releases_text(option)
    description = sentences(
        option["doc"],
        f"One of {series(map(output.value_text, option['choices']))}."
        if "choices" in option
        else "",
        f"At least {option['minimum']}." if "minimum" in option else "",
        f"At most {option['maximum']}." if "maximum" in option else "",
        f"Matches {option['pattern']}" if "pattern" in option else "",
        f"Formerly {series(option['renamed_from'])}." if "renamed_from" in option else "",
        f"In TVM {span}." if span != releases_text(owner) else "",
        f"Added by {option['plugin']}." if option["plugin"] != owner["plugin"] else "",
    )
    shown = output.value_text(option["default"]) if "default" in option else default
    return [option["name"], option["type"], shown, description]
