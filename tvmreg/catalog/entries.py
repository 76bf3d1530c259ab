"""What the catalog's tables hold: a definition with its plugin, and with what others added."""

from collections.abc import Iterator
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from tvmreg.base.data import FrozenMap
from tvmreg.base.releases import Span, in_force
from tvmreg.base.wording import fold
from tvmreg.catalog.defs.components import ComponentDef, ExecutorDef, RuntimeDef
from tvmreg.catalog.defs.definition import Canonicalizer, Definition, OptionsDef
from tvmreg.catalog.defs.kinds import TargetKindDef
from tvmreg.catalog.defs.options import Option
from tvmreg.catalog.plugins import BadDeclaration, PluginError
from tvmreg.catalog.schema.shape import Shape
from tvmreg.llvm import STOCK
from tvmreg.model.kind import TargetKind

D = TypeVar("D", bound=Definition, covariant=True)
WithOptions = TypeVar("WithOptions", bound=OptionsDef, covariant=True)


class Declared(Generic[D]):
    """A definition, and the name of the plugin that yielded it."""

    def __init__(self, plugin: str, definition: D) -> None:
        self.plugin = plugin
        self.definition = definition


class Stage(NamedTuple):
    """One plugin's canonicalizer. An extension's runs only when one of its `wakers` is set."""

    plugin: str
    canonicalizer: Canonicalizer
    wakers: frozenset[str] | None


class Learned(NamedTuple):
    """A kind as some TVM has it. What could not be learned is None."""

    options: frozenset[str]
    device_type: int | None
    keys: tuple[str, ...] | None


