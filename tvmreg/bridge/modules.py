"""Real IRModules and their attributes."""

import hashlib
from collections.abc import Mapping
from typing import Any

from tvmreg.base.data import Config
from tvmreg.base.findings import refusal
from tvmreg.base.wording import show
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.tvm_targets import constant

SYMBOL = "global_symbol"

# The options of the runtime and the executor that relax.build takes, and its names for them.
BUILD_KEYWORDS = {"system-lib": "system_lib", "exec-mode": "exec_mode"}


def build_keywords(options: Mapping[str, object]) -> dict[str, object]:
    """Of a runtime's and an executor's options, those that `relax.build` takes."""
    return {to: options[name] for name, to in BUILD_KEYWORDS.items() if name in options}


def is_module(value: object) -> bool:
    return isinstance(value, load_tvm().IRModule)


def require_module(value: object) -> None:
    if not is_module(value):
        hint = 'Wrap a single function: tvm.IRModule({"main": function}).'
        raise refusal("wrong-type", f"expected a tvm.IRModule, got {show(value)}", hint)


def digest(mod: Any) -> str:
    """It changes with any function, name or weight of the module."""
    return hashlib.sha256(load_tvm().ir.save_json(mod).encode()).hexdigest()


def structural_hash(mod: Any) -> int:
    """Quicker than `digest`, but it holds only within one process."""
    import tvm_ffi

    return int(tvm_ffi.structural_hash(mod))


def copy(mod: Any) -> Any:
    if hasattr(mod, "clone"):  # It came with TVM 0.16.
        return mod.clone()
    copied = load_tvm().IRModule(mod.functions, mod.type_definitions)
    for key, value in (mod.attrs or {}).items():
        copied = copied.with_attr(key, value)
    return copied


def functions_of(mod: Any) -> dict[str, Any]:
    """By name, in order."""
    named = {str(variable.name_hint): function for variable, function in mod.functions.items()}
    return dict(sorted(named.items()))


def function_names(mod: Any) -> set[str]:
    return {variable.name_hint for variable in mod.get_global_vars()}


def attributes(mod: Any) -> tuple[Config, dict[str, Config]]:
    """The module's attributes, and each function's by its name. Numbers come as Python's."""

    def read(holder: Any) -> Config:
        return {str(key): constant(value) for key, value in (holder.attrs or {}).items()}

    return read(mod), {name: read(function) for name, function in functions_of(mod).items()}


def with_attributes(mod: Any, attrs: Config, functions: Mapping[str, Config]) -> Any:
    mod = copy(mod)
    for name, values in functions.items():
        for key, value in values.items():
            mod[name] = mod[name].with_attr(key, value)
    for key, value in attrs.items():
        mod = mod.with_attr(key, value)
    return mod


def repeated_symbols(functions: Mapping[str, Mapping[str, object]]) -> list[tuple[str, str]]:
    """Each function that takes another's symbol, and that other. Unset, a symbol is the name."""
    owners = {name: name for name, attrs in functions.items() if attrs.get(SYMBOL, name) == name}
    repeats = []
    for name, attrs in functions.items():
        owner = owners.setdefault(str(attrs.get(SYMBOL, name)), name)
        if owner != name:
            repeats.append((name, owner))
    return repeats
