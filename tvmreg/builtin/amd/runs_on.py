"""Whether ROCm code runs on a GPU: its name and its modes must both fit."""

from collections.abc import Iterator

from tvmreg import RunsOnContext, RunsOnDef, Target, hookimpl
from tvmreg.builtin import comparing
from tvmreg.builtin.amd.kinds import TRIPLE
from tvmreg.builtin.amd.rules import MAX_THREADS, MODES, has_mode, local_memory
from tvmreg.llvm import flags_in

# "AMDGPU Generic Processors" in LLVM's AMDGPUUsage.
_GENERIC = {
    "gfx9-generic": "900 902 904 906 909 90c",
    "gfx9-4-generic": "942 950",
    "gfx10-1-generic": "1010 1011 1012 1013",
    "gfx10-3-generic": "1030 1031 1032 1033 1034 1035 1036",
    "gfx11-generic": "1100 1101 1102 1103 1150 1151 1152 1153",
    "gfx12-generic": "1200 1201",
}


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef("rocm", _compare)


def _modes(target: Target) -> dict[str, str]:
    """On or off, for each mode that the target states. A later flag overrides an earlier one."""
    flags = flags_in(target.attrs.get("mattr", ()))
    return {flag[1:]: "on" if flag[0] == "+" else "off" for flag in flags if flag[1:] in MODES}


def _compare(context: RunsOnContext) -> float | None:
    if comparing.needs_a_manifest(context) or context.target is None:
        return None
    own, has = context.target.attrs.get("mcpu"), context.device.attrs.get("mcpu")
    gpu = context.device.llvm.cpu(TRIPLE, has or "")
    if not own or not has or not gpu:
        side = "device's" if own else "code's"
        context.unknown(f"the {side} GPU architecture is not known", hint="Set its mcpu.")
        return None
    if own != has and has.removeprefix("gfx") not in _GENERIC.get(own, "").split():
        context.no(f"the code is for {own}, and the GPU is {has}")
        return None
    modes = {mode: state for mode, state in _modes(context.target).items() if has_mode(gpu, mode)}
    for mode, state in modes.items():
        theirs = _modes(context.device).get(mode)
        if theirs is None:
            context.note(f"it needs {mode} {state}, and the device does not state that mode")
        elif theirs != state:
            context.no(f"it needs {mode} {state}, and the GPU has it {theirs}")
    comparing.threads(context, MAX_THREADS)
    shared = comparing.SHARED_MEMORY
    comparing.limits(context, [shared], {shared: local_memory(gpu.features)})
    return len(modes) + (10 if own == has else 0)
