"""Finding this machine's hardware, and the options that ask for it."""

from collections.abc import Iterator
from typing import Any

from tvmreg.base.data import Config
from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import show
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.defs.hardware import DetectorDef
from tvmreg.catalog.hookspecs import hookimpl
from tvmreg.llvm import tables


def _machine() -> Any:
    from tvmreg.builtin import machine

    return machine


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("llvm", lambda: _machine().cpus(), doc="The CPU, through archspec.")
    yield DetectorDef("cuda", lambda: _machine().nvidia_gpus(), doc="Through nvidia-smi.")
    yield DetectorDef("rocm", lambda: _machine().amd_gpus(), doc="Through rocminfo.")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("native-cpu", _native_cpu, kinds=["llvm"], options=["mcpu"])
    yield CheckDef("from-device", _from_device, options=["from_device"])


def _device(context: CheckContext, number: int, path: str) -> Config | None:
    kind = context.target.kind.name
    try:
        devices = context.devices()
    except ConfigError as error:
        context.error(error.findings[0].message, path=path, hint="Write the options out instead.")
        return None
    if devices is None:
        hint = "Write the device's options out, or pass a tvm.target.Target made with it."
        context.warning(
            f"no plugin can read a {kind} device, so the defaults stand", path=path, hint=hint
        )
    elif number >= len(devices):
        context.error(f"this machine has {len(devices)} {kind} devices, counted from 0", path=path)
    else:
        return devices[number]
    return None


def _native_cpu(context: CheckContext) -> None:
    """To TVM, native is an unknown CPU. tvmreg puts in this machine's CPU and triple."""
    if context.get("mcpu").lower() != "native" or not (cpu := _device(context, 0, "mcpu")):
        return
    triple = context.get("mtriple") or cpu["mtriple"]
    given, own = tables.architecture(triple), tables.architecture(cpu["mtriple"])
    if given and own and given.family != own.family:
        message = f"native is this machine's CPU, but {show(triple)} is not for {own.family}"
        context.error(message, path="mcpu", hint="Name the CPU that you build for.")
        return
    mattr = [*cpu.get("mattr", ()), *context.get("mattr", ())] or None
    changes = {"mcpu": cpu.get("mcpu"), "mtriple": triple, "mattr": mattr}
    message = f"read as this machine's {show(cpu.get('mcpu', 'generic'))} on {show(triple)}"
    context.repair(changes, message, note=True)


def _from_device(context: CheckContext) -> None:
    """from_device takes the options that you left unset from a device of this machine."""
    number = context.get("from_device")
    if number >= 0 and (device := _device(context, number, "from_device")) is not None:
        changes = {k: v for k, v in device.items() if context.origin(k) in (None, "default")}
        context.repair({"from_device": None, **changes}, f"read {show(changes)}", note=True)
