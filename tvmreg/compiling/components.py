"""The executor and the runtime that shape a build's library, and calling them."""

import os
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from tvmreg.artifacts.manifest import FILE_SUFFIX
from tvmreg.artifacts.reading import SUFFIXES
from tvmreg.base import guard
from tvmreg.base.data import plain
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.releases import in_force
from tvmreg.base.wording import printable, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.compilers import Compiled, CompileJob
from tvmreg.catalog.defs.components import ComponentDef, ExecutorDef, RuntimeDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN, PROFILE
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.needs import Needs

R = TypeVar("R")
D = TypeVar("D", ExecutorDef, RuntimeDef)

_OF_A_BUILT_IN = "_tvmreg_of_a_built_in"


def executor_for(catalog: Catalog, build: BuildConfig, report: Report) -> Entry[ExecutorDef]:
    """The build's own if that has a compiler, and else the first that has one."""
    return _acting(catalog.executors, build.executor.name, "executor", build, report)


def runtime_for(catalog: Catalog, build: BuildConfig, report: Report) -> Entry[RuntimeDef]:
    """The build's own if that has sources, and else the executor's partner or the first."""
    executor = executor_for(catalog, build, Report()).definition
    partner = in_force(executor.partners, build.host.release)
    runtimes = dict(sorted(catalog.runtimes.items(), key=lambda item: item[0] != partner))
    return _acting(runtimes, build.runtime.name, "runtime", build, report)


def _acting(
    entries: dict[str, Entry[D]], name: str, role: str, build: BuildConfig, report: Report
) -> Entry[D]:
    acting = {n: each for n, each in entries.items() if _acts(each.definition, build.host.release)}
    if name in acting:
        return acting[name]
    stand_in = next(iter(acting.values()))
    if name not in entries:
        message = f"the {role} {name} is a plugin's, which is not installed"
        report.add(
            "warning", "missing-plugin", (role,), message, f"It is built as {stand_in.name}."
        )
    elif entries[name].plugin not in (BUILTIN, PROFILE):
        callback = "set_compiler" if role == "executor" else "set_sources"
        message = (
            f"{name} only sets the module's attribute, so the library is that of {stand_in.name}"
        )
        hint = f"To change the library, the plugin {entries[name].plugin} must call {callback}."
        report.add("warning", "idle-component", (role,), message, hint)
    return stand_in


def _acts(definition: ExecutorDef | RuntimeDef, release: int) -> bool:
    callback = definition.compiler if isinstance(definition, ExecutorDef) else definition.sources
    return callback is not None and callback.since <= release


def compiled_by(catalog: Catalog, name: str, job: CompileJob) -> Compiled:
    entry = catalog.executors.get(name)
    if entry is None or (compiler := entry.definition.compiler) is None:
        raise LookupError(f"there is no executor {show(name)} with a compiler")

    def checked() -> Compiled:
        result = compiler.compile(job)
        if not isinstance(result, Compiled):
            raise TypeError(f"it must give a Compiled, not {show(result)}")
        for suffix, data in result.files.items():
            if (
                not re.fullmatch(FILE_SUFFIX, suffix)
                or suffix in SUFFIXES
                or not isinstance(data, bytes)
            ):
                raise TypeError(
                    f"its files must be bytes by suffixes such as .h, not {show(suffix)}"
                )
        for key in Needs(plain(result.needs)).misfits():
            raise TypeError(f"it gives needs.{key} a wrong type")
        return result._replace(objects=_files(result.objects), sources=_files(result.sources))

    return _called(entry, checked)


def sources_of(catalog: Catalog, name: str, job: CompileJob) -> list[str]:
    entry = catalog.runtimes.get(name)
    if entry is None or (sources := entry.definition.sources) is None:
        raise LookupError(f"there is no runtime {show(name)} with sources")
    return _called(entry, lambda: _files(sources.give(job)))


def _files(paths: Iterable[str]) -> list[str]:
    found = list(map(os.path.abspath, [paths] if isinstance(paths, str) else paths))
    for path in found:
        if not os.path.isfile(path):
            raise LookupError(f"it gave {show(path)}, which is no file")
    return found


def _called(entry: Entry[ComponentDef], call: Callable[[], R]) -> R:
    """A built-in one's exception may as well be TVM's or the model's, so it is passed on.

    That holds also where a plugin's callback has called the built-in one.
    """
    what = f"the {entry.role} {entry.name}"
    try:
        return call()
    except (ConfigError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:
        if entry.plugin == BUILTIN or getattr(error, _OF_A_BUILT_IN, False):
            setattr(error, _OF_A_BUILT_IN, True)
            raise
        if isinstance(error, ValueError):
            message = f"{what} of {entry.plugin} refuses the model: {printable(str(error), 1000)}"
            raise refusal("misfit-executor", message, path=(entry.role,)) from error
        raise guard.crash(entry.plugin, what, error) from error
