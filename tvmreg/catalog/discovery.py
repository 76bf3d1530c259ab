"""Finding installed plugins through their entry points."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

from tvmreg.catalog.plugins import Plugin, PluginError, failed, load

if TYPE_CHECKING:
    from importlib_metadata import EntryPoint
    from importlib_metadata import IDistribution as Distribution

GROUP = "tvmreg"


def installed() -> list[Plugin]:
    """Load each plugin that the environment allows, in the order of their distributions' names."""
    allowed, disabled = _names_in("TVMREG_PLUGINS"), _names_in("TVMREG_DISABLE_PLUGINS") or set()
    plugins = []
    for plugin, entry_point in sorted(_entry_points(), key=lambda found: _names(found[0])):
        names = set(_names(plugin))
        if names & disabled or (allowed is not None and not names & allowed):
            plugins.append(replace(plugin, status="disabled", error=None))
        else:
            plugins.append(_load(plugin, entry_point) if entry_point else plugin)
    return plugins


def _load(plugin: Plugin, entry_point: "EntryPoint") -> Plugin:
    loaded = load(plugin, lambda: [entry_point.load()])
    # A plugin's own import can lead here: it uses tvmreg at its top, or imports TVM, which does.
    module = sys.modules.get(entry_point.value.partition(":")[0].strip())
    if getattr(getattr(module, "__spec__", None), "_initializing", False):
        return replace(failed(plugin, PluginError("it is still being imported")), unready=True)
    return loaded


def opted_in(group: str, value: str) -> set[str]:
    """The plugin distributions that also have this entry point."""
    names = set()
    for distribution in _distributions():
        with suppress(Exception):
            if any(entry.value == value for entry in distribution.entry_points.select(group=group)):
                names.add(_name_and_version(distribution)[0])
    return names


def _entry_points() -> Iterator[tuple[Plugin, "EntryPoint | None"]]:
    seen = set()
    for distribution in _distributions():
        name, version = _name_and_version(distribution)
        if name and (_normal(name) in seen or _is_shadowed(name)):
            continue
        seen.add(_normal(name))
        try:
            entry_points = distribution.entry_points.select(group=GROUP)
        except Exception as error:
            cause = PluginError(f"its entry_points.txt is malformed: {error}")
            yield failed(Plugin(name or "unnamed", version), cause), None
            continue
        for entry_point in entry_points:
            yield Plugin(name or entry_point.name, version, entry_point.name), entry_point


def _distributions() -> Iterator["Distribution"]:
    """Those of plugins. Reading the text first spares parsing others', which may well be broken."""
    if _may_have_plugins():
        yield from filter(_mentions_group, _find())


def _find(name: str | None = None) -> Iterator["Distribution"]:
    from importlib_metadata import distributions

    # Python lists a zip file that is rarely there. Trying it would cost the import of zipfile.
    path = [entry for entry in sys.path if not _is_absent_zip(entry)]
    yield from distributions(name=name, path=path)


def _is_absent_zip(entry: str) -> bool:
    return str(entry).endswith(".zip") and not os.path.exists(entry)


def _may_have_plugins() -> bool:
    """Spares users without plugins the import of importlib_metadata, which is slow.

    It decides nothing else, and says yes to whatever it cannot see through.
    """
    if any(hasattr(f, "find_distributions") and f is not PathFinder for f in sys.meta_path):
        return True
    try:
        return any(_has_plugin(entry or ".") for entry in sys.path)
    except (OSError, TypeError, ValueError):  # A zip file, for one.
        return True


def _has_plugin(folder: str) -> bool:
    if not os.path.exists(folder):
        return False
    for name in os.listdir(folder):
        if name.lower().endswith("-info"):
            path = os.path.join(folder, name, "entry_points.txt")
            with suppress(OSError), open(path, "rb") as file:
                if f"[{GROUP}]".encode() in file.read():
                    return True
    return False


def _name_and_version(distribution: "Distribution") -> tuple[str, str]:
    """`distribution.name` would import the email package, which slows every start."""
    text = None
    with suppress(Exception):
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO")
    head = (text or "").partition("\n\n")[0]
    name, version = (re.search(rf"(?im)^{key}:(.*)", head) for key in ("name", "version"))
    return name[1].strip() if name else "", version[1].strip() if version else ""


def _mentions_group(distribution: "Distribution") -> bool:
    try:
        return f"[{GROUP}]" in (distribution.read_text("entry_points.txt") or "")
    except Exception:
        return False


def _is_shadowed(name: str) -> bool:
    """Whether a copy that is no plugin comes first on the path."""
    try:
        return not _mentions_group(next(_find(name)))
    except Exception:
        return False


def is_named(plugin: Plugin, name: str) -> bool:
    return _normal(name) in _names(plugin)


def _names(plugin: Plugin) -> tuple[str, str]:
    return _normal(plugin.name), _normal(plugin.entry_point)


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def _names_in(variable: str) -> set[str] | None:
    names = os.environ.get(variable)
    return None if names is None else set(map(_normal, names.split(","))) - {""}
