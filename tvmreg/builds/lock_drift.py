"""Comparing a lock file with the builds as they resolve today."""

from typing import NamedTuple

from tvmreg.base.data import Difference, Json, Table, differences, thaw
from tvmreg.builds.lock_writing import Lock, LockedBuild


class Drift(NamedTuple):
    build: str
    difference: Difference

    def as_json(self) -> Table:
        return {"build": self.build, **self.difference.as_json()}


def drift(locked: Lock, fresh: Lock) -> list[Drift]:
    """Each value that differs. A plugin's new version alone is no drift."""
    changes = []
    for name in sorted({*locked["builds"], *fresh["builds"]}):
        old, new = locked["builds"].get(name), fresh["builds"].get(name)
        changes += [Drift(name, difference) for difference in _differences(old, new)]
    return changes


def _differences(old: LockedBuild | None, new: LockedBuild | None) -> list[Difference]:
    if old is None:
        return [Difference((), None, "present")]
    if new is None:
        return [Difference((), "present", None)]
    return differences(old["config"], new["config"]) or differences(_rest(old), _rest(new))


def _rest(entry: LockedBuild) -> Json:
    return thaw({**entry, "plugins": sorted(entry["plugins"])})
