"""Comparing a lock file with the builds as they resolve today."""

from collections.abc import Mapping
from typing import NamedTuple

from tvmreg.base.data import Difference, Json, Table, differences, thaw
from tvmreg.base.paths import path_text
from tvmreg.builds.lock_writing import Lock, LockedBuild, lock_of, repairs_in
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.build_config import BuildConfig


class Drift(NamedTuple):
    build: str
    difference: Difference
    # The code of the rule that sets the new value, if one does.
    repaired_by: str | None

    def as_json(self) -> Table:
        cause = {"repaired_by": self.repaired_by} if self.repaired_by else {}
        return {"build": self.build, **self.difference.as_json(), **cause}


def drift(catalog: Catalog, locked: Lock, builds: Mapping[str, BuildConfig]) -> list[Drift]:
    """Each value that differs. A plugin's new version alone is no drift."""
    fresh, changes = lock_of(catalog, builds), []
    for name in sorted({*locked["builds"], *fresh["builds"]}):
        old, new = locked["builds"].get(name), fresh["builds"].get(name)
        repairs = repairs_in(builds[name]) if name in builds else {}
        for difference in _differences(old, new):
            changes.append(Drift(name, difference, repairs.get(path_text(difference.steps))))
    return changes


def _differences(old: LockedBuild | None, new: LockedBuild | None) -> list[Difference]:
    if old is None:
        return [Difference((), None, "present")]
    if new is None:
        return [Difference((), "present", None)]
    if "llvm" not in old:  # A lock from before that key is as good as it was.
        new = new.copy()
        new.pop("llvm", None)
    return differences(old["config"], new["config"]) or differences(_rest(old), _rest(new))


def _rest(entry: LockedBuild) -> Json:
    return thaw({**entry, "plugins": sorted(entry["plugins"])})
