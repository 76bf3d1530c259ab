"""A Hexagon's kernels are shipped as an archive, for Qualcomm's linker."""

from collections.abc import Iterator

from tvmreg import BackendDef, Plan, Target, hookimpl

_FINISH = "Link its objects with hexagon-link of Qualcomm's SDK, as TVM's link_shared does."


@hookimpl
def tvmreg_backends() -> Iterator[BackendDef]:
    yield BackendDef("hexagon", _plan)


def _plan(target: Target) -> Plan:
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
    return Plan(needs, triple=host.attrs["mtriple"], finish=_FINISH, stand_in=stand_in)
