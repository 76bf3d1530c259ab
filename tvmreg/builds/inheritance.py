"""`extends`: merging builds' specs, and remembering where each value was written."""

from functools import lru_cache
from typing import Any

from tvmreg.base.data import Config, undotted
from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.paths import Steps
from tvmreg.base.wording import fold
from tvmreg.catalog.catalog import Catalog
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
    },
    "target": {"host": "host"},
    "host": {"host": "host"},
    "function": {"target": "target", "signature": "signature"},
}
_SPECS = {"target": "kind", "host": "kind", "runtime": "runtime", "executor": "executor"}


class Sourced(dict[str, Any]):
    """A table that knows the place in the file of each of its values."""

    def __init__(self, table: Config, places: dict[str, Steps]) -> None:
        super().__init__(table)
        self.places = places


def written_at(table: Any, steps: Steps, place: Steps) -> Steps:
    """The place in the file for steps into a table that itself stands at `place`."""
    for key in steps:
        place = table.places[str(key)] if isinstance(table, Sourced) else (*place, key)
        table = table[key]
    return place


class Merger:
    def __init__(self, context: Context, report: Report) -> None:
        self.context = context
        self.report = report

    def tables(
        self, base: Sourced, over: Sourced, role: str = "build", path: Steps = ()
    ) -> Sourced:
        merged = Sourced(base, dict(base.places))
        # A function's name is no spelling of another's.
        same = str if role == "functions" else self._identity
        inherited = {same(key): key for key in base}
        for key, value in over.items():
            twin = inherited.pop(same(key), None)
            if twin is not None:
                inner = (
                    "function" if role == "functions" else _INSIDE.get(role, {}).get(fold(key), "")
                )
                old = merged.pop(twin), base.places[twin]
                value = self._values(old, (value, over.places[key]), inner, (*path, key))
            merged[key], merged.places[key] = value, over.places[key]
        return merged

    def _identity(self, key: str) -> str:
        """One name for all spellings and former names of a key."""
        return _former_names(self.context.catalog).get(fold(key), fold(key))

    def _values(
        self, old: tuple[Any, Steps], new: tuple[Any, Steps], role: str, path: Steps
    ) -> Any:
        repairs = self.context.report()
        base, over = self._table(*old, role, Report()), self._table(*new, role, repairs)
        if over is None or _replaces(over, base, role):
            return new[0]
        if base is None:
            # A part of a spec cannot mend one that is unreadable. Let that be reported.
            return old[0] if isinstance(old[0], str) and role in _SPECS else new[0]
        self.report.adopt(repairs.findings, path)
        return self.tables(base, over, role, path)

    def _table(self, value: Any, place: Steps, role: str, report: Report) -> Sourced | None:
        if isinstance(value, Sourced):
            return value
        if isinstance(value, dict):
            flat = list(undotted(value, lambda key: _is_prefix(key, role)))
            table = {".".join(keys): item for keys, item in flat}
            if len(table) < len(flat):  # A repeated key, which reading will report.
                flat, table = [((key,), item) for key, item in value.items()], value
            return Sourced(table, {".".join(keys): (*place, *keys) for keys, _ in flat})
        if not isinstance(value, str) or role not in _SPECS:
            return None
        try:
            table = as_table(self.context, value, report, _SPECS[role])
        except ConfigError:
            return None
        return Sourced(table, dict.fromkeys(table, place))


def _is_prefix(key: str, role: str) -> bool:
    if role in ("function", "attrs"):
        return key not in ("target", "signature")
    return key == "feature" and role in ("target", "host")


@lru_cache(8)
def _former_names(catalog: Catalog) -> dict[str, str]:
    options = [option for entry in catalog.all_entries() for option in entry.options.values()]
    options += [attribute.definition.option for attribute in catalog.attributes.values()]
    groups = ([*map(fold, (o.name, *o.renamed_from))] for o in options if o.renamed_from)
    return {name: max(group) for group in groups for name in group}


def _replaces(over: Config, base: Config | None, role: str) -> bool:
    if role not in _SPECS:
        return role == "signature"
    new, old = (
        {fold(k): isinstance(v, str) and fold(v) for k, v in (t or {}).items()}
        for t in (over, base)
    )
    if _SPECS[role] != "kind":
        return "name" in new and (base is None or old.get("name", new["name"]) != new["name"])
    return "tag" in new or ("kind" in new and (role == "host" or new["kind"] != old.get("kind")))
