"""Kinds that stand for no particular hardware, those that TVM has dropped, and rules for all."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, ConfigError, DeviceType, Target, TargetKindDef, hookimpl
from tvmreg.builtin.options import Options, stock_kind
from tvmreg.wording import show, typo_of

# The names that TVM's operators look for in libs, and real libraries that are spelt much like them.
_LIBRARIES = ["cblas", "cublas", "cudnn", "dnnl", "miopen", "mkl", "nnpack", "rocblas", "thrust"]
_LIBRARIES += ["blas", "cublaslt", "hipblas", "mkldnn", "rocthrust", "xnnpack"]

_AOCL = 32  # TVM's own number, outside DLPack's.


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    cpu = DeviceType.CPU
    yield stock_kind("ext_dev", DeviceType.EXT_DEV, [], "A device with a runtime of its own.")
    yield stock_kind("composite", cpu, [], "Several targets as one.").def_option(
        "devices", list[Target], doc="The targets that it is made of."
    )
    yield stock_kind("test", cpu, [], "For TVM's own tests.").set_target_canonicalizer(
        lambda config: {**config, "feature.is_test": True}
    )
    yield stock_kind("hybrid", cpu, [], "Hybrid Script source.", until="0.21")
    stack_vm = stock_kind("stackvm", cpu, [], "Bytecode for a host without LLVM.", until="0.19")
    yield stack_vm.set_default_keys(["cpu"], since="0.13")
    yield stock_kind(
        "sdaccel", DeviceType.OPENCL, ["sdaccel", "hls"], "Xilinx FPGAs.", until="0.19"
    )
    yield stock_kind("aocl", _AOCL, ["aocl", "hls"], "Intel FPGAs.", until="0.19")
    yield stock_kind("aocl_sw_emu", _AOCL, ["aocl", "hls"], "Emulated Intel FPGAs.", until="0.19")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("from-device", _from_device, options=["from_device"])
    yield CheckDef("library-spelling", _library_spelling, options=["libs"])


def _library_spelling(context: CheckContext) -> None:
    """TVM ignores a name in libs that it does not know, and does without the library."""
    for index, name in enumerate(context.get("libs", ())):
        if name not in _LIBRARIES and (meant := typo_of(name, _LIBRARIES)):
            hint = f"Did you mean {show(meant)}?"
            context.warning(f"TVM knows no library {show(name)}", path=("libs", index), hint=hint)


def local_device(context: CheckContext, number: int, path: str) -> Options | None:
    """The options of a device of this machine. If there is none, the context is told why."""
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


def _from_device(context: CheckContext) -> None:
    """from_device takes the options that you left unset from a device of this machine."""
    number = context.get("from_device")
    if number >= 0 and (device := local_device(context, number, "from_device")) is not None:
        changes = {k: v for k, v in device.items() if context.origin(k) in (None, "default")}
        context.repair({"from_device": None, **changes}, f"read {show(changes)}", note=True)
