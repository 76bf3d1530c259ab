"""The public Registry, and the default one behind the module's functions."""

from __future__ import annotations

import functools
import os
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from tvmreg._version import __version__
from tvmreg.base.data import FrozenMap
from tvmreg.base.findings import ConfigError, Finding, announce
from tvmreg.base.wording import one_of, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.kinds import Spec
from tvmreg.catalog.plugins import BUILTIN, LOCK, Plugin, collect
from tvmreg.catalog.plugins import load as load_plugin
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.llvm import Llvm
from tvmreg.model.kind import TargetKind
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_component, whole_target
from tvmreg.tvms.choice import Tvm

if TYPE_CHECKING:
    from tvmreg.catalog.defs.pipelines import PipelineDef
    from tvmreg.model.build_config import BuildConfig
    from tvmreg.signatures import FuncStructInfo

# A release, the path of a profile, or "installed". None stands for the newest release.
TvmChoice = str | os.PathLike[str] | None

P = ParamSpec("P")
R = TypeVar("R")
V = TypeVar("V", Target, Runtime, Executor, "BuildConfig")


class Registry:
    """The built-ins with the given plugin modules or objects, or by default the installed ones."""

    def __init__(self, plugins: Iterable[object] | None = None) -> None:
        # Like any plugin they import the public names, so they are found by name.
        builtin = import_module("tvmreg.builtin")
        own = Plugin(BUILTIN, __version__, definitions=collect(builtin.modules()))
        others = _installed() if plugins is None else [_given(plugin) for plugin in plugins]
        self.catalog = Catalog(
            [own, *others], builtin.late_names(), lambda role: collect(builtin.modules(role))
        )

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        """Each one's `name`, `version`, `entry_point`, `status` and `error`, built-ins first."""
        return tuple(self.catalog.plugins)

    @property
    def llvm(self) -> Llvm:
        """LLVM's architectures, CPUs and features, with those that the plugins add."""
        return self.catalog.llvm

    def kinds(self, *, tvm: TvmChoice = None) -> Mapping[str, TargetKind]:
        """The kinds that a TVM has, by name. By default it is the newest release."""
        catalog, release, _ = Tvm.of(self.catalog, tvm)
        entries = sorted(catalog.kinds.items())
        return {name: entry.kind(release) for name, entry in entries if entry.releases.has(release)}

    def tags(self, *, tvm: TvmChoice = None) -> list[str]:
        """The names of all tags, sorted. With a profile, those of that TVM are among them."""
        return sorted(Tvm.of(self.catalog, tvm).catalog.tags)

    def target(
        self,
        spec: Spec,
        host: Spec | None = None,
        *,
        tvm: TvmChoice = None,
        checks: bool = True,
        complete: bool = False,
        ignore: Iterable[str] = (),
    ) -> Target:
        """Resolve a dict, JSON, tag, kind name, option string or Target. Raises ConfigError.

        `tvm` is the TVM to write for: a release, by default the newest, a profile's path, or
        "installed". `checks=False` turns off the hardware rules and their repairs, and `ignore`
        names finding codes to turn off.
        `complete=True` adds the limits that follow from the hardware.
        """
        context = Context.of(self.catalog, tvm, checks, ignore, complete)
        return _announced(whole_target(context, spec, host))

    def check(
        self,
        spec: object,
        host: Spec | None = None,
        *,
        tvm: TvmChoice = None,
        checks: bool = True,
        complete: bool = False,
        ignore: Iterable[str] = (),
    ) -> list[Finding]:
        """Return the findings that `target` would give. Bad input raises no exception."""
        try:
            context = Context.of(self.catalog, tvm, checks, ignore, complete)
            return list(whole_target(context, spec, host).findings)
        except ConfigError as error:
            return error.findings

    def runtime(
        self, name: str, options: Mapping[str, Any] | None = None, *, tvm: TvmChoice = None
    ) -> Runtime:
        """Resolve a runtime. Raises ConfigError."""
        return _announced(resolve_component(Context.of(self.catalog, tvm), Runtime, name, options))

    def executor(
        self, name: str, options: Mapping[str, Any] | None = None, *, tvm: TvmChoice = None
    ) -> Executor:
        """Resolve an executor. Raises ConfigError."""
        context = Context.of(self.catalog, tvm)
        return _announced(resolve_component(context, Executor, name, options))

    def build_config(
        self,
        spec: Spec | Sequence[Spec] | BuildConfig,
        host: Spec | None = None,
        *,
        tvm: TvmChoice = None,
        checks: bool = True,
        complete: bool = False,
        ignore: Iterable[str] = (),
    ) -> BuildConfig:
        """Resolve a build's table, or a bare target spec. Raises ConfigError.

        `host` and `tvm` override the table's, and `ignore` adds to it.
        """
        from tvmreg.builds.assembling import Choices, build_from

        choices = Choices.of(
            self.catalog, host, tvm, checks=checks, complete=complete, ignore=ignore
        )
        return _announced(build_from(choices, spec))

    def load(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        host: Spec | None = None,
        tvm: TvmChoice = None,
        checks: bool = True,
        complete: bool = False,
        ignore: Iterable[str] = (),
    ) -> Mapping[str, BuildConfig]:
        """The builds of a build file or a lock file, by name. Raises ConfigError.

        With no path it takes the nearest build file. The keywords are those of `build_config`.
        """
        from tvmreg.builds import file_forms, loading
        from tvmreg.builds.assembling import Choices

        choices = Choices.of(
            self.catalog, host, tvm, checks=checks, complete=complete, ignore=ignore
        )
        name = file_forms.nearest_file() if path is None else os.fsdecode(path)
        builds, findings = loading.load(choices, name)
        announce(findings)
        return Builds(builds)

    def flags(self, target: Spec | BuildConfig, tool: str) -> list[str]:
        """Return a tool's arguments for a target, without quoting.

        For cmake they are the lines of a toolchain file. Raises ConfigError if the tool cannot
        express the target.
        """
        from tvmreg.model.build_config import BuildConfig
        from tvmreg.resolving import toolchains

        target = target.target if isinstance(target, BuildConfig) else target
        resolved = target if isinstance(target, Target) else self.target(target)
        return toolchains.flags(self.catalog, resolved, tool)

    def pipeline(self, name: str) -> PipelineDef:
        """A declared pipeline, whose `run` another one can call. Raises ConfigError."""
        declared = self.catalog.pipelines
        if not isinstance(name, str) or name not in declared:
            raise unknown_name(self.catalog, {"pipeline": declared}, name, ())
        return declared[name].definition

    def signature(self, name: str) -> FuncStructInfo:
        """The signature of a function that a plugin declares. Raises ConfigError."""
        from tvmreg.builds.functions import signature_of

        declared = self.catalog.functions
        if not isinstance(name, str) or name not in declared:
            raise unknown_name(self.catalog, {"function": declared}, name, ())
        return signature_of(declared[name])

    def check_module(
        self, mod: Any, build: BuildConfig | None = None, *, ignore: Iterable[str] = ()
    ) -> list[Finding]:
        """Check an IRModule's attributes and its calls of declared functions.

        With a build, it also checks the signatures that the build states, and that the build
        provides each function that is called.
        """
        from tvmreg.builds.module_checks import check_module

        return check_module(Context.of(self.catalog, ignore=ignore), mod, build)


