"""One file to build, and what came of it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tvmreg.artifacts.manifest import Manifest
from tvmreg.base.data import FrozenMap
from tvmreg.base.findings import Finding, Report
from tvmreg.compiling import destination, freshness, remarks
from tvmreg.compiling.planning import Job

Status = Literal[
    "built", "unchanged", "failed", "right", "wrong", "not-run", "timed", "tuned", "running"
]


class Outcome(NamedTuple):
    """`path` is None if the build failed before its file had a name. `log` is all that TVM said.

    After verifying, `kernel` is the one at fault, and `ran_on` the machine or the emulator.
    `figures` are those of timing. One that is `running` is news, and another outcome follows.
    """

    name: str
    path: str | None
    status: Status
    findings: Sequence[Finding]
    log: str = ""
    kernel: str | None = None
    ran_on: str | None = None
    sizes: Mapping[str, int] | None = None
    figures: Mapping[str, Any] = FrozenMap({})


class Task(NamedTuple):
    """`previous` is the manifest of the file at `path`. With `force`, that is not looked at."""

    job: Job
    path: str
    previous: Manifest | None
    force: bool

    @property
    def name(self) -> str:
        return self.job.build.source.name

    def output_in(self, scratch: str) -> str:
        """It has its final name, which some linkers write into the library."""
        folder = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        return os.path.join(scratch, folder, os.path.basename(self.path))

    def is_done(self, inputs: str) -> bool:
        previous = self.previous
        if not previous or previous["inputs"] != inputs or not previous.get("checksum"):
            return False
        return freshness.digest_tells_all(self.job) and destination.is_intact(self.path, previous)

    def outcome(self, status: Status, findings: Sequence[Finding], log: str = "") -> Outcome:
        job, report = self.job, Report(self.job.build.source.ignore)
        report.findings += [*job.build.findings, *job.findings, *findings]
        if job.finish and status != "failed":
            report.add("note", "not-linked", (), "this is an archive, not a library", job.finish)
        return Outcome(self.name, self.path, status, report.findings, log)

    def unchanged(self) -> Outcome:
        report = Report(self.job.build.source.ignore)
        if self.previous:
            if coverage := self.previous.get("tuning"):
                remarks.report_coverage(coverage, self.previous.get("untuned", []), report)
            remarks.report_slowness(self.job, self.previous, report)
            remarks.report_needs(self.job, self.previous, self.path, report)
        sizes = self.previous.get("sizes") if self.previous else None
        return self.outcome("unchanged", report.findings)._replace(sizes=sizes)
