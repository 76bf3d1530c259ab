"""The BuildConfig value, and the Artifact that it compiles a model to."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from tvmreg.base.data import Config, FrozenMap, thaw
from tvmreg.base.findings import Finding
from tvmreg.model import methods
from tvmreg.model.needs import Needs
from tvmreg.model.pools import POOLS, MemoryPool
from tvmreg.model.target import Target
from tvmreg.model.value import ConfigValue, Executor, Origin, Runtime

# How to compile and link. Each is exported only where it is set.
SETTINGS = ("pipeline", "pass_context", "tuning", "link")


class BuildSource(NamedTuple):
    """Where a build came from. It is no part of the build's value.

    Its paths are relative to `folder`. `catalog` has the plugins that resolved it, and does not
    come along in a pickle. Only a build from a lock or a manifest has `locked_plugins`.
    `origins` has those of its keys that are no defaults.
    """

    name: str = "default"
    folder: str = os.curdir
    ignore: frozenset[str] = frozenset()
    catalog: object = None
    locked_plugins: Mapping[str, str] | None = None
    origins: Mapping[str, Origin] = FrozenMap({})

    def __reduce__(self) -> tuple[object, ...]:
        return BuildSource, tuple(self._replace(catalog=None))


@dataclass(frozen=True, eq=False, repr=False)
class BuildConfig(ConfigValue):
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

        For CUDA it wraps TVM's code generator, so that nvcc is told the target's `arch`. Without
        NVIDIA's driver TVM embeds source, which draws the warning `embedded-source`.

        Up to TVM 0.19 they are for `relay.build`: `target`, `runtime` and `executor`, and the pools
        and `mod_name` where the build sets them. With the executor vm they are for
        `relay.vm.compile` and `relax.build`.
        """
        return methods.provided.tvm_kwargs(self)

    def compile(self, mod: Any, path: str | os.PathLike[str], *, force: bool = False) -> "Artifact":
        """Compile and link an IRModule into the file `path`. Raises ConfigError.

        A file that is up to date is left alone. `force` builds anew, and replaces a file that
        tvmreg did not write.
        """
        built: Artifact = methods.provided.compile(self, mod, os.fsdecode(path), force)
        return built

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
        path = artifact.path if isinstance(artifact, Artifact) else os.fsdecode(artifact)
        given = {} if inputs is None else inputs
        return methods.provided.verify(self, mod, path, on, given, rtol, atol)

    def apply(self, mod: Any) -> Any:
        """A copy of the IRModule after each kind's RelayToTIR pass, with the attributes set.

        For TVM 0.19 and earlier, it also records the runtime, the executor and the pools there.
        Raises ConfigError where its functions or calls don't fit their signatures.
        """
        return methods.provided.apply(self, mod)


@dataclass(frozen=True)
class Artifact:
    """A library or an archive, as `tvmreg.artifact` reads it.

    If the file has no manifest, `build` is None, and `needs` has only what the file itself shows,
    with None for what is unknown. An error among the `findings` means that the file is damaged.
    After `compile` they also have its warnings and notes, and after `select` the notes on what
    could not be compared. `built_by` is the version of the TVM that built it, or empty text.
    """

    path: str
    build: BuildConfig | None
    needs: Needs
    findings: tuple[Finding, ...] = field(default=(), compare=False)
    built_by: str = field(default="", compare=False)

    def load(self, threads: int | None = None) -> Callable[..., Any]:
        """Load the library into this process, and give its main function.

        That takes NumPy's arrays, by position or by the model's names, and returns an array or a
        tuple of them. `threads` is how many threads its kernels use. Both raise ConfigError.
        """
        return methods.provided.load(self.path, threads)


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
