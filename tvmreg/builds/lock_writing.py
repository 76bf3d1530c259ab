"""Writing lock files. docs/file-formats.md has the format."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TypedDict

from tvmreg.base.data import Table, plain, thaw
from tvmreg.base.findings import ConfigError
from tvmreg.base.releases import FEATURE_KEYS_SINCE
from tvmreg.builds.assembling import own_catalog
from tvmreg.builds.lock_llvm import LockedLlvm, locked_llvm
from tvmreg.builds.pipelines import declared_pipeline
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN, PROFILE
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.kind import TargetKind
from tvmreg.model.pools import MemoryPool
from tvmreg.model.target import FEATURE, Target
from tvmreg.model.value import Component

FILE_NAME = "tvmreg.lock"
VERSION_KEY = "lock_version"
VERSION = 1


class _LockedAncestry(TypedDict, total=False):
    like: list[str]


class LockedKind(_LockedAncestry):
    plugin: str
    stock: bool
    device_type: int
    default_keys: list[str]
    attrs: Table
    code_attrs: list[str]


# What it takes to make a Target again, beside its export.
LockedTarget = TypedDict(
    "LockedTarget",
    {"plugin_options": list[str], "features": Table, "(lowering)": Table},
    total=False,
)


class _ForkFacts(TypedDict, total=False):
    llvm: LockedLlvm


class LockedBuild(_ForkFacts):
    tvm: str
    fingerprint: str
    plugins: dict[str, str]
    config: Table
    lowered: list[Table | None]
    kinds: dict[str, LockedKind]
    targets: dict[str, LockedTarget]


class Lock(TypedDict):
    lock_version: int
    builds: dict[str, LockedBuild]


def lock_of(catalog: Catalog, builds: Mapping[str, BuildConfig]) -> Lock:
    return {"lock_version": VERSION, "builds": {n: entry_of(catalog, b) for n, b in builds.items()}}


def entry_of(catalog: Catalog, build: BuildConfig) -> LockedBuild:
    config = build.export()
    catalog = own_catalog(build) or catalog
    targets = _targets_of(build)
    plugins = build.source.locked_plugins
    if plugins is None:
        needed = _plugins(catalog, build, list(targets.values()))
        plugins = {
            plugin.name: plugin.version for plugin in catalog.plugins if plugin.name in needed
        }
    entry: LockedBuild = {
        "tvm": build.tvm,
        "fingerprint": build.fingerprint,
        "plugins": dict(plugins),
        "config": config,
        "lowered": [_lowered(target) for target in build.targets],
        "kinds": {target.kind.name: _kind(target.kind) for target in targets.values()},
        "targets": {path: _unexported(target) for path, target in targets.items()},
    }
    if llvm := locked_llvm(targets.values()):
        entry["llvm"] = llvm
    return entry


def _targets_of(build: BuildConfig) -> dict[str, Target]:
    parts = {key: getattr(build, "targets" if key == "target" else key) for key in build.export()}
    return dict(_targets_in(parts, ""))


def repairs_in(build: BuildConfig) -> dict[str, str]:
    """The code of the rule that set a value, by the value's path in the build's export."""
    return {
        inner_path(path, option): origin.name
        for path, target in _targets_of(build).items()
        for option, origin in target.origins.items()
        if origin.source == "repair"
    }


def _lowered(target: Target) -> Table | None:
    with suppress(ConfigError):
        return target.lower().export()
    return None


def _replacement(target: Target) -> Target | None:
    with suppress(ConfigError):
        return target.lowering() if target.lowering else None
    return None


def _targets_in(value: object, path: str) -> Iterator[tuple[str, Target]]:
    """Every target inside a value, with its path. `lowering` is what a plugin builds instead."""
    if isinstance(value, Target):
        yield path, value
        value = {**value.attrs, "host": value.host, "(lowering)": _replacement(value)}
    elif isinstance(value, Component):
        value = value.attrs
    elif isinstance(value, MemoryPool):
        value = {"targets": value.targets}
    if isinstance(value, tuple):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _targets_in(item, inner_path(path, key))


def inner_path(path: str, key: str | int) -> str:
    """The text by which a lock lists a target. It is part of the format."""
    if isinstance(key, int):
        return f"{path}[{key}]"
    return f"{path}.{key}" if path and key and key[0] != "[" else path + key


def _unexported(target: Target) -> LockedTarget:
    facts: LockedTarget = {}
    stock = target.kind.stock_options
    options = {name for name in target.attrs if not name.startswith(FEATURE)}
    if stock is not None and options - stock:
        facts["plugin_options"] = sorted(options - stock)
    if target.release < FEATURE_KEYS_SINCE and target.features:
        facts["features"] = thaw(target.features)
    if replacement := _replacement(target):
        facts["(lowering)"] = replacement.export()
    return facts


def _kind(kind: TargetKind) -> LockedKind:
    attrs = {}
    for name, value in kind.attrs.items():
        with suppress(ConfigError):
            attrs[name] = plain(value)
    facts: LockedKind = {
        "plugin": kind.plugin,
        "stock": kind.stock_options is not None,
        "device_type": kind.default_device_type,
        "default_keys": list(kind.default_keys),
        "attrs": attrs,
        "code_attrs": sorted(kind.attrs.keys() - attrs.keys()),
    }
    if kind.ancestors:
        facts["like"] = list(kind.ancestors)
    return facts


def _plugins(catalog: Catalog, build: BuildConfig, targets: list[Target]) -> set[str]:
    """The plugins whose declarations shaped the build. A profile always counts, if there is one."""
    plugins = _owners(catalog.runtimes[build.runtime.name], build.runtime.attrs)
    plugins |= _owners(catalog.executors[build.executor.name], build.executor.attrs)
    tags = (origin.name for origin in build.source.origins.values() if origin.source == "tag")
    plugins |= {catalog.tags[name].plugin for name in tags if name in catalog.tags}
    for target in targets:
        plugins |= _owners(catalog.kinds[target.kind.name], target.attrs)
        for source, name in target.origins.values():
            if source == "tag" and name in catalog.tags:
                plugins.add(catalog.tags[name].plugin)
            elif source == "repair" and name in catalog.checks_by_code:
                plugins.add(catalog.checks_by_code[name].plugin)
    for attrs in (build.attrs, *build.functions.values()):
        plugins |= {catalog.attributes[name].plugin for name in attrs if name in catalog.attributes}
    if pipeline := declared_pipeline(catalog, build):
        plugins.add(pipeline.plugin)
    if "linker" in build.link:
        plugins.add(catalog.linkers[build.link["linker"]].plugin)
    return {*plugins, PROFILE} - {BUILTIN}


def _owners(entry: Entry[OptionsDef], options: Iterable[str]) -> set[str]:
    bases = (base.plugin for base in entry.bases)
    return {entry.plugin, *bases, *map(entry.owner_of, options)}
