"""Whether WebGPU code runs in a browser."""

from collections.abc import Iterator

from tvmreg import RunsOnContext, RunsOnDef, hookimpl
from tvmreg.builtin import comparing

# What TVM's runtime asks a browser for, in web/src/webgpu.ts. WebGPU's own default is 8.
_WEBGPU_BUFFERS = 10


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef("webgpu", _compare)


def _compare(context: RunsOnContext) -> float | None:
    has_subgroups = bool(context.target and context.target.attrs.get("supports_subgroups"))
    if has_subgroups and not context.device.attrs.get("supports_subgroups"):
        context.no("it is built for supports_subgroups, which the device lacks")
    comparing.buffers(context, _WEBGPU_BUFFERS, "TVM's runtime in a browser")
    if "float16" in (context.needs.gpu.dtypes or ()):
        context.note("its float16 needs the feature shader-f16, which the device does not state")
    return (comparing.gpu_limits(context) or 0) + 10_000 * has_subgroups