class Entry(Declared[WithOptions]):
    """A kind, runtime or executor with its extensions. `plugin` names the owner."""

    def __init__(self, plugin: str, definition: WithOptions) -> None:
        super().__init__(plugin, definition)
        self.name = definition.name
        self.role = definition.role
        self.releases = definition.releases
        self.options = {**definition.options, **definition.common_options}
        self.added_by: dict[str, str] = {}
        self.attrs = dict(definition.attrs)
        # For a kind: those that it is like, the nearest first, and who declared what it inherits.
        self.bases: list[Entry[TargetKindDef]] = []
        # A profile sets these: the kind as that TVM has it, and the LLVM in it.
        self.learned: Learned | None = None
        self.llvm = STOCK
        self._inherited_from: dict[str, str] = {}
        self._extensions: list[Declared[OptionsDef]] = []
        self._stages: dict[int, list[Stage]] = {}
        self._shapes: dict[int | None, Shape] = {}
        self._kinds: dict[int, TargetKind] = {}

    @property
    def extended_by(self) -> list[str]:
        return [extension.plugin for extension in self._extensions]

    @property
    def lineage(self) -> list[str]:
        """Its own name, and then those of the kinds that it is like."""
        return [self.name, *(base.name for base in self.bases)]

    @property
    def lowers(self: "Entry[TargetKindDef]") -> bool:
        owner = self.definition
        return owner.lowering is not None or (owner.like is not None and not owner.stock)

    def owner_of(self, option: str) -> str:
        """The plugin that declared an option."""
        return self.added_by.get(option) or self._inherited_from.get(option, self.plugin)

    def start_from(self: "Entry[TargetKindDef]", base: "Entry[TargetKindDef]") -> None:
        """Take over what a kind has, and put the owner's own declarations on top."""
        self.bases = [base, *base.bases]
        self.releases = self.releases.within(base.releases)
        if self.releases.since > self.releases.until:
            message = f"the kind {self.name} is like {base.name}, which is only in TVM"
            raise BadDeclaration(self.plugin, f"{message} {base.releases}")
        self.attrs = {**base.attrs, **self.attrs}
        self.options = dict(base.options)
        self.added_by = dict(base.added_by)
        self._inherited_from = {name: base.owner_of(name) for name in base.options}
        taken = self._spellings()
        for name, option in self.definition.options.items():
            if name in base.options:
                self._declare_again(option)
            else:
                self._add_option(self.plugin, option, taken)

    def _declare_again(self, option: Option) -> None:
        try:
            self.options[option.name] = self.options[option.name].changed_by(option)
        except ValueError as error:
            raise BadDeclaration(self.plugin, f"kind {self.name}: {error}") from None
        self.added_by.pop(option.name, None)
        del self._inherited_from[option.name]

    def _spellings(self) -> dict[str, str]:
        return {fold(n): o.name for o in self.options.values() for n in (o.name, *o.renamed_from)}

    def _add_option(self, plugin: str, option: Option, taken: dict[str, str]) -> None:
        for name in (option.name, *option.renamed_from):
            if holder := taken.get(fold(name)):
                message = f"{self.role} {self.name} has an option {holder}"
                raise BadDeclaration(plugin, f"{message} from {self.owner_of(holder)}")
        self.options[option.name] = option

    def extend(self, extension: Declared[OptionsDef]) -> None:
        plugin, taken = extension.plugin, self._spellings()
        for option in extension.definition.options.values():
            self._add_option(plugin, option, taken)
            self.added_by[option.name] = plugin
        for name, value in extension.definition.attrs.items():
            if name in self.attrs:
                message = f"{self.role} {self.name} has the attribute {name} already"
                raise BadDeclaration(plugin, message)
            self.attrs[name] = value
        self._extensions.append(extension)

    def canonicalizers(self, release: int) -> list[Stage]:
        """Those of the kind that it is like, then the owner's, and then each extension's."""
        if release not in self._stages:
            stages = list(self.bases[0].canonicalizers(release)) if self.bases else []
            declarers: list[Declared[OptionsDef]] = [self, *self._extensions]
            for declared in declarers:
                definition = declared.definition
                wakers = None if declared is self else frozenset(definition.options)
                if canonicalizer := in_force(definition.canonicalizers, release):
                    if canonicalizer in definition.wanting_llvm:
                        canonicalizer = partial(canonicalizer, llvm=self.llvm)
                    stages.append(Stage(declared.plugin, canonicalizer, wakers))
            self._stages[release] = stages
        return self._stages[release]

    def shape(self, release: int | None) -> Shape:
        if release not in self._shapes:
            key, doc = self.definition.name_key, self.definition.doc
            self._shapes[release] = Shape(key, self.name, doc, self.options, self.added_by, release)
        return self._shapes[release]

    def kind(self: "Entry[TargetKindDef]", release: int) -> TargetKind:
        if release not in self._kinds:
            owner = self.definition
            device_type, keys = owner.device_type, in_force(owner.default_keys, release)
            if self.bases:
                base = self.bases[0].kind(release)
                device_type = device_type or base.default_device_type
                keys = base.default_keys if keys is None else keys
            own = frozenset(self.options.keys() - self.added_by.keys()) if owner.stock else None
            if self.learned:
                own, device_type = self.learned.options, self.learned.device_type or device_type
                keys = keys if self.learned.keys is None else self.learned.keys
            self._kinds[release] = TargetKind(
                self.name,
                device_type or 0,
                keys or (),
                self.plugin,
                FrozenMap(self.attrs),
                own,
                tuple(self.shape(release).options),
                tuple(self.lineage[1:]),
            )
        return self._kinds[release]


def refuse_overreach(extension: OptionsDef) -> None:
    """An extension must leave alone the configs that don't use it."""
    if given := next(_owners_rights(extension), None):
        is_kind = isinstance(extension, TargetKindDef)
        how = "call set_default_device_type()" if is_kind else "leave out extends=True"
        raise PluginError(
            f"it extends {extension.role} {extension.name}, so it may not give {given}. "
            f"To own the {extension.role} instead, {how}."
        )


def _owners_rights(definition: OptionsDef) -> Iterator[str]:
    """What a definition gives that only an owner may."""
    for option in definition.options.values():
        if option.has_default:
            yield f"a default for {option.name}"
        elif option.required:
            yield f"a required {option.name}"
    if definition.releases != Span():
        yield "releases"
    if isinstance(definition, ComponentDef) and definition.flag_value:
        yield "a flag_value"
    if isinstance(definition, ComponentDef) and definition.partners:
        yield "a partner"
    if isinstance(definition, ExecutorDef) and definition.compiler:
        yield "a compiler"
    if isinstance(definition, RuntimeDef) and definition.sources:
        yield "sources"
    if isinstance(definition, TargetKindDef):
        if definition.default_keys:
            yield "default keys"
        if definition.lowering:
            yield "a lowering"
        for attr in ("is_external_codegen", "RelayToTIR"):
            if attr in definition.attrs:
                yield attr
