"""TVM's base check: whether one info covers another."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum

from tvmreg.base.wording import show
from tvmreg.signatures.dimensions import Dimension, bad, difference, substituted, variable
from tvmreg.signatures.infos import (
    FuncStructInfo,
    ObjectStructInfo,
    PrimStructInfo,
    ShapeStructInfo,
    StructInfo,
    TensorStructInfo,
    TupleStructInfo,
    sizes_of,
)


class BaseCheckResult(IntEnum):
    """TVM's numbers. The lowest is the worst.

    With `FAIL_L0`, no value has both types. With `FAIL_L1`, the sort, data type or rank of the
    derived one is unknown. With `FAIL_L2`, the dimensions are not proved equal.
    """

    FAIL_L0 = 0  # They cannot overlap.
    FAIL_L1 = 1  # The other's sort, data type or rank is unknown.
    FAIL_L2 = 2  # The dimensions are not proved equal.
    PASS = 3


FAIL_L0, FAIL_L1, FAIL_L2, PASS = BaseCheckResult
Match = Callable[[Dimension, Dimension], BaseCheckResult]


def require_infos(values: Iterable[object]) -> None:
    for value in values:
        if not isinstance(value, StructInfo):
            raise bad(f"expected an info, got {show(value)}", "Make one with parse or from_json.")


def base_check(base: StructInfo, derived: StructInfo) -> BaseCheckResult:
    """Whether every value of `derived` is one of `base`."""
    require_infos([base, derived])
    return check(base, derived, match_sizes)


def match_sizes(base: Dimension, derived: Dimension) -> BaseCheckResult:
    if difference(base, derived) == 0:
        return PASS
    return FAIL_L0 if isinstance(base, int) and isinstance(derived, int) else FAIL_L2


def check(base: StructInfo, derived: StructInfo, match: Match) -> BaseCheckResult:
    """`match` judges each pair of dimensions, in order."""
    if isinstance(base, ObjectStructInfo):
        return PASS
    if type(base) is not type(derived):
        return FAIL_L1 if isinstance(derived, ObjectStructInfo) else FAIL_L0
    if isinstance(base, TupleStructInfo) and isinstance(derived, TupleStructInfo):
        return _each(base.fields, derived.fields, match)
    if isinstance(base, FuncStructInfo) and isinstance(derived, FuncStructInfo):
        return _function(base, derived, match)
    if _dtype(base) not in (None, _dtype(derived)):
        return FAIL_L1 if _dtype(derived) is None else FAIL_L0
    if _rank(base) not in (-1, _rank(derived)):
        return FAIL_L1 if _rank(derived) == -1 else FAIL_L0
    ours, theirs = sizes_of(base), sizes_of(derived)
    if ours is None:
        return PASS
    if theirs is None:
        return FAIL_L2
    return min(map(match, ours, theirs), default=PASS)


def _dtype(info: StructInfo) -> str | None:
    return info.dtype if isinstance(info, PrimStructInfo | TensorStructInfo) else None


def _rank(info: StructInfo) -> int:
    return info.ndim if isinstance(info, ShapeStructInfo | TensorStructInfo) else -1


def _each(
    base: Sequence[StructInfo], derived: Sequence[StructInfo], match: Match
) -> BaseCheckResult:
    if len(base) != len(derived):
        return FAIL_L0
    return min((check(*pair, match) for pair in zip(base, derived, strict=True)), default=PASS)


def _function(base: FuncStructInfo, derived: FuncStructInfo, match: Match) -> BaseCheckResult:
    if base.purity and not derived.purity:
        return FAIL_L0
    if base.derive_func:
        return PASS if base.derive_func == derived.derive_func else FAIL_L2
    if base.params is None:
        return check(base.ret, derived.ret, match)
    if derived.params is None:
        return FAIL_L2
    if _is_renaming(base, derived):
        return PASS
    params = _each(base.params, derived.params, match_sizes)
    return min(FAIL_L2 if params is FAIL_L1 else params, check(base.ret, derived.ret, match))


def _is_renaming(base: FuncStructInfo, derived: FuncStructInfo) -> bool:
    """Whether they are the same but for the names of the variables that their parameters bind."""
    if base.purity != derived.purity:
        return False
    names: dict[str, Dimension] = {}

    def bind(ours: Dimension, theirs: Dimension) -> BaseCheckResult:
        if (name := variable(ours)) and variable(theirs) and theirs not in names.values():
            names.setdefault(name, theirs)
        return PASS

    def same(ours: Dimension, theirs: Dimension) -> BaseCheckResult:
        renamed = substituted(ours, names)
        return PASS if (ours if renamed is None else renamed) == theirs else FAIL_L2

    base_params, derived_params = base.params or (), derived.params or ()
    _each(base_params, derived_params, bind)
    ours = TupleStructInfo([*base_params, base.ret])
    theirs = TupleStructInfo([*derived_params, derived.ret])
    return check(ours, theirs, same) is PASS and check(theirs, ours, lambda *_: PASS) is PASS
