"""The result of a call, and the conflicts of dimensions that TVM lets through."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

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
    with_sizes,
)

Differ = Callable[[Dimension, Dimension], bool]


class Meeting(NamedTuple):
    """A parameter's dimension, and the one that an argument gives for it."""

    size: Dimension
    given: Dimension
    argument: int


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
    func: StructInfo,
    args: Sequence[StructInfo],
    ty_args: Sequence[StructInfo],
    differ: Differ | None,
) -> StructInfo:
    require_infos([func, *args, *ty_args])
    if not isinstance(func, FuncStructInfo):
        raise bad(f"{func} is no function")
    if func.params is None:
        return _by_rule(func, args, ty_args) if func.derive_func else func.ret
    if len(args) != len(func.params):
        message = f"it takes {counted(len(func.params), 'argument')}, but got {len(args)}"
        raise refusal("call-arity", message, f"It is {func!s}.", ("args",))
    meetings: list[Meeting] = []
    bound: dict[str, Dimension] = {}

    def meet(size: Dimension, given: Dimension) -> BaseCheckResult:
        meetings.append(Meeting(size, given, index))
        if name := variable(size):
            bound.setdefault(name, given)
            return PASS
        return match_sizes(size, given)

    for index, (param, arg) in enumerate(zip(func.params, args, strict=True)):
        if (fit := check(param, arg, meet)) <= FAIL_L1:
            message = f"argument {index} must be {param}, but is {arg}"
            hint = ""
            if fit is FAIL_L1:
                hint = "Too little is known of it. State its type, with ty_args or match_cast."
            raise refusal("call-argument", message, hint, ("args", index))
    if differ:
        _refuse_conflicts(meetings, bound, differ)
        _refuse_joint_conflicts(meetings)
    return _result(func.ret, bound, differ is not None)


def _refuse_conflicts(
    meetings: list[Meeting], bound: Mapping[str, Dimension], differ: Differ
) -> None:
    # Where a variable met both a name and a number, its first number says more.
    known = dict(bound)
    for size, given, _ in reversed(meetings):
        if isinstance(given, int) and (name := variable(size)):
            known[name] = given
    seen: dict[Dimension, list[tuple[Dimension, int]]] = {}
    for size, given, index in meetings:
        earlier = seen.setdefault(size, [])
        causes = [f"argument {i} made it {other}" for other, i in earlier if differ(other, given)]
        earlier.append((given, index))
        # Each reading is worked out, since a size that has no value in either one is refused.
        as_bound, as_known = substituted(size, bound), substituted(size, known)
        expected, values = (as_known, known) if isinstance(given, int) else (as_bound, bound)
        if expected is not None and differ(expected, given):
            because = f" {_where(size, values)}" if variables(size) else ""
            causes.append(f"it must be {expected}{because}")
        if not causes and not _solve(size, given, known):
            causes.append("no whole number that is not negative gives that")
        if causes:
            place = "" if isinstance(size, int) else f" for {size}"
            message = f"argument {index} has {given}{place}, but {causes[0]}"
            raise refusal("call-dimension", message, path=("args", index))


def _refuse_joint_conflicts(meetings: list[Meeting]) -> None:
    """Each number that a variable of either side must be may settle another dimension."""
    ours: dict[str, Dimension] = {}
    theirs: dict[str, Dimension] = {}
    while True:
        learnt = len(ours) + len(theirs)
        for size, given, index in meetings:
            if not _can_agree(size, ours, given, theirs):
                message = sentences(
                    f"argument {index} has {given} for {size}, which cannot hold",
                    _where_if_known(size, ours),
                    _where_if_known(given, theirs),
                )
                raise refusal("call-dimension", message, path=("args", index))
        if len(ours) + len(theirs) == learnt:
            return


def _can_agree(
    size: Dimension, ours: dict[str, Dimension], given: Dimension, theirs: dict[str, Dimension]
) -> bool:
    """Where only one side is a number, the other learns its variable from that."""
    wanted, got = _number(size, ours), _number(given, theirs)
    if wanted is None:
        return got is None or _solve(size, got, ours)
    if got is None:
        return _solve(given, wanted, theirs)
    return wanted == got


def _number(size: Dimension, values: Mapping[str, Dimension]) -> int | None:
    try:
        value = substituted(size, values)
    except ConfigError:  # It divides by zero, or is too large.
        return None
    return value if isinstance(value, int) else None


def _where_if_known(size: Dimension, values: Mapping[str, Dimension]) -> str:
    names = set(variables(size))
    return _where(size, values) if names and names <= values.keys() else ""


def _where(size: Dimension, values: Mapping[str, Dimension]) -> str:
    names = dict.fromkeys(variables(size))
    return "where " + series((f"{name} is {values[name]}" for name in names), "and")


def _solve(size: Dimension, given: Dimension, known: dict[str, Dimension]) -> bool:
    """Learn n from `a * n + b` and a number. False if there is no such n."""
    if isinstance(size, int) or not isinstance(given, int):
        return True
    variable_terms = [(factors, slope) for factors, slope in size.value.terms if factors]
    if len(variable_terms) != 1:
        return True
    factors, slope = variable_terms[0]
    name = factors[0]
    if len(factors) > 1 or not name.isidentifier() or name in known:
        return True
    offset = sum(number for factors, number in size.value.terms if not factors)
    value, remainder = divmod(given - offset, slope)
    known[name] = value
    return remainder == 0 and value >= 0


def _result(info: StructInfo, bound: Mapping[str, Dimension], strict: bool) -> StructInfo:
    if isinstance(info, TupleStructInfo):
        return TupleStructInfo([_result(part, bound, strict) for part in info.fields])
    if (declared := sizes_of(info)) is None:
        return info
    sizes = [_result_size(size, bound, strict) for size in declared]
    if None in sizes:  # With an unbound variable, only the rank is known.
        return with_sizes(info, None)
    return with_sizes(info, tuple(size for size in sizes if size is not None))


def _result_size(size: Dimension, bound: Mapping[str, Dimension], strict: bool) -> Dimension | None:
    try:
        value = substituted(size, bound)
        if not (strict and isinstance(value, int) and value < 0):
            return value
        cause = f"would be {value}"
    except ConfigError as error:
        cause = f"has no value: {error.findings[0].message.rpartition(': ')[2]}"
    message = f"the result's dimension {size} {cause}, {_where(size, bound)}"
    raise refusal("call-dimension", message, path=("ret",))


def _by_rule(
    func: FuncStructInfo, args: Sequence[StructInfo], ty_args: Sequence[StructInfo]
) -> StructInfo:
    if func.plugin_rule:
        return func.plugin_rule(args, ty_args)
    if func.derive_func == "by_ty_args":
        if len(ty_args) > 1:
            return TupleStructInfo(ty_args)
        return ty_args[0] if ty_args else ObjectStructInfo()
    message = f"the derive function {show(func.derive_func)} is not known here"
    hint = "Get a plugin's function from tvmreg.signature(name)."
    raise refusal("unknown-function", message, hint)
