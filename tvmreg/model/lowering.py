"""Turning plugins' kinds and options into a target that a given TVM knows."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from tvmreg.base.data import FrozenMap
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.releases import FEATURE_KEYS_SINCE
from tvmreg.bridge import tvm_targets as bridge
from tvmreg.model.target import FEATURE, Deferred, Target, TargetKind
from tvmreg.model.value import Origin

# The options that some TVM has for a kind, or None if it lacks the kind.
Known = Callable[[TargetKind], Collection[str] | None]

# Every kind has these, so they keep their meaning under another kind.
_PORTABLE = ("device", "model", "libs", "target_device_type")


def for_installed_tvm(target: Target) -> Target:
    return lower(_fitted(target, bridge.installed_release()), lambda k: bridge.options_of(k.name))


def _fitted(value: Any, release: int) -> Any:
    """In the installed release's shape, less the stock options that it lacks and nobody wrote."""
    if isinstance(value, tuple):
        return tuple(_fitted(item, release) for item in value)
    if not isinstance(value, Target):
        return value
    lacking = set(value.kind.stock_options or ()).difference(
        bridge.options_of(value.kind.name) or ()
    )
    unwritten = {name for name, by in value.origins.items() if by.source in ("default", "tag")}
    attrs = {k: _fitted(v, release) for k, v in value.attrs.items() if k not in lacking & unwritten}
    lowering = value.lowering
    return replace(
        value,
        host=_fitted(value.host, release),
        attrs=FrozenMap(attrs),
        release=release,
        lowering=lowering and Deferred(lambda: _fitted(lowering(), release)),
    )


def to_tvm(target: Target) -> Any:
    return bridge.make_target(for_installed_tvm(target).export())


def lower(target: Target, known: Known = lambda kind: kind.stock_options) -> Target:
    options = known(target.kind)
    if options is None and target.kind.stock_options is None:
        base = lower(_replacement(target), known)
        kept = {name: target.attrs[name] for name in _PORTABLE if name in target.attrs}
        attrs = {**base.attrs, **kept}
        if "libs" in kept:
            attrs["libs"] = tuple(dict.fromkeys((*kept["libs"], *base.attrs.get("libs", ()))))
        moved = {k: v for k, v in target.attrs.items() if k not in attrs or attrs[k] != v}
        moved = {k: v for k, v in moved.items() if k not in _PORTABLE}
    else:
        base = target
        options = {*(options or ()), *(target.kind.stock_options or ()), *_PORTABLE}
        moved = {k: v for k, v in target.attrs.items() if k not in options and not _is_feature(k)}
        attrs = {k: v for k, v in target.attrs.items() if k not in moved}
    for name, value in moved.items():
        key = name if _is_feature(name) else FEATURE + name
        _refuse_collision(target, base, name, key in attrs or (key != name and key in moved))
        attrs[key] = value
    return replace(
        base,
        keys=tuple(dict.fromkeys(target.keys + base.keys)),
        host=_lower_part(target.host or base.host, known, ("host",)),
        attrs=FrozenMap({k: _lower_part(v, known, (k,)) for k, v in attrs.items()}),
        origins={**dict.fromkeys(attrs, Origin("derived", "lowering")), **base.origins},
    )


def _is_feature(name: str) -> bool:
    return name.startswith(FEATURE)


def _replacement(target: Target) -> Target:
    if target.lowering is None:
        kind = target.kind
        raise refusal(
            "no-lowering",
            f"TVM has no kind {kind.name}, and the plugin {kind.plugin} gives it no lowering",
            "Use a fork of TVM that has this kind, or ask the plugin to call set_lowering().",
            ("kind",),
        )
    return target.lowering()


def _refuse_collision(target: Target, base: Target, name: str, taken: bool) -> None:
    if taken:
        raise refusal(
            "feature-collision",
            f"lowering cannot carry {name}: the {base.kind.name} target has a feature of that name",
            "Remove the feature if you wrote it. Otherwise the plugin must rename its option.",
            (name,),
        )
    if target.release < FEATURE_KEYS_SINCE:
        raise refusal(
            "not-in-release",
            f"lowering cannot carry {name}: TVM 0.{target.release} has no feature.* keys",
            f"They came with TVM 0.{FEATURE_KEYS_SINCE}.",
            (name,),
        )


def _lower_part(value: Any, known: Known, path: Steps) -> Any:
    if isinstance(value, tuple):
        return tuple(_lower_part(v, known, (*path, i)) for i, v in enumerate(value))
    if not isinstance(value, Target):
        return value
    try:
        return lower(value, known)
    except ConfigError as error:
        report = Report()
        report.adopt(error.findings, path)
        raise ConfigError(report.findings) from None
