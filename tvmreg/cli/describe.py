"""The describe command."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import click

from tvmreg.base.data import leaves, plain
from tvmreg.base.findings import ConfigError
from tvmreg.base.paths import path_text
from tvmreg.base.releases import NEWEST
from tvmreg.base.wording import only_match, sentences, series
from tvmreg.builds.pipelines import defaults_for
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.checks import CheckDef
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import not_in_release, unknown_name
from tvmreg.cli import output
from tvmreg.cli.commands import (
    Command,
    catalog,
    completing,
    json_option,
    names_of,
    release_in,
    tvm_option,
)
from tvmreg.cli.listings import releases_text
from tvmreg.resolving import descriptions, plain_descriptions
from tvmreg.resolving.context import Context
from tvmreg.resolving.descriptions import About, EntryFacts, KindFacts, OptionFacts
from tvmreg.resolving.resolver import resolve_target

_ROLES: tuple[str, ...] = ("kind", "tag", "runtime", "executor", "pipeline", "attribute", "code")
_ROLES += plain_descriptions.ROLES
_TVMS_PIPELINES = {
    "default": "What relax.build chooses for the target. For a CPU, it makes one kernel of plain "
    "loops for each operator.",
    "default_build": "Lowers a model for the virtual machine. It schedules no kernel.",
    "zero": "Folds constants and fuses operators, before TVM's default. It schedules no kernel.",
}


class _Description(NamedTuple):
    """`facts` go into the JSON, and `show` prints them as text."""

    facts: Mapping[str, object]
    show: Callable[[], None]


class _FunctionFacts(About):
    signature: str
    calling_conv: str


@click.command(cls=Command)
@click.argument("name", shell_complete=completing(*_ROLES))
@tvm_option
@json_option
def describe(name: str, tvm: str | None, as_json: bool) -> None:
    """Explain a kind, a tag, a finding's code or another name.

    NAME may be anything that a plugin can declare, such as a runtime, an executor, a pipeline, an
    attribute, a linker or an emulator. It may also be one of LLVM's architectures, CPUs or
    features. A finding's code is the word in brackets in a message, such as unknown-cpu.
    """
    tables = {role: names_of(catalog(), role) for role in _ROLES}
    tables["pipeline"] = [*tables["pipeline"], *_TVMS_PIPELINES]
    found = []
    if not any(name in table for table in tables.values()):
        undeclared = plain_descriptions.undeclared(catalog(), name)
        found = [(role, _plain(role, facts)) for role, facts in undeclared]
        name = only_match(name, {known for table in tables.values() for known in table}) or name
    # A plugin may well give its kind, runtime and executor one name.
    found[:0] = [(role, _described(role, name, tvm)) for role in tables if name in tables[role]]
    if not found:
        raise unknown_name(catalog(), tables, name, ())
    if as_json:
        first, *others = ({"what": role, **it.facts} for role, it in found)
        output.as_json({**first, "also": others} if others else first)
        return
    for number, (_, description) in enumerate(found):
        if number:
            output.echo()
        description.show()


def _described(role: str, name: str, tvm: str | None) -> _Description:
    if role in plain_descriptions.ROLES:
        return _plain(role, plain_descriptions.of_definition(catalog(), role, name))
    if role == "code":
        return _code(name)
    if role == "attribute":
        return _attribute(name)
    if role == "pipeline":
        return _pipeline(name)
    if role == "tag":
        return _tag(name, tvm)
    entry, release = catalog().entries(role)[name], release_in(tvm)
    if release and not entry.releases.has(release):
        raise not_in_release(catalog(), f"{role} {name}", entry.releases, release, ())
    return _entry(entry, release)


def _show_heading(what: str, about: About, releases: str = "") -> None:
    where = f", in TVM {releases}" if releases else ""
    output.paragraph(f"{about['name']}: {what} from {about['plugin']}{where}")
    if about["doc"]:
        output.paragraph(about["doc"])


def _plain(role: str, facts: Any) -> _Description:
    def show() -> None:
        _show_heading(role, facts)
        for key, value in facts.items():
            if key not in About.__annotations__ and value not in ([], ""):
                words = value if isinstance(value, list) else [value]
                text = ", ".join(
                    {True: "yes", False: "no"}[w] if type(w) is bool else str(w) for w in words
                )
                output.paragraph(f"{key.replace('_', ' ').capitalize()}: {text}")

    return _Description(facts, show)


def _code(name: str) -> _Description:
    check = catalog().checks_by_code.get(name)
    plugin = check.plugin if check else BUILTIN
    facts: About = {"name": name, "plugin": plugin, "doc": catalog().codes()[name]}
    return _Description(facts, lambda: _show_heading("finding code", facts))


def _attribute(name: str) -> _Description:
    facts = descriptions.of_attribute(catalog().attributes[name])

    def show() -> None:
        _show_heading("attribute", facts, releases_text(facts))
        choices = f", one of {output.value_text(facts['choices'])}" if facts["choices"] else ""
        output.paragraph(f"On a {facts['scope']}. Type: {facts['type']}{choices}")

    return _Description(facts, show)


def _pipeline(name: str) -> _Description:
    declared = catalog().pipelines.get(name)
    facts: About = {"name": name, "plugin": "TVM", "doc": _TVMS_PIPELINES.get(name, "")}
    if declared:
        facts = descriptions.about(declared)
    kinds = list(declared.definition.default_for) if declared else []

    def show() -> None:
        _show_heading("pipeline", facts)
        if kinds:
            output.paragraph(f"Default for: {', '.join(kinds)}")
        output.paragraph(f'A build chooses it with: pipeline = "{name}"')

    return _Description({**facts, "default_for": kinds}, show)


def _tag(name: str, tvm: str | None) -> _Description:
    context = Context.of(catalog(), tvm)
    target = resolve_target(context, {"tag": name})
    output.findings(target.findings)
    facts = descriptions.of_tag(context, context.tags[name])
    build = plain(context.tags[name].definition.build)

    def show() -> None:
        _show_heading("tag", facts)
        output.echo()
        rows = ([path_text(path), output.value_text(v)] for path, v in leaves(target.export()))
        defaults = ([f"build.{key}", output.value_text(value)] for key, value in build.items())
        output.table(["key", "value"], [*rows, *defaults])

    return _Description({**facts, "resolved": target.export(), "build": build}, show)


def _entry(entry: Entry[OptionsDef], release: int | None) -> _Description:
    kind, checks = None, []
    if entry.role == "kind":
        kind = descriptions.of_kind(catalog().kinds[entry.name], release or NEWEST)
        checks = catalog().checks_for(entry.name)
    facts = kind or descriptions.of_entry(entry)
    options = [descriptions.of_option(entry, o) for o in entry.shape(release).options.values()]
    functions = list(_functions(entry))
    defaults = (defaults_for(catalog(), name) for name in (entry.lineage if kind else ()))
    pipelines = [each.definition.name for each in next(filter(None, defaults), [])]

    def show() -> None:
        _show_heading(entry.role, facts, releases_text(facts))
        if kind:
            _show_kind(kind, checks)
        if pipelines:
            output.paragraph(f"Default pipeline: {series(pipelines)}")
        if entry.extended_by:
            output.paragraph(f"Extended by {series(dict.fromkeys(entry.extended_by), 'and')}")
        if options:
            output.echo()
            rows = (option_row(option, facts) for option in options)
            output.table(["option", "type", "default", "description"], rows)
        if functions:
            output.echo()
            rows = ([f["name"], f["signature"], f["calling_conv"], f["doc"]] for f in functions)
            output.table(["function", "signature", "call", "description"], rows)

    rules = [{"name": check.definition.name, "plugin": check.plugin} for check in checks]
    members = {"options": options, "functions": functions, "checks": rules}
    return _Description({**facts, **members, **({"pipelines": pipelines} if kind else {})}, show)


def _show_kind(kind: KindFacts, checks: list[Declared[CheckDef]]) -> None:
    if kind["like"]:
        output.paragraph(f"Like: {kind['like']}")
    output.paragraph(f"Device type: {kind['device_type']} {kind['device']}".strip())
    output.paragraph(f"Default keys: {output.value_text(kind['default_keys'])}")
    for name, value in kind["attrs"].items():
        output.paragraph(f"Attribute {name}: {output.value_text(value)}")
    for plugin in dict.fromkeys(check.plugin for check in checks):
        names = (check.definition.name for check in checks if check.plugin == plugin)
        output.paragraph(f"Checks from {plugin}: {', '.join(dict.fromkeys(names))}")


def _functions(entry: Entry[OptionsDef]) -> Iterator[_FunctionFacts]:
    for declared in catalog().functions.values():
        if set(entry.lineage).isdisjoint(declared.definition.providers.get(entry.role, ())):
            continue
        from tvmreg.builds.functions import signature_of

        try:
            signature = str(signature_of(declared))
        except ConfigError as error:
            signature = error.findings[0].message
        convention = declared.definition.calling_conv
        yield {**descriptions.about(declared), "signature": signature, "calling_conv": convention}


def option_row(option: OptionFacts, owner: EntryFacts) -> list[str]:
    description = sentences(*_option_sentences(option, owner))
    return [option["name"], option["type"], _default_text(option), description]


def _default_text(option: OptionFacts) -> str:
    if "default" in option:
        return output.value_text(option["default"])
    if "required" in option:
        return "required"
    return "computed" if "computed_default" in option else ""


def _option_sentences(option: OptionFacts, owner: EntryFacts) -> Iterator[str]:
    yield option["doc"]
    if "choices" in option:
        yield f"One of {series(map(output.value_text, option['choices']))}."
    if "minimum" in option:
        yield f"At least {option['minimum']}."
    if "maximum" in option:
        yield f"At most {option['maximum']}."
    if "pattern" in option:
        yield f"Matches {option['pattern']}"
    if "renamed_from" in option:
        yield f"Formerly {series(option['renamed_from'])}."
    if releases_text(option) != releases_text(owner):
        yield f"In TVM {releases_text(option)}."
    if option["plugin"] not in (owner["plugin"], BUILTIN):
        yield f"Added by {option['plugin']}."
