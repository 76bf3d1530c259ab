"""Adding records to a database that other processes may be adding to."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tvmreg.base.data import Json
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.tuning_files import RECORDS, WORKLOADS
from tvmreg.catalog.catalog import Catalog
from tvmreg.files.writing import locked, replace_file
from tvmreg.tuning.db.database import Database
from tvmreg.tuning.db.lines import dumps
from tvmreg.tuning.db.records import FAILED


class Addition(NamedTuple):
    """A record of `trace`, for the line `workload`. `ending` has its target and its arguments.

    It was timed against `rival`. A machine's speed varies from run to run, so if the database has
    another time for the rival, this one's is scaled to fit.
    """

    workload: str
    ending: Sequence[Json]
    trace: Json
    seconds: float
    rival: Json
    rivals_seconds: float


def require_sound(catalog: Catalog, folder: str, release: int) -> None:
    """Only then is a workload's number that of its line. Raises ConfigError."""
    if not any(os.path.lexists(os.path.join(folder, name)) for name in (WORKLOADS, RECORDS)):
        return
    with locked(folder):
        found = Database(catalog, folder, for_tvm=True, release=release).scan(lambda _: None)
        errors = [each for each in found if isinstance(each, Finding) and each.severity == "error"]
    if errors:
        raise ConfigError(errors[:20])


def append(folder: str, additions: Sequence[Addition]) -> None:
    """Raises ConfigError, and then no record is lost."""
    try:
        os.makedirs(folder, exist_ok=True)
        with locked(folder):
            workloads, records = (_lines(Path(folder, name)) for name in (WORKLOADS, RECORDS))
            hashes = list(map(_hash_in, workloads))
            for addition in additions:
                if (own := _hash_in(addition.workload.encode())) not in hashes:
                    hashes.append(own)
                    workloads.append(addition.workload.encode())
                records += _new_lines(addition, hashes.index(own), records)
            # In this order, no record is ever without its workload.
            for name, lines in ((WORKLOADS, workloads), (RECORDS, records)):
                replace_file(os.path.join(folder, name), b"".join(each + b"\n" for each in lines))
    except OSError as error:
        raise refusal("unwritable-file", f"cannot write in {folder}: {error.strerror}") from None


def _new_lines(addition: Addition, number: int, records: Sequence[bytes]) -> list[bytes]:
    """With one for the rival, if there is none yet."""

    def line(trace: Json, seconds: float) -> bytes:
        return dumps([number, [trace, [seconds], *addition.ending]]).encode()

    start, _, end = line(addition.rival, -1.5).rpartition(b"[-1.5]")
    rivals = (each for each in records if each.startswith(start) and each.endswith(end))
    known = [s for each in rivals for s in json.loads(each)[1][1] or () if s < FAILED]
    scale = min(known) / addition.rivals_seconds if known else 1
    own = line(addition.trace, addition.seconds * (scale if addition.seconds < FAILED else 1))
    return [own] if known else [line(addition.rival, addition.rivals_seconds), own]


def _lines(path: Path) -> list[bytes]:
    text = path.read_bytes().rstrip() if path.exists() else b""
    return text.split(b"\n") if text else []


def _hash_in(workload: bytes) -> bytes:
    return workload.partition(b",")[0].strip(b'[ \t"')
