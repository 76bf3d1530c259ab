"""Running the detectors that plugins declare, and showing their hardware to rules."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from tvmreg.base import guard
from tvmreg.base.data import FrozenMap, Table, plain
from tvmreg.base.findings import refusal
from tvmreg.base.wording import printable
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.checks import Hardware
from tvmreg.catalog.defs.hardware import DetectorDef

_FACT = "fact."


class FoundDevice(NamedTuple):
    """A local device: its target's `options`, and `facts` that are none, such as its driver."""

    options: Table
    facts: Table


def devices(detector: Declared[DetectorDef]) -> list[FoundDevice]:
    cause = f"cannot look for {detector.definition.name} devices"
    return _asked(detector, detector.definition.detect, cause)


def devices_in(detector: Declared[DetectorDef], text: str) -> list[FoundDevice]:
    """Those of a file that was copied from a device; none if the detector does not know it."""
    read = detector.definition.read
    return _asked(detector, partial(read, text), "cannot read the device") if read else []


def _asked(
    detector: Declared[DetectorDef], ask: Callable[[], Iterable[Mapping[str, object]]], cause: str
) -> list[FoundDevice]:
    def guarded() -> list[FoundDevice]:
        try:
            return [_found(plain(dict(table))) for table in ask()]
        except (FileNotFoundError, ValueError) as error:
            code = "detector-absent" if isinstance(error, OSError) else "detector-failed"
            raise refusal(code, f"{cause}: {printable(str(error), 300)}") from None

    what = f"the detector of {detector.definition.name}"
    return guard.call(detector.plugin, what, guarded, may_refuse=True)


def _found(table: Table) -> FoundDevice:
    options = {key: value for key, value in table.items() if not key.startswith(_FACT)}
    facts = {key.removeprefix(_FACT): value for key, value in table.items() if key not in options}
    return FoundDevice(options, facts)


def in_release(options: Table, catalog: Catalog, kind: str, release: int) -> Table:
    """A device's options, less those that only other releases of TVM have."""
    if kind not in catalog.kinds:
        return options
    entry = catalog.kinds[kind]
    lacking = entry.options.keys() - entry.shape(release).options.keys()
    return {name: value for name, value in options.items() if name not in lacking}


@lru_cache(8)
def hardware(catalog: Catalog, release: int) -> Hardware:
    def devices_of(kind: str, with_facts: bool) -> list[Table] | None:
        for name in catalog.kinds[kind].lineage:
            if detector := catalog.detectors.get(name):
                return [table_of(found, kind, with_facts) for found in devices(detector)]
        return None

    def table_of(found: FoundDevice, kind: str, with_facts: bool) -> Table:
        options = in_release(found.options, catalog, kind, release)
        facts = {_FACT + name: value for name, value in found.facts.items()}
        return {**options, **facts} if with_facts else options

    return Hardware(
        FrozenMap({name: cpu.definition for name, cpu in catalog.cpus.items()}),
        FrozenMap({name: feature.definition for name, feature in catalog.cpu_features.items()}),
        devices_of,
    )
