"""The steps of giving a build to real TVM. A module is TVM's own, and opaque here."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from tvmreg.base import guard
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError, ConfigWarning, Finding, Report, refusal
from tvmreg.base.releases import LAST_WITH_RELAY
from tvmreg.base.wording import one_of, series, show
from tvmreg.bridge import compiling, modules
from tvmreg.model.kind import Absent
from tvmreg.model.target import Target

Attributes = Mapping[str, object]


def is_for_relay(target: Target) -> bool:
    return target.release <= LAST_WITH_RELAY


def refuse_for_relax(targets: Sequence[Target]) -> None:
    ordinary = [target.kind.name for target in targets if not target.kind.is_external_codegen]
    if len(ordinary) > 1:
        message = f"relax.build takes one target, but this build has {series(ordinary, 'and')}"
        hint = "Make one build for each, or give the CPU as host."
        raise refusal("several-targets", message, hint, ("target",))


def warn(finding: Finding | None, ignore: frozenset[str]) -> None:
    """On behalf of a method of BuildConfig."""
    if finding and finding.code not in ignore:
        warnings.warn(ConfigWarning(replace(finding, severity="warning")), stacklevel=3)


def keep_architecture(target: object) -> Finding | None:
    """Make TVM compile a real target's kernels for its own GPU, or warn that it will not."""
    if compiling.compile_for_own_target(target):
        return None
    message = "this TVM finds no GPU driver, so relax.build embeds source and ignores arch"
    hint = "BuildConfig.compile and `tvmreg build` make machine code without one."
    return Finding("embedded-source", "warning", message, hint, "target")


def build_keywords(options: Mapping[str, object]) -> dict[str, object]:
    """Of a runtime's and an executor's options, those that `relax.build` takes."""
    return {to: options[name] for name, to in modules.BUILD_KEYWORDS.items() if name in options}


def after_passes(targets: Sequence[Target], mod: object) -> object:
    """The module after each kind's RelayToTIR pass."""
    modules.require_module(mod)
    for target in targets:
        # True stands for a pass that TVM has and runs itself.
        if callable(run := target.kind.attrs.get("RelayToTIR")):
            mod = _after_pass(target, run, mod)
    return mod


def report_misfits(functions: Mapping[str, Attributes], mod: object, report: Report) -> None:
    """Functions that the module lacks, and symbols that it would then have twice."""
    _, present = modules.attributes(mod)
    for name in functions:
        if name not in present:
            hint = one_of(name, sorted(present), "It")
            message = f"the module has no function {show(name)}"
            report.error("unknown-function", ("functions", name), message, hint)
    after = {name: {**attrs, **functions.get(name, {})} for name, attrs in present.items()}
    report_repeated_symbols(after, report)


def with_attributes(
    mod: object, attrs: Attributes, functions: Mapping[str, Attributes], parts: Attributes
) -> object:
    """`parts` are further attributes of the module, which TVM takes as they are."""
    real = {name: _for_tvm(values) for name, values in functions.items()}
    return modules.with_attributes(mod, {**_for_tvm(attrs), **parts}, real)


def report_repeated_symbols(functions: Mapping[str, Attributes], report: Report) -> None:
    for name, other in modules.repeated_symbols(functions):
        message = f"{show(other)} has the symbol {show(functions[name][modules.SYMBOL])} too"
        path = ("functions", name, modules.SYMBOL)
        report.error("repeated-value", path, message, "Give each function its own.")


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
