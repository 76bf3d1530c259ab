"""What the catalog holds, as plain data for listings and for `describe`."""

from contextlib import suppress
from typing import TypedDict

from tvmreg.base.data import Json, Table, plain
from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.json_schema import Schema
from tvmreg.base.releases import NEWEST, Span
from tvmreg.base.wording import sentences
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.definition import Definition, OptionsDef
from tvmreg.catalog.defs.kinds import DeviceType, TagDef, TargetKindDef
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.schema import editor_schemas
from tvmreg.model.value import Origin
from tvmreg.resolving.context import Context
from tvmreg.resolving.specs import expand


class About(TypedDict):
    name: str
    plugin: str
    doc: str


class Releases(TypedDict):
    releases: list[str]
    since: str | None
    until: str | None


class EntryFacts(About, Releases):
    extended_by: list[str]


class KindFacts(EntryFacts):
    device_type: int
    device: str
    default_keys: list[str]
    attrs: Table
    is_external_codegen: bool
    has_lowering: bool
    like: str | None


class OptionTraits(TypedDict, total=False):
    """An option has only those that were declared."""

    default: Json
    computed_default: bool
    required: bool
    choices: list[Json]
    minimum: float
    maximum: float
    pattern: str
    unit: str
    renamed_from: list[str]


class OptionFacts(About, Releases, OptionTraits):
    type: str


class AttributeFacts(About, Releases):
    scope: str
    type: str
    choices: Json


class TagFacts(About):
    """`config` is as written, with the tags below it expanded; None if that fails."""

    kind: str | None
    config: Table | None


def about(declared: Declared[Definition]) -> About:
    definition = declared.definition
    return {"name": definition.name, "plugin": declared.plugin, "doc": definition.doc}


def _releases(span: Span) -> Releases:
    names = span.names()
    if not names:
        return {"releases": names, "since": None, "until": None}
    return {"releases": names, "since": names[0], "until": names[-1]}


def of_entry(entry: Entry[OptionsDef]) -> EntryFacts:
    return {**about(entry), **_releases(entry.releases), "extended_by": entry.extended_by}


def of_kind(entry: Entry[TargetKindDef], release: int) -> KindFacts:
    kind = entry.kind(entry.releases.nearest(release))
    number = kind.default_device_type
    return {
        **of_entry(entry),
        "device_type": number,
        "device": next((device.name for device in DeviceType if device == number), ""),
        "default_keys": list(kind.default_keys),
        "attrs": {name: _attribute(value) for name, value in kind.attrs.items()},
        "is_external_codegen": kind.is_external_codegen,
        "has_lowering": entry.lowers,
        "like": entry.definition.like,
    }


def _attribute(value: object) -> Json:
    with suppress(ConfigError):
        return plain(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def of_option(entry: Entry[OptionsDef], option: Option) -> OptionFacts:
    return {
        "name": option.name,
        "type": option.type_name,
        **_traits(option),
        "doc": option.doc,
        "plugin": entry.owner_of(option.name),
        **_releases(option.releases.within(entry.releases)),
    }


def _traits(option: Option) -> OptionTraits:
    traits: OptionTraits = {}
    if option.default is not UNSET:
        traits["default"] = option.default
    if option.default_factory:
        traits["computed_default"] = True
    if option.required:
        traits["required"] = True
    if option.choices is not None:
        traits["choices"] = option.choices
    if option.minimum is not None:
        traits["minimum"] = option.minimum
    if option.maximum is not None:
        traits["maximum"] = option.maximum
    if option.pattern is not None:
        traits["pattern"] = option.pattern
    if option.unit is not None:
        traits["unit"] = option.unit
    if option.renamed_from:
        traits["renamed_from"] = list(option.renamed_from)
    return traits


def of_attribute(attribute: Declared[AttributeDef]) -> AttributeFacts:
    definition, option = attribute.definition, attribute.definition.option
    return {
        **about(attribute),
        "doc": sentences(definition.doc, definition.refused),
        "scope": definition.scope,
        "type": option.type_name if definition.is_typed else "any",
        "choices": option.names or option.choices,
        **_releases(option.releases),
    }


def of_tag(context: Context, tag: Declared[TagDef]) -> TagFacts:
    try:
        layers = expand(context, [(tag.definition.config, Origin("tag"))], Report())
        config = plain({key: value for layer in layers for key, value in layer.table.items()})
    except ConfigError:
        return {**about(tag), "kind": None, "config": None}
    kind = config["kind"]
    return {**about(tag), "kind": kind if isinstance(kind, str) else None, "config": config}


def target_definitions(catalog: Catalog, release: int | None, in_a_build: bool = False) -> Schema:
    """For one release, or with None for each kind as its newest release has it."""
    context = Context.of(catalog)
    tags: dict[str, list[str]] = {}
    for name, tag in sorted(context.tags.items()):
        if kind := of_tag(context, tag)["kind"]:
            tags.setdefault(kind, []).append(name)
    if in_a_build and not release:  # Each build in a file may choose its own.
        shapes = [entry.shape(None) for _, entry in sorted(catalog.kinds.items())]
    else:
        entries = current(catalog, "kind", release)
        shapes = [entry.shape(release or entry.releases.nearest(NEWEST)) for entry in entries]
    old_flags = editor_schemas.OLD_FLAGS if in_a_build else editor_schemas.OLD_FLAGS_OFF
    return editor_schemas.target_definitions(shapes, tags, old_flags)


def current(catalog: Catalog, role: str, release: int | None) -> list[Entry[OptionsDef]]:
    """One release's entries. With None: all, but for the built-in kinds that TVM has dropped."""

    def shown(entry: Entry[OptionsDef]) -> bool:
        if release:
            return entry.releases.has(release)
        is_builtin_kind = role == "kind" and entry.plugin == catalog.plugins[0].name
        return entry.releases.has(NEWEST) or not is_builtin_kind

    return [entry for _, entry in sorted(catalog.entries(role).items()) if shown(entry)]
