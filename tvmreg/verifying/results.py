"""What verifying a library comes to."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tvmreg.base.findings import Finding
from tvmreg.running.jobs import NotRun

ResultStatus = Literal["right", "wrong", "failed", "not-run"]


MAGNIFIED = "The model magnifies rounding on these inputs. Give real ones, with --input."


class Result(NamedTuple):
    status: ResultStatus
    findings: Sequence[Finding]
    kernel: str | None = None


def not_run(message: str, hint: str = "") -> Result:
    return Result("not-run", [NotRun(message, hint).finding()])
