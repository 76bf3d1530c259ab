"""Comparisons that the families' rules on what runs where share."""

import re
from collections.abc import Iterable, Mapping

from tvmreg import RunsOnContext

THREAD_LIMITS = ("max_num_threads", "max_threads_per_block")
SHARED_MEMORY = "max_shared_memory_per_block"


def as_last_resort(use: float) -> float:
    """A number below zero that still grows with the use, which is zero or more."""
    return -1 / (1 + use)


def numbers_in(version: str) -> tuple[int, ...]:
    """14 and 14.0 give the same."""
    numbers = [int(digits) for digits in re.findall("[0-9]{1,9}", version)[:3]]
    return (*numbers, 0, 0, 0)[:3]


def versions(
    context: RunsOnContext, what: str, needed: str | None, has: str | None, hint: str = ""
) -> None:
    if needed and not has:
        message = f"it needs {what} {needed} or later, and the device does not state its own"
        context.note(message, hint=hint)
    elif needed and has and numbers_in(needed) > numbers_in(has):
        context.no(f"it needs {what} {needed} or later, and the device has {has}", hint=hint)


def limits(
    context: RunsOnContext, options: Iterable[str], real: Mapping[str, int | None] | None = None
) -> None:
    """The schedules may use all that the target allows. `real` overrides the device's options."""
    for option in options:
        allowed = context.target.attrs.get(option) if context.target else None
        has = (real or {}).get(option) or context.device.attrs.get(option)
        if allowed and has is None:
            context.unknown(f"it is built for {option} of {allowed}, and the device states none")
        elif allowed and has is not None and allowed > has:
            context.no(f"it is built for {option} of {allowed}, and the device has {has}")


def threads(context: RunsOnContext, real: int | None = None) -> None:
    """Of a device's two limits, the higher is what it can do."""
    most = real or max(context.device.attrs.get(option, 0) for option in THREAD_LIMITS)
    own = context.target.attrs if context.target else {}
    option = max(THREAD_LIMITS, key=lambda name: own.get(name, 0))
    limits(context, [option], {option: most})


def warp_size(context: RunsOnContext) -> None:
    """Kernels for a warp of one thread share nothing within it, and so run on any."""
    own = context.target.attrs.get("thread_warp_size", 1) if context.target else 1
    has = context.device.attrs.get("thread_warp_size", 1)
    if own > 1 and has == 1:
        context.unknown(f"it is built for warps of {own} threads, and the device states none")
    elif own > 1 and own != has:
        context.no(f"it is built for warps of {own} threads, and the device has {has}")


def needs_a_manifest(context: RunsOnContext) -> bool:
    if context.target is None:
        message = "the file has no manifest, so the limits that it was built for are not known"
        context.unknown(message, hint="Build it with `tvmreg build`.")
    return context.target is None


def gpu_limits(context: RunsOnContext) -> float | None:
    """The limits that all GPUs have. Gives the code's use of the device."""
    if needs_a_manifest(context) or context.target is None:
        return None
    threads(context)
    limits(context, [SHARED_MEMORY, "max_function_args"])
    buffers(context, context.device.attrs.get("max_function_args"), "the device")
    return float(context.target.attrs["max_num_threads"])


def buffers(context: RunsOnContext, most: int | None, holder: str) -> None:
    if most and (count := context.needs.gpu.buffers or 0) > most:
        message = f"a kernel binds {count} buffers, and {holder} allows {most}"
        context.no(message, hint="Split the operator that has so many inputs.")
