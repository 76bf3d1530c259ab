"""Writing new databases from old ones: merging and pruning."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.tuning_files import RECORDS, WORKLOADS
from tvmreg.base.wording import counted, printable, sentences, show
from tvmreg.model.meaning import meaning_of
from tvmreg.model.target import Target
from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.groups import RecordGroup, grouped
from tvmreg.tuning.db.lines import ERRORS
from tvmreg.tuning.db.records import Record
from tvmreg.tuning.db.workloads import Numbering

# Gives a database's sound records, and raises at the end if its damage is not to be left out.
RecordSource = Callable[[Database], Iterable[Record]]


class Tally:
    """What was written, and what was dropped by the reason."""

    def __init__(self) -> None:
        self.workloads = self.records = 0
        self.dropped: Counter[str] = Counter()

    def add_damage(self, database: Database) -> None:
        self.dropped["damaged_lines"] += database.damaged_lines
        self.dropped["records_of_damaged_workloads"] += database.orphans


def _write(folder: str, name: str, lines: Iterable[str]) -> int:
    count = 0
    with open(os.path.join(folder, name), "x", encoding="utf-8", errors=ERRORS, newline="") as file:
        for line in lines:
            file.write(line + "\n")
            count += 1
    return count


def merge(databases: Sequence[Database], read: RecordSource, folder: str) -> Tally:
    """Every workload and record once, in the order given. Raises ConfigError."""
    tally, numbering = Tally(), Numbering()
    seen: set[bytes] = set()

    def lines() -> Iterator[str]:
        for database in databases:
            numbers = None
            for record in read(database):
                numbers = numbers or admit(database)
                number = numbers[record.workload]
                if (identity := record.identity(number)) in seen:
                    tally.dropped["repeated_records"] += 1
                else:
                    seen.add(identity)
                    yield record.text(number)
            numbers = numbers or admit(database)
            tally.dropped["repeated_workloads"] += len(numbers)
            tally.add_damage(database)

    def admit(database: Database) -> dict[int, int]:
        """The new number of each of its workloads."""
        _refuse_other_release(database, databases)
        workloads = enumerate(database.workloads.numbered)
        return {number: numbering.add(workload) for number, workload in workloads if workload}

    tally.records = _write(folder, RECORDS, lines())
    tally.workloads = _write(folder, WORKLOADS, (found.text for found in numbering.distinct))
    tally.dropped["repeated_workloads"] -= tally.workloads
    return tally


def _refuse_other_release(database: Database, databases: Sequence[Database]) -> None:
    """The first of the databases that names a release decides."""
    if database.workloads.release is None:
        return
    first = next(other for other in databases if other.workloads.release is not None)
    own, theirs = database.workloads, first.workloads
    if own.release != theirs.release:
        message = (
            f"TVM {own.version} wrote it, but TVM {theirs.version} wrote "
            f"{printable(first.folder, 200)}; no release could load the two merged"
        )
        hint = "Keep one database for each release."
        raise ConfigError([Finding("other-release", "error", message, hint, file=database.folder)])


def prune(
    database: Database, top: int, only: Target | str | None, read: RecordSource, folder: str
) -> Tally:
    """Each group's best records, in their order. `only` is a target or a fingerprint's start."""
    tally = Tally()
    groups = grouped(database, read(database), top, distinct=True)
    chosen = groups if only is None else _of_target(database, groups, only)
    numbers = {old: new for new, old in enumerate(sorted({group.workload for group in chosen}))}
    kept = [(record.line, numbers[g.workload], record) for g in chosen for record in g.best]
    kept.sort(key=lambda row: row[0])
    workloads = (database.workloads.numbered[old] for old in numbers)
    tally.workloads = _write(folder, WORKLOADS, (found.text for found in workloads if found))
    tally.records = _write(folder, RECORDS, (record.text(number) for _, number, record in kept))
    of_chosen, repeated = sum(g.records for g in chosen), sum(g.repeated for g in chosen)
    tally.dropped.update(
        slower_records=of_chosen - repeated - tally.records,
        repeated_records=repeated,
        records_of_other_targets=database.records - of_chosen,
        workloads_without_records=len(database.workloads.originals) - tally.workloads,
    )
    tally.add_damage(database)
    return tally


def _of_target(
    database: Database, groups: list[RecordGroup], only: Target | str
) -> list[RecordGroup]:
    targets = {g.target.meaning: g.target for g in groups if g.target.table is not None}
    if isinstance(only, Target):
        found = targets.keys() & {meaning_of(only)}
    else:
        found = {g.target.meaning for g in groups for f in g.fingerprints if f.startswith(only)}
    if len(found) != 1:
        some = list(targets.values())[:5]
        listed = (f"{each.fingerprint[:8]} is {each.label(database.catalog)}." for each in some)
        count = counted(len(targets), "target")
        hint = sentences(f"Pass a fingerprint; the database has {count}.", *listed)
        message = f"{show(only)} fits several targets" if found else "no record is for this target"
        raise refusal("unknown-record", message, hint, ("--target",))
    if isinstance(only, Target):
        # One of this kind that does not resolve may be the same, so it stays.
        unsure = {mark: t.table or {} for mark, t in targets.items() if t.target is None}
        found |= {mark for mark, table in unsure.items() if table.get("kind") == only.kind.name}
    return [group for group in groups if group.target.meaning in found]
