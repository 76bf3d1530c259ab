"""Rules on the CPU that is a target's host."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, ConfigError, DeviceType, Target, hookimpl
from tvmreg.builtin.lowering import as_built
from tvmreg.wording import series

# These count as CPUs, but TVM has no code generator for them.
_NO_CODEGEN = ("composite", "test")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("host-not-cpu", _host_not_cpu, options=["host"])
    yield CheckDef("host-differs", _host_differs, kinds=["llvm", "c"], options=["host"])


def _may_be_built_as_a_cpu(host: Target) -> bool:
    """For a plugin's kind. If its lowering fails, that is told when it is lowered."""
    try:
        return not host.kind.is_stock and as_built(host, "llvm", "c", "hexagon") is not None
    except ConfigError:
        return True


def _has_no_codegen(target: Target) -> bool:
    return any(map(target.kind.is_like, _NO_CODEGEN))


def _first_kind(target: Target) -> str:
    """Its kind, or the one that this starts from."""
    return (target.kind.name, *target.kind.ancestors)[-1]


def _host_not_cpu(context: CheckContext) -> None:
    """The host runs the code that launches kernels, so it must be a CPU or a Hexagon."""
    host, hint = context.get("host"), 'Use the kind "llvm" or "c".'
    if _may_be_built_as_a_cpu(host):
        return
    if host.device_type not in (DeviceType.CPU, DeviceType.HEXAGON):
        context.error(f"{host.kind.name} is no CPU, and cannot be a host", path="host", hint=hint)
    elif _has_no_codegen(host) and not _has_no_codegen(context.target):
        message = f"TVM generates no code for {host.kind.name}, so it cannot be a host"
        context.error(message, path="host", hint=hint)


def _code_of(target: Target) -> dict[str, object]:
    """What decides the machine code, in a form that does not depend on spelling."""
    attrs, cpu = target.attrs, target.cpu
    triple = target.llvm.triple(attrs.get("mtriple", ""))
    arch = triple.architecture
    base = arch and arch.base.replace("arm64", "aarch64").replace("amd64", "x86_64")
    return {
        "kind": _first_kind(target),
        "mtriple": (base, arch and arch.version, triple.system, triple.environment),
        "mcpu": attrs.get("mcpu") or "generic",
        "mattr": cpu.features ^ cpu.own_features if cpu and arch else set(attrs.get("mattr", ())),
        **{name: attrs.get(name) for name in ("march", "mabi", "mfloat-abi")},
    }


def _host_differs(context: CheckContext) -> None:
    """TVM builds a CPU target's code for its host. Make the two agree, or remove the host."""
    host = context.get("host")
    are_cpus = host.device_type == context.target.device_type == DeviceType.CPU
    if not are_cpus or (_first_kind(host) not in ("llvm", "c") and _may_be_built_as_a_cpu(host)):
        return
    for option in ("mtriple", "mcpu", "mattr"):
        context.get(option)  # If one was refused, a difference is no news.
    ours, theirs = _code_of(context.target), _code_of(host)
    if differing := [name for name in ours if ours[name] != theirs[name]]:
        what = "kind" if "kind" in differing else series(differing, "and")
        message = f"the host has another {what}, and TVM builds the code for the host"
        context.warning(message, path="host", hint='Change the host too, or set "host" to null.')
