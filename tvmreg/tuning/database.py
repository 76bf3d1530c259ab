"""A MetaSchedule database: a folder with a file of workloads and a file of records."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tvmreg.catalog.catalog import Catalog
from tvmreg.findings import ConfigError, Finding, Severity
from tvmreg.releases import NEWEST
from tvmreg.text import sentences
from tvmreg.tuning import lines
from tvmreg.tuning.lines import Entry, Flaw
from tvmreg.tuning.records import Record, Records
from tvmreg.tuning.workloads import Numbering, Workload, read_workload

WORKLOADS, RECORDS = "database_workload.json", "database_tuning_record.json"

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
        self.workload_file = os.path.join(folder, WORKLOADS)
        self.record_file = os.path.join(folder, RECORDS)
        self._for_tvm = for_tvm
        self._wanted = release
        self._said: set[tuple[str | None, str, str]] = set()
        # By their numbers, with None for a damaged one.
        self.workloads: list[Workload | None] = []
        # For each sound one, the first number that the same workload has.
        self.originals: dict[int, int] = {}
        self.version = ""
        self.release: int | None = None
        self.records = 0
        self.damaged_lines = 0
        # Sound records whose workload is damaged.
        self.orphans = 0
        # Whether leaving out damaged lines would not make it sound.
        self.is_beyond_help = False

    def size(self) -> int:
        files = (self.workload_file, self.record_file)
        return sum(os.path.getsize(name) for name in files if os.path.isfile(name))

    def scan(self, advance: Callable[[int], object], line: int = 0) -> Iterator[Record | Finding]:
        """The findings on the workloads, then the sound records and the findings between them.

        With `line`, it reads only that line of the records.
        """
        name = self.folder
        try:
            if not os.path.isdir(name):
                cause = "this is a file" if os.path.exists(name) else "there is no such folder"
                hint = f"A database is the folder that holds {WORKLOADS} and {RECORDS}."
                raise ConfigError([Finding("unreadable-file", "error", cause, hint)])
            name = self.workload_file
            yield from self._told(name, sorted(self._workloads(advance), key=lambda f: f.line))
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
            line, finding, loses = item
            if loses and line != last_damaged:
                last_damaged, self.damaged_lines = line, self.damaged_lines + 1
            if finding.severity == "error" and not (loses or self._for_tvm):
                finding = replace(finding, severity="warning")
            elif finding.repaired:
                finding = replace(finding, repaired=False, hint=sentences(finding.hint, _MENDS))
            # A warning that may hold for thousands of sound records is given for the first.
            is_damage = self._for_tvm and finding.code.startswith("bad-")
            if finding.severity != "error" and not is_damage:
                if (remark := (name, finding.code, finding.message)) in self._said:
                    continue
                self._said.add(remark)
            yield replace(finding, file=name, line=line, column=finding.column or 1)

    def _workloads(self, advance: Callable[[int], object]) -> Iterator[Flaw]:
        blanks: list[Flaw] = []
        for item in lines.entries(self.workload_file, advance):
            if isinstance(item, Flaw) and item.finding.code == lines.BLANK:
                blanks.append(item)
                continue
            yield from map(self._unsure, blanks)
            blanks.clear()
            if isinstance(item, Flaw):
                self.workloads += [None] * item.loses
                yield _mendable(item)
                continue
            try:
                self.workloads.append(read_workload(item))
            except ConfigError as error:
                self.workloads.append(None)
                yield Flaw(item.line, error.findings[0], True)
        yield from map(_mendable, blanks)
        yield from self._releases()
        yield from self._repeats()

    def _repeats(self) -> Iterator[Flaw]:
        numbering = Numbering()
        firsts: dict[int, int] = {}
        for number, workload in enumerate(self.workloads):
            if workload is None:
                continue
            distinct = numbering.add(workload)
            self.originals[number] = firsts.setdefault(distinct, number)
            if self.originals[number] != number:
                line = numbering.distinct[distinct].line
                message = f"the workload repeats line {line}, so TVM would misnumber new ones"
                yield _mendable(Flaw(workload.line, Finding("repeated-workload", "error", message)))

    def _unsure(self, blank: Flaw) -> Flaw:
        """Records name their workload by its line, and nothing says if a blank one counts."""
        self.is_beyond_help = True
        self.workloads.append(None)
        hint = "Delete it if it was added. If a workload stood here, put [] in its place."
        return Flaw(blank.line, replace(blank.finding, hint=hint), True)

    def _releases(self) -> Iterator[Flaw]:
        known = [
            workload for workload in self.workloads if workload and workload.release is not None
        ]
        if not known:
            return
        self.release = Counter(workload.release for workload in known).most_common(1)[0][0]
        first = next(workload for workload in known if workload.release == self.release)
        self.version = first.version
        wanted = NEWEST if self._wanted is None else self._wanted
        if self.release != wanted:
            message = (
                f"TVM {self.version} wrote these workloads, and TVM 0.{wanted} cannot load them"
            )
            hint = (
                f"Load it with TVM 0.{self.release}. Its traces carry over: see `tvmreg db show`."
            )
            severity: Severity = "warning" if self._wanted is None else "error"
            yield Flaw(first.line, Finding("other-release", severity, message, hint))
        for number, workload in enumerate(self.workloads):
            if workload and workload.release not in (self.release, None):
                self.workloads[number] = None
                message = (
                    f"TVM {workload.version} wrote this workload, but {self.version} wrote line "
                    f"{first.line}; no release loads both"
                )
                yield Flaw(workload.line, Finding("other-release", "error", message), True)

    def _records(self, advance: Callable[[int], object], line: int) -> Iterator[Record | Flaw]:
        reader = Records(self.catalog, len(self.workloads), self.release, self.version)
        seen = False
        for item in lines.entries(self.record_file, advance):
            seen = True
            if line and item.line > line:
                break
            if item.line < line:
                continue
            if not isinstance(item, Entry):
                yield _mendable(item)
                continue
            record, findings, mended = reader.read(item)
            for finding in findings:
                yield Flaw(item.line, finding, record is None)
            for finding in mended:
                yield _mendable(Flaw(item.line, finding))
            if record and self.workloads[record.workload]:
                self.records += 1
                yield record
            elif record:
                self.orphans += 1
        if not seen:
            yield Flaw(
                1, Finding("unreadable-file", "warning", "the file is empty: it has no records")
            )


def _mendable(flaw: Flaw) -> Flaw:
    return flaw if flaw.loses else flaw._replace(finding=replace(flaw.finding, repaired=True))
