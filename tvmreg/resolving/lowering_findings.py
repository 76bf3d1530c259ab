"""Telling which findings on a lowering stem from the user's values, and from which option.

A lowering is a plugin's function, so its workings are hidden. What can be seen is whether a finding
goes away when an option is left out.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tvmreg.base.data import Config, Json, Table, thaw
from tvmreg.base.findings import Finding
from tvmreg.base.paths import Steps, value_at
from tvmreg.catalog.defs.options import Option
from tvmreg.model.target import Target

# These are about a plugin's code, or are its own verdict, whatever the user gave.
_NEVER_THE_USERS = ("cycle", "plugin-changed-input", "plugin-error", "refused-config")
# These are about the form of the spec, which the user decides only through a table of options.
_OF_FORM = ("missing-option", "renamed-option", "repaired-name", "unknown-option", "wrong-type")


class LoweringAttempt(NamedTuple):
    """One run of a lowering: the table that it wrote, and the target unless that was refused."""

    spec: Mapping[str, object]
    target: Target | None
    findings: list[Finding]


# What lowering gives for a config, or None if that config cannot be lowered at all.
Retry = Callable[[Config], LoweringAttempt | None]


def chosen_values(target: Target, options: Mapping[str, Option]) -> Table:
    """The options that are not at their defaults. An export has defaults too, so values decide."""
    chosen: Table = {}
    for name, frozen in target.attrs.items():
        option, value = options.get(name), thaw(frozen)
        if option and option.type is not Target and value != option.default:
            chosen[name] = value
    if target.keys != target.kind.default_keys:
        chosen["keys"] = list(target.keys)
    return chosen


class Tracer:
    def __init__(
        self, target: Target, options: Mapping[str, Option], attempt: LoweringAttempt, retry: Retry
    ) -> None:
        self._target = target
        self._options = options
        self._attempt = attempt
        self._chosen = chosen_values(target, options)
        self._without = cache(lambda name: retry(self._config_without(name)))

    def traced(self, finding: Finding) -> Finding | None:
        """The finding on the user's own option, or None if it is none of the user's doing."""
        if finding.code in _NEVER_THE_USERS:
            return None
        if finding.steps[:1] == ("host",) and self._passes_the_host_on():
            return finding
        steps = self._source_of_value(finding) or self._other_cause(finding)
        if steps is None:
            return None
        if finding.code in _OF_FORM and not self._options[str(steps[0])].holds_tables:
            return None
        if finding.steps and finding.steps[0] not in steps:
            message = f"in its lowering, {finding.path}: {finding.message}"
            finding = replace(finding, message=message)
        return finding.at(steps)

    def repairs(self, findings: list[Finding]) -> Table:
        """The user's options that were passed on whole, as these findings' repairs left them."""
        spec, lowered = self._attempt.spec, self._attempt.target
        changes: Table = {}
        if lowered is None:
            return changes
        for finding in findings:
            if not finding.repaired or not finding.steps:
                continue
            key, source = str(finding.steps[0]), self._source_of_value(finding)
            if source and thaw(spec.get(key)) == self._chosen[str(source[0])]:
                changes[str(source[0])] = thaw(lowered.attrs.get(key))
                changes |= self._set_by_rule(lowered, finding.code)
        return changes

    def _set_by_rule(self, lowered: Target, code: str) -> Table:
        """A rule may move a part of one option to another, which the user's kind may have too."""
        return {
            name: thaw(value)
            for name, value in lowered.attrs.items()
            if name in self._options and lowered.origins.get(name) == ("repair", code)
        }

    def _passes_the_host_on(self) -> bool:
        host = self._target.host
        return host is not None and self._attempt.spec.get("host") == host.export()

    def _config_without(self, name: str) -> Config:
        """What a canonicalizer derived goes too, since it may follow from that option."""
        config = self._target.export()
        for key, origin in self._target.origins.items():
            if key == name or origin.source == "derived":
                config.pop(key, None)
        return config

    def _source_of_value(self, finding: Finding) -> Steps | None:
        """Where the user wrote the value that a finding is about."""
        try:
            written = thaw(value_at(self._attempt.spec, finding.steps))
        except (LookupError, ValueError):
            return None
        for name in sorted(self._chosen, key=lambda name: (name,) != finding.steps[:1]):
            inner = _place_in(self._chosen[name], written)
            if inner is None:
                continue
            other = self._without(name)
            if other is None or all(f.message != finding.message for f in other.findings):
                return (name, *inner)
        return None

    def _other_cause(self, finding: Finding) -> Steps | None:
        """An option without which the finding goes. The plugin vouches for its own choices."""
        if finding.severity == "note":
            return None
        for name in self._chosen:
            option = self._options[name]
            if option.type is bool or option.choices:
                continue
            other = self._without(name)
            if other and not any(_is_same_matter(f, finding) for f in other.findings):
                return (name,)
        return None


def _is_same_matter(one: Finding, other: Finding) -> bool:
    return one.code == other.code and one.steps[:1] == other.steps[:1]


def _place_in(value: Json, written: Json) -> Steps | None:
    """The steps to the part of a user's value that shows in what the lowering wrote."""
    if value == written:
        return ()
    if isinstance(value, str):
        parts = written if isinstance(written, list) else [written]
        shows = value and any(isinstance(part, str) and value in part for part in parts)
        return () if shows else None
    items: list[tuple[str | int, Json]] = []
    if isinstance(value, list):
        items += enumerate(value)
    elif isinstance(value, dict):
        items += value.items()
    # An item that is the very value comes before one that is only a part of its text.
    for key, item in sorted(items, key=lambda pair: pair[1] != written):
        inner = _place_in(item, written)
        if inner is not None:
            return (key, *inner)
    return None
