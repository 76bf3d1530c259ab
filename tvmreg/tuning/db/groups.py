"""Records by workload and target, each group with its best."""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.recorded_targets import Recorded
from tvmreg.tuning.db.records import Rank, Record, RecordParts, TensorArgument


class _Ranked(NamedTuple):
    """Of two records with one rank, the one that arrived first is the better."""

    rank: Rank
    arrival: int
    record: Record


@dataclass
class RecordGroup:
    """`workload` is its number in the database, and `target` the first spelling of its target."""

    workload: int
    target: Recorded
    args: Sequence[TensorArgument] | None = None
    records: int = 0
    timed: int = 0
    repeated: int = 0
    # Those of all the spellings of its target.
    fingerprints: set[str] = field(default_factory=set)
    _ranked: list[_Ranked] = field(default_factory=list)

    @property
    def best(self) -> list[Record]:
        """In order, and without their parsed data."""
        return [ranked.record for ranked in self._ranked]

    def add(self, record: Record) -> None:
        if record.seconds is not None:
            self.timed += 1
        insort(
            self._ranked, _Ranked(record.rank(), self.records, record._replace(parts=RecordParts()))
        )

    def keep_best(self, top: int) -> None:
        del self._ranked[top:]


def grouped(
    database: Database, records: Iterable[Record], top: int, distinct: bool
) -> list[RecordGroup]:
    """A group without timings has no best, so it keeps all. `distinct` sets repeats aside."""
    groups: dict[tuple[int, str], RecordGroup] = {}
    seen: set[bytes] = set()
    for record in records:
        number = database.workloads.originals[record.workload]
        key = number, record.target.meaning
        if key not in groups:
            groups[key] = RecordGroup(number, record.target)
        group = groups[key]
        group.args = group.args or record.parts.args
        group.fingerprints.add(record.target.fingerprint)
        group.records += 1
        if distinct:
            if (identity := record.identity(number)) in seen:
                group.repeated += 1
                continue
            seen.add(identity)
        group.add(record)
        if group.timed or not distinct:
            group.keep_best(top)
    return sorted(groups.values(), key=lambda group: group.workload)
