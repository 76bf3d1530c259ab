"""A database's file of workloads: their numbers, their release and their repeats."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from tvmreg.base.findings import ConfigError, Finding, Severity
from tvmreg.base.releases import NEWEST
from tvmreg.tuning.db import lines
from tvmreg.tuning.db.lines import Flaw, JsonLine
from tvmreg.tuning.db.workloads import Numbering, Workload, read_workload

_START = re.compile(r'\[\s*"[0-9]+"\s*,')


class WorkloadFile:
    """`read` fills it. `records` names the other file, and `wanted` is the release to load it."""

    def __init__(self, name: str, records: str, wanted: int | None) -> None:
        self.name = name
        self._records = records
        self._wanted = wanted
        # None stands for a damaged one.
        self.numbered: list[Workload | None] = []
        # For each sound one, the first number that the same workload has.
        self.originals: dict[int, int] = {}
        self.version = ""
        self.release: int | None = None
        # Whether a damaged line leaves the numbers unsure.
        self.is_in_doubt = False

    def read(self, advance: Callable[[int], object]) -> Iterator[Flaw]:
        # Lines with no sign of a workload, each with the number that one would have there.
        doubtful: dict[int, Flaw] = {}
        for item in lines.entries(self.name, advance):
            if isinstance(item, JsonLine):
                try:
                    self.numbered.append(read_workload(item))
                except ConfigError as error:
                    self.numbered.append(None)
                    yield Flaw(item.line, item.refused(error)[0], loses=True)
            elif self._may_hide_a_workload(item):
                doubtful[len(self.numbered)] = item
                self.numbered.append(None)
            else:
                yield lines.mendable(item)
                self.numbered += [None] * _lost_workloads(item)
        yield from self._settled(doubtful)
        yield from self._releases()
        yield from self._repeats()

    def _may_hide_a_workload(self, flaw: Flaw) -> bool:
        """Whether the line has no sign of a workload, and yet one may have stood there."""
        last = self.numbered[-1] if self.numbered else None
        follows_one = last is not None and last.line == flaw.line
        if follows_one or _lost_workloads(flaw):
            return False
        return flaw.loses or flaw.finding.code == lines.BLANK

    def _settled(self, doubtful: dict[int, Flaw]) -> Iterator[Flaw]:
        """Records name their workload by its line, so an added line would misfile them."""
        while (last := len(self.numbered) - 1) in doubtful and not doubtful[last].loses:
            self.numbered.pop()
            yield lines.mendable(doubtful.pop(last))
        if not doubtful:
            return
        # It is sure if the lines come last, or if the records have a use for every number.
        is_sure = min(doubtful) > last - len(doubtful) or last in lines.first_numbers(self._records)
        self.is_in_doubt = not is_sure
        hint = ""
        if self.is_in_doubt:
            hint = "Delete it if it was added. If a workload stood here, put [] there."
        for flaw in doubtful.values():
            yield Flaw(flaw.line, replace(flaw.finding, hint=hint), loses=True)

    def _repeats(self) -> Iterator[Flaw]:
        numbering = Numbering()
        firsts: dict[int, int] = {}
        for number, workload in enumerate(self.numbered):
            if workload is None:
                continue
            distinct = numbering.add(workload)
            self.originals[number] = firsts.setdefault(distinct, number)
            if self.originals[number] != number:
                line = numbering.distinct[distinct].line
                message = f"the workload repeats line {line}, so TVM would misnumber new ones"
                yield lines.mendable(
                    Flaw(workload.line, Finding("repeated-workload", "error", message))
                )

    def _releases(self) -> Iterator[Flaw]:
        known = [
            workload for workload in self.numbered if workload and workload.release is not None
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
        for number, workload in enumerate(self.numbered):
            if workload and workload.release not in (self.release, None):
                self.numbered[number] = None
                message = (
                    f"TVM {workload.version} wrote this workload, but {self.version} wrote line "
                    f"{first.line}; no release loads both"
                )
                yield Flaw(workload.line, Finding("other-release", "error", message), loses=True)


def _lost_workloads(flaw: Flaw) -> int:
    if flaw.unread is not None:
        return len(_START.findall(flaw.unread))
    return 1 if flaw.loses else 0
