"""Running the toolchains that plugins declare."""

from collections.abc import Iterable

from tvmreg.base import guard
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import printable, show
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.hardware import ToolchainDef
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.model.target import Target


def flags(catalog: Catalog, target: Target, tool: str) -> list[str]:
    toolchains = catalog.toolchains
    if not isinstance(tool, str) or tool not in toolchains:
        raise unknown_name(catalog, {"toolchain": toolchains}, tool, ())
    found = _flags_from(toolchains[tool], target)
    options = _options_in(target)
    for extension in catalog.toolchain_extensions:
        wanted = extension.definition.options
        if extension.definition.name == tool and (not wanted or wanted & options):
            found = _flags_from(extension, target, found)
    if toolchains[tool].definition.file and not found:
        message = f"{tool} has nothing to say of the kind {target.kind.name}; give it a host"
        raise refusal("not-expressible", message)
    return found


def _options_in(target: Target) -> set[str]:
    return {*target.attrs, *(target.host.attrs if target.host else ())}


def _flags_from(declared: Declared[ToolchainDef], *arguments: Target | list[str]) -> list[str]:
    plugin, toolchain = declared.plugin, declared.definition
    tool = toolchain.name

    def express() -> object:
        try:
            found = toolchain.flags(*arguments)
            return list(found) if isinstance(found, Iterable) and type(found) is not str else found
        except ConfigError:
            raise
        except ValueError as error:
            message = f"{tool} cannot express this target: {printable(str(error), 300)}"
            raise refusal("not-expressible", message) from None

    found = guard.call(plugin, f"the toolchain {tool}", express, may_refuse=True)
    if not isinstance(found, list) or not all(isinstance(flag, str) for flag in found):
        raise guard.fault(
            plugin, f"the toolchain {tool} must give a list of text, not {show(found)}"
        )
    for flag in found:
        if not flag.expandtabs().replace("\n", "").isprintable():
            raise refusal("not-expressible", f"{show(flag)} has a control character")
    return found
