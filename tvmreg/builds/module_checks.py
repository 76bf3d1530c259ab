"""Checking a real module: its attributes, and its functions and calls against signatures."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from tvmreg.base.findings import Finding, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import fold, show, typo_of
from tvmreg.bridge import modules
from tvmreg.bridge.tvm_targets import installed_release, is_target, to_plain
from tvmreg.builds.attributes import (
    misplaced,
    report_repeats,
    signature_names,
    table_of,
    warn_if_ignored,
)
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.functions import FunctionDef
from tvmreg.catalog.defs.options import Option
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.target import Target
from tvmreg.resolving.context import Context


class Signatures(NamedTuple):
    """Holds a module against signatures. A build carries one, for `apply`."""

    functions: Mapping[str, Declared[FunctionDef]]
    attributes: frozenset[str]
    ignore: frozenset[str]

    @classmethod
    def of(cls, context: Context) -> "Signatures":
        return cls(context.catalog.functions, signature_names(context.catalog), context.ignore)

    def check(self, mod: object, build: BuildConfig | None) -> list[Finding]:
        stated = self._stated(build) if build else {}
        if not stated and not self.functions:
            return []
        from tvmreg.builds.functions import check_calls, check_signatures

        report = Report(self.ignore)
        check_signatures(stated, mod, report)
        check_calls(self.functions, mod, build, report)
        return report.findings

    def _stated(self, build: BuildConfig) -> dict[tuple[str, str], str]:
        """The build's signatures, by the function and the attribute that holds each."""
        return {
            (function, name): value
            for function, attrs in build.functions.items()
            for name, value in attrs.items()
            if name in self.attributes
        }


def check_module(context: Context, mod: object, build: BuildConfig | None) -> list[Finding]:
    """By the rules of the installed release, which made the module."""
    context = context.for_release(installed_release())
    report = context.report()
    with report.part():
        modules.require_module(mod)
        attrs, functions = modules.attributes(mod)
        _judge_all(context, "module", attrs, ("attrs",), report)
        for name, found in functions.items():
            _judge_all(context, "function", found, ("functions", name), report)
        report.findings += Signatures.of(context).check(mod, build)
        report.findings += _repeats(context.catalog, functions)
    return report.findings


def _repeats(catalog: Catalog, functions: Mapping[str, Mapping[str, object]]) -> list[Finding]:
    """A repeated symbol is a repeated unique attribute too, and is reported once."""
    report = Report()
    report_repeated_symbols(functions, report)
    report_repeats(catalog, functions, report)
    first: dict[Steps, Finding] = {}
    for finding in report.findings:
        first.setdefault(finding.steps, finding)
    return list(first.values())


def _judge_all(
    context: Context, scope: str, attrs: Mapping[str, object], path: Steps, report: Report
) -> None:
    for name, value in attrs.items():
        with report.part(path) as part:
            _judge(context, scope, name, value, part)


def _judge(context: Context, scope: str, name: str, value: object, report: Report) -> None:
    declared = context.catalog.attributes.get(name)
    if declared is None:
        _warn_of_near_miss(context, scope, name, report)
        return
    attribute = declared.definition
    if attribute.scope != scope:
        report.add("warning", "misplaced-attribute", (name,), *misplaced(attribute, scope))
    elif not warn_if_ignored(context, name, report) and attribute.is_typed:
        _refuse_wrong_type(attribute.option, value)


def _warn_of_near_miss(context: Context, scope: str, name: str, report: Report) -> None:
    """TVM's passes write many attributes of their own, so only a near miss is suspect."""
    live = table_of(context.catalog, scope).shape(context.release).spellings.get(fold(name))
    meant = live.name if live else typo_of(name, context.catalog.attributes)
    if meant:
        message = f"TVM ignores the unknown attribute {show(name)}"
        report.add("warning", "unknown-attribute", (name,), message, f"Did you mean {show(meant)}?")


def _refuse_wrong_type(option: Option, value: object) -> None:
    if option.type is Target:
        items = list(value) if option.is_list and isinstance(value, Iterable) else [value]
        if all(map(is_target, items)):
            return
        expected = "a tvm.target.Target object"
    else:
        with suppress(ValueError):
            value = data = to_plain(value)
            # TVM reads 0 and 1 as a bool.
            option.checked(bool(data) if option.type is bool and data in (0, 1) else data)
            return
        expected = f"one of {option.choices}" if option.choices else f"a valid {option.type_name}"
    message = f"expected {expected}, got {show(value)}"
    raise refusal("wrong-type", message, option.doc, (option.name,))


def report_repeated_symbols(functions: Mapping[str, Mapping[str, object]], report: Report) -> None:
    for name, other in modules.repeated_symbols(functions):
        message = f"{show(other)} has the symbol {show(functions[name][modules.SYMBOL])} too"
        path = ("functions", name, modules.SYMBOL)
        report.error("repeated-value", path, message, "Give each function its own.")
