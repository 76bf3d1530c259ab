"""Rules that hold for every GPU."""

from collections.abc import Iterator, Mapping

from tvmreg.base.wording import series, show
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.hookspecs import hookimpl

KINDS = ("cuda", "nvptx", "rocm", "opencl", "metal", "vulkan", "webgpu")
THREADS = ("max_num_threads", "max_threads_per_block")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("gpu-keys", _gpu_keys, kinds=KINDS)
    yield CheckDef("tiny-size", _tiny_size, kinds=[*KINDS, "hexagon"])
    yield CheckDef("odd-warp-size", _odd_warp_size, kinds=["opencl", "metal", "vulkan"])


def refuse_excess(context: CheckContext, device: str, limits: Mapping[str, int | None]) -> None:
    for option, limit in limits.items():
        if limit and context.get(option, 0) > limit:
            context.error(f"{device} has at most {limit}, not {context.get(option)}", path=option)


def complete(context: CheckContext, device: str, limits: Mapping[str, int]) -> None:
    """Set the limits that the user and the tag left open."""
    open_ = (name for name in limits if context.origin(name) in (None, "default"))
    if changes := {name: limits[name] for name in open_ if context.get(name) != limits[name]}:
        context.repair(changes, f"set {series(changes, 'and')} for {device}", note=True)


def _gpu_keys(context: CheckContext) -> None:
    """Keys choose the schedules. A GPU needs the key gpu, and a CPU's keys belong to the host."""
    keys = context.target.keys
    if foreign := [key for key in keys if key.endswith("cpu")]:
        path = "device" if context.get("device") in foreign else "keys"
        message = f"{show(foreign[0])} selects CPU schedules, but this is a GPU"
        context.warning(message, path=path, hint="Move it to the host.")
    if "gpu" not in keys:
        hint = f"Given keys replace the kind's own. Add {show(context.target.kind.default_keys)}."
        context.warning('without "gpu", TVM takes its CPU pipeline', path="keys", hint=hint)


def _tiny_size(context: CheckContext) -> None:
    """Sizes count bytes, and this one looks like a number of KiB or MiB. Write its unit."""
    for option in ("max_shared_memory_per_block", "l2_cache_size_bytes", "vtcm-capacity"):
        if 0 < (size := context.get(option, 0)) < 1024:
            hint = f'It counts bytes. You may write a unit, as in "{size} KiB".'
            context.warning(f"{size} bytes is next to nothing", path=option, hint=hint)


def _odd_warp_size(context: CheckContext) -> None:
    """TVM's reductions halve a warp again and again, so its size should be a power of two."""
    if (size := context.get("thread_warp_size")) & (size - 1):
        context.warning(f"{size} is no power of two", path="thread_warp_size")
