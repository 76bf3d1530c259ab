"""The runtime's and executor's flags, which stood on the target up to TVM 0.9."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from tvmreg.base.data import Config
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.wording import fold, show
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.resolving.coercion import read_value

# Each flag's new holder, and its option there.
_FLAGS = {
    flag: (role, Option(flag, type_, UNSET, {}))
    for flag, role, type_ in [
        ("runtime", "runtime", str),
        ("system-lib", "runtime", bool),
        ("executor", "executor", str),
        ("link-params", "executor", bool),
        ("unpacked-api", "executor", bool),
        ("interface-api", "executor", str),
    ]
}


def old_flags_in(table: Iterable[str], own: Container[str]) -> list[str]:
    """The keys that are such flags, and no options of the kind's own."""
    return [key for key in table if fold(key) in _FLAGS and fold(key) not in own and key not in own]


def components_of(flags: Mapping[str, Any]) -> dict[str, Config]:
    """The tables of the runtime and the executor. Old logs are full of false flags, which go."""
    tables: dict[str, Config] = {}
    for key, written in flags.items():
        role, option = _FLAGS[fold(key)]
        value = read_value(option, written, Report())
        if option.name == role:
            tables.setdefault(role, {})["name"] = (
                "crt" if (role, value) == ("runtime", "c") else value
            )
        elif value is not False:
            tables.setdefault(role, {})[option.name] = value
    return tables


def belongs_in_a_build(key: str, flags: Mapping[str, Any]) -> ConfigError:
    tables = components_of(flags)
    needs_relay = "executor" in tables or tables["runtime"].get("name") == "crt"
    parts = [f"{show(role)}: {show(table)}" for role, table in tables.items()]
    build = ", ".join([*['"tvm": "0.19"'] * needs_relay, '"target": ...', *parts])
    message = f"{key} belongs to the {_FLAGS[fold(key)][0]}, not to a target"
    return refusal("needs-a-build", message, f"Write a build: {{{build}}}", (key,))
