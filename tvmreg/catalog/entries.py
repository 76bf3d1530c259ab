"""What the catalog's tables hold: a definition with its plugin, and with what others added."""

from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from tvmreg.base.data import FrozenMap
from tvmreg.base.releases import Span, in_force
from tvmreg.base.wording import fold
from tvmreg.catalog.defs.components import ComponentDef
from tvmreg.catalog.defs.definition import Canonicalizer, Definition, OptionsDef
from tvmreg.catalog.defs.kinds import TargetKindDef
from tvmreg.catalog.plugins import PluginError
from tvmreg.catalog.schema.shape import Shape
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
        self._extensions: list[Declared[OptionsDef]] = []
        self._stages: dict[int, list[Stage]] = {}
        self._shapes: dict[int | None, Shape] = {}
        self._kinds: dict[int, TargetKind] = {}

    @property
    def extended_by(self) -> list[str]:
        return [extension.plugin for extension in self._extensions]

    def owner_of(self, option: str) -> str:
        """The plugin that declared an option."""
        return self.added_by.get(option, self.plugin)

    def extend(self, plugin: str, extension: OptionsDef) -> None:
        taken = {fold(n): o.name for o in self.options.values() for n in (o.name, *o.renamed_from)}
        for option in extension.options.values():
            for name in (option.name, *option.renamed_from):
                if holder := taken.get(fold(name)):
                    owner = self.owner_of(holder)
                    raise PluginError(
                        f"{self.role} {self.name} has an option {holder} from {owner}"
                    )
            self.options[option.name] = option
            self.added_by[option.name] = plugin
        for name, value in extension.attrs.items():
            if name in self.attrs:
                raise PluginError(f"{self.role} {self.name} has the attribute {name} already")
            self.attrs[name] = value
        self._extensions.append(Declared(plugin, extension))

    def canonicalizers(self, release: int) -> list[Stage]:
        """The owner's, and then each extension's."""
        if release not in self._stages:
            stages = []
            declarers: list[Declared[OptionsDef]] = [self, *self._extensions]
            for declared in declarers:
                definition = declared.definition
                wakers = None if declared is self else frozenset(definition.options)
                if canonicalizer := in_force(definition.canonicalizers, release):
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
            self._kinds[release] = TargetKind(
                self.name,
                owner.device_type or 0,
                in_force(owner.default_keys, release) or (),
                self.plugin,
                FrozenMap(self.attrs),
                frozenset(self.options.keys() - self.added_by.keys()) if owner.stock else None,
                tuple(self.shape(release).options),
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
    if isinstance(definition, TargetKindDef):
        if definition.default_keys:
            yield "default keys"
        if definition.lowering:
            yield "a lowering"
        for attr in ("is_external_codegen", "RelayToTIR"):
            if attr in definition.attrs:
                yield attr
