"""What the backends share whose GPU code is shipped as TVM generates it."""

from tvmreg import BackendDef, Plan, Target


def portable_backend(kind: str, code: str) -> BackendDef:
    needs = {"gpu": {"kind": kind, "code": code}}
    return BackendDef(kind, lambda target: gpu_plan(target, code=code), inspect=lambda _: needs)


def gpu_plan(target: Target, **facts: str) -> Plan:
    return Plan({"gpu": {"kind": target.kind.name, **facts}})
