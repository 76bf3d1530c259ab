"""The MemoryPool value."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from tvmreg.base.data import Config, thaw
from tvmreg.model import methods
from tvmreg.model.target import Target
from tvmreg.model.value import ConfigValue

POOLS = ("workspace_memory_pools", "constant_memory_pools")


@dataclass(frozen=True, eq=False, repr=False)
class MemoryPool(ConfigValue):
    """A memory for TVM's static planner. -1 means unlimited or unknown.

    `targets` have no hosts, and `target_burst_bytes` is by the name of their kinds. The key
    under which a build lists the pool sets `is_constant`, so that is not exported.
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
    is_constant: bool = False

    def export(self) -> Config:
        names = [each.name for each in fields(self) if each.name != "is_constant"]
        return {name: thaw(getattr(self, name)) for name in names}

    def to_tvm(self) -> Any:
        """A real `WorkspacePoolInfo` or `ConstantPoolInfo`. Raises ConfigError without Relay."""
        return methods.provided.to_tvm(self)
