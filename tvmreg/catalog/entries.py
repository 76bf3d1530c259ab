"""A kind, runtime or executor with all that plugins added to it."""

from typing import Any, Generic, TypeVar

from tvmreg.base.data import FrozenMap
from tvmreg.base.releases import Span, in_force
from tvmreg.base.wording import fold
from tvmreg.catalog.defs.definition import Canonicalizer, OptionsDef
from tvmreg.catalog.defs.kinds import TargetKindDef
from tvmreg.catalog.plugins import PluginError
from tvmreg.catalog.schema.shape import Shape
from tvmreg.model.target import TargetKind

D = TypeVar("D", bound=OptionsDef, covariant=True)


class Entry(Generic[D]):
    """`definition` is the owner's, and `plugin` names the owner."""

    def __init__(self, plugin: str, definition: D) -> None:
        self.plugin = plugin
        self.definition = definition
        self.name = definition.name
        self.role = definition._role
        self.releases = definition._releases
        self.options = {**definition._options, **definition._common}
        self.added_by: dict[str, str] = {}
        self.extended_by: list[str] = []
        self.attrs: dict[str, Any] = dict(getattr(definition, "_attrs", {}))
        # An extension's canonicalizer comes with the options that wake it.
        self._canonicalizers: list[tuple[str, dict[int, Canonicalizer], frozenset[str] | None]]
        self._canonicalizers = [(plugin, definition._canonicalizers, None)]
        self._in_force: dict[int, list[tuple[str, Canonicalizer, frozenset[str] | None]]] = {}
        self._shapes: dict[int | None, Shape] = {}
        self._kinds: dict[int, TargetKind] = {}

    def extend(self, plugin: str, extension: OptionsDef) -> None:
        taken = {fold(n): o.name for o in self.options.values() for n in (o.name, *o.renamed_from)}
        for option in extension._options.values():
            for name in taken.keys() & set(map(fold, (option.name, *option.renamed_from))):
                owner = self.added_by.get(taken[name], self.plugin)
                raise PluginError(
                    f"{self.role} {self.name} has an option {taken[name]} from {owner}"
                )
            self.options[option.name] = option
            self.added_by[option.name] = plugin
        for name, value in getattr(extension, "_attrs", {}).items():
            if name in self.attrs:
                raise PluginError(f"{self.role} {self.name} has the attribute {name} already")
            self.attrs[name] = value
        self._canonicalizers.append(
            (plugin, extension._canonicalizers, frozenset(extension._options))
        )
        self.extended_by.append(plugin)

    def canonicalizers(
        self, release: int
    ) -> list[tuple[str, Canonicalizer, frozenset[str] | None]]:
        if release not in self._in_force:
            self._in_force[release] = [
                (plugin, function, wakers)
                for plugin, by_release, wakers in self._canonicalizers
                if (function := in_force(by_release, release))
            ]
        return self._in_force[release]

    def shape(self, release: int | None) -> Shape:
        if release not in self._shapes:
            key, doc = self.definition._key, self.definition.doc
            self._shapes[release] = Shape(key, self.name, doc, self.options, self.added_by, release)
        return self._shapes[release]

    def kind(self: "Entry[TargetKindDef]", release: int) -> TargetKind:
        if release not in self._kinds:
            owner = self.definition
            self._kinds[release] = TargetKind(
                self.name,
                owner._device_type or 0,
                in_force(owner._default_keys, release) or (),
                self.plugin,
                FrozenMap(self.attrs),
                frozenset(self.options.keys() - self.added_by.keys()) if owner._stock else None,
            )
        return self._kinds[release]


def refuse_overreach(extension: OptionsDef) -> None:
    """An extension must leave alone the configs that don't use it."""
    forbidden = {
        f"a default for {option.name}" if option.has_default else f"a required {option.name}": True
        for option in extension._options.values()
        if option.has_default or option.required
    }
    forbidden["releases"] = extension._releases != Span()
    how = "leave out extends=True"
    if isinstance(extension, TargetKindDef):
        forbidden["default keys"] = bool(extension._default_keys)
        forbidden["a lowering"] = extension._lowering is not None
        for attr in ("is_external_codegen", "RelayToTIR"):
            forbidden[attr] = attr in extension._attrs
        how = "call set_default_device_type()"
    for what, given in forbidden.items():
        if given:
            raise PluginError(
                f"it extends {extension._role} {extension.name}, so it may not give {what}. "
                f"To own the {extension._role} instead, {how}."
            )
