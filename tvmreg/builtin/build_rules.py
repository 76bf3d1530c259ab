"""Rules on whole builds. TVM applies most of them itself, but only late in a build."""

import re
from collections.abc import Iterator

from tvmreg import BuildContext, CheckDef, DeviceType, Target, hookimpl
from tvmreg.builtin.lowering import as_built
from tvmreg.builtin.runtimes import OWN_AOT
from tvmreg.wording import series, show

POOLS = ("workspace_memory_pools", "constant_memory_pools")
_PLANNER = "tir.usmp.enable"
_CPU_PIPELINE_SINCE = 27
C_NAME = "[A-Za-z_][A-Za-z0-9_]*"


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    for name, check in {
        "runtime-executor": _runtime_executor,
        "runtime-host": _runtime_host,
        "target-list": _target_list,
        "no-default-device": _no_default_device,
        "pools-unused": _pools_unused,
        "pools-incomplete": _pools_incomplete,
        "pool-name": _pool_name,
        "symbol-name": _symbol_name,
        "short-lib-prefix": _short_lib_prefix,
        "calling-conv": _calling_conv,
        "misfit-pipeline": _misfit_pipeline,
    }.items():
        yield CheckDef(name, check, scope="build")


def has_own_aot(context: BuildContext) -> bool:
    return context.build.executor.name == "aot" and context.tvm >= OWN_AOT


def _runtime_executor(context: BuildContext) -> None:
    """vm needs cpp. aot needs crt from TVM 0.27, and before that for its C interface."""
    runtime, executor = context.build.runtime, context.build.executor
    if (runtime.name, executor.name) == ("crt", "vm"):
        others = '"aot"' if context.tvm >= OWN_AOT else '"aot" or "graph"'
        hint = f'Use the executor {others}, or the runtime "cpp".'
        context.error("the crt runtime has no virtual machine", path="executor", hint=hint)
    if has_own_aot(context) and runtime.name == "cpp":
        hint = 'Remove the key runtime, or use the executor "vm".'
        context.error("aot runs on crt, and not on cpp", path="runtime", hint=hint)
    if executor.name != "aot" or has_own_aot(context):
        return
    unpacked = executor.attrs.get("unpacked-api", False)
    c_interface = executor.attrs.get("interface-api", "packed") != "packed"
    if runtime.name == "cpp":
        for option, wrong in (("unpacked-api", unpacked), ("interface-api", c_interface)):
            if wrong:
                message = "with the cpp runtime, aot has only the packed interface"
                hint = f'Use the runtime "crt", or remove {option}.'
                context.error(message, path=f"executor.{option}", hint=hint)
    elif runtime.name == "crt" and c_interface and not unpacked:
        hint = "Set unpacked-api to true."
        context.error(
            "the C interface needs unpacked-api", path="executor.interface-api", hint=hint
        )


def _runtime_host(context: BuildContext) -> None:
    """Up to 0.19, aot with cpp needs an llvm or c host, and crt with llvm needs system-lib."""
    if context.tvm >= OWN_AOT:
        return
    build = context.build
    host = build.host.kind
    is_cpu = host.is_like("llvm") or host.is_like("c")
    if (build.runtime.name, build.executor.name) == ("cpp", "aot") and not is_cpu:
        message = f"with the cpp runtime, aot cannot have the host {host.name}"
        context.error(message, path="executor", hint='Set host to an "llvm" or "c" target.')
    is_library = build.runtime.attrs.get("system-lib")
    if build.runtime.name == "crt" and host.is_like("llvm") and not is_library:
        hint = 'Set system-lib to true, or build for the kind "c".'
        context.error("with an llvm host, crt needs system-lib", path="runtime", hint=hint)


def _target_list(context: BuildContext) -> None:
    """A kind is listed once. On each device, only external codegens follow one ordinary target."""
    kinds = set()
    first_on: dict[int, Target] = {}
    for index, target in enumerate(context.build.targets):
        name, path = target.kind.name, ("target", index)
        first = first_on.setdefault(target.device_type, target)
        if name in kinds:
            context.error(f"the kind {name} is listed twice", path=path, hint="Make two builds.")
        elif first is not target and first.kind.is_external_codegen:
            message = f"{name} follows the external codegen {first.kind.name} on the same device"
            context.error(message, path=path, hint="List that device's ordinary target first.")
        elif first is not target and not target.kind.is_external_codegen:
            message = f"{name} and {first.kind.name} are both ordinary targets for the same device"
            context.error(message, path=path, hint="Keep one, or make two builds.")
        kinds.add(name)


def _no_default_device(context: BuildContext) -> None:
    """Among several devices Relay falls back to the CPU, so list one. A host does not count."""
    devices = {target.device_type for target in context.build.targets}
    relay = context.tvm <= "0.19"
    if relay and len(devices) > 1 and DeviceType.CPU not in devices:
        hint = "List a CPU target. If you set relay.fallback_device_type, ignore this rule."
        context.error("of these devices none is the CPU, Relay's default", path="target", hint=hint)


