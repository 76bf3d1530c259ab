"""What a module's functions take and give, under the model's own names, for the manifest."""

import json
from collections.abc import Iterator
from typing import Any, TypedDict

from tvmreg.base.data import Config
from tvmreg.bridge import relax_types
from tvmreg.bridge.modules import SYMBOL, functions_of
from tvmreg.bridge.parts import is_function_of

# An importer's attribute of a function: its Interface as JSON, since TVM respells names.
NAMES = "tvmreg.names"


class Interface(TypedDict):
    """docs/file-formats.md has the entries' keys."""

    inputs: list[Config]
    outputs: list[Config]


def with_interface(mod: Any, interface: Interface) -> Any:
    mod["main"] = mod["main"].with_attr(NAMES, json.dumps(interface))
    return mod


def stated_interface(function: Any) -> Interface | None:
    """None unless an importer stated it, and no pass has changed the parameters since."""
    text = dict(function.attrs or {}).get(NAMES)
    stated: Interface | None = text and json.loads(str(text))
    return stated if stated and len(stated["inputs"]) == len(function.params) else None


def interfaces_of(mod: Any) -> dict[str, Interface]:
    """Of the public Relax functions, by their symbols."""
    found = {}
    for name, function in functions_of(mod).items():
        attrs = dict(getattr(function, "attrs", None) or {})
        if is_function_of("relax", function) and SYMBOL in attrs and "Codegen" not in attrs:
            found[str(attrs[SYMBOL])] = stated_interface(function) or _from_types(mod, name)
    return found


def _from_types(mod: Any, name: str) -> Interface:
    type_ = relax_types.function_type(mod, name)
    names = [str(getattr(each, "name", None) or each.name_hint) for each in mod[name].params]
    inputs = list(map(_entry, names, type_["params"]))
    return {"inputs": inputs, "outputs": list(_flattened("output", type_["ret"]))}


def _flattened(name: str, info: Config) -> Iterator[Config]:
    if info["kind"] != "tuple":
        yield _entry(name, info)
    for index, field in enumerate(info.get("fields", ())):
        yield from _flattened(f"{name}[{index}]", field)


def _entry(name: str, info: Config) -> Config:
    rank = info.get("ndim", -1)
    unnamed = [f"{name}.shape[{axis}]" for axis in range(rank)] if rank >= 0 else None
    dtype = None if info.get("dtype", "void") == "void" else info["dtype"]
    if info["kind"] == "tensor":
        return {"name": name, "dtype": dtype, "shape": info.get("shape", unnamed)}
    return {"name": name, "dtype": dtype, "shape": None, "kind": info["kind"]}
