"""Whether Metal code runs on a GPU. Only its limits decide."""

from collections.abc import Iterator

from tvmreg import RunsOnDef, hookimpl
from tvmreg.builtin import comparing


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef("metal", comparing.gpu_limits)