def _pools_unused(context: BuildContext) -> None:
    """Pools take the aot executor, the crt runtime and its planner. Use those, or no pools."""
    build = context.build
    executor = build.executor.name
    if "0.19" < context.tvm < OWN_AOT:  # The pools draw ignored-attribute there.
        return
    plans = build.pass_context.get("config", {}).get(_PLANNER, build.runtime.name == "crt")
    if executor in ("graph", "vm"):
        message, hint = f"the {executor} executor ignores pools", 'Use "aot".'
    elif has_own_aot(context):
        return
    elif executor == "aot" and build.runtime.name == "cpp":
        message = "with the cpp runtime, aot ignores pools"
        if plans:
            message = "with the cpp runtime, TVM's AotModule cannot run a model that has pools"
        hint = 'Use the runtime "crt".'
    elif executor == "aot" and build.runtime.name == "crt" and not plans:
        message, hint = f"with {_PLANNER} off, aot ignores pools", "Remove that pass option."
    else:
        return
    for name in POOLS:
        if getattr(build, name):
            context.warning(message, path=name, hint=hint)


def _pools_incomplete(context: BuildContext) -> None:
    """Once there are pools of a sort, each target that allocates needs one that lists it."""
    build = context.build
    if build.executor.name != "aot" or has_own_aot(context):
        return
    for name in POOLS:
        served = {target.kind.name for pool in getattr(build, name) for target in pool.targets}
        kinds = (target.kind for target in build.targets if not target.kind.is_external_codegen)
        if served and (left := [kind.name for kind in kinds if kind.name not in served]):
            message = (
                f"none of these pools lists {series(left)}, whose kernels then cannot allocate"
            )
            context.warning(message, path=name, hint="Add it to a pool's targets.")


def as_c_name(name: str) -> str:
    return re.sub("[^A-Za-z0-9_]|^(?=[0-9])", "_", name)


def _pool_name(context: BuildContext) -> None:
    """The aot executor names C variables after the pools. Use letters, digits and underscores."""
    build = context.build
    if build.executor.name != "aot":
        return
    say = context.error if build.host.kind.is_like("c") or has_own_aot(context) else context.warning
    for sort in POOLS:
        for index, pool in enumerate(getattr(build, sort)):
            if not re.fullmatch(C_NAME, pool.pool_name):
                message = f"{show(pool.pool_name)} is no name in C"
                hint = f"Write {show(as_c_name(pool.pool_name))}."
                say(message, path=(sort, index, "pool_name"), hint=hint)


def _symbol_name(context: BuildContext) -> None:
    """TVM turns the dots of a global_symbol into underscores, and C takes only its own names."""
    build = context.build
    if has_own_aot(context):
        return
    is_c = build.host.kind.is_like("c") and build.executor.attrs.get("exec-mode") != "bytecode"
    for function, attrs in build.functions.items():
        symbol = attrs.get("global_symbol", "main")
        if is_c and not re.fullmatch(C_NAME, symbol):
            message, clean = f"{show(symbol)} is no name in C", as_c_name(symbol)
        elif "." in symbol:
            message = f"TVM renames it, so {show(symbol)} cannot be found in the library"
            clean = symbol.replace(".", "_")
        else:
            continue
        path = ("functions", function, "global_symbol")
        context.warning(message, path=path, hint=f"Write {show(clean)}.")


def _short_lib_prefix(context: BuildContext) -> None:
    """In TVM 0.27, relax.build fails on a system library whose prefix has under 8 bytes."""
    build = context.build
    prefix = build.attrs.get("system_lib_prefix")
    is_library = build.runtime.attrs.get("system-lib")
    if (
        (context.tvm, build.runtime.name) == ("0.27", "cpp")
        and is_library
        and prefix is not None
        and len(prefix.encode()) < 8
    ):
        message = "relax.build fails with a TypeError on a prefix this short"
        context.warning(message, path="attrs.system_lib_prefix", hint="Use 8 characters or more.")


def _calling_conv(context: BuildContext) -> None:
    """A calling_conv other than default says that the function is lowered already."""
    for name, attrs in context.build.functions.items():
        if attrs.get("calling_conv"):
            message = "on a kernel that is not lowered yet, this ends in an internal error of TVM"
            context.note(message, path=("functions", name, "calling_conv"))


def _misfit_pipeline(context: BuildContext) -> None:
    """The pipeline cpu is for llvm targets, and for TVM 0.27 and later. Remove the key."""
    target = context.build.target
    if context.build.pipeline != "cpu":
        return
    hint = "Remove the key, and the build gets its target's own pipeline."
    if target.release < _CPU_PIPELINE_SINCE:
        message = f"cpu needs TVM 0.{_CPU_PIPELINE_SINCE} or later, not 0.{target.release}"
        context.error(message, path="pipeline", hint=hint)
    elif as_built(target, "llvm") is None:
        message = f"cpu is for llvm targets, and {target.kind.name} is none"
        context.error(message, path="pipeline", hint=hint)
