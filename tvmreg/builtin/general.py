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
    """The options and facts of a device of this machine. If there is none, the context is told."""
    kind = context.target.kind
    # These kinds have defaults that suit any device, so a machine without one can still build.
    has_defaults = any(map(kind.is_like, ("vulkan", "opencl")))
    say = context.warning if has_defaults else context.error
    outcome = ", so the defaults stand" if has_defaults else ""
    try:
        devices = context.devices(facts=True)
    except ConfigError as error:
        say(error.findings[0].message + outcome, path=path, hint="Write the options out instead.")
        return None
    if devices is None:
        hint = "Write the device's options out, or pass a tvm.target.Target made with it."
        context.warning(
            f"no plugin can read a {kind.name} device, so the defaults stand", path=path, hint=hint
        )
    elif has_defaults and not devices:
        context.warning(f"this machine has no {kind.name} device{outcome}", path=path)
    elif number >= len(devices):
        message = f"this machine has {len(devices)} {kind.name} devices, counted from 0"
        context.error(message, path=path)
    else:
        return devices[number]
    return None


def _from_device(context: CheckContext) -> None:
    """from_device takes the options that you left unset from a device of this machine."""
    number = context.get("from_device")
    if number < 0 or (device := local_device(context, number, "from_device")) is None:
        return
    changes = {}
    for name, value in device.items():
        if not name.startswith("fact.") and context.origin(name) in (None, "default"):
            changes[name] = value
    doubt = device.get("fact.doubt", "")
    message = f"read {show(changes)}" + (", perhaps from the wrong device" if doubt else "")
    context.repair({"from_device": None, **changes}, message, hint=doubt, note=not doubt)
