"""The kinds whose code tvmreg ships as TVM generates it, with no tool of their maker."""

import os
import shutil
from collections.abc import Iterator

from tvmreg import BackendDef, Plan, Target, hookimpl

_HEXAGON = "Link its objects with hexagon-link of Qualcomm's SDK, as TVM's link_shared does."


@hookimpl
def tvmreg_backends() -> Iterator[BackendDef]:
    yield BackendDef("hexagon", _hexagon)
    yield BackendDef("rocm", _rocm)
    yield _portable("vulkan", "spirv")
    for kind in ("opencl", "metal", "webgpu"):  # Their drivers take source.
        yield _portable(kind, "source")


def _portable(kind: str, code: str) -> BackendDef:
    needs = {"gpu": {"kind": kind, "code": code}}
    return BackendDef(kind, lambda target: _gpu(target, code=code), inspect=lambda _: needs)


def _gpu(target: Target, **facts: str) -> Plan:
    return Plan({"gpu": {"kind": target.kind.name, **facts}})


def _rocm(target: Target) -> Plan:
    if "mcpu" not in target.attrs:
        raise ValueError('mcpu is not set, so the GPU is unknown. Set it, as in "gfx90a".')
    # TVM links ROCm's device libraries into the kernels, and looks for them in these places.
    if not ("ROCM_PATH" in os.environ or shutil.which("hipcc") or os.path.isdir("/opt/rocm")):
        raise FileNotFoundError("ROCm is not installed. Set ROCM_PATH to its folder.")
    return _gpu(target, arch=target.attrs["mcpu"], code="machine")


def _hexagon(target: Target) -> Plan:
    """TVM 0.27 compiles a Hexagon's kernels for its host, and fails on a host of this kind."""
    host = target.host or target
    if not host.attrs.get("mtriple", "").startswith("hexagon"):
        raise ValueError(
            'TVM would not compile for a Hexagon. Set mtriple to "hexagon", in a host too.'
        )
    flags = target.attrs.get("llvm-options", ())
    if any("@" in flag for flag in flags):
        raise ValueError(
            "llvm-options with a value cannot be passed on. Move them to cl-opt of an llvm host."
        )
    options = {
        key: target.attrs[key] for key in ("mtriple", "mcpu", "mattr") if key in target.attrs
    }
    needs = {"architecture": "hexagon", "bits": 32, "cpu": target.attrs.get("mcpu")}
    stand_in = {"kind": "llvm", **options, "cl-opt": flags}
    return Plan(needs, triple=host.attrs["mtriple"], finish=_HEXAGON, stand_in=stand_in)
