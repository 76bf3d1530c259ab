"""The Target value, and its lowering to the kinds and options that some TVM knows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from tvmreg.base.data import Config, FrozenMap, thaw
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.releases import FEATURE_KEYS_SINCE
from tvmreg.llvm import STOCK, Cpu, Llvm
from tvmreg.model import methods
from tvmreg.model.kind import TargetKind
from tvmreg.model.value import ConfigValue, Origin

FEATURE = "feature."

# The options that some TVM has for a kind, or None if it lacks the kind.
Known = Callable[[TargetKind], Collection[str] | None]

# Every kind has these, so they keep their meaning under another kind.
_PORTABLE = ("device", "model", "libs", "target_device_type")


class Features(FrozenMap):
    """A target's `feature.*` values by their bare names. As in TVM, an unset one reads as None."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name)


class Deferred:
    """A plugin's lowering. It runs on first use or when pickled, so a copy needs no plugin."""

    def __init__(self, outcome: "Callable[[], Target] | Target | ConfigError") -> None:
        self._outcome = outcome

    def _settle(self) -> "Target | ConfigError":
        outcome = self._outcome
        if callable(outcome):
            try:
                outcome = outcome()
            except ConfigError as error:
                outcome = error
            self._outcome = outcome
        return outcome

    def __call__(self) -> "Target":
        outcome = self._settle()
        if isinstance(outcome, ConfigError):
            raise ConfigError(outcome.findings)
        return outcome

    def __reduce__(self) -> tuple[object, ...]:
        return Deferred, (self._settle(),)


@dataclass(frozen=True, eq=False, repr=False)
class Target(ConfigValue):
    """A checked, canonical target. `tvmreg.target` makes one.

    `kind`, `tag`, `keys`, `host` and `attrs` are as in TVM, but lists are tuples and tables are
    read-only. `features` has the `feature.*` values, as attributes or as a mapping, and an unset
    one reads as None. `findings` has the warnings and notes, and `llvm` the tables that the target
    was checked against. Targets are immutable, and compare and hash by their fingerprint.

    For each option, `origins` has its `source`, which is `user`, `tag`, `default`, `derived`,
    `repair` or `lock`, and the `name` of that tag, plugin or rule.
    """

    kind: TargetKind
    tag: str
    keys: tuple[str, ...]
    host: "Target | None"
    attrs: Mapping[str, Any]
    findings: tuple[Finding, ...]
    # The minor number of the TVM that it is written for.
    release: int
    origins: Mapping[str, Origin]
    # Gives what a plugin builds in place of its own kind.
    lowering: Deferred | None = None
    llvm: Llvm = STOCK

    @property
    def device_type(self) -> int:
        """The DLPack device number: `target_device_type`, or else the kind's."""
        return int(self.attrs.get("target_device_type", self.kind.default_device_type))

    @property
    def cpu(self) -> Cpu | None:
        """What LLVM makes of mtriple, mcpu and mattr; None if they name no architecture."""
        triple, name = (self.attrs.get(option, "") for option in ("mtriple", "mcpu"))
        mattr = self.attrs.get("mattr", ())
        # A plugin's kind may have options of these names with other types.
        if isinstance(mattr, tuple) and all(type(text) is str for text in (triple, name, *mattr)):
            return self.llvm.cpu(triple, name, mattr)
        return None

    @cached_property
    def features(self) -> Features:
        named = (key for key in self.attrs if key.startswith(FEATURE))
        return Features({key.removeprefix(FEATURE): self.attrs[key] for key in named})

    def export(self) -> Config:
        """A new JSON-ready dict in TVM's shape."""
        config: Config = {"kind": self.kind.name, "tag": self.tag, "keys": list(self.keys)}
        if self.host:
            config["host"] = self.host.export()
        attrs = thaw(self.attrs)
        features = sorted(key for key in attrs if key.startswith(FEATURE))
        config.update(sorted(item for item in attrs.items() if not item[0].startswith(FEATURE)))
        if self.release >= FEATURE_KEYS_SINCE:
            config.update((key, attrs[key]) for key in features)
        return config

    def lower(self) -> "Target":
        """This target as stock TVM takes it. Options that TVM lacks become `feature.*` values.

        The target's keys go in front of the result's, and its features, its host and the options
        that every kind has are kept. It is an error if a feature's name is taken, or if the release
        is before 0.24 and so has no features.
        """
        return lowered(self, lambda kind: kind.stock_options)

    def to_tvm(self) -> Any:
        """A real `tvm.target.Target`, lowered as far as the installed TVM needs.

        An option that the installed TVM lacks is left out if its value came from a default or a
        tag. Raises ImportError without TVM.
        """
        return methods.provided.to_tvm(self)


