"""The steps of giving a build to real TVM. A module is TVM's own, and opaque here."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from tvmreg.base import guard
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.wording import one_of, series, show
from tvmreg.bridge import modules, relay
from tvmreg.bridge.tvm_targets import make_target
from tvmreg.builds.module_checks import report_repeated_symbols
from tvmreg.codegen.relay import relay_builds
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.kind import Absent
from tvmreg.model.pools import MemoryPool
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime
from tvmreg.tvms.installed_targets import for_installed_tvm

Attributes = Mapping[str, object]


def real_value(value: Target | Runtime | Executor | MemoryPool) -> Any:
    """For `to_tvm`."""
    if isinstance(value, Target):
        return make_target(for_installed_tvm(value).export())
    if isinstance(value, MemoryPool):
        return relay_builds.real_pool(value)
    role = "runtime" if isinstance(value, Runtime) else "executor"
    return relay.component(role, value.name, thaw(value.attrs))


def applied(build: BuildConfig, mod: Any) -> Any:
    """For `BuildConfig.apply`."""
    mod = _after_passes(build.targets, mod)
    if is_relay := relay.holds_relay(mod):
        relay_builds.refuse_across_the_divide(build.target)
    report = Report()
    with report.gathering():
        _report_misfits(build.functions, mod, report)
        report.findings += build.signature_checker.check(mod, build)
    unset = build.signature_checker.attributes
    functions = {
        function: _for_tvm({name: value for name, value in values.items() if name not in unset})
        for function, values in build.functions.items()
    }
    # Relay needs a function called main. Its symbol becomes mod_name, or a second name.
    symbol = functions.get(relay.ENTRY, {}).pop(modules.SYMBOL, None) if is_relay else None
    attrs = {**_for_tvm(build.attrs), **relay_builds.recorded_parts(build)}
    mod = modules.with_attributes(mod, attrs, functions)
    if symbol and build.executor.name == relay_builds.VM:
        relay.offer_entry_as(str(symbol), mod)
    return mod


def refuse_for_relax(targets: Sequence[Target]) -> None:
    ordinary = [target.kind.name for target in targets if not target.kind.is_external_codegen]
    if len(ordinary) > 1:
        message = f"relax.build takes one target, but this build has {series(ordinary, 'and')}"
        hint = "Make one build for each, or give the CPU as host."
        raise refusal("several-targets", message, hint, ("target",))


def _after_passes(targets: Sequence[Target], mod: object) -> object:
    """The module after each kind's RelayToTIR pass."""
    modules.require_module(mod)
    for target in targets:
        # True stands for a pass that TVM has and runs itself.
        if callable(run := target.kind.attrs.get("RelayToTIR")):
            mod = _after_pass(target, run, mod)
    return mod


def _report_misfits(functions: Mapping[str, Attributes], mod: object, report: Report) -> None:
    """Functions that the module lacks, and symbols that it would then have twice."""
    _, present = modules.attributes(mod)
    for name in functions:
        if name not in present:
            hint = one_of(name, sorted(present), "It")
            message = f"the module has no function {show(name)}"
            report.error("unknown-function", ("functions", name), message, hint)
    after = {name: {**attrs, **functions.get(name, {})} for name, attrs in present.items()}
    report_repeated_symbols(after, report)


def _after_pass(target: Target, run: Callable[..., object], mod: object) -> object:
    """The pass finds its target in `tvm.target.Target.current()`, if TVM can hold it."""
    if isinstance(run, Absent):
        run()
    try:
        scope = target.to_tvm()
    except ConfigError:
        scope = nullcontext()
    plugin, what = target.kind.plugin, f"the RelayToTIR pass of {target.kind.name}"
    with scope:
        result = guard.call(plugin, what, run, modules.copy(mod))
    if not modules.is_module(result):
        raise guard.fault(plugin, f"{what} must return an IRModule, but returned {show(result)}")
    return result


def _for_tvm(attrs: Attributes) -> dict[str, object]:
    def real(value: object) -> object:
        if isinstance(value, tuple):
            return [real(item) for item in value]
        return value.to_tvm() if isinstance(value, Target) else thaw(value)

    return {name: real(value) for name, value in attrs.items()}
