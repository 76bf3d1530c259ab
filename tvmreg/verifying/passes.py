"""Holding a twin to the plain reference, value by value, which judges the build's passes.

After each value the twin goes on with the reference's. So rounding does not add up, and a later
operator cannot hide a fault.

A plugin's pipeline may give a variable another meaning on purpose. There a value that differs is
wrong only if the result is beyond rounding too, or if the reference's value in its place brings the
result nearer.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.findings import Finding
from tvmreg.base.wording import series, show
from tvmreg.bridge.running import guards, machines
from tvmreg.bridge.running.machines import Results
from tvmreg.codegen.reference.local import Reference
from tvmreg.codegen.reference.probes import Probed
from tvmreg.verifying import values
from tvmreg.verifying.cases import Case
from tvmreg.verifying.leeway import PAIRS, Leeway, size_of
from tvmreg.verifying.results import Result
from tvmreg.verifying.tolerances import (
    Mismatch,
    Tolerance,
    default_rtol,
    first_mismatch,
    form_of,
    is_float,
    is_identical,
)
from tvmreg.verifying.trial import whole_tolerance
from tvmreg.verifying.twins import Twin
from tvmreg.verifying.values import Key, ProbedValue

# Of a plugin's values that differ, so many are tried for their effect on the result.
_MOST_SUSPECTS = 16
# A change of the result by this share of its tolerance is more than rounding.
_EFFECT = 0.1


class _Suspect(NamedTuple):
    """A twin's value that differs from the reference's, and the kernels that made it."""

    key: Key
    got: Array
    kernels: list[str]


class Hearing:
    """It runs TVM's code, so it belongs in a child process."""

    def __init__(self, plain: Probed, twin: Twin, case: Case, tolerance: Tolerance) -> None:
        self._plain, self._twin, self._case, self._given = plain, twin, case, tolerance
        self._name = case.function.name
        self._wanted = {probe.name for probe in twin.probed.probes}
        self._exact: dict[Key, Array] = {}
        # A plugin may compute in a shorter type on purpose.
        added = _floats_in(twin.reference) - _floats_in(plain.reference)
        self._added = frozenset() if twin.keeps_names else added

    def result(self) -> Result:
        guards.watch(stopping=False)
        own = machines.on_this_cpu(self._twin.reference.module)
        results = own.call(self._name, self._case.arguments)
        if self._wanted:
            values.run(self._plain, self._case, self._record)
        verdict = self._of_ours(results) if self._twin.keeps_names else self._of_a_plugin(results)
        return verdict or Result("right", self._remarks(results))

    def _record(self, value: ProbedValue) -> None:
        if value.key[0] in self._wanted:
            self._exact[value.key] = value.array.copy()

    def _of_ours(self, results: Results) -> Result | None:
        fed, suspects, leeway = self._fed_run()
        if faults := self._beyond_rounding(suspects, leeway):
            return self._wrong(*faults[0])
        if mismatch := self._in_results(fed, leeway):
            return self._wrong(None, mismatch)
        # Probes change how memory is shared, and must change nothing else.
        unfed, _ = self._run(feeding=())
        if mismatch := first_mismatch(unfed, results, Tolerance(0, 0), skip_unwritten=True):
            return self._wrong(None, mismatch)
        return None

    def _of_a_plugin(self, results: Results) -> Result | None:
        """Its value may rightly be another than the model's of that name, so the result decides."""
        _, suspects, leeway = self._fed_run()
        faults = self._beyond_rounding(suspects, leeway)
        whole = Leeway(self._plain, self._case, {}, self._added)
        if mismatch := self._in_results(results, whole):
            return self._wrong(*faults[0]) if faults else self._wrong(None, mismatch)
        remarks = []
        for suspect, mismatch in faults[:_MOST_SUSPECTS]:
            mended, still = self._run(feeding=[suspect.key])
            if not self._beyond_rounding(still, leeway):
                continue  # It differed only because it was fed something that it did not mean.
            if not self._has_effect(results, mended):
                message = (
                    f"{_subject(suspect)} changes a value, and the result hides it: {mismatch}"
                )
                hint = "If the pipeline does not mean that, inputs that show it give `wrong`."
                remarks.append(Finding("changed-value", "warning", message, hint))
            elif self._distance(mended) < self._distance(results):
                return self._wrong(suspect, mismatch)
        return Result("right", [*remarks[:1], *self._remarks(results)])

    def _fed_run(self) -> tuple[Results, list[_Suspect], Leeway]:
        matched: dict[Key, Array] = {}
        results, suspects = self._run(self._exact, matched)
        return results, suspects, Leeway(self._plain, self._case, matched, self._added)

    def _run(
        self, feeding: Collection[Key], matched: dict[Key, Array] | None = None
    ) -> tuple[Results, list[_Suspect]]:
        """The twin, with the reference's values in place of some. `matched` gets those it took."""
        suspects = []

        def visit(value: ProbedValue) -> Array | None:
            if value.key not in feeding:
                return None
            exact, layout = self._exact[value.key], value.layout
            if layout is None or sorted(layout) != list(range(exact.ndim)):
                layout = tuple(range(exact.ndim))
            if form_of(exact.transpose(layout)) != form_of(value.array):
                return None
            if matched is not None:
                matched[value.key] = exact
            got = value.array.transpose(tuple(map(layout.index, range(exact.ndim))))
            kernels = [call.kernel for call in value.calls]
            if self._mismatch("its output", exact, got):
                suspects.append(_Suspect(value.key, got.copy(), kernels))
            return exact.transpose(layout)

        return values.run(self._twin.probed, self._case, visit), suspects

    def _beyond_rounding(
        self, suspects: list[_Suspect], leeway: Leeway
    ) -> list[tuple[_Suspect, Mismatch]]:
        while True:
            faults = []
            for suspect in suspects:
                exact, more = self._exact[suspect.key], leeway.of_values.get(suspect.key)
                if mismatch := self._mismatch("its output", exact, suspect.got, more):
                    faults.append((suspect, mismatch))
            if not faults or leeway.pairs == PAIRS:
                return faults
            leeway.widen()

    def _in_results(self, results: Results, leeway: Leeway) -> Mismatch | None:
        while True:
            mismatch = self._first_in(self._case.expected, results, leeway.of_results)
            if not mismatch or leeway.pairs == PAIRS:
                return mismatch
            leeway.widen()

    def _first_in(
        self, expected: Results, got: Results, leeway: Mapping[str, Array]
    ) -> Mismatch | None:
        for name in {**expected, **got}:
            forms = form_of(expected.get(name)), form_of(got.get(name))
            if forms[0] != forms[1]:
                return Mismatch(name, (), *forms, 1, 1)
            if mismatch := self._mismatch(name, expected[name], got[name], leeway.get(name)):
                return mismatch
        return None

    def _mismatch(
        self, name: str, exact: Array, got: Array, leeway: Array | None = None, share: float = 1
    ) -> Mismatch | None:
        if is_identical(exact, got):
            return None
        tolerance = Tolerance(rounds=False)
        if is_float(exact.dtype):
            rtol, atol = self._given.rtol, self._given.atol
            rtol = share * (
                default_rtol({str(exact.dtype), *self._added}) if rtol is None else rtol
            )
            tolerance = Tolerance(rtol, rtol * size_of(exact) if atol is None else share * atol)
        more = None if leeway is None else {name: leeway}
        return first_mismatch({name: exact}, {name: got}, tolerance, leeway=more)

    def _has_effect(self, results: Results, mended: Results) -> bool:
        return any(
            form_of(mended.get(name)) != form_of(array)
            or self._mismatch(name, array, mended[name], share=_EFFECT)
            for name, array in results.items()
        )

    def _distance(self, results: Results) -> float:
        """From the reference's, with each result in units of its own size."""
        total = 0.0
        for name, exact in self._case.expected.items():
            if form_of(results.get(name)) != form_of(exact):
                return np.inf
            with np.errstate(all="ignore"):
                off = np.abs(exact.astype(float) - results[name].astype(float))[np.isfinite(exact)]
            total += float(np.sum(off)) / size_of(exact)
        return total

    def _remarks(self, results: Results) -> list[Finding]:
        """In a short type, rounding may explain so much that a fault could hide in it."""
        wide = whole_tolerance(self._given, self._twin.reference.kernels.values())
        expected = self._case.expected
        mismatch = first_mismatch(expected, results, wide._replace(is_wide=False))
        if not mismatch or first_mismatch(expected, results, wide):
            return []  # Beyond the wide tolerance, the library's own run reports it.
        message = f"the build's passes change what {show(self._name)} gives: {mismatch}"
        hint = "Rounding can explain that, but so can a fault. --rtol and --atol decide it."
        return [Finding("rounding-adds-up", "warning", message, hint)]

    def _wrong(self, suspect: _Suspect | None, mismatch: Mismatch) -> Result:
        message = f"the build's passes change what {show(self._name)} gives"
        kernel = self._name
        if suspect and suspect.kernels:
            kernel = suspect.kernels[-1]
            message = f"the build's passes change a value of {show(self._name)}, "
            message += f"so that {_subject(suspect)} is wrong"
        hint = 'With pipeline = "default", only TVM\'s own passes run.'
        if self._case.doubt:
            hint = f"The reference {self._case.doubt}, which has no one answer. Try other inputs."
        return Result(
            "wrong", [Finding("wrong-result", "error", f"{message}: {mismatch}", hint)], kernel
        )


def _subject(suspect: _Suspect) -> str:
    if not suspect.kernels:
        return "a call of the runtime"
    *earlier, last = suspect.kernels
    others = f", or before it {series(map(show, earlier[-3:]))}," if earlier else ""
    return f"the kernel {show(last)}{others}"


def _floats_in(reference: Reference) -> frozenset[str]:
    dtypes = (dtype for facts in reference.kernels.values() for dtype in facts.dtypes)
    return frozenset(dtype.partition("x")[0] for dtype in dtypes if is_float(dtype))
