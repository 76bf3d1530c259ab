"""All that a set of plugins declares, and who declared what."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tvmreg.base.codes import CODES
from tvmreg.catalog.defs.checks import CheckDef
from tvmreg.catalog.defs.definition import Definition, OptionsDef
from tvmreg.catalog.entries import Entry, refuse_overreach
from tvmreg.catalog.hookspecs import YIELDS
from tvmreg.catalog.plugins import Plugin, PluginError, failed

# Kinds and tags are both written where a target is wanted, so they share their names.
_NAMESPACE = {"kind": "target", "tag": "target"}


class Declared(NamedTuple):
    plugin: str
    definition: Any


Late = Callable[[str], Iterable[Definition]]


class _Tables(dict[str, dict[str, Any]]):
    """By role and then name: an Entry for whatever has options, else a Declared."""

    def __init__(self, roles: Iterable[str], plugin: str, late: Late) -> None:
        super().__init__({role: {} for role in roles})
        self._plugin, self._late = plugin, late

    def __missing__(self, role: str) -> dict[str, Any]:
        return self.setdefault(role, {d.name: Declared(self._plugin, d) for d in self._late(role)})


class Catalog:
    """The first plugin is the built-ins. Nothing changes after construction, but for caches.

    `late` gives the built-ins of `late_roles` on first use, or at once if a plugin could clash.
    """

    def __init__(self, plugins: Sequence[Plugin], late_roles: Collection[str], late: Late) -> None:
        own, *others = plugins
        claimed = {_key(d._role, "") for plugin in others for d in plugin._definitions}
        self._waiting = {role for role in late_roles if _key(role, "") not in claimed}
        now = (d for role in late_roles if role not in self._waiting for d in late(role))
        self._late = late
        self.plugins = [replace(own, _definitions=(*own._definitions, *now)), *others]
        while fault := self._merge():
            index, error = fault
            if index == 0:
                raise error
            self.plugins[index] = failed(self.plugins[index], error)

    def _merge(self) -> tuple[int, PluginError] | None:
        """Fill the tables, or name the first plugin that must go, with all that it declares."""
        claims: dict[tuple[str, str], list[tuple[int, Definition]]] = defaultdict(list)
        extensions: list[tuple[int, OptionsDef]] = []
        roles = {sort._role for sort in YIELDS.values()} - self._waiting
        self.tables = _Tables(roles, self.plugins[0].name, self._late)
        self.clashes: dict[tuple[str, str], list[str]] = {}
        self.orphans: dict[tuple[str, str], str] = {}
        self.checks: list[Declared] = []
        self.hints: list[Declared] = []
        index = 0
        try:
            for index, definition in self._definitions():
                declared = Declared(self.plugins[index].name, definition)
                if isinstance(definition, OptionsDef) and definition._extends:
                    refuse_overreach(definition)
                    extensions.append((index, definition))
                elif isinstance(definition, CheckDef):
                    self._add_check(index, declared)
                elif definition._role == "hint":
                    self.hints.append(declared)
                else:
                    rivals = claims[_key(definition._role, definition.name)]
                    _refuse_claim(index, definition, rivals)
                    rivals.append((index, definition))
            self._settle(claims)
            for index, extension in extensions:
                name = self.plugins[index].name
                if entry := self.tables[extension._role].get(extension.name):
                    entry.extend(name, extension)
                else:
                    self.orphans[extension._role, extension.name] = name
        except PluginError as error:
            return index, error
        return None

    def _definitions(self) -> Iterator[tuple[int, Definition]]:
        for index, plugin in enumerate(self.plugins):
            for definition in plugin._definitions:
                yield index, definition

    def _add_check(self, index: int, declared: Declared) -> None:
        code = declared.definition.name
        holder = self.tables["check"].setdefault(code, declared)
        if index and (code in CODES or holder.plugin == self.plugins[0].name):
            raise PluginError(f"the finding code {code} is built in")
        self.checks.append(declared)

    def _settle(self, claims: dict[tuple[str, str], list[tuple[int, Definition]]]) -> None:
        for key, rivals in claims.items():
            index, definition = rivals[0]
            if len(rivals) > 1:
                self.clashes[key] = [self.plugins[index].name for index, _ in rivals]
            elif isinstance(definition, OptionsDef):
                entry = Entry(self.plugins[index].name, definition)
                self.tables[definition._role][definition.name] = entry
            else:
                declared = Declared(self.plugins[index].name, definition)
                self.tables[definition._role][definition.name] = declared

    def rivals(self, role: str, name: str) -> list[str]:
        """The plugins that clash over a name."""
        return self.clashes.get(_key(role, name), [])

    def checks_for(self, kind: str) -> list[Declared]:
        rules = (check for check in self.checks if check.definition._scope == "target")
        return [check for check in rules if kind in (check.definition._kinds or [kind])]

    def codes(self) -> dict[str, str]:
        """Each finding code with its explanation."""
        return {**CODES, **{n: c.definition.doc for n, c in self.tables["check"].items()}}


def _key(role: str, name: str) -> tuple[str, str]:
    return _NAMESPACE.get(role, role), name


def _refuse_claim(index: int, definition: Definition, rivals: list[tuple[int, Definition]]) -> None:
    claim = f"the {definition._role} {definition.name}"
    for other, rival in rivals:
        if other == index:
            raise PluginError(f"it declares {claim}, and has a {rival._role} of that name already")
        if other == 0:
            way = ""
            if isinstance(definition, OptionsDef) and definition._role == rival._role:
                how = "leave out the device type" if rival._role == "kind" else "pass extends=True"
                way = f". To add options to it, {how}."
            raise PluginError(f"it declares {claim}, which is a built-in {rival._role}{way}")
