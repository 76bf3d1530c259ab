"""Whether this machine's loader finds the libraries that a library needs. Nothing is loaded."""

import os
import re
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tvmreg.artifacts import elf, formats
from tvmreg.artifacts.elf import is_of_the_system

_CACHE, _MAPS = Path("/etc/ld.so.cache"), Path("/proc/self/maps")
_USUAL_FOLDERS = ("/lib", "/usr/lib", "/lib64", "/usr/lib64", "/usr/local/lib")


def missing_library(path: str) -> str | None:
    """One that it needs, or that those need in turn, and that the loader would not find."""
    seen: set[str] = set()
    # Each with the folders of the libraries that led to it.
    waiting: list[tuple[str, list[str]]] = [(os.path.realpath(path), [])]
    while waiting:
        library, inherited = waiting.pop()
        try:
            with open(library, "rb") as file:
                links, machine = elf.links_of(file), formats.machine_of(file)
        except OSError:
            continue
        origin = os.path.dirname(library).replace("\\", r"\\")
        folders = [re.sub(r"\$\{?ORIGIN\}?", origin, each) for each in links.folders] + inherited
        for name in links.libraries:
            # Whoever loads a model has loaded TVM's own libraries before.
            if name in seen or is_of_the_system(name) or name.startswith("libtvm"):
                continue
            seen.add(name)
            found = next((p for p in _places(name, folders) if _is_for(machine, p)), None)
            if found is None:
                return name
            waiting.append((found, folders))
    return None


def _places(name: str, folders: list[str]) -> Iterator[str]:
    if "/" in name:
        yield name
        return
    usual = [*_USUAL_FOLDERS, f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"]
    for folder in (*folders, *os.environ.get("LD_LIBRARY_PATH", "").split(":"), *usual):
        if folder:
            yield os.path.join(folder, name)
    # Both list paths. One that is loaded already may have a longer version in its file's name.
    pattern = rb"/[^\0\n]*/%s(?:\.[0-9.]+)?(?=[\0\n])" % re.escape(os.fsencode(name))
    for listing in (_CACHE, _MAPS):
        with suppress(OSError):
            yield from map(os.fsdecode, re.findall(pattern, listing.read_bytes()))


def _is_for(machine: bytes, path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return formats.machine_of(file) == machine
    return False
