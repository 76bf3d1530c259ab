"""Giving a build to real TVM."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from tvmreg.base import guard
from tvmreg.base.data import Config, thaw
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.releases import LAST_WITH_RELAY
from tvmreg.base.wording import one_of, series, show
from tvmreg.bridge import modules
from tvmreg.model.build_config import POOLS, BuildConfig
from tvmreg.model.target import Absent, Target


def tvm_kwargs(build: BuildConfig) -> dict[str, Any]:
    ordinary = [t.kind.name for t in build.targets if not t.kind.is_external_codegen]
    if len(ordinary) > 1:
        message = f"relax.build takes one target, but this build has {series(ordinary, 'and')}"
        hint = "Make one build for each, or give the CPU as host."
        raise refusal("several-targets", message, hint, ("target",))
    if build.target.release <= LAST_WITH_RELAY:
        raise refusal(
            "not-in-release",
            f"relax.build cannot take the runtime and executor of a build for TVM {build.tvm}",
            "Give the values of build.export() to that release's Relay constructors.",
            ("tvm",),
        )
    options = {**build.runtime.attrs, **build.executor.attrs}
    keywords = {to: options[name] for name, to in modules.BUILD_KEYWORDS.items() if name in options}
    return {"target": build.target.to_tvm(), **keywords}


def apply(build: BuildConfig, mod: Any) -> Any:
    modules.require_module(mod)
    for target in build.targets:
        # True stands for a pass that TVM has and runs itself.
        if callable(run := target.kind.attrs.get("RelayToTIR")):
            mod = _after_pass(target, run, mod)
    _, present = modules.attributes(mod)
    report = Report()
    with report.gathering():
        for name in build.functions:
            if name not in present:
                hint = one_of(name, sorted(present), "It")
                message = f"the module has no function {show(name)}"
                report.error("unknown-function", ("functions", name), message, hint)
        after = {
            name: {**attrs, **build.functions.get(name, {})} for name, attrs in present.items()
        }
        report_repeated_symbols(after, report)
        report.findings += build.check_calls(mod, build)
    attrs = _for_tvm(build.attrs)
    if build.target.release <= LAST_WITH_RELAY:
        export = build.export()
        attrs |= {key: export[key] for key in ("runtime", "executor", *POOLS) if export[key]}
    functions = {name: _for_tvm(values) for name, values in build.functions.items()}
    return modules.with_attributes(mod, attrs, functions)


def report_repeated_symbols(functions: Mapping[str, Config], report: Report) -> None:
    for name, other in modules.repeated_symbols(functions):
        message = f"{show(other)} has the symbol {show(functions[name][modules.SYMBOL])} too"
        path = ("functions", name, modules.SYMBOL)
        report.error("repeated-value", path, message, "Give each function its own.")


def _after_pass(target: Target, run: Any, mod: Any) -> Any:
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


def _for_tvm(attrs: Mapping[str, Any]) -> Config:
    def real(value: Any) -> Any:
        if isinstance(value, tuple):
            return [real(item) for item in value]
        return value.to_tvm() if isinstance(value, Target) else thaw(value)

    return {name: real(value) for name, value in attrs.items() if name != "signature"}
