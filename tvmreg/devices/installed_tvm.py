"""The version and the runtimes of the TVM on this machine. TVM is not imported."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from tvmreg.devices.system_loader import missing_library


def _tvm_package() -> Path | None:
    try:
        spec = find_spec("tvm")
    except (ImportError, ValueError):
        return None
    return Path(spec.origin).parent if spec and spec.origin else None


def installed_tvm() -> str | None:
    """Its version, which TVM's releases write in one of these files."""
    package = _tvm_package()
    for name in ("_version.py", "libinfo.py", "_ffi/libinfo.py", "__init__.py") if package else ():
        with suppress(OSError):
            text = Path(package or "", name).read_bytes()
            if found := re.search(rb"(?m)^__version__ = (?:version = )?['\"]([0-9.]+)", text):
                return found[1].decode()
    return None


def release_in(version: str | None) -> tuple[int, int] | None:
    found = re.match(r"([0-9]{1,9})\.([0-9]{1,9})", version or "")
    return (int(found[1]), int(found[2])) if found else None


def lack_of_runtime(kinds: Iterable[str]) -> str | None:
    """What to do, if the installed TVM is known to load a runtime for none of these kinds.

    TVM 0.27 has a library for each, and passes over one that does not load. A release with all in
    one library does not tell.
    """
    if (package := _tvm_package()) is None:
        return None
    checkout = package.parent.parent
    folders = [package / "lib", checkout / "build/lib", checkout / "lib"]
    if chosen := os.environ.get("TVM_LIBRARY_PATH"):
        folders.append(Path(chosen))
    files = (file for folder in folders for file in folder.glob("*tvm_runtime_*"))
    present = {file.name.partition("tvm_runtime_")[2].partition(".")[0]: file for file in files}
    missing = [missing_library(str(present[kind])) for kind in kinds if kind in present]
    if present and not missing:
        return "Install a build of TVM that has one."
    if missing and all(missing):
        return f"Its runtime needs {missing[0]}. Install that, or add it to LD_LIBRARY_PATH."
    return None