def each_target(value: object, change: Callable[[Target, Steps], Target], path: Steps) -> object:
    """An option's value, with each target in it changed."""
    if isinstance(value, tuple):
        return tuple(each_target(item, change, (*path, i)) for i, item in enumerate(value))
    return change(value, path) if isinstance(value, Target) else value


def lowered(target: Target, known: Known) -> Target:
    def lower_part(part: Target, path: Steps) -> Target:
        try:
            return lowered(part, known)
        except ConfigError as error:
            raise ConfigError(f.at(path + f.steps) for f in error.findings) from None

    options = known(target.kind)
    if options is None and target.kind.stock_options is None:
        replacement = _replacement(target)
        base = lowered(replace(replacement, host=target.host or replacement.host), known)
        attrs, moved = _carried_over(target, replacement, base)
    else:
        base = target
        attrs, moved = _parted(target, {*(options or ()), *(target.kind.stock_options or ())})
    for name, value in moved.items():
        key = name if name.startswith(FEATURE) else FEATURE + name
        is_taken = key in attrs or (key != name and key in moved)
        _refuse_to_carry(target, base, name, is_taken)
        attrs[key] = value
    host = target.host or base.host
    return replace(
        base,
        keys=tuple(dict.fromkeys(target.keys + base.keys)),
        host=host and lower_part(host, ("host",)),
        attrs=FrozenMap({k: each_target(v, lower_part, (k,)) for k, v in attrs.items()}),
        origins={**dict.fromkeys(attrs, Origin("derived", "lowering")), **base.origins},
    )


class _Sorted(NamedTuple):
    """The options that a lowered target has as they are, and those that become its features."""

    kept: dict[str, object]
    moved: dict[str, object]


def _carried_over(target: Target, replacement: Target, base: Target) -> _Sorted:
    """For a plugin's kind. `base` is its replacement, lowered in turn."""
    kept, moved = dict(base.attrs), {}
    is_like = target.kind.is_like(replacement.kind.name)
    for name, value in target.attrs.items():
        if name == "libs":
            kept[name] = tuple(dict.fromkeys((*value, *base.attrs.get(name, ()))))
        elif name in _PORTABLE:
            kept[name] = value
        elif name in replacement.attrs and replacement.attrs[name] == value:
            continue  # The replacement carries it, if need be as a feature.
        elif is_like and name.startswith(FEATURE) and name in replacement.attrs:
            kept[name] = value  # Both kinds derive it, and this one has the last word.
        elif name not in kept or kept[name] != value:
            moved[name] = value
    return _Sorted(kept, moved)


def _parted(target: Target, options: Collection[str]) -> _Sorted:
    """For a kind that TVM has, with these options."""
    kept, moved = {}, {}
    for name, value in target.attrs.items():
        if name in options or name in _PORTABLE or name.startswith(FEATURE):
            kept[name] = value
        else:
            moved[name] = value
    return _Sorted(kept, moved)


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


def _refuse_to_carry(target: Target, base: Target, name: str, is_taken: bool) -> None:
    if is_taken:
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
