"""The attributes that a build sets on the module and on its functions."""

from collections.abc import Mapping
from functools import lru_cache

from tvmreg.base.data import Unread, plain, refuse_wide, undotted
from tvmreg.base.findings import Report, refusal
from tvmreg.base.releases import NEVER, Span, runs_of
from tvmreg.base.wording import fold, sentences, show, typo_of
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.definition import TableDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import absent_plugins
from tvmreg.resolving.coercion import without_curly_quotes
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_table


def _declared(catalog: Catalog) -> dict[str, AttributeDef]:
    return {name: declared.definition for name, declared in catalog.attributes.items()}


@lru_cache(8)
def table_of(catalog: Catalog, scope: str) -> Entry[TableDef]:
    """The attributes that a build may set in a scope, as the options of one table."""
    entry = Entry(BUILTIN, TableDef(scope, f"Attributes of a {scope}."))
    for name, declared in catalog.attributes.items():
        plugin, attribute = declared.plugin, declared.definition
        if attribute.scope == scope and attribute.is_typed and not attribute.refused:
            entry.options[name] = attribute.option
            if plugin != BUILTIN:
                entry.added_by[name] = plugin
    return entry


@lru_cache(8)
def signature_names(catalog: Catalog) -> frozenset[str]:
    """The attributes that hold a function's signature."""
    return frozenset(name for name, it in _declared(catalog).items() if it.is_signature)


def warn_if_ignored(context: Context, name: str, report: Report, again: Span = NEVER) -> bool:
    """In the later releases `again`, tvmreg itself gives it an effect."""
    declared = context.catalog.attributes[name].definition.option.releases
    if declared.has(context.release):
        return False
    releases = runs_of([*declared.names(), *again.names()]) or declared
    live = table_of(context.catalog, "function").shape(context.release).spellings.get(fold(name))
    hint = f"Its name there is {live.name}." if live else f"It has an effect in TVM {releases}."
    message = f"TVM 0.{context.release} ignores {name}"
    report.add("warning", "ignored-attribute", (name,), message, hint)
    return True


def resolve_attributes(context: Context, scope: str, spec: object, report: Report) -> Unread:
    if not isinstance(spec, Mapping):
        raise refusal("wrong-type", f"expected a table of attributes, got {show(spec)}")
    declared = _declared(context.catalog)
    named = list(undotted(spec, lambda name: name not in declared))
    refuse_wide(named, "attributes")
    entry = table_of(context.catalog, scope)
    spellings = entry.shape(context.release).spellings
    typed: Unread = {}
    others: Unread = {}
    for keys, value in named:
        name = ".".join(keys)
        option = spellings.get(fold(name))
        with report.part():
            if name in typed or name in others:
                raise refusal("repeated-key", f"{show(name)} is given twice", path=(name,))
            if option and declared[option.name].is_signature:
                with report.part((name,)) as part:
                    typed[name] = _signature_text(value, part)
            elif option:
                typed[name] = value
            elif name != "$schema":
                _judge_untyped(context, scope, name, declared, report)
                if context.checks:
                    value = without_curly_quotes(value, (name,), report)
                others[name] = plain(value, (name,))
    return dict(sorted({**resolve_table(context, entry, typed, report), **others}.items()))


def _signature_text(written: object, report: Report) -> str:
    from tvmreg.builds.functions import read_signature  # Most builds have none.

    return str(read_signature(without_curly_quotes(written, (), report)))


def _judge_untyped(
    context: Context, scope: str, name: str, declared: Mapping[str, AttributeDef], report: Report
) -> None:
    path = (name,)
    attribute = declared.get(name)
    if attribute is None:
        if meant := typo_of(name, declared):
            hint = f"Did you mean {show(meant)}?"
            raise refusal("unknown-attribute", f"unknown attribute {show(name)}", hint, path)
        message = f"no plugin declares the attribute {show(name)}, so it is set unchecked"
        hint = sentences("TVM ignores one that it doesn't know.", absent_plugins(context.catalog))
        report.add("warning", "undeclared-attribute", path, message, hint)
    elif attribute.refused:
        raise refusal("refused-attribute", f"{name} cannot be set here", attribute.refused, path)
    elif attribute.scope != scope:
        raise refusal("misplaced-attribute", *misplaced(attribute, scope), path)
    else:
        warn_if_ignored(context, name, report)


def misplaced(attribute: AttributeDef, scope: str) -> tuple[str, str]:
    places = {
        "function": "In a build it goes under functions.NAME.",
        "module": "In a build it goes under attrs.",
        "kind": "A plugin sets it, with set_attr.",
    }
    message = f"{attribute.name} belongs to a {attribute.scope}, not to a {scope}"
    return message, places[attribute.scope]


def report_repeats(
    catalog: Catalog, functions: Mapping[str, Mapping[str, object]], report: Report
) -> None:
    unique = [name for name, attribute in _declared(catalog).items() if attribute.unique]
    for name in unique:
        values = {function: attrs[name] for function, attrs in functions.items() if name in attrs}
        owners: dict[str, str] = {}
        for function, value in values.items():
            owner = owners.setdefault(repr(value), function)
            if owner != function:
                message = f"{show(owner)} has the {name} {show(value)} too"
                path = ("functions", function, name)
                report.error("repeated-value", path, message, "Give each function its own.")
