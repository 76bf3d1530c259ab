"""Finding a TVM, which a fork may give another name or bring along inside another package."""

from __future__ import annotations

import os
import pkgutil
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# The variable in which a user names the module that is, or brings, TVM.
MODULE = "TVMREG_TVM_MODULE"
_LIKE_TVM = re.compile(r"(\w+_)?tvm(_\w+)?")


def find_tvm(name: str | None = None) -> Any:
    """Raises whatever importing raises. Unnamed, a TVM that is imported already comes first."""
    name = name or os.environ.get(MODULE)
    if not name and (found := _imported()):
        return found
    name = name or module_name()
    module = import_module(name)
    found = module if _is_tvm(module) else _imported()
    if found is None:
        raise ImportError(f"the module {name} is no TVM, and imports none")
    return found


def module_name() -> str:
    """The module to import, told without importing it."""
    if name := os.environ.get(MODULE):
        return name
    if found := _imported():
        return _bringer_of(found)
    if "tvm" in sys.modules or ((spec := find_spec("tvm")) and spec.origin):
        return "tvm"
    return next(_forks(), "tvm")


def _bringer_of(tvm: Any) -> str:
    """The imported package that holds this TVM's files. It may register kinds of its own."""
    for name, module in list(sys.modules.items()):
        path = "" if "." in name else str(getattr(module, "__file__", ""))
        folder, file = os.path.split(path)
        if file == "__init__.py" and module is not tvm and tvm.__file__.startswith(folder + os.sep):
            return name
    return str(tvm.__name__)


def _is_tvm(module: object) -> bool:
    return hasattr(getattr(module, "target", None), "TargetKind")


def _imported() -> Any:
    if _is_tvm(sys.modules.get("tvm")):
        return sys.modules["tvm"]
    names = sorted(filter(_LIKE_TVM.fullmatch, list(sys.modules)))
    return next((sys.modules[name] for name in names if _is_tvm(sys.modules[name])), None)


def _forks() -> Iterator[str]:
    """The installed packages that hold TVM's files, as their own or as a third party's."""
    for package in sorted(pkgutil.iter_modules(), key=lambda package: package.name):
        folder = os.path.join(getattr(package.module_finder, "path", ""), package.name)
        for inner in ("", "3rdparty/tvm/python/tvm"):
            files = (os.path.join(folder, inner, part) for part in ("target/tag.py", "ir"))
            if all(map(os.path.exists, files)):
                yield package.name


def registry_of(tvm: Any) -> Any:
    """The module with `get_global_func` and `list_global_func_names`, which has moved twice."""
    for name in (f"{tvm.__name__}._ffi", f"{tvm.__name__}.ffi", "tvm_ffi"):
        module = sys.modules.get(f"{name}.registry")
        if hasattr(module, "list_global_func_names"):
            return module
    raise LookupError(f"{tvm.__name__} has no list of global functions")


def has_relay(tvm: Any) -> bool:
    return registry_of(tvm).get_global_func("relay.backend.ListExecutors", True) is not None
