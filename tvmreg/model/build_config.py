"""The BuildConfig value and its memory pools."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol

from tvmreg.base.data import Config, thaw
from tvmreg.base.findings import Finding, Report, refusal
from tvmreg.base.releases import LAST_WITH_RELAY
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
    signature_checker: "SignatureChecker"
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
        from tvmreg.model import handover

        handover.refuse_several(self.targets)
        if self.target.release <= LAST_WITH_RELAY:
            raise refusal(
                "not-in-release",
                f"relax.build cannot take the runtime and executor of a build for TVM {self.tvm}",
                "Give the values of build.export() to that release's Relay constructors.",
                ("tvm",),
            )
        keywords = handover.build_keywords({**self.runtime.attrs, **self.executor.attrs})
        return {"target": self.target.to_tvm(), **keywords}

    def apply(self, mod: Any) -> Any:
        """A copy of the IRModule after each kind's RelayToTIR pass, with the attributes set.

        Raises ConfigError where its functions or calls don't fit their signatures.
        """
        from tvmreg.model import handover

        mod = handover.after_passes(self.targets, mod)
        report = Report()
        with report.gathering():
            handover.report_misfits(self.functions, mod, report)
            report.findings += self.signature_checker.check(mod, self)
        attrs = dict(self.attrs)
        if self.target.release <= LAST_WITH_RELAY:
            export = self.export()
            attrs |= {key: export[key] for key in ("runtime", "executor", *POOLS) if export[key]}
        unset = self.signature_checker.attributes
        functions = {
            function: {name: value for name, value in values.items() if name not in unset}
            for function, values in self.functions.items()
        }
        return handover.with_attributes(mod, attrs, functions)


class SignatureChecker(Protocol):
    """What a build keeps of its registry, to hold a module against signatures in `apply`."""

    @property
    def attributes(self) -> frozenset[str]:
        """The names of the attributes that hold a signature. They are checked, and not set."""

    def check(self, mod: object, build: BuildConfig | None) -> list[Finding]: ...


def without_host(target: Target) -> Target:
    """It loses its tag too, which would promise a host."""
    return replace(target, host=None, tag="", findings=()) if target.host else target
