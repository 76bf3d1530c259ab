"""Errors for names that the catalog lacks, with all it knows of what was meant."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.releases import FEATURE_KEYS_SINCE, Span
from tvmreg.base.wording import did_you_mean, fold, only_match, sentences, series, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.entries import Entry
from tvmreg.model.target import FEATURE

_ROLES = ("kind", "tag", "runtime", "executor")
_LISTINGS = {"kind": "list-targets", "tag": "list-tags"}


def unknown_name(
    catalog: Catalog, roles: Mapping[str, Iterable[str]], name: object, path: Steps
) -> ConfigError:
    """`roles` has the names that may stand here by their sort, the likeliest sort first."""
    role = next(iter(roles))
    if not isinstance(name, str):
        return refusal("wrong-type", f"expected the name of a {role}, got {show(name)}", path=path)
    if rivals := catalog.rivals(role, name):
        message = f"{show(name)} is declared by {series(rivals, 'and')}, so neither has it"
        hint = "Uninstall one, or name it in TVMREG_DISABLE_PLUGINS."
        return refusal("name-clash", message, hint, path)
    elsewhere = next((r for r in _ROLES if name in catalog.table(r)), None)
    extender = catalog.orphans.get((role, name))
    hint = (
        (role in _LISTINGS and _declared_hints(catalog, name, None))
        or (extender and f"The plugin {extender} extends it, but no plugin owns it.")
        or (elsewhere and f'There is one of that name to write under "{elsewhere}".')
        or did_you_mean(name, (known for names in roles.values() for known in names))
        or (role == "kind" and did_you_mean(name, catalog.tags))
        or (role == "function" and "`tvmreg describe KIND` lists a kind's functions.")
        or (role == "instruction" and "A plugin can declare it, with tvmreg_instruction_kinds.")
        or (role == "toolchain" and f"There are {series(roles[role], 'and')}.")
        or f"`tvmreg {_LISTINGS.get(role, f'list-{role}s')}` shows what there is."
    )
    message = f"unknown {series(roles)} {show(name)}"
    return refusal(f"unknown-{role}", message, sentences(hint, absent_plugins(catalog)), path)


def not_in_release(what: str, releases: Span, release: int, path: Steps) -> ConfigError:
    message = f"TVM 0.{release} has no {what}; it is in TVM {releases}"
    hint = f'To build for such a release, set tvm to "0.{releases.nearest(release)}".'
    return refusal("not-in-release", message, hint if releases.names() else "", path)


def unknown_option(
    catalog: Catalog, entry: Entry[OptionsDef], key: str, release: int
) -> ConfigError:
    path = (key,)
    if (known := only_match(key, entry.options)) and known not in entry.shape(release).options:
        releases = entry.options[known].releases.within(entry.releases)
        return not_in_release(f"option {known} for {entry.name}", releases, release, path)
    if entry.role == "kind" and key.startswith(FEATURE) and release < FEATURE_KEYS_SINCE:
        return not_in_release("feature.* keys", Span(FEATURE_KEYS_SINCE), release, path)
    hint = (
        (entry.role == "kind" and _declared_hints(catalog, fold(key), entry.name))
        or sentences(did_you_mean(key, entry.shape(release).options), _holders(catalog, entry, key))
        or (entry.role == "table" and f"It has {series(entry.options, 'and')}.")
        or f"`tvmreg describe {entry.name}` shows its options."
    )
    holder = f"a {entry.name}" if entry.role == "table" else f"{entry.role} {entry.name}"
    message = f"{holder} has no option {show(key)}"
    return refusal("unknown-option", message, sentences(hint, absent_plugins(catalog)), path)


def _holders(catalog: Catalog, entry: Entry[OptionsDef], key: str) -> str:
    """Who does have an option of this name."""
    holders = [
        f"{role} {other.name}"
        for role in ("runtime", "executor", "kind")
        for other in catalog.entries(role).values()
        if other is not entry and only_match(key, other.definition.options)
    ]
    return f"It is an option of {series(holders[:4], 'and')}." if holders else ""


def _declared_hints(catalog: Catalog, name: str, kind: str | None) -> str:
    return sentences(
        *(h.doc for h in catalog.hints if h.kind == kind and fnmatchcase(name, h.name))
    )


def absent_plugins(catalog: Catalog) -> str:
    """A plugin that failed may be why a name is unknown."""
    failed = [plugin for plugin in catalog.plugins if plugin.error]
    remarks = (f"The plugin {p.name} may have it, but failed: {p.error}" for p in failed[:3])
    more = "`tvmreg list-plugins` shows more." if failed[3:] else ""
    return sentences(*(remark.rstrip(".") + "." for remark in remarks), more)
