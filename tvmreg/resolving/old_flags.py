"""The runtime's and executor's flags, which stood on the target up to TVM 0.9.

They are `runtime` and `executor` themselves, and each option that is declared `once_on_target`.
"""

from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from tvmreg.base.data import Unread
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.releases import NEWEST, OLDEST
from tvmreg.base.wording import fold, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.components import ComponentDef
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.resolving.coercion import read_value


class _Flag(NamedTuple):
    """A flag's new holder, and its option there."""

    role: str
    option: Option


@lru_cache(8)
def _flags(catalog: Catalog) -> dict[str, _Flag]:
    flags = {}
    for role in ("runtime", "executor"):
        flags[role] = _Flag(role, Option(role, str, UNSET, {}))
        for entry in catalog.entries(role).values():
            for option in entry.options.values():
                if option.once_on_target:
                    flags.setdefault(fold(option.name), _Flag(role, option))
    return flags


def old_flags_in(catalog: Catalog, table: Iterable[str], own: Container[str]) -> list[str]:
    """The keys that are such flags, and no options of the kind's own."""
    flags = _flags(catalog)
    return [key for key in table if fold(key) in flags and fold(key) not in own and key not in own]


def components_of(catalog: Catalog, flags: Mapping[str, object]) -> dict[str, Unread]:
    """The tables of the runtime and the executor. Old logs are full of false flags, which go."""
    tables: dict[str, Unread] = {}
    for key, written in flags.items():
        role, option = _flags(catalog)[fold(key)]
        value = read_value(option, written, Report())
        if option.name == role:
            tables.setdefault(role, {})["name"] = _present_name(catalog, role, value)
        elif value is not False:
            tables.setdefault(role, {})[option.name] = value
    return tables


def _present_name(catalog: Catalog, role: str, value: object) -> object:
    for entry in catalog.entries(role).values():
        owner = entry.definition
        if isinstance(owner, ComponentDef) and owner.flag_value and owner.flag_value == value:
            return entry.name
    return value


def belongs_in_a_build(catalog: Catalog, key: str, flags: Mapping[str, object]) -> ConfigError:
    tables = components_of(catalog, flags)
    release = min(_last_release(catalog, role, table) for role, table in tables.items())
    parts = ['"target": ...', *(f"{show(role)}: {show(table)}" for role, table in tables.items())]
    if release != NEWEST:
        parts.insert(0, f'"tvm": "0.{release}"')
    message = f"{key} belongs to the {_flags(catalog)[fold(key)].role}, not to a target"
    return refusal("needs-a-build", message, f"Write a build: {{{', '.join(parts)}}}", (key,))


def _last_release(catalog: Catalog, role: str, table: Unread) -> int:
    """The newest release with a runtime or executor that has this name, or else these options.

    What comes back after a gap is not what the old flag meant, and may not take its target.
    """
    entries = list(catalog.entries(role).values())
    if "name" in table:
        holders = [entry for entry in entries if entry.name == table["name"]]
    else:
        holders = [entry for entry in entries if table.keys() <= entry.options.keys()]
    spans = [entry.releases for entry in holders]
    ends = (span.gap[0] - 1 if span.gap else span.nearest(NEWEST) for span in spans)
    last = max(ends, default=NEWEST)
    return min(max(last, OLDEST), NEWEST)
