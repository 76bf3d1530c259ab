"""Finding the Python files and shell scripts under some paths."""

import os
import subprocess
from collections.abc import Iterable, Iterator

PYTHON = (".py", ".pyw")
SHELL = (".sh", ".bash", ".zsh", ".bat", ".cmd", ".ps1")


def source_files(paths: Iterable[str]) -> list[str]:
    """A file that is named counts whatever it is. In a folder, what git ignores does not."""
    found: dict[str, str] = {}
    for path in paths:
        names = _below(path) if os.path.isdir(path) else [path]
        found |= {os.path.realpath(name): name for name in names}
    return list(found.values())


def _below(folder: str) -> Iterator[str]:
    try:
        names = _known_to_git(folder)
    except (OSError, subprocess.CalledProcessError):
        names, closed = _walked(folder)
        # A folder that cannot be listed is given as it is, and reading it then says why.
        yield from closed
    for name in sorted(map(os.path.normpath, names)):
        is_source = name.lower().endswith(PYTHON + SHELL)
        if is_source and os.path.isfile(name) and not os.path.islink(name):
            yield name


def _known_to_git(folder: str) -> list[str]:
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *listing]
    listed = subprocess.run(command, capture_output=True, check=True).stdout
    return [os.path.join(folder, os.fsdecode(name)) for name in listed.split(b"\0")]


def _walked(folder: str) -> tuple[list[str], list[str]]:
    """The files, and the folders that cannot be listed."""
    names = []
    errors: list[OSError] = []
    for top, folders, files in os.walk(folder, onerror=errors.append):
        is_environment = "pyvenv.cfg" in files
        folders[:] = [] if is_environment else [name for name in folders if name[0] != "."]
        names += [os.path.join(top, name) for name in files]
    return names, [error.filename for error in errors]
