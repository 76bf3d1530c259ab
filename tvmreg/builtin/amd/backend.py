"""AMD's kernels are shipped as machine code, which TVM links with ROCm's libraries."""

import os
import shutil
from collections.abc import Iterator

from tvmreg import BackendDef, Plan, Target, hookimpl
from tvmreg.builtin.gpu_code import gpu_plan


@hookimpl
def tvmreg_backends() -> Iterator[BackendDef]:
    yield BackendDef("rocm", _plan)


def _plan(target: Target) -> Plan:
    if "mcpu" not in target.attrs:
        raise ValueError('mcpu is not set, so the GPU is unknown. Set it, as in "gfx90a".')
    # TVM links ROCm's device libraries into the kernels, and looks for them in these places.
    if not ("ROCM_PATH" in os.environ or shutil.which("hipcc") or os.path.isdir("/opt/rocm")):
        raise FileNotFoundError("ROCm is not installed. Set ROCM_PATH to its folder.")
    return gpu_plan(target, arch=target.attrs["mcpu"], code="machine")
