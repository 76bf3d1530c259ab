"""Running one plugin's hooks, so that whatever goes wrong costs that plugin alone."""

import inspect
import sys
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TextIO, cast

import pluggy

from tvmreg.base.wording import describe_error, did_you_mean, printable, sentences
from tvmreg.catalog import hookspecs
from tvmreg.catalog.defs.definition import Definition

hookimpl = pluggy.HookimplMarker("tvmreg")

BUILTIN = "tvmreg"
# Stands for a plugin where a profile declares something.
PROFILE = "(profile)"
# Held while plugins load, which swaps sys.stdout.
LOCK = threading.RLock()


class PluginError(Exception):
    """A plugin broke a rule. The message says which."""


class BadDeclaration(PluginError):
    """A rule that shows as broken only beside what others declare. `plugin` broke it."""

    def __init__(self, plugin: str, message: str) -> None:
        super().__init__(message)
        self.plugin = plugin


@dataclass(frozen=True)
class Plugin:
    """A plugin as the registry found it. `name` is its distribution's."""

    name: str
    version: str = ""
    entry_point: str = ""
    status: Literal["ok", "failed", "disabled"] = "ok"
    error: str | None = None
    # Its module was still being imported, so it may load on another try.
    unready: bool = field(default=False, repr=False, compare=False)
    traceback: str = field(default="", repr=False, compare=False)
    definitions: tuple[Definition, ...] = field(default=(), repr=False, compare=False)

    def __getstate__(self) -> dict[str, object]:
        """Its code stays behind."""
        return {**vars(self), "definitions": ()}


def failed(plugin: Plugin, error: BaseException) -> Plugin:
    if isinstance(error, PluginError):
        return replace(plugin, status="failed", error=printable(str(error), 500), definitions=())
    import traceback

    trace = "".join(traceback.format_exception(error))
    return replace(
        plugin, status="failed", error=describe_error(error), traceback=trace, definitions=()
    )


class _Diverted:
    """Stands for stdout. What this thread writes goes to stderr, and other threads are let be."""

    def __init__(self, stdout: TextIO) -> None:
        self._stdout, self._thread = stdout, threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if threading.get_ident() == self._thread else self._stdout, name)


def load(plugin: Plugin, objects: Callable[[], Iterable[object]]) -> Plugin:
    """The plugin with all that its hooks yield, or with its error and nothing."""
    try:
        with LOCK, redirect_stdout(cast(TextIO, _Diverted(sys.stdout))):
            return replace(plugin, definitions=collect(objects()))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return failed(plugin, error)


def collect(objects: Iterable[object]) -> tuple[Definition, ...]:
    # In a shared manager, one hook that raises would lose every plugin's results.
    manager = pluggy.PluginManager("tvmreg")
    try:
        for number, namespace in enumerate(objects):
            manager.register(namespace, f"plugin {number}")
            _refuse_silent_hooks(manager, namespace, hookspecs.YIELDS)
        manager.add_hookspecs(hookspecs)
    except pluggy.PluginValidationError as error:
        raise PluginError(" ".join(str(error).split())) from None
    return tuple(
        definition
        for hook in hookspecs.YIELDS
        for result in reversed(getattr(manager.hook, hook)())
        for definition in _yielded(hook, result, hookspecs.YIELDS[hook])
    )


def _refuse_silent_hooks(
    manager: pluggy.PluginManager, namespace: object, known: Collection[str]
) -> None:
    """pluggy passes over a hook that lacks its decorator, or whose name it doesn't know."""
    for name in dir(namespace):
        if name.startswith("tvmreg_") and manager.parse_hookimpl_opts(namespace, name) is None:
            value = getattr(namespace, name, None)
            if isinstance(getattr(value, "tvmreg_impl", None), dict):
                raise PluginError(f"{name} must be a plain function or method")
            if inspect.isroutine(value):
                raise PluginError(f"{name} lacks the decorator @tvmreg.hookimpl")
    callers = manager.get_hookcallers(namespace)
    if not callers:
        raise PluginError("it has no function with the decorator @tvmreg.hookimpl")
    for caller in callers:
        for hook in (each for each in caller.get_hookimpls() if each.plugin is namespace):
            if caller.name not in known and not hook.optionalhook:
                near = did_you_mean(caller.name, known)
                raise PluginError(sentences(f"there is no hook {caller.name}.", near))
            if caller.name in known and hook.argnames:
                asked = hook.argnames[0]
                raise PluginError(f"hooks take no arguments, but {caller.name} asks for {asked}")


def _yielded(hook: str, result: object, expected: type[Definition]) -> list[Definition]:
    wanted = f"{hook} must yield {expected.__name__} objects"
    if isinstance(result, str | dict) or not isinstance(result, Iterable):
        raise PluginError(f"{wanted}, but returned one {type(result).__name__}")
    definitions = []
    for definition in result:
        if not isinstance(definition, expected):
            raise PluginError(f"{wanted}, but gave one {type(definition).__name__}")
        definitions.append(definition)
    return definitions
