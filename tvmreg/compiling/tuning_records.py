"""Taking one target's records out of a tuning database. TVM itself would apply any target's."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import counted, series, show
from tvmreg.bridge.tvm_targets import installed_release
from tvmreg.catalog.catalog import Catalog
from tvmreg.files.writing import locked
from tvmreg.model.build_config import without_host
from tvmreg.model.meaning import meaning_of
from tvmreg.model.target import Target
from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.picks import picks_in, pipeline_in
from tvmreg.tuning.db.recorded_targets import Recorded, read_target
from tvmreg.tuning.db.records import Record
from tvmreg.tuning.db.rewriting import merge


class OwnRecords(NamedTuple):
    """`of_rules` hold choices for the rules, and are by their kernels' keys, with the best first.

    `copied` counts the others. `left_out` is a sentence on those of other targets and pipelines.
    """

    of_rules: dict[str, list[tuple[Record, dict[str, int]]]]
    copied: int
    left_out: str

    def best_picks(self) -> dict[str, dict[str, int]]:
        firsts = {key: records[0] for key, records in self.of_rules.items()}
        return {key: picks for key, (record, picks) in firsts.items() if record.seconds is not None}


def copy_own_records(
    catalog: Catalog, targets: list[Target], pipeline: str, source: str, folder: str
) -> OwnRecords:
    """Write a database with the records of these targets that TVM is to apply."""
    of_rules: dict[str, list[tuple[Record, dict[str, int]]]] = {}
    release = installed_release()
    wanted = {_identity(read_target(catalog, release, target.export())) for target in targets}
    others: Counter[str] = Counter()
    # Each spelling is judged once. A wanted one has no label.
    labels: dict[str, str | None] = {}

    def label_if_other(target: Recorded) -> str | None:
        if target.fingerprint not in labels:
            is_wanted = _identity(target) in wanted
            labels[target.fingerprint] = None if is_wanted else target.label(catalog)
        return labels[target.fingerprint]

    def read(database: Database) -> Iterator[Record]:
        errors = []
        for item in database.scan(lambda _: None):
            if not isinstance(item, Record):
                errors += [item] if item.severity == "error" else []
            elif label := label_if_other(item.target):
                others[label] += 1
            elif (own := pipeline_in(item.parts.trace)) not in (None, pipeline):
                others[f"the pipeline {show(own)}"] += 1
            elif found := picks_in(item.parts.trace):
                of_rules.setdefault(found[0], []).append((item, found[1]))
            else:
                yield item
        if errors:
            raise ConfigError(errors[:20])

    with locked(source):
        tally = merge([Database(catalog, source, release=release)], read, folder)
    for records in of_rules.values():
        records.sort(key=lambda pair: pair[0].rank())
    common = series((label for label, _ in others.most_common(3)), "and") if others else ""
    left_out = f"It left out {counted(others.total(), 'record')} of other builds: {common}."
    return OwnRecords(of_rules, tally.records, left_out if others else "")


def _identity(recorded: Recorded) -> str:
    """A kernel's schedule does not depend on the host that launches it."""
    return meaning_of(without_host(recorded.target)) if recorded.target else recorded.meaning
