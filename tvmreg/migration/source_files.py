"""Finding the files under some paths that may hold a target."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from tvmreg.base.findings import Finding
from tvmreg.processes.programs import time_limit

_PYTHON = re.compile(r"(?i).*\.pyw?", re.DOTALL)
_OTHER_TEXT = re.compile(
    r"(?i).*\.(sh|bash|zsh|bat|cmd|ps1|cmake|mk|ya?ml|toml|ini|cfg)"
    r"|cmakelists\.txt|(gnu)?makefile(\..*)?|dockerfile(\..*)?",
    re.DOTALL,
)


def is_python(name: str) -> bool:
    return bool(_PYTHON.fullmatch(name))


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def is_other_text(name: str) -> bool:
    return bool(_OTHER_TEXT.fullmatch(os.path.basename(name)))


@dataclass
class SourceFiles:
    """`skipped` has a warning for each place whose files a user may expect among `names`."""

    names: list[str] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)


def source_files(paths: Iterable[str]) -> SourceFiles:
    """What is named counts, whatever it is. Inside a folder, what git ignores does not."""
    names: dict[str, str] = {}
    reasons: dict[str, str] = {}
    folders = []
    for path in paths:
        if not os.path.isdir(path):
            names[os.path.realpath(path)] = path
            continue
        folders.append(os.path.realpath(path))
        for name in sorted(map(os.path.normpath, _below(path))):
            if os.path.islink(name):
                if os.path.isdir(name) or _is_source(name):
                    reasons[name] = "it is a link to a place outside the given paths"
            elif os.path.isdir(name) and os.access(name, os.R_OK):
                reasons[name] = "it is a submodule, or another repository"
            # A folder that cannot be listed is given as it is, and reading it then says why.
            elif os.path.isdir(name) or _is_source(name):
                names[os.path.realpath(name)] = name
    found = SourceFiles(list(names.values()))
    for name, reason in reasons.items():
        real = os.path.realpath(name)
        is_inside = any(real.startswith(folder + os.sep) for folder in folders)
        if real not in names and real not in folders and not (is_inside and os.path.islink(name)):
            message, hint = f"this was not read: {reason}", "To migrate it too, name it."
            found.skipped.append(Finding("not-read", "warning", message, hint, file=name))
    return found


def _is_source(name: str) -> bool:
    if not os.path.isfile(name):
        return False
    if is_python(name) or is_notebook(name) or is_other_text(name):
        return True
    if "." not in os.path.basename(name):
        with suppress(OSError), open(name, "rb") as file:
            return bool(re.match(rb"#!.*(python|sh\b)", file.readline(200)))
    return False


def _below(folder: str) -> list[str]:
    """The files, and the folders that were not entered."""
    try:
        is_ignored = _git(folder, "check-ignore", "--no-index", ".").returncode == 0
        listing = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except (OSError, subprocess.TimeoutExpired):
        return _walked(folder)
    names = [os.fsdecode(name) for name in listing.stdout.split(b"\0") if name]
    # A rule such as `build/*` ignores a folder in all but name.
    is_emptied = all(name.startswith(".") and "/" not in name for name in names)
    if is_ignored or is_emptied or listing.returncode:
        return _walked(folder)
    return [os.path.join(folder, name) for name in names]


def _git(folder: str, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    # run_program would cut a long listing short, and decode the names in it.
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    return subprocess.run(command, capture_output=True, timeout=time_limit(600))


def _walked(folder: str) -> list[str]:
    names = []
    errors: list[OSError] = []
    for top, folders, files in os.walk(folder, onerror=errors.append):
        if "pyvenv.cfg" in files or "conda-meta" in folders:
            folders.clear()
        folders[:] = [name for name in folders if not name.startswith(".")]
        links = [name for name in folders if os.path.islink(os.path.join(top, name))]
        names += [os.path.join(top, name) for name in files + links]
    return names + [error.filename for error in errors]
