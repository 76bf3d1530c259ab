"""Rules on a target and its host together."""

from collections.abc import Iterator
from typing import Any

from tvmreg.base.wording import series, show
from tvmreg.builtin import nvidia
from tvmreg.builtin.llvm import view
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.defs.kinds import DeviceType
from tvmreg.catalog.hookspecs import hookimpl
from tvmreg.llvm import tables, triples
from tvmreg.model.target import Target


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("host-not-cpu", _host_not_cpu, options=["host"])
    yield CheckDef("host-differs", _host_differs, kinds=["llvm", "c"], options=["host"])
    yield CheckDef("board-without-host", _board_without_host, kinds=["cuda"])
    yield CheckDef(
        "foreign-host", _foreign_host, kinds=["cuda", "metal", "webgpu"], options=["host"]
    )


def _host_not_cpu(context: CheckContext) -> None:
    """The host runs the code that launches kernels, so it must be a CPU or a Hexagon."""
    host = context.get("host")
    # A plugin's kind may well lower to a CPU.
    if not host.lowering and host.device_type not in (DeviceType.CPU, DeviceType.HEXAGON):
        hint = 'Use the kind "llvm" or "c".'
        context.error(f"{host.kind.name} is no CPU, and cannot be a host", path="host", hint=hint)


def _code_of(target: Target) -> dict[str, Any]:
    """What decides the machine code, in a form that does not depend on spelling."""
    attrs = target.attrs
    text = attrs.get("mtriple", "")
    arch, cpu = tables.architecture(text), attrs.get("mcpu")
    base = arch and arch.base.replace("arm64", "aarch64").replace("amd64", "x86_64")
    own = arch and tables.features(arch, cpu)
    features = view.features_of(target)
    return {
        "kind": target.kind.name,
        "mtriple": (base, arch and arch.version, *triples.parse(text)[:2]),
        "mcpu": cpu or "generic",
        "mattr": features ^ own if features and own else set(attrs.get("mattr", ())),
        **{name: attrs.get(name) for name in ("march", "mabi", "mfloat-abi")},
    }


def _host_differs(context: CheckContext) -> None:
    """TVM builds a CPU target's code for its host. Make the two agree, or remove the host."""
    host = context.get("host")
    if host.lowering or not host.device_type == context.target.device_type == DeviceType.CPU:
        return
    for option in ("mtriple", "mcpu", "mattr"):
        context.get(option)  # If one was refused, a difference is no news.
    ours, theirs = _code_of(context.target), _code_of(host)
    if differing := [name for name in ours if ours[name] != theirs[name]]:
        what = "kind" if "kind" in differing else series(differing, "and")
        message = f"the host has another {what}, and TVM builds the code for the host"
        context.warning(message, path="host", hint='Change the host too, or set "host" to null.')


def _is_jetson(context: CheckContext) -> bool:
    arch = nvidia.split(context.get("arch")) if context.target.kind.name == "cuda" else None
    return bool(arch and arch[0] in nvidia.JETSON)


def _board_without_host(context: CheckContext) -> None:
    """A Jetson has an Arm CPU. Without a host, the launching code is for the build machine."""
    is_board = context.origin("arch") == "tag" or context.target.tag.startswith("nvidia/")
    if is_board and _is_jetson(context) and not context.get("host"):
        hint = 'Add a host, as in {"kind": "llvm", "mtriple": "aarch64-linux-gnu"}.'
        message = "this board's tag has no host, so its CPU code is built for the build machine"
        context.warning(message, path="host", hint=hint)


def _foreign_host(context: CheckContext) -> None:
    """Metal runs on Apple's systems, WebGPU under WebAssembly, and a Jetson's GPU beside an Arm."""
    host, kind = context.get("host"), context.target.kind.name
    text = host.attrs.get("mtriple", "")
    if not (arch := tables.architecture(text)):
        return
    if kind == "metal" and triples.parse(text).system not in triples.APPLE:
        fitting = "arm64-apple-macos"
    elif kind == "webgpu" and arch.family != "wasm":
        fitting = "wasm32-unknown-unknown-wasm"
    elif _is_jetson(context) and arch.family not in ("aarch64", "arm"):
        fitting = "aarch64-linux-gnu"
    else:
        return
    message = f"no {show(text)} system has this {kind} device"
    context.warning(message, path="host.mtriple", hint=f"Use a triple like {show(fitting)}.")
