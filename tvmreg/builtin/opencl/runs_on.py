"""Whether OpenCL code runs on a device: its limits, and its extensions for floats."""

from collections.abc import Iterator

from tvmreg import RunsOnContext, RunsOnDef, hookimpl
from tvmreg.builtin import comparing

_OPENCL_EXTENSIONS = {"float16": "cl_khr_fp16", "float64": "cl_khr_fp64"}


_IMAGES = ("texture_spatial_limit", "texture_depth_limit")


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef("opencl", _compare)


def _compare(context: RunsOnContext) -> float | None:
    extensions = context.facts.get("extensions")
    for dtype, extension in _OPENCL_EXTENSIONS.items():
        if dtype in (context.needs.gpu.dtypes or ()) and extensions is None:
            context.note(f"its {dtype} needs {extension}, and the device states no extensions")
        elif dtype in (context.needs.gpu.dtypes or ()) and extension not in (extensions or ()):
            hint = "Cast the model to float32."
            context.no(f"its {dtype} needs {extension}, which the device lacks", hint=hint)
    if context.target and "texture" in context.target.keys:  # Only then TVM makes images.
        comparing.limits(context, _IMAGES)
    comparing.warp_size(context)
    use = comparing.gpu_limits(context) or 0
    return comparing.as_last_resort(use) if context.facts.get("is_cpu") else use
