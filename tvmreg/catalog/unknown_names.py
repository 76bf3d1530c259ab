"""Errors for names that the catalog lacks, with all it knows of what was meant."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from tvmreg.base import guard
from tvmreg.base.data import plain
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.releases import FEATURE_KEYS_SINCE, Span
from tvmreg.base.wording import did_you_mean, fold, only_match, printable, sentences, series, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.defs.kinds import HintDef
from tvmreg.catalog.entries import Declared, Entry
from tvmreg.model.target import FEATURE

_ROLES = ("kind", "tag", "runtime", "executor")
_WHERE_TO_LOOK = {
    "kind": "`tvmreg list-targets` shows what there is.",
    "function": "`tvmreg describe KIND` lists a kind's functions.",
    "instruction": "A plugin can declare it, with tvmreg_instruction_kinds.",
}


def unknown_name(
    catalog: Catalog, roles: Mapping[str, Collection[str]], name: object, path: Steps
) -> ConfigError:
    """`roles` has the names that may stand here by their sort, the likeliest sort first."""
    role = next(iter(roles))
    if not isinstance(name, str):
        return refusal("wrong-type", f"expected the name of a {role}, got {show(name)}", path=path)
    if rivals := catalog.rivals(role, name):
        message = f"{show(name)} is declared by {series(rivals, 'and')}, so neither has it"
        hint = "Uninstall one, or name it in TVMREG_DISABLE_PLUGINS."
        return refusal("name-clash", message, hint, path)
    hint = sentences(_name_advice(catalog, roles, name), absent_plugins(catalog))
    sorts = series(roles) if len(roles) <= len(_ROLES) else "name"
    return refusal(f"unknown-{role}", f"unknown {sorts} {show(name)}", hint, path)


def _name_advice(catalog: Catalog, roles: Mapping[str, Collection[str]], name: str) -> str:
    role = next(iter(roles))
    if role in ("kind", "tag") and (declared := _declared_hints(catalog, name, None)):
        return declared
    if extender := catalog.orphans.get((role, name)):
        return f"The plugin {extender} extends it, but no plugin owns it."
    for other in _ROLES:
        if name in catalog.table(other):
            return f'There is one of that name to write under "{other}".'
    if near := did_you_mean(name, (known for names in roles.values() for known in names)):
        return near
    if role == "kind" and (near := did_you_mean(name, catalog.tags)):
        return near
    if role == "pipeline":
        return f"The declared ones are: {', '.join(roles[role])}."
    if role in ("toolchain", "linker"):
        return f"There are {series(roles[role], 'and')}."
    return _WHERE_TO_LOOK.get(role, f"`tvmreg list-{role}s` shows what there is.")


def not_in_release(
    catalog: Catalog, what: str, releases: Span, release: int, path: Steps
) -> ConfigError:
    if catalog.tvm_name:
        return refusal("not-in-release", f"{catalog.tvm_name} has no {what}", path=path)
    message = f"TVM 0.{release} has no {what}; it is in TVM {releases}"
    hint = f'To build for such a release, set tvm to "0.{releases.nearest(release)}".'
    return refusal("not-in-release", message, hint if releases.names() else "", path)


def unknown_option(
    catalog: Catalog, entry: Entry[OptionsDef], key: str, release: int
) -> ConfigError:
    path = (key,)
    if (known := only_match(key, entry.options)) and known not in entry.shape(release).options:
        releases = entry.options[known].releases.within(entry.releases)
        return not_in_release(catalog, f"option {known} for {entry.name}", releases, release, path)
    if entry.role == "kind" and key.startswith(FEATURE) and release < FEATURE_KEYS_SINCE:
        return not_in_release(catalog, "feature.* keys", Span(FEATURE_KEYS_SINCE), release, path)
    hint = _option_advice(catalog, entry, key, release)
    holder = f"a {entry.name}" if entry.role == "table" else f"{entry.role} {entry.name}"
    message = f"{holder} has no option {show(key)}"
    return refusal("unknown-option", message, sentences(hint, absent_plugins(catalog)), path)


def _option_advice(catalog: Catalog, entry: Entry[OptionsDef], key: str, release: int) -> str:
    if entry.role == "kind" and (declared := _declared_hints(catalog, fold(key), entry.name)):
        return declared
    if entry.definition.name_key == "name" and key_meant_as_name([key]):
        return name_hint(entry.role, key)
    near = did_you_mean(key, entry.shape(release).options)
    if advice := sentences(near, _holders(catalog, entry, key)):
        return advice
    if entry.role == "table":
        return f"It has {series(entry.options, 'and')}."
    return f"`tvmreg describe {entry.name}` shows its options."


def key_meant_as_name(keys: Iterable[str]) -> str | None:
    """Targets have a `kind`, so people give one to runtimes and executors too."""
    return next((key for key in keys if fold(key) in ("kind", "type")), None)


def name_hint(role: str, key: str) -> str:
    return f'Write "name" in place of {show(key)}: that key chooses the {role}.'


def _holders(catalog: Catalog, entry: Entry[OptionsDef], key: str) -> str:
    """Who does have an option of this name."""
    holders = [
        f"{role} {other.name}"
        for role in ("runtime", "executor", "kind")
        for other in catalog.entries(role).values()
        if other is not entry and only_match(key, other.definition.options)
    ]
    return f"It is an option of {series(holders[:4], 'and')}." if holders else ""


def _hints_for(catalog: Catalog, name: str, kind: str | None) -> list[Declared[HintDef]]:
    kinds: Collection[str | None] = catalog.kinds[kind].lineage if kind else [None]
    of_kind = (hint for hint in catalog.hints if hint.definition.kind in kinds)
    return [hint for hint in of_kind if fnmatchcase(name, hint.definition.name)]


def _declared_hints(catalog: Catalog, name: str, kind: str | None) -> str:
    return sentences(*(hint.definition.doc for hint in _hints_for(catalog, name, kind)))


def with_advice(
    catalog: Catalog, kind: str, option: str, written: object, finding: Finding
) -> Finding:
    """The finding on an option, with what plugins advise for the written value as its hint."""
    advice = []
    for hint in _hints_for(catalog, fold(option), kind):
        if hint.definition.advise:
            with suppress(ConfigError):  # Without its advice, the finding still stands.
                what = f"the hint for {option}"
                advice.append(guard.call(hint.plugin, what, hint.definition.advise, plain(written)))
    text = sentences(*(printable(said, 1000) for said in advice if isinstance(said, str)))
    return replace(finding, hint=text) if text else finding


def absent_plugins(catalog: Catalog) -> str:
    """A plugin that failed may be why a name is unknown."""
    failed = [plugin for plugin in catalog.plugins if plugin.error]
    remarks = (f"The plugin {p.name} may have it, but failed: {p.error}" for p in failed[:3])
    more = "`tvmreg list-plugins` shows more." if len(failed) > 3 else ""
    return sentences(*(remark.rstrip(".") + "." for remark in remarks), more)
