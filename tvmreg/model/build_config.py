"""The BuildConfig value and its memory pools."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tvmreg.base.data import Config, FrozenMap, thaw
from tvmreg.base.findings import Finding, Report
from tvmreg.base.releases import LAST_WITH_RELAY
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime, Value

if TYPE_CHECKING:
    from tvmreg.shipping.artifacts import Artifact

POOLS = ("workspace_memory_pools", "constant_memory_pools")
# How to compile and link. Each is exported only where it is set.
SETTINGS = ("pipeline", "pass_context", "tuning", "link")


class BuildSource(NamedTuple):
    """Where a build came from. It is no part of the build's value.

    Its paths are relative to `folder`. `catalog` has the plugins that resolved it, and does not
    come along in a pickle. Only a build from a lock or a manifest has `locked_plugins`.
    """

    name: str = "default"
    folder: str = os.curdir
    ignore: frozenset[str] = frozenset()
    catalog: object = None
    locked_plugins: Mapping[str, str] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return BuildSource, tuple(self._replace(catalog=None))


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
        return {each.name: thaw(getattr(self, each.name)) for each in fields(self)}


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
    pipeline: str | None = None
    pass_context: Mapping[str, Any] = field(default=FrozenMap({}))
    tuning: str | None = None
    link: Mapping[str, Any] = field(default=FrozenMap({}))
    source: BuildSource = field(default=BuildSource())

    @property
    def target(self) -> Target:
        """The first target that is no external codegen, or else the first."""
        return next((t for t in self.targets if not t.kind.is_external_codegen), self.targets[0])

    def export(self) -> Config:
        """A new JSON-ready dict in the shape of a build's table, with `target` as a list."""
        parts: tuple[str, ...] = ("host", "runtime", "executor", *POOLS, "attrs", "functions")
        parts += tuple(name for name in SETTINGS if getattr(self, name))
        config = {"tvm": self.tvm, "target": thaw(self.targets)}
        return {**config, **{name: thaw(getattr(self, name)) for name in parts}}

    def tvm_kwargs(self) -> dict[str, Any]:
        """The keywords for `tvm.relax.build`. Raises ConfigError for a build that it can't take."""
        from tvmreg.model import handover

        handover.refuse_for_relax(self.targets)
        target = self.target.to_tvm()
        handover.keep_architecture(target, self.source.ignore)
        keywords = handover.build_keywords({**self.runtime.attrs, **self.executor.attrs})
        return {"target": target, **keywords, **handover.pipeline_keyword(self.pipeline, target)}

    def compile(self, mod: Any, path: str | os.PathLike[str], *, force: bool = False) -> "Artifact":
        """Compile and link an IRModule into the file `path`. Raises ConfigError.

        A file that is up to date is left alone. `force` builds anew, and replaces a file that
        tvmreg did not write.
        """
        from tvmreg.shipping.building import compile_one

        return compile_one(self, mod, os.fsdecode(path), force)

    def verify(
        self,
        mod: Any,
        artifact: "Artifact | str | os.PathLike[str]",
        *,
        on: object = None,
        inputs: Mapping[str, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> list[Finding]:
        """Run an artifact of the IRModule, and compare it with a reference on this machine.

        It is proven right if no finding is an error or has the code `not-run`. `on` is a device
        to run it as, and `inputs` are arrays by the names of their parameters.
        """
        from tvmreg.shipping.verifying.entries import verify_one

        return verify_one(self, mod, artifact, on, inputs or {}, rtol, atol)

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


def placed_in(build: BuildConfig, file: str, name: str) -> BuildConfig:
    """The build under its name in a file."""
    folder = os.path.dirname(os.path.abspath(file))
    return replace(build, source=build.source._replace(name=name, folder=folder))
