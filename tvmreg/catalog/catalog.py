"""All that a set of plugins declares, and who declared what."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar, cast

from tvmreg.base.codes import CODES
from tvmreg.catalog.defs.checks import CheckDef
from tvmreg.catalog.defs.definition import Definition, OptionsDef
from tvmreg.catalog.defs.hardware import (
    ArchitectureDef,
    CpuDef,
    CpuFeatureDef,
    DetectorDef,
    ToolchainDef,
)
from tvmreg.catalog.defs.kinds import HintDef, TagDef, TargetKindDef
from tvmreg.catalog.entries import Declared as Declared
from tvmreg.catalog.entries import Entry, refuse_overreach
from tvmreg.catalog.kind_order import bases_first
from tvmreg.catalog.llvm_additions import llvm_with
from tvmreg.catalog.plugins import BadDeclaration, Plugin, PluginError, failed

D = TypeVar("D", bound=Definition)
WithOptions = TypeVar("WithOptions", bound=OptionsDef)

if TYPE_CHECKING:
    from tvmreg.catalog.defs.attributes import AttributeDef
    from tvmreg.catalog.defs.backends import BackendDef, LinkerDef
    from tvmreg.catalog.defs.components import ExecutorDef, RuntimeDef
    from tvmreg.catalog.defs.functions import FunctionDef
    from tvmreg.catalog.defs.instructions import InstructionKindDef
    from tvmreg.catalog.defs.pipelines import PipelineDef
    from tvmreg.catalog.defs.running import EmulatorDef, RunsOnDef

    Table = cached_property[dict[str, Declared[D]]]
    Entries = cached_property[dict[str, Entry[WithOptions]]]

# The roles of the definitions that have options, and that other plugins can extend.
ROLES_WITH_OPTIONS = ("kind", "runtime", "executor")
# Kinds and tags are both written where a target is wanted, so they share their names.
_NAMESPACE = {"kind": "target", "tag": "target"}

Late = Callable[[str], Iterable[Definition]]
# Each late role, with its built-in names if they are known beforehand.
LateNames = Mapping[str, Collection[str] | None]


def _table(role: str) -> cached_property[Any]:
    """An attribute of the catalog with the definitions of one role, by name."""
    return cached_property(lambda catalog: catalog.table(role))


class Catalog:
    """The first plugin is the built-ins. Nothing changes after construction, but for caches.

    `late` gives the built-ins of `late_roles` on first use, or at once if a plugin could clash.
    A new hook needs its line in `hookspecs`, and one line here.
    """

    # For a catalog that is fitted to a profile: what messages call that TVM.
    tvm_name = ""

    kinds: Entries[TargetKindDef] = _table("kind")
    runtimes: Entries[RuntimeDef] = _table("runtime")
    executors: Entries[ExecutorDef] = _table("executor")
    tags: Table[TagDef] = _table("tag")
    attributes: Table[AttributeDef] = _table("attribute")
    functions: Table[FunctionDef] = _table("function")
    instructions: Table[InstructionKindDef] = _table("instruction")
    cpus: Table[CpuDef] = _table("CPU")
    cpu_features: Table[CpuFeatureDef] = _table("CPU feature")
    detectors: Table[DetectorDef] = _table("detector")
    toolchains: Table[ToolchainDef] = _table("toolchain")
    pipelines: Table[PipelineDef] = _table("pipeline")
    backends: Table[BackendDef] = _table("backend")
    linkers: Table[LinkerDef] = _table("linker")
    emulators: Table[EmulatorDef] = _table("emulator")
    runs_on_rules: Table[RunsOnDef] = _table("runs-on rule")
    # Several rules may share a code. This has the first of each, and `checks` has them all.
    checks_by_code: Table[CheckDef] = _table("check")

    def __init__(self, plugins: Sequence[Plugin], late_roles: LateNames, late: Late) -> None:
        own, *others = plugins
        theirs = (definition for plugin in others for definition in plugin.definitions)
        claimed = {_key(d.role, d.name) for d in theirs if not _extends_a_tool(d)}
        self._waiting = {r for r, names in late_roles.items() if not _may_clash(r, names, claimed)}
        now = (d for role in late_roles if role not in self._waiting for d in late(role))
        self._late = late
        self.plugins = [replace(own, definitions=(*own.definitions, *now)), *others]
        self._merge_all()

    def _merge_all(self) -> None:
        while fault := self._merge():
            index, error = fault
            if index == 0:
                raise error
            self.plugins[index] = failed(self.plugins[index], error)

    def late_roles(self) -> tuple[set[str], Late]:
        """The roles whose built-ins are read on first use, and what reads them."""
        return self._waiting, self._late

    def table(self, role: str) -> Mapping[str, Declared[Definition]]:
        """The table of a role that is known only at run time."""
        if role not in self._waiting:
            return self._tables[role]
        if role not in self._late_tables:
            own = self.plugins[0].name
            owned = {d.name: Declared(own, d) for d in self._late(role) if not _extends_a_tool(d)}
            self._late_tables.setdefault(role, owned | self._tables[role])
        return self._late_tables[role]

    @cached_property
    def toolchain_extensions(self) -> list[Declared[ToolchainDef]]:
        """The built-in ones first, and then by plugin."""
        own = self.plugins[0].name
        late = self._late(ToolchainDef.role) if ToolchainDef.role in self._waiting else ()
        declared = [(own, definition) for definition in late]
        declared += [(self.plugins[index].name, d) for index, d in self._definitions()]
        return [Declared(plugin, d) for plugin, d in declared if _extends_a_tool(d)]

    def entries(self, role: str) -> Mapping[str, Entry[OptionsDef]]:
        """The table of one of `ROLES_WITH_OPTIONS`."""
        return cast("Mapping[str, Entry[OptionsDef]]", self._tables[role])

    def all_entries(self) -> Iterator[Entry[OptionsDef]]:
        """Every kind, runtime and executor."""
        for role in ROLES_WITH_OPTIONS:
            yield from self.entries(role).values()

    def _merge(self) -> tuple[int, PluginError] | None:
        """Fill the tables, or name the first plugin that must go, with all that it declares."""
        claims: dict[tuple[str, str], list[tuple[int, Definition]]] = defaultdict(list)
        extensions: list[Declared[OptionsDef]] = []
        self._tables: dict[str, dict[str, Declared[Definition]]] = defaultdict(dict)
        self._late_tables: dict[str, dict[str, Declared[Definition]]] = {}
        self.clashes: dict[tuple[str, str], list[str]] = {}
        self.orphans: dict[tuple[str, str], str] = {}
        self.checks: list[Declared[CheckDef]] = []
        self.hints: list[Declared[HintDef]] = []
        index = 0
        try:
            for index, definition in self._definitions():
                if isinstance(definition, OptionsDef) and definition.extends:
                    refuse_overreach(definition)
                    extensions.append(Declared(self.plugins[index].name, definition))
                elif isinstance(definition, CheckDef):
                    self._add_check(index, definition)
                elif isinstance(definition, HintDef):
                    self.hints.append(Declared(self.plugins[index].name, definition))
                elif not _extends_a_tool(definition):
                    rivals = claims[_key(definition.role, definition.name)]
                    _refuse_claim(index, definition, rivals)
                    rivals.append((index, definition))
            self._settle(claims)
            self._refuse_built_in_defaults()
            self._complete_entries(extensions)
            self.llvm = llvm_with(
                self._so_far(ArchitectureDef), self._so_far(CpuDef), self._so_far(CpuFeatureDef)
            )
        except BadDeclaration as error:
            return self._index_of(error.plugin), error
        except PluginError as error:
            return index, error
        return None

    def _refuse_built_in_defaults(self) -> None:
        """Installing a plugin must not change the builds that use nothing of it."""
        own = self.plugins[0].name
        pipelines = cast("dict[str, Declared[PipelineDef]]", self._tables["pipeline"]).values()
        taken = {
            kind for each in pipelines if each.plugin == own for kind in each.definition.default_for
        }
        for each in pipelines:
            if each.plugin != own and (kinds := taken.intersection(each.definition.default_for)):
                message = (
                    f"it makes the pipeline {each.definition.name} the default for {min(kinds)}, "
                    "which has a built-in one. Let builds name it, or declare a kind like that one."
                )
                raise BadDeclaration(each.plugin, message)

    def _complete_entries(self, extensions: list[Declared[OptionsDef]]) -> None:
        """A kind starts from its base as others have extended that, and is then extended itself."""
        waiting: dict[tuple[str, str], list[Declared[OptionsDef]]] = defaultdict(list)
        for extension in extensions:
            waiting[extension.definition.role, extension.definition.name].append(extension)
        kinds = cast("dict[str, Entry[TargetKindDef]]", self._tables[TargetKindDef.role])
        for kind in bases_first(kinds):
            if kind.definition.like:
                kind.start_from(kinds[kind.definition.like])
            for extension in waiting.pop((kind.role, kind.name), ()):
                kind.extend(extension)
        for (role, name), others in waiting.items():
            for extension in others:
                if entry := self.entries(role).get(name):
                    entry.extend(extension)
                else:
                    self.orphans[role, name] = extension.plugin

    def _so_far(self, sort: type[D]) -> dict[str, Declared[D]]:
        """A table during merging, when it must not be cached."""
        return cast("dict[str, Declared[D]]", self._tables[sort.role])

    def _index_of(self, name: str) -> int:
        return next(i for i, p in enumerate(self.plugins) if p.name == name and p.definitions)

    def _definitions(self) -> Iterator[tuple[int, Definition]]:
        for index, plugin in enumerate(self.plugins):
            for definition in plugin.definitions:
                yield index, definition

    def _add_check(self, index: int, check: CheckDef) -> None:
        declared = Declared(self.plugins[index].name, check)
        holder = self._tables[check.role].setdefault(check.name, declared)
        if index and (check.name in CODES or holder.plugin == self.plugins[0].name):
            raise PluginError(f"the finding code {check.name} is built in")
        self.checks.append(declared)

    def _settle(self, claims: dict[tuple[str, str], list[tuple[int, Definition]]]) -> None:
        for key, rivals in claims.items():
            index, definition = rivals[0]
            plugin, table = self.plugins[index].name, self._tables[definition.role]
            if len(rivals) > 1:
                self.clashes[key] = [self.plugins[index].name for index, _ in rivals]
            elif isinstance(definition, OptionsDef):
                table[definition.name] = Entry(plugin, definition)
            else:
                table[definition.name] = Declared(plugin, definition)

    def rivals(self, role: str, name: str) -> list[str]:
        """The plugins that clash over a name."""
        return self.clashes.get(_key(role, name), [])

    def checks_for(self, kind: str) -> list[Declared[CheckDef]]:
        lineage = self.kinds[kind].lineage
        return [check for check in self.checks if any(map(check.definition.judges, lineage))]

    def codes(self) -> dict[str, str]:
        """Each finding code with its explanation."""
        return {**CODES, **{code: c.definition.doc for code, c in self.checks_by_code.items()}}


def _extends_a_tool(definition: Definition) -> TypeGuard[ToolchainDef]:
    return isinstance(definition, ToolchainDef) and definition.extends


def _key(role: str, name: str) -> tuple[str, str]:
    return _NAMESPACE.get(role, role), name


def _may_clash(role: str, names: Collection[str] | None, claimed: set[tuple[str, str]]) -> bool:
    if names is None:
        return any(_key(role, name) == (space, name) for space, name in claimed)
    return any(_key(role, name) in claimed for name in names)


def _refuse_claim(index: int, definition: Definition, rivals: list[tuple[int, Definition]]) -> None:
    claim = f"the {definition.role} {definition.name}"
    for other, rival in rivals:
        if other == index:
            raise PluginError(f"it declares {claim}, and has a {rival.role} of that name already")
        if other == 0:
            way = ""
            if isinstance(definition, OptionsDef) and definition.role == rival.role:
                how = "leave out the device type" if rival.role == "kind" else "pass extends=True"
                if isinstance(definition, TargetKindDef) and definition.like:
                    how = "leave out like"
                way = f". To add options to it, {how}."
            raise PluginError(f"it declares {claim}, which is a built-in {rival.role}{way}")
