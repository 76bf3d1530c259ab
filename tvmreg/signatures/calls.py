"""The result of a call, and the conflicts of dimensions that TVM lets through."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import counted, sentences, series, show
from tvmreg.signatures.checking import (
    FAIL_L1,
    PASS,
    BaseCheckResult,
    check,
    match_sizes,
    require_infos,
)
from tvmreg.signatures.dimensions import (
    Dimension,
    bad,
    difference,
    substituted,
    variable,
    variables,
)
from tvmreg.signatures.infos import (
    FuncStructInfo,
    ObjectStructInfo,
    StructInfo,
    TupleStructInfo,
    sizes_of,
)

Differ = Callable[[Dimension, Dimension], bool]
# A parameter's dimension, the argument's, and the argument's number.
Meeting = tuple[Dimension, Dimension, int]


def derive_call(
    func: FuncStructInfo,
    args: Iterable[StructInfo],
    ty_args: Iterable[StructInfo] = (),
    strict: bool = True,
) -> StructInfo:
    """The call's result. Raises ConfigError for arguments that don't fit.

    Unlike TVM, `strict` refuses dimensions that provably conflict, and negative results.
    """
    return derive(func, tuple(args), tuple(ty_args), provably_differ if strict else None)


def provably_differ(a: Dimension, b: Dimension) -> bool:
    return bool(difference(a, b))


def derive(
    func: Any, args: Sequence[StructInfo], ty_args: Sequence[StructInfo], differ: Differ | None
) -> StructInfo:
    require_infos([func, *args, *ty_args])
    if not isinstance(func, FuncStructInfo):
        raise bad(f"{func} is no function")
    if func.params is None:
        return _by_rule(func, args, ty_args) if func.derive_func else func.ret
    if len(args) != len(func.params):
        message = f"it takes {counted(len(func.params), 'argument')}, but got {len(args)}"
        raise refusal("call-arity", message, f"It is {func!s}.", "args")
    meetings: list[Meeting] = []
    bound: dict[str, Dimension] = {}

    def meet(size: Dimension, given: Dimension) -> BaseCheckResult:
        meetings.append((size, given, index))
        if name := variable(size):
            bound.setdefault(name, given)
            return PASS
        return match_sizes(size, given)

    for index, (param, arg) in enumerate(zip(func.params, args, strict=True)):
        if (fit := check(param, arg, meet)) <= FAIL_L1:
            message = f"argument {index} must be {param}, but is {arg}"
            hint = "Too little is known of it. State its type, with ty_args or match_cast."
            raise refusal("call-argument", message, hint * (fit is FAIL_L1), f"args[{index}]")
    if differ:
        _refuse_conflicts(meetings, bound, differ)
        _refuse_joint_conflicts(meetings)
    return _result(func.ret, bound, differ is not None)


def _refuse_conflicts(
    meetings: list[Meeting], bound: Mapping[str, Dimension], differ: Differ
) -> None:
    # Where a variable met both a name and a number, the number says more.
    known = {
        **bound,
        **{n: g for s, g, _ in meetings[::-1] if (n := variable(s)) and type(g) is int},
    }
    seen: dict[Dimension, list[tuple[Dimension, int]]] = {}
    for size, given, index in meetings:
        earlier = seen.setdefault(size, [])
        causes = [f"argument {i} made it {other}" for other, i in earlier if differ(other, given)]
        earlier.append((given, index))
        for values in (bound, known):
            expected = substituted(size, values)
            if (
                expected is not None
                and differ(expected, given)
                and values is (known if type(given) is int else bound)
            ):
                because = f" {_where(size, values)}" if variables(size) else ""
                causes.append(f"it must be {expected}{because}")
        if not causes and not _solve(size, given, known):
            causes.append("no whole number that is not negative gives that")
        if causes:
            place = "" if isinstance(size, int) else f" for {size}"
            message = f"argument {index} has {given}{place}, but {causes[0]}"
            raise refusal("call-dimension", message, path=f"args[{index}]")


def _refuse_joint_conflicts(meetings: list[Meeting]) -> None:
    """Each number that a variable of either side must be may settle another dimension."""
    ours: dict[str, Dimension] = {}
    theirs: dict[str, Dimension] = {}
    count = -1
    while count < (count := len(ours) + len(theirs)):
        for size, given, index in meetings:
            wanted, got = _number(size, ours), _number(given, theirs)
            if wanted is None:
                fits = got is None or _solve(size, got, ours)
            else:
                fits = _solve(given, wanted, theirs) if got is None else wanted == got
            if not fits:
                sides = ((size, ours), (given, theirs))
                known = (
                    _where(d, v) for d, v in sides if variables(d) and v.keys() >= {*variables(d)}
                )
                message = f"argument {index} has {given} for {size}, which cannot hold"
                raise refusal("call-dimension", sentences(message, *known), path=f"args[{index}]")


def _number(size: Dimension, values: Mapping[str, Dimension]) -> int | None:
    with suppress(ConfigError):  # It divides by zero, or is too large.
        return value if isinstance(value := substituted(size, values), int) else None
    return None


def _where(size: Dimension, values: Mapping[str, Dimension]) -> str:
    names = dict.fromkeys(variables(size))
    return "where " + series((f"{name} is {values[name]}" for name in names), "and")


def _solve(size: Dimension, given: Dimension, known: dict[str, Dimension]) -> bool:
    """Learn n from `a * n + b` and a number. False if there is no such n."""
    if isinstance(size, int) or not isinstance(given, int):
        return True
    (factors, slope), *rest = size._value.terms or [((), 0)]
    if (
        len(factors) != 1
        or not factors[0].isidentifier()
        or factors[0] in known
        or any(f for f, _ in rest)
    ):
        return True
    value, remainder = divmod(given - sum(offset for _, offset in rest), slope)
    known[factors[0]] = value
    return remainder == 0 and value >= 0


def _result(info: StructInfo, bound: Mapping[str, Dimension], strict: bool) -> StructInfo:
    if isinstance(info, TupleStructInfo):
        return TupleStructInfo([_result(part, bound, strict) for part in info.fields])
    if (declared := sizes_of(info)) is None:
        return info
    sizes = tuple(_result_size(size, bound, strict) for size in declared)
    # With an unbound variable only the rank is known. The constructor would refuse a negative size.
    result = copy.copy(info)
    result._set(
        **{"shape" if hasattr(info, "shape") else "values": None if None in sizes else sizes}
    )
    return result


def _result_size(size: Dimension, bound: Mapping[str, Dimension], strict: bool) -> Dimension | None:
    try:
        value = substituted(size, bound)
        if not (strict and isinstance(value, int) and value < 0):
            return value
        cause = f"would be {value}"
    except ConfigError as error:
        cause = f"has no value: {error.findings[0].message.rpartition(': ')[2]}"
    message = f"the result's dimension {size} {cause}, {_where(size, bound)}"
    raise refusal("call-dimension", message, path="ret")


def _by_rule(
    func: FuncStructInfo, args: Sequence[StructInfo], ty_args: Sequence[StructInfo]
) -> StructInfo:
    if func._rule:
        return func._rule(args, ty_args)
    if func.derive_func == "by_ty_args":
        return TupleStructInfo(ty_args) if ty_args[1:] else next(iter(ty_args), ObjectStructInfo())
    message = f"the derive function {show(func.derive_func)} is not known here"
    raise refusal(
        "unknown-function", message, "Get a plugin's function from tvmreg.signature(name)."
    )
