"""Writing lock files, and comparing them. docs/lock-files.md has the format."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tvmreg.base.data import Config, Difference, differences, plain, thaw
from tvmreg.base.findings import ConfigError
from tvmreg.base.releases import FEATURE_KEYS_SINCE
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.model.build_config import POOLS, BuildConfig
from tvmreg.model.target import FEATURE, Target, TargetKind
from tvmreg.model.value import Component

FILE_NAME = "tvmreg.lock"
VERSION_KEY = "lock_version"
VERSION = 1


def lock_of(catalog: Catalog, builds: Mapping[str, BuildConfig]) -> Config:
    return {VERSION_KEY: VERSION, "builds": {n: _entry(catalog, b) for n, b in builds.items()}}


def _entry(catalog: Catalog, build: BuildConfig) -> Config:
    config = build.export()
    parts = {key: getattr(build, "targets" if key == "target" else key) for key in config}
    targets = dict(_targets_in(parts, ""))
    needed = _plugins(catalog, build, list(targets.values()))
    versions = {plugin.name: plugin.version for plugin in catalog.plugins}
    return {
        "tvm": build.tvm,
        "fingerprint": build.fingerprint,
        "plugins": {name: versions[name] for name in needed},
        "config": config,
        "lowered": [_lowered(target) for target in build.targets],
        "kinds": {target.kind.name: _kind(target.kind) for target in targets.values()},
        "targets": {path: _unexported(target) for path, target in targets.items()},
    }


def _lowered(target: Target) -> Config | None:
    with suppress(ConfigError):
        return target.lower().export()
    return None


def _replacement(target: Target) -> Target | None:
    with suppress(ConfigError):
        return target.lowering() if target.lowering else None
    return None


def _targets_in(value: Any, path: str) -> Iterator[tuple[str, Target]]:
    """Every target inside a value, with its path. `lowering` is what a plugin builds instead."""
    if isinstance(value, Target):
        yield path, value
        value = {**value.attrs, "host": value.host, "(lowering)": _replacement(value)}
    elif isinstance(value, Component):
        value = value.attrs
    elif path.startswith(POOLS) and hasattr(value, "targets"):
        value = {"targets": value.targets}
    if isinstance(value, Mapping | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _targets_in(item, inner_path(path, key))


def inner_path(path: str, key: str | int) -> str:
    """The text by which a lock lists a target. It is part of the format."""
    if isinstance(key, int):
        return f"{path}[{key}]"
    return f"{path}.{key}" if path and key and key[0] != "[" else path + key


def _unexported(target: Target) -> Config:
    """What it takes to make the Target again, beside its export."""
    stock = target.kind.stock_options
    options = [name for name in target.attrs if not name.startswith(FEATURE)]
    replacement = _replacement(target)
    facts = {
        "plugin_options": sorted(set(options) - stock) if stock is not None else [],
        "features": thaw(target.features) if target.release < FEATURE_KEYS_SINCE else {},
        "(lowering)": replacement and replacement.export(),
    }
    return {name: value for name, value in facts.items() if value}


def _kind(kind: TargetKind) -> Config:
    attrs = {}
    for name, value in kind.attrs.items():
        with suppress(ConfigError):
            attrs[name] = plain(value)
    return {
        "plugin": kind.plugin,
        "stock": kind.stock_options is not None,
        "device_type": kind.default_device_type,
        "default_keys": list(kind.default_keys),
        "attrs": attrs,
        "code_attrs": sorted(kind.attrs.keys() - attrs.keys()),
    }


def _plugins(catalog: Catalog, build: BuildConfig, targets: list[Target]) -> set[str]:
    """The plugins whose declarations shaped the build."""
    used = [("kind", target.kind.name, target.attrs) for target in targets]
    used += [("runtime", build.runtime.name, build.runtime.attrs)]
    used += [("executor", build.executor.name, build.executor.attrs)]
    plugins = set()
    for role, name, options in used:
        entry = catalog.entries(role)[name]
        plugins |= {entry.plugin, *(entry.added_by.get(option, BUILTIN) for option in options)}
    roles = {"tag": "tag", "repair": "check"}
    named = [(roles.get(o.source), o.name) for t in targets for o in t.origins.values()]
    named += [("attribute", n) for attrs in (build.attrs, *build.functions.values()) for n in attrs]
    plugins |= {
        catalog.table(r)[name].plugin for r, name in named if r and name in catalog.table(r)
    }
    return plugins - {BUILTIN}


def drift(locked: Config, fresh: Config) -> list[Config]:
    """Each value that differs, with its `build`. A plugin's new version alone is no drift."""
    changes = []
    for name in sorted({*locked["builds"], *fresh["builds"]}):
        old, new = (lock["builds"].get(name) for lock in (locked, fresh))
        if old is None or new is None:
            found = [Difference((), old and "present", new and "present")]
        else:
            found = differences(old["config"], new["config"]) or differences(_rest(old), _rest(new))
        changes += [{"build": name, **change.as_json()} for change in found]
    return changes


def _rest(entry: Config) -> Config:
    return {**entry, "plugins": sorted(entry["plugins"])}
