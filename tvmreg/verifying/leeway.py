"""How far honest rounding can move a value, found by disturbing the reference.

Fused operators may magnify rounding, as a saturated tanh, a difference of near numbers and a
threshold do. So the reference runs again with each rounded value moved a little, and then with
each moved the other way. Whatever is that near to a threshold crosses it in one of the two runs.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import ml_dtypes
import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.bridge.running.machines import Argument, Results
from tvmreg.codegen.reference.probes import Probed
from tvmreg.verifying import values
from tvmreg.verifying.cases import Case
from tvmreg.verifying.tolerances import default_rtol, form_of, is_float, terms_of, typical_size
from tvmreg.verifying.values import Key, ProbedValue

# Pairs of disturbed runs, before a difference counts as a fault.
PAIRS = 2
# A value is moved by this share of its tolerance, and may be off by this many times the effect.
_SHARE_OF_RTOL = 0.3
_MARGIN = 3
# Each term of a long sum may add this share of the type's precision, up to a limit.
_SHARE_FOR_A_TERM = 1 / 16
_MOST = 0.03
# Disturbances may cancel in one element, so each gets what this share of all the others stay below.
_QUANTILE = 0.9
# Values so far above the typical ones are a mask's.
_OUTLIER = 1000


class Leeway:
    """For the `exact` values and for the results. `dtypes` are those that a pipeline added.

    At each of the `exact` values the disturbed runs start afresh, as a twin does that is fed them.
    """

    def __init__(
        self, plain: Probed, case: Case, exact: Mapping[Key, Array], dtypes: Collection[str]
    ) -> None:
        self._plain, self._case, self._exact, self._dtypes = plain, case, exact, dtypes
        self.of_values: dict[Key, Array] = {}
        self.of_results: Results = {}
        self.pairs = 0

    def widen(self) -> None:
        """By another pair of runs."""
        self.pairs += 1
        for sign in (1, -1):
            try:
                results = self._disturbed_run(sign)
            except Exception:  # A disturbed size or index may not fit. The run then shows less.
                continue
            for name, exact in self._case.expected.items():
                if form_of(results.get(name)) == form_of(exact):
                    self.of_results[name] = _wider(self.of_results.get(name), exact, results[name])

    def _disturbed_run(self, sign: int) -> Results:
        random = np.random.default_rng(self.pairs)

        def visit(value: ProbedValue) -> Array | None:
            moved = self._moved(value, sign, random)
            exact = self._exact.get(value.key)
            if exact is None or form_of(exact) != form_of(value.array):
                return moved
            got = value.array if moved is None else moved
            self.of_values[value.key] = _wider(self.of_values.get(value.key), exact, got)
            return exact

        return values.run(self._plain, self._case, visit)

    def _moved(self, value: ProbedValue, sign: int, random: np.random.Generator) -> Array | None:
        array, calls = value.array, [call for call in value.calls if call.facts.rounds]
        if not calls or not is_float(array.dtype):
            return None
        dtypes = [str(array.dtype), *self._dtypes, *(d for c in calls for d in c.facts.dtypes)]
        share, wide = _SHARE_OF_RTOL * default_rtol(dtypes), _widened(array)
        scale = np.abs(wide)
        if terms := max((terms_of(call.shapes) for call in calls if call.facts.sums), default=0):
            precision = float(ml_dtypes.finfo(array.dtype).eps)
            share = max(share, min(terms * precision * _SHARE_FOR_A_TERM, _MOST))
            scale = scale + size_of(wide)  # A small sum has the rounding of its large terms.
        return _shifted(array, share * scale, sign, random)


def of_kernel(
    call: Callable[[list[Argument]], Results], arguments: Sequence[Argument], exact: Results
) -> Iterator[Results]:
    """For a kernel whose last argument is its output: the leeway after each pair of runs.

    Its inner values are out of reach, so its inputs are moved instead.
    """
    name, leeway = f"argument[{len(arguments) - 1}]", None
    for pair in range(PAIRS):
        for sign in (1, -1):
            random, moved = np.random.default_rng(pair), list(arguments)
            for index, array in enumerate(arguments[:-1]):
                if isinstance(array, np.ndarray) and is_float(array.dtype):
                    share = _SHARE_OF_RTOL * default_rtol([str(array.dtype)])
                    moved[index] = _shifted(array, share * np.abs(array), sign, random)
            leeway = _wider(leeway, exact[name], call(moved)[name])
            found = {name: leeway}
        yield found


def _shifted(array: Array, distance: Array, sign: int, random: np.random.Generator) -> Array:
    """Each element up or down by its distance. The other `sign` moves each the other way."""
    signs = random.integers(0, 2, array.shape, np.int8) * (2 * sign) - sign
    with np.errstate(all="ignore"):
        moved = np.asarray(_widened(array) + distance * signs).astype(array.dtype)
    return np.where(np.isfinite(moved), moved, array)


def size_of(array: Array) -> float:
    """The root mean square of the values, without a mask's."""
    wide = _widened(array)
    typical = typical_size(wide)
    usual = wide[np.abs(wide) <= _OUTLIER * typical] / typical
    return typical * max(float(np.sqrt(np.mean(np.square(usual)))), 1) if usual.size else typical


def _widened(array: Array) -> Array:
    is_short = is_float(array.dtype) and array.itemsize <= 4
    return np.asarray(array, np.float32 if is_short else np.float64)


def _wider(before: Array | None, exact: Array, got: Array) -> Array:
    ours, theirs = _widened(exact).reshape(-1), _widened(got).reshape(-1)
    with np.errstate(all="ignore"):
        moved: Array = np.abs(ours - theirs)
        moved[np.isnan(moved)] = np.inf
        moved[(ours == theirs) | (np.isnan(ours) & np.isnan(theirs))] = 0
        # A mask's huge values move much, and say nothing of the others.
        is_usual = np.isfinite(moved) & (np.abs(ours) <= _OUTLIER * typical_size(ours))
        if is_usual.any():
            moved += np.quantile(moved[is_usual], _QUANTILE, method="lower")
        moved *= _MARGIN
    return moved if before is None else np.maximum(before, moved)
