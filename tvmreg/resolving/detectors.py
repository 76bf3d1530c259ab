"""Running the detectors that plugins declare, and showing their hardware to rules."""

from functools import lru_cache

from tvmreg.base import guard
from tvmreg.base.data import FrozenMap, Table, plain
from tvmreg.base.findings import refusal
from tvmreg.base.wording import printable
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.checks import Hardware
from tvmreg.catalog.defs.hardware import DetectorDef


def devices(detector: Declared[DetectorDef]) -> list[Table]:
    """The options of each device that a detector finds."""
    kind = detector.definition.name

    def detect() -> list[Table]:
        try:
            return [plain(dict(options)) for options in detector.definition.detect()]
        except (FileNotFoundError, ValueError) as error:
            code = "detector-absent" if isinstance(error, OSError) else "detector-failed"
            message = f"cannot look for {kind} devices: {printable(str(error), 300)}"
            raise refusal(code, message) from None

    what = f"the detector of {kind}"
    return guard.call(detector.plugin, what, detect, may_refuse=True)


@lru_cache(8)
def hardware(catalog: Catalog) -> Hardware:
    def devices_of(kind: str) -> list[Table] | None:
        for name in catalog.kinds[kind].lineage:
            if detector := catalog.detectors.get(name):
                return devices(detector)
        return None

    return Hardware(
        FrozenMap({name: cpu.definition for name, cpu in catalog.cpus.items()}),
        FrozenMap({name: feature.definition for name, feature in catalog.cpu_features.items()}),
        devices_of,
    )
