"""The Target value."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from tvmreg.base.data import Config, FrozenMap, thaw
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.releases import FEATURE_KEYS_SINCE
from tvmreg.model.value import Origin, Value

FEATURE = "feature."


class Absent(NamedTuple):
    """Stands for a plugin's function that did not come along in a pickle or a lock file."""

    what: str
    plugin: str

    def __call__(self, *_: object) -> NoReturn:
        message = f"{self.what} is code of the plugin {self.plugin}, which is not at hand"
        hint = f"Install {self.plugin}, and resolve the config in this process."
        raise refusal("missing-plugin", message, hint)


@dataclass(frozen=True)
class TargetKind:
    """A target's kind. `attrs` holds what `set_attr` gave it."""

    name: str
    default_device_type: int
    default_keys: tuple[str, ...]
    plugin: str
    attrs: Mapping[str, Any] = field(compare=False)
    # The options that TVM itself has for this kind; None if it lacks the kind.
    stock_options: frozenset[str] | None = field(compare=False, repr=False)

    @property
    def is_external_codegen(self) -> bool:
        """By TVM's rule: the kind says so, or has a RelayToTIR pass."""
        return bool(self.attrs.get("is_external_codegen") or self.attrs.get("RelayToTIR"))

    def __getstate__(self) -> dict[str, Any]:
        """Each attribute is pickled alone, since the plugin's code may not come along."""
        import pickle

        attrs = dict.fromkeys(self.attrs, b"")
        for name, value in self.attrs.items():
            with suppress(Exception):
                attrs[name] = pickle.dumps(value)
        return {**vars(self), "attrs": attrs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        import pickle

        attrs = {}
        for name, pickled in state["attrs"].items():
            attrs[name] = Absent(f"{name} of {state['name']}", state["plugin"])
            with suppress(Exception):
                attrs[name] = pickle.loads(pickled)
        vars(self).update(state, attrs=FrozenMap(attrs))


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

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self._settle(),)


@dataclass(frozen=True, eq=False, repr=False)
class Target(Value):
    """A checked, canonical target. `tvmreg.target` makes one.

    `release` is the minor number of the TVM that it is written for. `origins` says where each
    option came from, and `lowering` gives what a plugin builds in place of its own kind.
    """

    kind: TargetKind
    tag: str
    keys: tuple[str, ...]
    host: "Target | None"
    attrs: Mapping[str, Any]
    findings: tuple[Finding, ...]
    release: int
    origins: Mapping[str, Origin]
    lowering: Deferred | None = None

    @property
    def device_type(self) -> int:
        """The DLPack device number: `target_device_type`, or else the kind's."""
        return int(self.attrs.get("target_device_type", self.kind.default_device_type))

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
        """This target in the kinds and options of stock TVM, the rest as `feature.*` values."""
        from tvmreg.model.lowering import lower

        return lower(self)

    def to_tvm(self) -> Any:
        """A real `tvm.target.Target`, lowered as far as the installed TVM needs."""
        from tvmreg.model.lowering import to_tvm

        return to_tvm(self)
