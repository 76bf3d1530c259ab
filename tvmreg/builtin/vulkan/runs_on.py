"""Whether Vulkan code runs on a device. TVM uses each capability that the target states."""

from collections.abc import Iterator

from tvmreg import RunsOnContext, RunsOnDef, hookimpl
from tvmreg.builtin import comparing
from tvmreg.wording import series

# Where each version keeps its major and its minor number.
_PACKED = {"vulkan_api_version": (22, 12), "max_spirv_version": (16, 8)}
_OPERATIONS = "supported_subgroup_operations"


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef("vulkan", _compare)


def _compare(context: RunsOnContext) -> float | None:
    if comparing.needs_a_manifest(context) or context.target is None:
        return None
    own, has = context.target.attrs, context.device.attrs
    used = [option for option in own if option.startswith("supports_") and own[option]]
    missing = [option for option in used if not has.get(option)]
    missing += [flag for flag in own.get("mattr", ()) if not _has_flag(context, flag)]
    if lacking := own.get(_OPERATIONS, 0) & ~has.get(_OPERATIONS, 0):
        missing.append(f"the subgroup operations {lacking:#x}")
    if missing:
        context.no(f"it is built for {series(missing, 'and')}, which the device lacks")
    for option, shifts in _PACKED.items():
        needed, theirs = (_version(side.get(option), *shifts) for side in (own, has))
        comparing.versions(context, option, needed, theirs)
    comparing.threads(context)
    others = (option for option in own if option not in (*comparing.THREAD_LIMITS, *_PACKED))
    comparing.limits(context, (option for option in others if option.startswith("max_")))
    comparing.warp_size(context)
    is_emulated = has.get("device_type") == "cpu"
    return comparing.as_last_resort(len(used)) if is_emulated else len(used)


def _has_flag(context: RunsOnContext, flag: str) -> bool:
    has = context.device.attrs
    is_dot_product = flag == "+dotprod" and has.get("supports_integer_dot_product")
    return bool(flag.startswith("-") or flag in has.get("mattr", ()) or is_dot_product)


def _version(packed: int | None, major: int, minor: int) -> str | None:
    """A patch number changes nothing that code can use."""
    return f"{packed >> major}.{packed % (1 << major) >> minor}" if packed else None
