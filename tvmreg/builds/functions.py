"""Declared functions, and a real module's functions and calls held against signatures."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from tvmreg.base import guard
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.wording import series, show
from tvmreg.bridge import modules, relax_types
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.functions import FunctionDef
from tvmreg.model.build_config import BuildConfig
from tvmreg.signatures import FuncStructInfo, StructInfo, TupleStructInfo, from_json, parse
from tvmreg.signatures.calls import Differ, derive, provably_differ
from tvmreg.signatures.checking import FAIL_L0, PASS, check
from tvmreg.signatures.dimensions import bad, can_differ, variables
from tvmreg.signatures.infos import variables_in, with_rule


def read_signature(written: object) -> FuncStructInfo:
    if isinstance(written, StructInfo):
        info = written
    else:
        info = parse(written) if isinstance(written, str) else from_json(written)
    if not isinstance(info, FuncStructInfo):
        raise bad(f"{info} is no function", "Write it as (parameters) -> result.")
    return info


def signature_of(declared: Declared[FunctionDef]) -> FuncStructInfo:
    """With the plugin's derive function in it."""
    plugin, definition = declared.plugin, declared.definition
    try:
        info = read_signature(definition.signature)
    except ConfigError as error:
        what = f"the signature of {definition.name} is invalid ({error.findings[0].message})"
        raise guard.fault(plugin, what) from None

    own_derive = definition.derive
    if own_derive is None:
        return with_rule(info, None)
    if not info.derive_func:
        raise guard.fault(plugin, f"the signature of {definition.name} names no derive_func")

    def rule(args: object, ty_args: object) -> StructInfo:
        what = f"the derive function {info.derive_func}"
        result = guard.call(plugin, what, own_derive, args, ty_args, may_refuse=True)
        if not isinstance(result, StructInfo):
            raise guard.fault(plugin, f"{what} must return an info, but returned {show(result)}")
        return result

    return with_rule(info, rule)


def check_signatures(stated: Mapping[tuple[str, str], str], mod: object, report: Report) -> None:
    """`stated` has each signature under the name of its function and of its attribute."""
    present = modules.function_names(mod)
    for (function, attribute), signature in stated.items():
        if function in present:
            with report.part(("functions", function, attribute)):
                actual = read_signature(relax_types.function_type(mod, function))
                _compare(read_signature(signature), actual)


def check_calls(
    declared: Mapping[str, Declared[FunctionDef]],
    mod: object,
    build: BuildConfig | None,
    report: Report,
) -> None:
    read_once = cache(signature_of)
    for call in relax_types.packed_calls(mod):
        if call.name not in declared:
            continue
        function, inner = declared[call.name], Report()
        with inner.part():
            signature = read_once(function)
            if build:
                _report_if_not_provided(function.definition, build, inner)
            _check_call(function.definition, signature, call, inner)
        for finding in inner.findings:
            if finding.code not in report.ignore:
                message = f"its call of {call.name}: {finding.message}"
                placed = finding.at(("functions", call.caller))
                report.findings.append(replace(placed, message=message))


def _report_if_not_provided(definition: FunctionDef, build: BuildConfig, report: Report) -> None:
    if not definition.kinds and not definition.runtimes:
        return
    kinds: set[str] = set()
    for target in (*build.targets, build.host):
        kinds.update([target.kind.name, *target.kind.ancestors])
    if kinds.isdisjoint(definition.kinds) and build.runtime.name not in definition.runtimes:
        providers = definition.providers.items()
        who = series(f"the {role} {name}" for role, names in providers for name in names)
        report.error("function-not-provided", (), "this build lacks it", f"It comes with {who}.")


def _conflict(declared: StructInfo, actual: StructInfo, differ: Differ) -> bool:
    return check(declared, actual, lambda a, b: FAIL_L0 if differ(a, b) else PASS) is FAIL_L0


def _compare(declared: FuncStructInfo, actual: FuncStructInfo) -> None:
    """A signature holds for all values of its variables, so dimensions must be the same."""
    cause = "it is impure" if declared.purity and not actual.purity else ""
    try:
        args = declared.params
        result = actual.ret if args is None else derive(actual, args, (), can_differ)
        # A variable that no parameter gives stands for any size.
        given = set(variables_in(args or ()))
        if _conflict(
            declared.ret, result, lambda a, b: given >= set(variables(a)) and can_differ(a, b)
        ):
            cause = f"it would return {result}"
    except ConfigError as error:
        cause = error.findings[0].message
    if cause:
        message = f"the module's function does not fit it: {cause}"
        raise refusal("signature-mismatch", message, f"The module has {actual!s}.")


def _check_call(
    definition: FunctionDef,
    signature: FuncStructInfo,
    call: relax_types.PackedCall,
    report: Report,
) -> None:
    args, results = ([*map(from_json, given)] for given in (call.args, call.ty_args))
    is_dps = definition.calling_conv == "dps"
    if call.style == "dps" and not is_dps:  # The results are its last parameters.
        derive(signature, [*args, *results], (), provably_differ)
        return
    if call.style != "packed" and not signature.purity:
        message = "it is impure, and TVM deletes a pure call whose result is unused"
        report.error("impure-call", (), message, "Use call_packed.")
    elif is_dps and call.style == "pure":
        message = "it writes to an argument, and TVM deletes a pure call whose result is unused"
        report.error("impure-call", (), message, "Use call_dps_packed.")
    if is_dps and call.style != "dps" and signature.params is not None:
        args, results = args[: len(signature.params)], args[len(signature.params) :]
        if not results:
            raise refusal(
                "call-arity", "it needs its result as an argument", "Use call_dps_packed."
            )
    if signature.derive_func not in (None, "by_ty_args") and not signature.plugin_rule:
        return
    derived = derive(signature, args, results, provably_differ)
    stated = results[0] if len(results) == 1 else TupleStructInfo(results)
    if results and _conflict(stated, derived, provably_differ):
        raise refusal("signature-mismatch", f"it returns {derived}, but the call says {stated}")
