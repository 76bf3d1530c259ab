"""Running the toolchains that plugins declare."""

from collections.abc import Iterable

from tvmreg.base import guard
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import printable, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.model.target import Target


def flags(catalog: Catalog, target: Target, tool: str) -> list[str]:
    toolchains = catalog.toolchains
    if not isinstance(tool, str) or tool not in toolchains:
        raise unknown_name(catalog, {"toolchain": toolchains}, tool, ())
    plugin, toolchain = toolchains[tool].plugin, toolchains[tool].definition

    def express() -> object:
        try:
            found = toolchain.flags(target)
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
