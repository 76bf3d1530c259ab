"""A MetaSchedule database: a folder with a file of workloads and a file of records."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.tuning_files import RECORDS, WORKLOADS
from tvmreg.base.wording import sentences
from tvmreg.catalog.catalog import Catalog
from tvmreg.tuning.db import lines
from tvmreg.tuning.db.lines import Flaw, JsonLine
from tvmreg.tuning.db.records import Record, Records
from tvmreg.tuning.db.workload_file import WorkloadFile

_MENDS = "`tvmreg db merge DIR --out NEW` writes a copy without this fault."


class Database:
    """Reading it counts what is damaged.

    With `for_tvm`, all that TVM would stumble on is an error; else only what loses data is.
    `release` is the one that should load it, if the user named one.
    """

    def __init__(
        self, catalog: Catalog, folder: str, for_tvm: bool = False, release: int | None = None
    ) -> None:
        self.catalog = catalog
        self.folder = folder
        self.record_file = os.path.join(folder, RECORDS)
        self.workloads = WorkloadFile(os.path.join(folder, WORKLOADS), self.record_file, release)
        self._for_tvm = for_tvm
        self._said: set[tuple[str | None, str, str]] = set()
        self.records = 0
        self.damaged_lines = 0
        # Sound records whose workload is damaged.
        self.orphans = 0
        # Whether leaving out damaged lines would not make it sound.
        self.is_beyond_help = False

    def size(self) -> int:
        files = (self.workloads.name, self.record_file)
        return sum(os.path.getsize(name) for name in files if os.path.isfile(name))

    def scan(self, advance: Callable[[int], object], line: int = 0) -> Iterator[Record | Finding]:
        """The findings on the workloads, then the sound records and the findings between them.

        With `line`, it reads only that line of the records, which then needs no sound workload.
        """
        name = self.folder
        try:
            if not os.path.isdir(name):
                cause = "this is a file" if os.path.exists(name) else "there is no such folder"
                hint = f"A database is the folder that holds {WORKLOADS} and {RECORDS}."
                raise refusal("unreadable-file", cause, hint)
            name = self.workloads.name
            if not line or os.path.exists(name):
                flaws = sorted(self.workloads.read(advance), key=lambda flaw: flaw.line)
                self.is_beyond_help = self.workloads.is_in_doubt
                yield from self._told(name, flaws)
            if not (line or self.workloads.numbered) and lines.first_numbers(self.record_file):
                raise refusal("unreadable-file", "the file is empty, but there are records")
            name = self.record_file
            yield from self._told(name, self._records(advance, line))
        except ConfigError as error:
            self.is_beyond_help = True
            start = None if name == self.folder else 1
            yield replace(error.findings[0], file=name, line=start, column=start)

    def _told(self, name: str, found: Iterable[Record | Flaw]) -> Iterator[Record | Finding]:
        last_damaged = 0
        for item in found:
            if not isinstance(item, Flaw):
                yield item
                continue
            if item.loses and item.line != last_damaged:
                last_damaged = item.line
                self.damaged_lines += 1
            finding = item.finding
            if finding.severity == "error" and not (item.loses or self._for_tvm):
                finding = replace(finding, severity="warning")
            elif finding.repaired:
                finding = replace(finding, repaired=False, hint=sentences(finding.hint, _MENDS))
            # A warning that may hold for thousands of sound records is given for the first.
            if finding.severity != "error" and not (item.is_damage and self._for_tvm):
                if (remark := (name, finding.code, finding.message)) in self._said:
                    continue
                self._said.add(remark)
            yield replace(finding, file=name, line=item.line, column=finding.column or 1)

    def _records(self, advance: Callable[[int], object], line: int) -> Iterator[Record | Flaw]:
        workloads = self.workloads
        count = None if line and not workloads.numbered else len(workloads.numbered)
        reader = Records(self.catalog, count, workloads.release, workloads.version)
        seen = False
        for item in lines.entries(self.record_file, advance):
            seen = True
            if line and item.line > line:
                break
            if item.line < line:
                continue
            if not isinstance(item, JsonLine):
                yield lines.mendable(item)
                continue
            record, flaws = reader.read(item)
            yield from flaws
            if record and (line or workloads.numbered[record.workload]):
                self.records += 1
                yield record
            elif record:
                self.orphans += 1
        if not seen:
            message = "the file is empty: it has no records"
            yield Flaw(1, Finding("unreadable-file", "warning", message))
