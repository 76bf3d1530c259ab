"""The kinds whose code tvmreg ships as TVM generates it, with no tool of their maker."""

from collections.abc import Iterator

from tvmreg import BackendDef, Plan, Target, hookimpl

_HEXAGON = "Link its objects with hexagon-link of Qualcomm's SDK, as TVM's link_shared does."


@hookimpl
def tvmreg_backends() -> Iterator[BackendDef]:
    yield BackendDef("hexagon", _hexagon)
    yield BackendDef("rocm", _rocm)
    for kind in ("opencl", "metal", "webgpu"):  # Their drivers take source.
        yield BackendDef(kind, lambda target: _gpu(target, code="source"))
    yield BackendDef("vulkan", lambda target: _gpu(target, code="spirv"))


def _gpu(target: Target, **facts: str) -> Plan:
    return Plan({"gpu": {"kind": target.kind.name, **facts}})


def _rocm(target: Target) -> Plan:
    if "mcpu" not in target.attrs:
        raise ValueError('mcpu is not set, so the GPU is unknown. Set it, as in "gfx90a".')
    return _gpu(target, arch=target.attrs["mcpu"], code="machine")


def _hexagon(target: Target) -> Plan:
    needs = {"architecture": "hexagon", "bits": 32, "cpu": target.attrs.get("mcpu")}
    return Plan(needs, triple=target.attrs.get("mtriple", ""), finish=_HEXAGON)
