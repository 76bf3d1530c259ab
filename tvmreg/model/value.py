"""What all values share, and the two simplest: runtimes and executors."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tvmreg.base.data import Config, Exportable, fingerprint, thaw
from tvmreg.base.findings import Finding
from tvmreg.model import methods


class Origin(NamedTuple):
    """Where a value came from: `user`, `tag`, `default`, `derived` or `repair`, and which one."""

    source: str
    name: str = ""


class ConfigValue(Exportable):
    """Compares by fingerprint."""

    @cached_property
    def fingerprint(self) -> str:
        """The hex SHA-256 of the export as compact JSON, with sorted keys and no `tag`."""
        return fingerprint(self.export())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConfigValue) or type(other) is not type(self):
            return NotImplemented
        return self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({json.dumps(self.export())})"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")


@dataclass(frozen=True, eq=False, repr=False)
class Component(ConfigValue):
    name: str
    attrs: Mapping[str, Any]
    findings: tuple[Finding, ...] = ()

    def export(self) -> Config:
        """The name and the options, as a new JSON-ready dict."""
        return {"name": self.name, **dict(sorted(thaw(self.attrs).items()))}


class Runtime(Component):
    """What the compiled code runs on."""

    def to_tvm(self) -> Any:
        """A real `tvm.relay.backend.Runtime`. Raises ConfigError where TVM has no Relay."""
        return methods.provided.to_tvm(self)


class Executor(Component):
    """What drives the compiled kernels."""

    def to_tvm(self) -> Any:
        """A real `tvm.relay.backend.Executor`. Raises ConfigError without Relay, and for vm."""
        return methods.provided.to_tvm(self)
