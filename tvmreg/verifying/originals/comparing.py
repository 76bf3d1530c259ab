"""When an imported model's values are those of an evaluator."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.wording import show
from tvmreg.bridge.running.machines import Results
from tvmreg.verifying.leeway import size_of
from tvmreg.verifying.tolerances import (
    Mismatch,
    Tolerance,
    default_rtol,
    first_mismatch,
    form_of,
    is_float,
)

# Evaluators keep some constants of a float64 operator in float32.
_LEAST_RTOL = 1e-6


def flattened(results: Sequence[Any]) -> Iterator[Array]:
    """A sequence among them counts as its tensors."""
    for result in results:
        yield from flattened(result) if isinstance(result, list) else [np.asarray(result)]


def in_results(
    names: Sequence[str],
    expected: Sequence[Array],
    got: Results,
    given: Tolerance,
    leeway: Mapping[str, Array] | None = None,
) -> Mismatch | None:
    """`names` are the model's own for the results, which are in order."""
    if len(expected) != len(got):
        return Mismatch("the number of its outputs", (), len(expected), len(got), 1, 1)
    for name, theirs, (key, ours) in zip(names, expected, got.items(), strict=True):
        if found := in_value(name, theirs, ours, given, leeway.get(key) if leeway else None):
            return found
    return None


def in_value(
    name: str, expected: Array, got: Array, given: Tolerance, leeway: Array | None = None
) -> Mismatch | None:
    """`given` has the user's tolerances, and further types whose rounding counts."""
    tolerance, name = Tolerance(rounds=False), show(name)
    if is_float(expected.dtype) and form_of(expected) == form_of(got):
        usual = max(default_rtol({str(expected.dtype), *given.dtypes}), _LEAST_RTOL)
        rtol = usual if given.rtol is None else given.rtol
        tolerance = Tolerance(rtol, rtol * size_of(expected) if given.atol is None else given.atol)
    more = None if leeway is None else {name: leeway}
    return first_mismatch({name: expected}, {name: got}, tolerance, leeway=more)
