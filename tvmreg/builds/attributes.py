"""Attributes of modules and functions: those that a build sets, and those of a real module."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tvmreg.base.data import Config, plain, refuse_wide, undotted
from tvmreg.base.findings import Finding, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import fold, sentences, show, typo_of
from tvmreg.bridge import modules
from tvmreg.bridge.tvm_targets import installed_release, is_target, to_plain
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.definition import TableDef
from tvmreg.catalog.defs.functions import FunctionDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import absent_plugins
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.handover import report_repeated_symbols
from tvmreg.model.target import Target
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


def warn_if_ignored(context: Context, name: str, report: Report) -> bool:
    releases = context.catalog.attributes[name].definition.option.releases
    if releases.has(context.release):
        return False
    live = table_of(context.catalog, "function").shape(context.release).spellings.get(fold(name))
    hint = f"Its name there is {live.name}." if live else f"It has an effect in TVM {releases}."
    message = f"TVM 0.{context.release} ignores {name}"
    report.add("warning", "ignored-attribute", (name,), message, hint)
    return True


def resolve_attributes(context: Context, scope: str, spec: Any, report: Report) -> Config:
    if not isinstance(spec, Mapping):
        raise refusal("wrong-type", f"expected a table of attributes, got {show(spec)}")
    declared = _declared(context.catalog)
    named = list(undotted(spec, lambda name: name not in declared))
    refuse_wide(named, "attributes")
    entry = table_of(context.catalog, scope)
    spellings = entry.shape(context.release).spellings
    typed, others = {}, {}
    for keys, value in named:
        name = ".".join(keys)
        with report.part():
            if name in typed or name in others:
                raise refusal("repeated-key", f"{show(name)} is given twice", path=(name,))
            if (scope, fold(name)) == ("function", "signature"):
                from tvmreg.builds.functions import read_signature

                value = without_curly_quotes(value, (name,), report)
                with report.part((name,)):
                    typed[name] = str(read_signature(value))
            elif spellings.get(fold(name)):
                typed[name] = value
            elif name != "$schema":
                _judge_untyped(context, scope, name, declared, report)
                if context.checks:
                    value = without_curly_quotes(value, (name,), report)
                others[name] = plain(value, (name,))
    return dict(sorted({**resolve_table(context, entry, typed, report), **others}.items()))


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
        raise refusal("misplaced-attribute", *_misplaced(attribute, scope), path)
    else:
        warn_if_ignored(context, name, report)


def _misplaced(attribute: AttributeDef, scope: str) -> tuple[str, str]:
    places = {
        "function": "In a build it goes under functions.NAME.",
        "module": "In a build it goes under attrs.",
        "kind": "A plugin sets it, with set_attr.",
    }
    message = f"{attribute.name} belongs to a {attribute.scope}, not to a {scope}"
    return message, places[attribute.scope]


def report_repeats(catalog: Catalog, functions: Mapping[str, Config], report: Report) -> None:
    for name in (name for name, attribute in _declared(catalog).items() if attribute.unique):
        owners: dict[str, str] = {}
        for function, attrs in functions.items():
            if (
                name in attrs
                and (other := owners.setdefault(repr(attrs[name]), function)) != function
            ):
                message = f"{show(other)} has the {name} {show(attrs[name])} too"
                path = ("functions", function, name)
                report.error("repeated-value", path, message, "Give each function its own.")


class CallChecker(NamedTuple):
    """Holds a module against signatures. A build carries one, for `apply`."""

    declared: dict[str, Declared[FunctionDef]]
    ignore: frozenset[str]

    @classmethod
    def of(cls, context: Context) -> "CallChecker":
        return cls(context.catalog.functions, context.ignore)

    def check(self, mod: Any, build: BuildConfig | None) -> list[Finding]:
        report = Report(self.ignore)
        if self.declared or (build and any("signature" in f for f in build.functions.values())):
            from tvmreg.builds.functions import check_functions

            check_functions(self.declared, mod, build, report)
        return report.findings


def check_module(context: Context, mod: Any, build: BuildConfig | None) -> list[Finding]:
    """By the rules of the installed release, which made the module."""
    context = context._replace(release=installed_release())
    report, repeats = context.report(), Report()
    with report.part():
        modules.require_module(mod)
        attrs, functions = modules.attributes(mod)
        holders: dict[Steps, Config] = {("attrs",): attrs}
        holders |= {("functions", name): found for name, found in functions.items()}
        for path, found in holders.items():
            for name, value in found.items():
                with report.part(path) as part:
                    _judge_real(
                        context, "module" if found is attrs else "function", name, value, part
                    )
        report.findings += CallChecker.of(context).check(mod, build)
        report_repeated_symbols(functions, repeats)
        report_repeats(context.catalog, functions, repeats)
    return report.findings + list({f.steps: f for f in reversed(repeats.findings)}.values())[::-1]


def _judge_real(context: Context, scope: str, name: str, value: Any, report: Report) -> None:
    declared, path = context.catalog.attributes, (name,)
    attribute = declared[name].definition if name in declared else None
    if attribute is None:
        # TVM's passes write many attributes of their own, so only a near miss is suspect.
        live = table_of(context.catalog, scope).shape(context.release).spellings.get(fold(name))
        if meant := live.name if live else typo_of(name, declared):
            message = f"TVM ignores the unknown attribute {show(name)}"
            report.add(
                "warning", "unknown-attribute", path, message, f"Did you mean {show(meant)}?"
            )
    elif attribute.scope != scope:
        report.add("warning", "misplaced-attribute", path, *_misplaced(attribute, scope))
    elif not warn_if_ignored(context, name, report) and attribute.is_typed:
        _judge_type(attribute, value)


def _judge_type(attribute: AttributeDef, value: Any) -> None:
    option = attribute.option
    if option.type is Target:
        items = list(value) if option.is_list and hasattr(value, "__iter__") else [value]
        if all(map(is_target, items)):
            return
        expected = "a tvm.target.Target object"
    else:
        try:
            value = to_plain(value)
            # TVM reads 0 and 1 as a bool.
            option.checked(bool(value) if option.type is bool and value in (0, 1) else value)
        except ValueError:
            expected = (
                f"one of {option.choices}" if option.choices else f"a valid {option.type_name}"
            )
        else:
            return
    message = f"expected {expected}, got {show(value)}"
    raise refusal("wrong-type", message, option.doc, (attribute.name,))