class Builds(FrozenMap):
    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(f"no build {show(name)}. {one_of(str(name), self, 'The file')}")
        return super().__getitem__(name)


def _given(plugin: object) -> Plugin:
    name = getattr(plugin, "__name__", None) or type(plugin).__name__
    return load_plugin(Plugin(str(name)), lambda: [plugin])


def _announced(value: V) -> V:
    announce(value.findings)
    return value


_default: Registry | None = None
_loading = False
_tags_wanted = False


def _installed() -> list[Plugin]:
    from tvmreg.catalog.discovery import installed

    global _loading
    with LOCK:
        if _loading:  # A plugin uses tvmreg while it is being loaded. It gets the built-ins.
            return []
        _loading = True
        try:
            return installed()
        finally:
            _loading = False


def default() -> Registry:
    """The registry of the installed plugins, made on first use."""
    global _default
    if _default is None:
        with LOCK:
            registry = _default or Registry()
            if _loading or any(plugin.unready for plugin in registry.plugins):
                return registry
            _default = registry
    if _tags_wanted:
        _give_tags_to_tvm(_default)
    return _default


def register_tags() -> None:
    """Give TVM the tags of each plugin whose `tvm.backends` entry point names this function.

    If a plugin is still being imported, that happens on tvmreg's next use.
    """
    global _tags_wanted
    _tags_wanted = True
    default()


def _give_tags_to_tvm(registry: Registry) -> None:
    from tvmreg.resolving.tags_for_tvm import register_opted_in

    global _tags_wanted
    _tags_wanted = False
    register_opted_in(Context.of(registry.catalog))


def _on_default(method: Callable[Concatenate[Registry, P], R]) -> Callable[P, R]:
    @functools.wraps(method)
    def function(*args: P.args, **kwargs: P.kwargs) -> R:
        return method(default(), *args, **kwargs)

    # Shown as bound, the signature leaves out `self`.
    function.__wrapped__ = types.MethodType(method, Registry)
    function.__qualname__ = method.__name__
    return function


target = _on_default(Registry.target)
kinds = _on_default(Registry.kinds)
tags = _on_default(Registry.tags)
check = _on_default(Registry.check)
runtime = _on_default(Registry.runtime)
executor = _on_default(Registry.executor)
build_config = _on_default(Registry.build_config)
load = _on_default(Registry.load)
check_module = _on_default(Registry.check_module)
flags = _on_default(Registry.flags)
pipeline = _on_default(Registry.pipeline)
signature = _on_default(Registry.signature)
