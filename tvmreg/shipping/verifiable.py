"""Whether the installed TVM is one with which a build can be verified."""

from collections.abc import Iterable, Sequence
from typing import Any

from tvmreg.base.findings import Finding
from tvmreg.bridge import compiling, parts
from tvmreg.model import relay_build
from tvmreg.model.build_config import BuildConfig
from tvmreg.shipping.tasks import Outcome, Sequel, Task


def obstacle(build: BuildConfig) -> Finding | None:
    """Verifying rewrites kernels as tirx has them, and calls them by the ABI of tvm_ffi."""
    if not parts.has_part("tirx") or not parts.rewrites_by_reflection():
        message = f"tvmreg cannot verify with TVM {compiling.version()}: that takes 0.27 or later"
        hint = "Compare the library's results with a reference of your own."
        return Finding("not-run", "warning", message, hint)
    if misfit := relay_build.across_the_divide(build.target):
        return Finding("not-run", "warning", misfit.message)
    return None


def where_possible(
    verify: Sequel, mod: Any, tasks: Sequence[Task], scratch: str
) -> Iterable[Outcome]:
    possible = []
    for task in tasks:
        if finding := obstacle(task.job.build):
            yield Outcome(task.job.build.source.name, task.path, "not-run", [finding])
        else:
            possible.append(task)
    if possible:
        yield from verify(mod, possible, scratch)
