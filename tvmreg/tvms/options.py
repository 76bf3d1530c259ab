"""Bringing the declared options of a kind, runtime or executor in line with the learned ones."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from types import GenericAlias

from tvmreg.base.releases import NEVER, Span
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.model.target import Target
from tvmreg.tvms.profile import LearnedOption

_TYPES = {"bool": bool, "int": int, "float": float, "str": str, "dict": dict, "target": Target}
_DOC = "An option of this TVM's own."


def fit_options(
    entry: Entry[OptionsDef], learned: Mapping[str, LearnedOption], release: int, is_stock: bool
) -> None:
    """Raises ValueError for an option that cannot be declared.

    The options that a plugin adds stay where TVM lacks them, since lowering carries them.
    """
    common = entry.definition.common_options
    for name, declared in entry.options.items():
        is_claimed = is_stock and name not in entry.added_by and name not in common
        if is_claimed and name not in learned:
            entry.options[name] = _in_releases(declared, NEVER)
    for name, facts in learned.items():
        option = entry.options.get(name)
        if option is None or not _has_type(option, facts.get("type")):
            option = learned_option(name, facts)
        elif entry.owner_of(name) == BUILTIN and facts.get("default") not in (None, option.default):
            option = _with_default(option, facts)
        if not option.releases.has(release):
            option = _in_releases(option, Span())
        entry.options[name] = option


def learned_option(name: str, facts: LearnedOption) -> Option:
    default = facts.get("default")
    type_name = facts.get("type", "str")
    item = type_name.removeprefix("list").strip("[]")
    type_: object = _TYPES[item or "str"]
    if type_name.startswith("list"):
        type_ = GenericAlias(list, (type_,))
    return Option(name, type_, UNSET if default is None else default, {"doc": _DOC})


def _has_type(option: Option, learned: str | None) -> bool:
    """Old releases do not say what a list holds, and call a bool an int."""
    if learned == "list":
        return option.is_list
    if learned == "dict":
        return option.holds_tables
    return learned in (None, option.type_name) or (learned, option.type_name) == ("int", "bool")


def _with_default(option: Option, facts: LearnedOption) -> Option:
    """The declared bounds stay, unless they refuse this TVM's own default."""
    with suppress(ValueError):
        changed = learned_option(option.name, {**facts, "type": option.type_name})
        changed = option.changed_by(changed)
        changed.doc = option.doc
        return changed
    return learned_option(option.name, facts)


def _in_releases(option: Option, releases: Span) -> Option:
    option = copy(option)
    option.releases = releases
    return option
