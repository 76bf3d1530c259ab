"""Whether code runs on a Hexagon: as on a CPU, and within its fast memory."""

from collections.abc import Iterator

from tvmreg import RunsOnContext, RunsOnDef, hookimpl
from tvmreg.builtin import comparing
from tvmreg.builtin.cpu.running import runs_on


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef("hexagon", _compare)


def _compare(context: RunsOnContext) -> float | None:
    if context.device.attrs.get("vtcm-capacity"):  # 0 stands for no limit.
        comparing.limits(context, ["vtcm-capacity"])
    return runs_on.compare(context)
