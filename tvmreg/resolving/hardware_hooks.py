"""Running the detectors and the toolchains that plugins declare."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from tvmreg.base import guard
from tvmreg.base.data import Config, FrozenMap, plain
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import printable, show
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.checks import Hardware
from tvmreg.catalog.defs.hardware import DetectorDef
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.model.target import Target


def devices(detector: Declared[DetectorDef]) -> list[Config]:
    """The options of each device that a detector finds."""
    kind = detector.definition.name

    def detect() -> Any:
        try:
            return [plain(dict(options)) for options in detector.definition.detect()]
        except (FileNotFoundError, ValueError) as error:
            code = "detector-absent" if isinstance(error, OSError) else "detector-failed"
            message = f"cannot look for {kind} devices: {printable(str(error), 300)}"
            raise refusal(code, message) from None

    what = f"the detector of {kind}"
    found: list[Config] = guard.call(detector.plugin, what, detect, may_refuse=True)
    return found


@lru_cache(8)
def hardware(catalog: Catalog) -> Hardware:
    detectors = catalog.detectors
    return Hardware(
        FrozenMap({name: cpu.definition for name, cpu in catalog.cpus.items()}),
        FrozenMap({name: feature.definition for name, feature in catalog.cpu_features.items()}),
        lambda kind: devices(detectors[kind]) if kind in detectors else None,
    )


def flags(catalog: Catalog, target: Target, tool: str) -> list[str]:
    toolchains = catalog.toolchains
    if not isinstance(tool, str) or tool not in toolchains:
        raise unknown_name(catalog, {"toolchain": toolchains}, tool, ())
    plugin, toolchain = toolchains[tool].plugin, toolchains[tool].definition

    def express() -> Any:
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
    for flag in (flag for flag in found if not flag.expandtabs().replace("\n", "").isprintable()):
        raise refusal("not-expressible", f"{show(flag)} has a control character")
    return found
