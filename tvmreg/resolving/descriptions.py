"""What the catalog holds, as plain data for listings and for `describe`."""

from contextlib import suppress
from typing import Any

from tvmreg.base.data import Config, plain
from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.json_schema import Schema
from tvmreg.base.releases import NEWEST, Span
from tvmreg.base.wording import sentences
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.kinds import DeviceType, TagDef
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.schema import editor_schemas
from tvmreg.model.value import Origin
from tvmreg.resolving.context import Context
from tvmreg.resolving.specs import expand


def _releases(span: Span) -> Config:
    names: list[str | None] = [*span.names()] or [None]
    return {"releases": span.names(), "since": names[0], "until": names[-1]}


def of_entry(entry: Entry[Any], release: int) -> Config:
    facts = {"name": entry.name, "plugin": entry.plugin, "doc": entry.definition.doc}
    if entry.role == "kind":
        kind = entry.kind(entry.releases.nearest(release))
        number = kind.default_device_type
        facts |= {
            "device_type": number,
            "device": next((device.name for device in DeviceType if device == number), ""),
            "default_keys": list(kind.default_keys),
            "attrs": {name: _attribute(value) for name, value in kind.attrs.items()},
            "is_external_codegen": kind.is_external_codegen,
            "has_lowering": entry.definition.lowering is not None,
        }
    return {**facts, **_releases(entry.releases), "extended_by": entry.extended_by}


def _attribute(value: Any) -> Any:
    with suppress(ConfigError):
        return plain(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def of_option(entry: Entry[Any], option: Option) -> Config:
    traits = {
        "default": None if option.default is UNSET else option.default,
        "computed_default": bool(option.default_factory) or None,
        "required": option.required or None,
        "choices": option.choices,
        "minimum": option.minimum,
        "maximum": option.maximum,
        "pattern": option.pattern,
        "unit": option.unit,
        "renamed_from": list(option.renamed_from) or None,
    }
    return {
        "name": option.name,
        "type": option.type_name,
        **{trait: value for trait, value in traits.items() if value is not None},
        "doc": option.doc,
        "plugin": entry.added_by.get(option.name, entry.plugin),
        **_releases(option.releases.within(entry.releases)),
    }


def of_attribute(attribute: Declared[AttributeDef]) -> Config:
    definition, option = attribute.definition, attribute.definition.option
    return {
        "name": definition.name,
        "plugin": attribute.plugin,
        "doc": sentences(definition.doc, definition.refused),
        "scope": definition.scope,
        "type": option.type_name if definition.is_typed else "any",
        "choices": option.names or option.choices,
        **_releases(option.releases),
    }


def of_tag(context: Context, name: str, tag: Declared[TagDef]) -> Config:
    """`config` is as written, with the tags below it expanded; None if that fails."""
    config = None
    with suppress(ConfigError):
        layers = expand(context, [(tag.definition.config, Origin("tag"))], Report())
        config = plain({key: value for layer in layers for key, value in layer.table.items()})
    kind = config and config["kind"]
    kind = kind if isinstance(kind, str) else None
    doc = tag.definition.doc
    return {"name": name, "plugin": tag.plugin, "kind": kind, "doc": doc, "config": config}


def target_definitions(catalog: Catalog, release: int | None, in_a_build: bool = False) -> Schema:
    """For one release, or with None for each kind as its newest release has it."""
    context = Context.of(catalog)
    tags: dict[str, list[str]] = {}
    for name, tag in sorted(context.tags.items()):
        tags.setdefault(of_tag(context, name, tag)["kind"], []).append(name)
    if in_a_build and not release:  # Each build in a file may choose its own.
        shapes = [entry.shape(None) for _, entry in sorted(catalog.kinds.items())]
    else:
        entries = current(catalog, "kind", release)
        shapes = [entry.shape(release or entry.releases.nearest(NEWEST)) for entry in entries]
    old_flags = editor_schemas.OLD_FLAGS if in_a_build else editor_schemas.OLD_FLAGS_OFF
    return editor_schemas.target_definitions(shapes, tags, old_flags)


def current(catalog: Catalog, role: str, release: int | None) -> list[Entry[Any]]:
    """One release's entries. With None: all, but for the built-in kinds that TVM has dropped."""

    def shown(entry: Entry[Any]) -> bool:
        builtin_kind = role == "kind" and entry.plugin == catalog.plugins[0].name
        return entry.releases.has(release or NEWEST) or not (release or builtin_kind)

    return [entry for _, entry in sorted(catalog.entries(role).items()) if shown(entry)]
