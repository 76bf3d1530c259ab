"""Records by workload and target, each group with its best."""

from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.records import Record
from tvmreg.tuning.db.targets import Recorded


@dataclass
class Group:
    """`workload` is its number in the database."""

    workload: int
    target: Recorded
    args: Any = None
    records: int = 0
    timed: int = 0
    repeated: int = 0
    _ranks: list[tuple[Any, ...]] = field(default_factory=list)

    @property
    def best(self) -> list[Record]:
        """In order, and without their parsed data."""
        return [ranked[-1] for ranked in self._ranks]


def grouped(database: Database, records: Iterable[Record], top: int, distinct: bool) -> list[Group]:
    """A group without timings has no best, so it keeps all. `distinct` sets repeats aside."""
    groups: dict[tuple[int, str], Group] = {}
    seen: set[bytes] = set()
    for record in records:
        number = database.workloads.originals[record.workload]
        key = number, record.target.fingerprint
        group = groups.get(key) or groups.setdefault(key, Group(number, record.target))
        group.args = group.args or record.parts[3]
        group.records += 1
        if distinct:
            if (identity := record.identity(number)) in seen:
                group.repeated += 1
                continue
            seen.add(identity)
        group.timed += record.seconds is not None
        insort(group._ranks, (record.rank(), group.records, record._replace(parts=[])))
        if group.timed or not distinct:
            del group._ranks[top:]
    return sorted(groups.values(), key=lambda group: group.workload)
