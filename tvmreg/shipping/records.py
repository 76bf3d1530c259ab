"""Taking one target's records out of a tuning database. TVM itself would apply any target's."""

from collections import Counter
from collections.abc import Iterator

from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import counted, series
from tvmreg.bridge.tvm_targets import installed_release
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.build_config import without_host
from tvmreg.model.meaning import meaning_of
from tvmreg.model.target import Target
from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.recorded_targets import Recorded, read_target
from tvmreg.tuning.db.records import Record
from tvmreg.tuning.db.rewriting import merge


def copy_own_records(catalog: Catalog, targets: list[Target], source: str, folder: str) -> str:
    """Write a database with the records of these targets. Gives a sentence on the other records."""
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
            else:
                yield item
        if errors:
            raise ConfigError(errors[:20])

    merge([Database(catalog, source, release=release)], read, folder)
    if not others:
        return ""
    common = series((label for label, _ in others.most_common(3)), "and")
    return f"It left out {counted(others.total(), 'record')} of other targets: {common}."


def _identity(recorded: Recorded) -> str:
    """A kernel's schedule does not depend on the host that launches it."""
    return meaning_of(without_host(recorded.target)) if recorded.target else recorded.meaning
