"""`extends`: merging builds' specs, and remembering where each value was written."""

from functools import lru_cache
from typing import NamedTuple

from tvmreg.base.data import Unread, undotted
from tvmreg.base.findings import ConfigError, Finding, Report
from tvmreg.base.paths import Steps, value_at
from tvmreg.base.wording import fold
from tvmreg.builds.settings import starts_a_pass_option
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.pools import POOLS
from tvmreg.model.target import Target
from tvmreg.resolving.context import Context
from tvmreg.resolving.specs import as_table

# What stands under each key, where that decides how it merges.
_INSIDE = {
    "build": {
        "target": "target",
        "host": "host",
        "runtime": "runtime",
        "executor": "executor",
        "functions": "functions",
        "attrs": "attrs",
        fold("pass_context"): "pass_context",
    },
    "target": {"host": "host"},
    "host": {"host": "host"},
    "pass_context": {"config": "config"},
}
_SPECS = {"target": "kind", "host": "kind", "runtime": "runtime", "executor": "executor"}
# The role of a table that is one value, and so is never merged.
_WHOLE = "whole"
# The role of an option's table, and of the tables inside it. Their keys are the user's own.
_DATA = "data"
# Beside the unknown names, the mistakes that one value has on its own.
_OF_ONE_VALUE = ("wrong-type", "bad-choice", "out-of-range", "bad-syntax", "bad-value")


class Sourced(dict[str, object]):
    """A table that knows the place in the file of each of its values."""

    def __init__(self, table: Unread, places: dict[str, Steps]) -> None:
        super().__init__(table)
        self.places = places


class _Written(NamedTuple):
    value: object
    place: Steps


def written_at(table: object, steps: Steps, place: Steps) -> Steps:
    """The place in the file for steps into a table that itself stands at `place`."""
    for key in steps:
        place = table.places[str(key)] if isinstance(table, Sourced) else (*place, key)
        table = value_at(table, (key,))
    return place


def holds_under_any_base(finding: Finding, table: Unread) -> bool:
    """Whether a finding on a build is an error that nothing inherited could mend."""
    is_of_one_value = finding.code in _OF_ONE_VALUE or finding.code.startswith("unknown-")
    if finding.severity != "error" or not is_of_one_value or not finding.steps:
        return False
    key = str(finding.steps[0])
    value = table.get(key)
    if key in _SPECS and isinstance(value, dict):
        # Which options it may have depends on whose they are.
        return not _folded(value).keys().isdisjoint(["kind", "tag", "name"])
    return key not in POOLS  # They name the build's targets.


class Merger:
    def __init__(self, context: Context, report: Report) -> None:
        self.context = context
        self.report = report

    def tables(
        self, base: Sourced, over: Sourced, role: str = "build", path: Steps = ()
    ) -> Sourced:
        merged = Sourced(base, dict(base.places))
        # A function's name is no spelling of another's.
        same = str if role in ("functions", _DATA) else self._identity
        inherited = {same(key): key for key in base}
        for key, value in over.items():
            twin = inherited.pop(same(key), None)
            if twin is not None:
                old = _Written(merged.pop(twin), base.places[twin])
                new = _Written(value, over.places[key])
                value = self._values(old, new, self._role_under(key, role), (*path, key))
            merged[key], merged.places[key] = value, over.places[key]
        return merged

    def _identity(self, key: str) -> str:
        """One name for all spellings and former names of a key."""
        return _former_names(self.context.catalog).get(fold(key), fold(key))

    def _role_under(self, key: str, role: str) -> str:
        if role == "functions":
            return "function"
        if role in ("function", "attrs"):
            return _attribute_roles(self.context.catalog).get(fold(key), "")
        if role == _DATA or (role in _SPECS and fold(key) in _table_options(self.context.catalog)):
            return _DATA
        return _INSIDE.get(role, {}).get(fold(key), "")

    def _values(self, old: _Written, new: _Written, role: str, path: Steps) -> object:
        repairs = self.context.report()
        base, over = self._table(old, role, Report()), self._table(new, role, repairs)
        if over is None or _replaces(over, base, role):
            return new.value
        if base is None:
            # A part of a spec cannot mend one that is unreadable. Let that be reported.
            return old.value if isinstance(old.value, str) and role in _SPECS else new.value
        self.report.adopt(repairs.findings, path)
        return self.tables(base, over, role, path)

    def _table(self, written: _Written, role: str, report: Report) -> Sourced | None:
        value, place = written
        if isinstance(value, Sourced):
            return value
        if isinstance(value, dict):
            flat = list(undotted(value, lambda key: self._is_prefix(key, role)))
            table = {".".join(keys): item for keys, item in flat}
            if len(table) < len(flat):  # A repeated key, which reading will report.
                return Sourced(value, {key: (*place, key) for key in value})
            return Sourced(table, {".".join(keys): (*place, *keys) for keys, _ in flat})
        if not isinstance(value, str) or role not in _SPECS:
            return None
        try:
            table = as_table(self.context, value, report, _SPECS[role])
        except ConfigError:
            return None
        return Sourced(table, dict.fromkeys(table, place))

    def _is_prefix(self, key: str, role: str) -> bool:
        """Whether a table under this key only holds the ends of dotted names."""
        if role in ("function", "attrs"):
            return fold(key) not in _attribute_roles(self.context.catalog)
        if role == "config":
            return starts_a_pass_option(key)
        return key == "feature" and role in ("target", "host")


@lru_cache(8)
def _attribute_roles(catalog: Catalog) -> dict[str, str]:
    """The attributes whose value may be a table, by their folded names."""
    roles = {}
    for name, declared in catalog.attributes.items():
        if declared.definition.is_signature:
            roles[fold(name)] = _WHOLE
        elif declared.definition.type is Target:
            roles[fold(name)] = "target"
        elif declared.definition.option.holds_tables:
            roles[fold(name)] = _DATA
    return roles


@lru_cache(8)
def _table_options(catalog: Catalog) -> set[str]:
    names: set[str] = set()
    for entry in catalog.all_entries():
        for option in entry.options.values():
            if option.holds_tables:
                names.update(map(fold, (option.name, *option.renamed_from)))
    return names


@lru_cache(8)
def _former_names(catalog: Catalog) -> dict[str, str]:
    options = [option for entry in catalog.all_entries() for option in entry.options.values()]
    options += [attribute.definition.option for attribute in catalog.attributes.values()]
    groups = ([*map(fold, (o.name, *o.renamed_from))] for o in options if o.renamed_from)
    return {name: max(group) for group in groups for name in group}


def _replaces(over: Unread, base: Unread | None, role: str) -> bool:
    """Whether a table starts anew, rather than changing the inherited one."""
    if role not in _SPECS:
        return role == _WHOLE
    new, old = _folded(over), _folded(base or {})
    if _SPECS[role] != "kind":
        if "name" not in new:
            return False
        return base is None or old.get("name", new["name"]) != new["name"]
    if "tag" in new:
        return True
    if "kind" not in new:
        return False
    return role == "host" or new["kind"] != old.get("kind")


def _folded(table: Unread) -> dict[str, str]:
    """Its keys and text, apart from their spelling."""
    return {
        fold(key): fold(value) if isinstance(value, str) else "" for key, value in table.items()
    }
