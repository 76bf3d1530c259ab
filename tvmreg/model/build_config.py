"""The BuildConfig value and its memory pools."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from tvmreg.base.data import Config, thaw
from tvmreg.base.findings import Finding
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime, Value

POOLS = ("workspace_memory_pools", "constant_memory_pools")


@dataclass(frozen=True, eq=False, repr=False)
class MemoryPool(Value):
    """A memory for TVM's static planner. -1 means unlimited or unknown.

    `targets` have no hosts, and `target_burst_bytes` is by the name of their kinds.
    """

    pool_name: str
    targets: tuple[Target, ...]
    size_hint_bytes: int
    clock_frequency_hz: int
    read_bandwidth_bytes_per_cycle: int
    write_bandwidth_bytes_per_cycle: int
    read_latency_cycles: int
    write_latency_cycles: int
    target_burst_bytes: Mapping[str, int]
    is_internal: bool

    def export(self) -> Config:
        return {field.name: thaw(getattr(self, field.name)) for field in fields(self)}


@dataclass(frozen=True, eq=False, repr=False)
class BuildConfig(Value):
    """A checked build. Each of `targets` has the build's `host`."""

    tvm: str
    targets: tuple[Target, ...]
    host: Target
    runtime: Runtime
    executor: Executor
    workspace_memory_pools: tuple[MemoryPool, ...]
    constant_memory_pools: tuple[MemoryPool, ...]
    attrs: Mapping[str, Any]
    functions: Mapping[str, Mapping[str, Any]]
    check_calls: Callable[[Any, "BuildConfig"], list[Finding]]
    findings: tuple[Finding, ...] = ()

    @property
    def target(self) -> Target:
        """The first target that is no external codegen, or else the first."""
        return next((t for t in self.targets if not t.kind.is_external_codegen), self.targets[0])

    def export(self) -> Config:
        """A new JSON-ready dict in the shape of a build's table, with `target` as a list."""
        parts = ("host", "runtime", "executor", *POOLS, "attrs", "functions")
        config = {"tvm": self.tvm, "target": thaw(self.targets)}
        return {**config, **{name: thaw(getattr(self, name)) for name in parts}}

    def tvm_kwargs(self) -> dict[str, Any]:
        """The keywords for `tvm.relax.build`. Raises ConfigError for a build that it can't take."""
        from tvmreg.model.handover import tvm_kwargs

        return tvm_kwargs(self)

    def apply(self, mod: Any) -> Any:
        """A copy of the IRModule after each kind's RelayToTIR pass, with the attributes set.

        Raises ConfigError where its functions or calls don't fit their signatures.
        """
        from tvmreg.model.handover import apply

        return apply(self, mod)


def without_host(target: Target) -> Target:
    """It loses its tag too, which would promise a host."""
    return replace(target, host=None, tag="", findings=()) if target.host else target
