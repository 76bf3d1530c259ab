"""The BuildConfig value and its memory pools."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tvmreg.base.data import Config, FrozenMap, thaw
from tvmreg.base.findings import Finding, Report
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime, Value

if TYPE_CHECKING:
    from tvmreg.model.relay_build import RelayBuild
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
        from tvmreg.bridge import relay

        relay.require("a real memory pool")
        targets = {target.kind.name: target.to_tvm() for target in self.targets}
        properties = self.export()
        del properties["pool_name"], properties["targets"], properties["is_internal"]
        bursts = self.target_burst_bytes.items()
        properties["target_burst_bytes"] = {targets[kind]: size for kind, size in bursts}
        return relay.pool(self.pool_name, list(targets.values()), properties, self.is_constant)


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

    def __post_init__(self) -> None:
        constant = tuple(replace(pool, is_constant=True) for pool in self.constant_memory_pools)
        object.__setattr__(self, "constant_memory_pools", constant)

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
        """The keywords for `tvm.relax.build`. Raises ConfigError for a build that it can't take.

        Up to TVM 0.19 they are for `relay.build`, or with the executor vm for `relay.vm.compile`
        and `relax.build`.
        """
        from tvmreg.model import handover, relay_build
        from tvmreg.shipping.pipelines import pipeline_keyword

        ignore = self.source.ignore
        if handover.is_for_relay(self.target):
            relay_build.refuse_across_the_divide(self.target)
            handover.warn(relay_build.vectors_in_c(self.targets, self.pass_context), ignore)
            if self.executor.name == relay_build.VM:
                keywords = for_relay(self).vm_keywords()
                # relay.vm.compile takes no pipeline, so only one that the build names is given.
                return keywords | (
                    pipeline_keyword(self, keywords["target"]) if self.pipeline else {}
                )
            return for_relay(self).build_keywords()
        handover.refuse_for_relax(self.targets)
        target = self.target.to_tvm()
        # The Relax beside Relay takes these keywords too, so this is no error.
        handover.warn(relay_build.across_the_divide(self.target), ignore)
        handover.warn(handover.keep_architecture(target), ignore)
        keywords = handover.build_keywords({**self.runtime.attrs, **self.executor.attrs})
        return {"target": target, **keywords, **pipeline_keyword(self, target)}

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
        from tvmreg.shipping.verifiable import obstacle
        from tvmreg.shipping.verifying.entries import verify_one

        if finding := obstacle(self):
            return [finding]
        return verify_one(self, mod, artifact, on, {} if inputs is None else inputs, rtol, atol)

    def apply(self, mod: Any) -> Any:
        """A copy of the IRModule after each kind's RelayToTIR pass, with the attributes set.

        Raises ConfigError where its functions or calls don't fit their signatures.
        """
        from tvmreg.bridge import modules, relay
        from tvmreg.model import handover, relay_build

        mod = handover.after_passes(self.targets, mod)
        if is_relay := relay.holds_relay(mod):
            relay_build.refuse_across_the_divide(self.target)
        report = Report()
        with report.gathering():
            handover.report_misfits(self.functions, mod, report)
            report.findings += self.signature_checker.check(mod, self)
        unset = self.signature_checker.attributes
        functions = {
            function: {name: value for name, value in values.items() if name not in unset}
            for function, values in self.functions.items()
        }
        # Relay needs a function called main. Its symbol becomes mod_name, or a second name.
        symbol = functions.get(relay.ENTRY, {}).pop(modules.SYMBOL, None) if is_relay else None
        mod = handover.with_attributes(mod, self.attrs, functions, _recorded_parts(self))
        if symbol and self.executor.name == relay_build.VM:
            relay.offer_entry_as(symbol, mod)
        return mod


class SignatureChecker(Protocol):
    """What a build keeps of its registry, to hold a module against signatures in `apply`."""

    @property
    def attributes(self) -> frozenset[str]:
        """The names of the attributes that hold a signature. They are checked, and not set."""

    def check(self, mod: object, build: BuildConfig | None) -> list[Finding]: ...


def for_relay(build: BuildConfig) -> "RelayBuild":
    from tvmreg.model.relay_build import RelayBuild

    pools = build.workspace_memory_pools, build.constant_memory_pools
    return RelayBuild(build.targets, build.runtime, build.executor, *pools, build.functions)


def _recorded_parts(build: BuildConfig) -> dict[str, Any]:
    """What `apply` records on a module. Real pools there would break `relay.build`."""
    from tvmreg.bridge import relay
    from tvmreg.model import handover

    if not handover.is_for_relay(build.target):
        return {}
    export = build.export()
    pools = {key: export[key] for key in POOLS if export[key]}
    if relay.is_installed():
        return {**for_relay(build).real_components(), **pools}
    return {"runtime": export["runtime"], "executor": export["executor"], **pools}


def without_host(target: Target) -> Target:
    """It loses its tag too, which would promise a host."""
    return replace(target, host=None, tag="", findings=()) if target.host else target


def placed_in(build: BuildConfig, file: str, name: str) -> BuildConfig:
    """The build under its name in a file."""
    folder = os.path.dirname(os.path.abspath(file))
    return replace(build, source=build.source._replace(name=name, folder=folder))
