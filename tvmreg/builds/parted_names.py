"""Advice for names with a dot, which TOML parts: `[builds.cuda-12.4]` is `4` inside `cuda-12`."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property

from tvmreg.base.findings import Finding
from tvmreg.base.paths import Steps, value_at
from tvmreg.base.wording import printable, show, typo_of
from tvmreg.builds import keys
from tvmreg.catalog.catalog import Catalog
from tvmreg.files.documents import Document
from tvmreg.resolving.specs import is_target_spec

_UNKNOWN_KEY = ("unknown-option", "unknown-attribute", "undeclared-attribute", "missing-option")
_UNKNOWN_NAME = ("unknown-build", "unknown-kind", "unknown-tag")
# Each finding is held against all of them, and a file with more has been told the cause.
_MOST = 100

NameParts = tuple[str, ...]


class PartedNames:
    """Finds them only once there is a finding that they could explain."""

    def __init__(self, document: Document, root: Steps, catalog: Catalog) -> None:
        self._document = document
        self._root = root
        self._catalog = catalog

    def advice(self, finding: Finding, at: Steps) -> str:
        """The hint for a finding at a place in the file, if such a name is its cause."""
        if self._document.syntax != "toml" or finding.code not in (*_UNKNOWN_KEY, *_UNKNOWN_NAME):
            return ""
        for place, parts in self._found:
            name = ".".join(parts)
            if finding.code in _UNKNOWN_NAME:
                is_cause = finding.message.endswith(show(name))
            elif finding.code == "missing-option":
                is_cause = at == (*place, parts[0])
            else:
                is_cause = at[: len(place) + 2] == (*place, *parts[:2])
            if is_cause:
                whole = ".".join(_toml_key(str(key)) for key in (*place, name))
                return f"In TOML a dot starts a new table. Quote the name: {printable(whole, 300)}"
        return ""

    @cached_property
    def _found(self) -> list[tuple[Steps, NameParts]]:
        """Each parted name, after the place of the table that it belongs in."""
        top = dict(_tables_in(value_at(self._document.data, self._root)))
        found: list[tuple[Steps, NameParts]] = []
        for name, tag in _tables_in(top.get("tags")):
            for parts in _rests(tag, _is_tag, ("host",)):
                found.append(((*self._root, "tags"), (name, *parts)))
        for name, build in _tables_in(top.get("builds")):
            for parts in _rests(build, _is_build, keys.BUILD.schema["properties"]):
                found.append(((*self._root, "builds"), (name, *parts)))
            for function, attrs in _tables_in(build.get("functions")):
                for parts in _rests(attrs, self._is_function, self._attribute_starts):
                    found.append(((*self._root, "builds", name, "functions"), (function, *parts)))
        return found[:_MOST]

    @cached_property
    def _attribute_starts(self) -> set[str]:
        return {name.partition(".")[0] for name in self._catalog.attributes}

    def _is_function(self, key: str, value: object) -> bool:
        return isinstance(value, dict) and not self._attribute_starts.isdisjoint(value)


def _tables_in(holder: object) -> list[tuple[str, dict[str, object]]]:
    if not isinstance(holder, dict):
        return []
    return [(name, table) for name, table in holder.items() if isinstance(table, dict)]


def _rests(
    table: Mapping[str, object], is_whole: Callable[[str, object], bool], own: Collection[str]
) -> Iterator[NameParts]:
    """The keys that lead from a table to one of its own sort. `own` are the keys that it has."""
    for key, value in table.items():
        if key in own:
            continue
        if is_whole(key, value):
            rests: list[NameParts] = [(key,)]
        elif isinstance(value, dict):
            rests = [(key, *rest) for rest in _rests(value, is_whole, own)]
        else:
            continue
        if rests and not typo_of(key, own):
            yield from rests


def _is_build(key: str, value: object) -> bool:
    return isinstance(value, dict) and ("target" in value or "extends" in value)


def _is_tag(key: str, value: object) -> bool:
    if isinstance(value, str):
        return key[:1].isdigit()  # No option starts so, but the rest of a version does.
    return isinstance(value, dict) and is_target_spec(value)


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else show(key)
