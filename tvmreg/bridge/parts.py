"""The parts of the installed TVM, which come, go and move between its releases."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.reflection.finding import registry_of


def part(name: str) -> Any:
    """A submodule such as `relax`, whatever the name under which TVM is installed."""
    return import_module(f"{load_tvm().__name__}.{name}")


def has_part(name: str) -> bool:
    """For a submodule at TVM's top. Asking does not import it."""
    return find_spec(f"{load_tvm().__name__}.{name}") is not None


def tir() -> Any:
    return part("tirx" if has_part("tirx") else "tir")


def has_own_ffi() -> bool:
    """Up to 0.21 TVM held its FFI itself, and its runtime modules had other members."""
    return hasattr(load_tvm().runtime.Module, "imported_modules")


def global_function_names() -> list[str]:
    return list(registry_of(load_tvm()).list_global_func_names())


def rewrites_by_reflection() -> bool:
    """Whether its FFI has `structural_map`, as that of TVM 0.27 does."""
    return not has_own_ffi() and hasattr(import_module("tvm_ffi"), "structural_map")


def is_function_of(dialect: str, function: object) -> bool:
    """Whether it is a function of `relax` or of `relay`. TVM may lack either."""
    return has_part(dialect) and isinstance(function, part(dialect).Function)


@contextmanager
def setting_variable(name: str, value: str) -> Iterator[None]:
    """TVM takes some choices only from the environment."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
