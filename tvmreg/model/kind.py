"""The kind of a target, as a value that needs no registry."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from tvmreg.base.data import FrozenMap
from tvmreg.base.findings import refusal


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
    """A target's kind. `name`, `default_device_type` and `default_keys` are as in TVM.

    `attrs` holds what `set_attr` gave it, and `plugin` names its owner. `options` has the names of
    its options in the target's release, and is empty in a target from a lock file. `ancestors`
    names the kinds that it is like, the nearest first.
    """

    name: str
    default_device_type: int
    default_keys: tuple[str, ...]
    plugin: str
    attrs: Mapping[str, Any] = field(compare=False)
    # The options that TVM itself has for this kind; None if it lacks the kind.
    stock_options: frozenset[str] | None = field(compare=False, repr=False)
    # The names of its options in the target's release. A lock file does not keep them.
    options: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # The kinds that it is like, the nearest first.
    ancestors: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def is_stock(self) -> bool:
        """Whether TVM itself has the kind."""
        return self.stock_options is not None

    def is_like(self, name: str) -> bool:
        """Whether this is that kind, or starts from it."""
        return name == self.name or name in self.ancestors

    @property
    def is_external_codegen(self) -> bool:
        """By TVM's rule: the kind says so, or has a RelayToTIR pass."""
        return bool(self.attrs.get("is_external_codegen") or self.attrs.get("RelayToTIR"))

    def __getstate__(self) -> dict[str, object]:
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
