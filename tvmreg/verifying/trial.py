"""Running an artifact on a case, with each kernel beside the reference's."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.wording import show
from tvmreg.bridge.running import branches, guards, machines, tensors
from tvmreg.bridge.running.executables import WEIGHT_FUNCTION
from tvmreg.bridge.running.machines import Argument, Results, Runnable
from tvmreg.codegen.reference.local import KernelFacts, Reference
from tvmreg.verifying import distances, exact_sums, leeway
from tvmreg.verifying.cases import Case, share_of_numbers
from tvmreg.verifying.tolerances import (
    Mismatch,
    Tolerance,
    default_rtol,
    first_mismatch,
    is_float,
    is_identical,
    terms_of,
)
from tvmreg.verifying.weights import WeightMatch

# A whole model may add up rounding as a sum of this many terms does.
_TERMS_OF_A_MODEL = 1000
# A result may drift by at most this share of itself without a warning.
_MOST_DRIFT = 0.003
# So many ways through a function's branches are tried.
_MOST_WAYS = 64


class Fault(NamedTuple):
    """`kernel` is a function's name where the fault lies outside any kernel."""

    kernel: str
    message: str


class Wrong(Exception):
    pass


class Trial:
    """`announce` is told what runs next, so that a crash can be placed.

    `compared` are the kernels that were held to the reference, and `unmatched` those that only one
    side has. `drifts` are the results that are out of tolerance though each kernel is within it,
    and `undecided` the differences that may be rounding or a fault. `ran` are the kernels that the
    artifact ran, and `far_off` is the first drift that leaves nothing of a result.
    """

    def __init__(
        self,
        artifact: Runnable,
        plain: Reference,
        twin: Reference,
        weights: WeightMatch,
        tolerance: Tolerance,
        announce: Callable[[str], None],
    ) -> None:
        self.fault: Fault | None = None
        self.compared: set[str] = set()
        self.ran: set[str] = set()
        self.far_off: Fault | None = None
        self.drifts: list[Fault] = []
        self.undecided: list[Fault] = []
        self.needed = {n for n, k in twin.kernels.items() if k.is_called and not k.is_for_the_host}
        self.unmatched = {name for name in self.needed if artifact.function(name) is None}
        self._weights, self._undefined = weights, guards.watch(stopping=False)
        # The calls, by kernel and shapes, that have had their second try.
        self._tried_with_signs: set[tuple[object, ...]] = set()
        self._artifact, self._reference = artifact, machines.on_this_cpu(twin.module)
        self._plain = plain
        self._kernels, self._tolerance, self._announce = twin.kernels, tolerance, announce
        self._is_on_cpu = artifact.device == self._reference.device
        self._artifact_leads = True
        self._first_to_differ: str | None = None
        # The other side's arguments and result for the call that is under way.
        self._beside: tuple[list[Any], Any] | None = None
        self._function = ""

    def run(self, case: Case) -> None:
        """Sets `fault` and raises Wrong at the first."""
        name = self._function = case.function.name
        self._announce(name)
        self._first_to_differ = None
        if case.function.is_kernel:
            if name not in self.compared or case.style.growth > 1:
                got = self._artifact.call_kernel(name, case.arguments)
                self._judge_kernel(name, case.arguments, case.expected, got)
            return
        # Bytecode shows its calls. Compiled code does not, so there the reference makes them.
        is_compiled = not self._artifact.shows_calls(name)
        by_kernels = self._led_by_the_reference(case) if is_compiled else None
        self._artifact_leads = True
        self._announce(name)
        got = self._artifact.call(name, case.arguments, self)
        # With other kernels, a library may have its weights in another form.
        if self._weights.mismatch and not self.unmatched:
            self._fail(name, "its weights", self._weights.mismatch)
        self._judge_result(case, got, by_kernels)

    def _judge_result(self, case: Case, got: Results, by_kernels: Results | None) -> None:
        """The same kernels and weights must give the very same result under either's bytecode."""
        name, is_compiled = case.function.name, by_kernels is not None
        wide = whole_tolerance(self._tolerance, self._kernels.values())
        is_exact = self._is_on_cpu and self._weights.has_same_weights and not self.unmatched
        narrow = Tolerance(0, 0) if is_exact else wide._replace(is_wide=False)
        if not first_mismatch(case.expected, got, narrow, is_compiled):
            return
        drift = first_mismatch(case.expected, got, wide, is_compiled, self._allowed_drift(case))
        if is_exact and self._weights.is_same and not drift:
            return  # Its bytecode is the reference's, so a second run could show nothing more.
        by_kernels = by_kernels or self._led_by_the_reference(case)
        if mismatch := first_mismatch(by_kernels, got, narrow, is_compiled):
            if is_exact or first_mismatch(by_kernels, got, wide, is_compiled):
                code = "its compiled code" if is_compiled else "its bytecode"
                if self.unmatched:
                    place = f"{code}, its weights or a kernel that the reference lacks"
                else:
                    place = f"{code} or its weights, since its kernels are right"
                self._fail(name, place, mismatch)
            self.undecided.append(Fault(name, str(mismatch)))
        elif drift:
            is_default = self._tolerance.rtol is None and self._tolerance.atol is None
            if is_default and distances.is_quantizing_noise(case.expected, got, self._plain):
                return
            self.drifts.append(Fault(self._first_to_differ or name, f"{show(name)} gives {drift}"))
            if distances.is_far_off(case.expected, got):
                self.far_off = self.far_off or self.drifts[-1]

    def run_other_branches(self, case: Case) -> None:
        """Compare the kernels that the inputs do not reach, by forcing the reference's branches."""
        name = self._function = case.function.name
        waiting: list[list[bool]] = [[]]
        for _ in range(_MOST_WAYS):
            if not waiting or case.function.is_kernel or self.needed <= self.ran | self.unmatched:
                return
            way, is_defined = waiting.pop(0), False
            self._announce("")
            self._undefined.clear()
            with branches.forced(way) as taken, suppress(Exception):
                machines.on_this_cpu(self._plain.module).call(name, case.arguments)
                is_defined = not self._undefined
            waiting += [[*taken[:i], not taken[i]] for i in range(len(way), len(taken))]
            if way and is_defined:
                with branches.forced(taken):
                    self._led_by_the_reference(case)

    def _allowed_drift(self, case: Case) -> Results:
        """A last softmax or exp turns a small error into one in proportion to its result."""
        if self._tolerance.rtol is not None or self._tolerance.atol is not None:
            return {}
        floats = {name: array for name, array in case.expected.items() if is_float(array.dtype)}
        return {
            name: np.abs(np.nan_to_num(array.astype(float), posinf=0, neginf=0))
            * min(default_rtol([str(array.dtype)]) * _TERMS_OF_A_MODEL**0.5, _MOST_DRIFT)
            for name, array in floats.items()
        }

    def _led_by_the_reference(self, case: Case) -> Results:
        """The result of the artifact's kernels, with the reference's bytecode and weights."""
        self._artifact_leads = False
        return self._reference.call(case.function.name, case.arguments, self)

    def before(self, name: str, args: Sequence[Any]) -> None:
        self._beside = None
        facts = self._kernels.get(name)
        if self._artifact.function(name) is None or name == WEIGHT_FUNCTION:
            return
        # A GPU's pipeline gives the functions that work out shapes other slots.
        if facts and (self._is_on_cpu or not facts.is_for_the_host):
            other = self._reference if self._artifact_leads else self._artifact
            copies = [tensors.copy_to(v, other.device) if tensors.is_tensor(v) else v for v in args]
            self._announce("" if self._artifact_leads else name)
            self._beside = self._called(other, name, copies)
            if self._beside is None:
                self.unmatched.add(name)
        elif facts is None:
            self.unmatched.add(name)
        self._announce(name if self._artifact_leads else "")

    def _called(self, other: Runnable, name: str, args: list[Any]) -> tuple[list[Any], Any] | None:
        function = other.function(name)
        try:
            return (args, function(*args)) if function else None
        except Exception:
            if other is self._artifact:
                raise
            return None  # The reference's kernel of this name is another.

    def after(self, name: str, args: Sequence[Any], result: Any) -> None:
        if self._beside is None:
            return
        (copies, other_result), self._beside = self._beside, None
        leading, following = _results(args, result), _results(copies, other_result)
        if self._artifact_leads:
            self._judge_kernel(name, args, following, leading)
        else:
            self._judge_kernel(name, args, leading, following)
            for own, copy in zip(args, copies, strict=True):
                if tensors.is_tensor(own) and not is_identical(*map(_view, (own, copy))):
                    tensors.copy_into(own, copy)
        self._announce(self._function if self._artifact_leads else "")

    def _judge_kernel(
        self, name: str, args: Sequence[Any], expected: Results, got: Results
    ) -> None:
        self.ran.add(name)
        # A public kernel is held to the plain reference, which no pipeline has touched.
        is_public = name == self._function
        facts = (self._plain.kernels if is_public else self._kernels)[name]
        shapes = [array.shape for array in expected.values()]
        narrow = self._tolerance._replace(dtypes=facts.dtypes, rounds=facts.rounds)
        mismatch = first_mismatch(expected, got, narrow)
        may_magnify = facts.is_generated and facts.rounds and not is_public and narrow.atol is None
        if mismatch and not (may_magnify and self._is_magnified(name, args, expected, got, narrow)):
            terms = terms_of(shapes) if facts.sums else 1
            wide = narrow._replace(terms=terms, is_wide=narrow.atol is None)
            if beyond_rounding := first_mismatch(expected, got, wide):
                self._fail(name, "", beyond_rounding)
            if (name, *shapes) not in self._tried_with_signs:
                self._tried_with_signs.add((name, *shapes))
                arrays = [_view(each) if tensors.is_tensor(each) else each for each in args]
                if not self._is_right_with_signs(name, exact_sums.with_signs(arrays), narrow):
                    self.undecided.append(Fault(name, str(mismatch)))
        if name not in self.compared and (is_public or _has_output(expected)):
            self.compared.add(name)
        if not self._first_to_differ and not all(is_identical(expected[k], got[k]) for k in got):
            self._first_to_differ = name

    def _is_magnified(
        self, name: str, args: Sequence[Any], expected: Results, got: Results, narrow: Tolerance
    ) -> bool:
        """Whether rounding explains it. What is fused behind a sum may magnify that."""
        self._announce("")
        arrays = [_view(each) if tensors.is_tensor(each) else each for each in args]
        leeways = leeway.of_kernel(partial(self._reference.call_kernel, name), arrays, expected)
        return any(not first_mismatch(expected, got, narrow, leeway=each) for each in leeways)

    def _is_right_with_signs(self, name: str, args: list[Argument], narrow: Tolerance) -> bool:
        """False if that cannot tell either."""
        self._announce("")
        self._undefined.clear()
        is_public = name == self._function
        reference = machines.on_this_cpu(self._plain.module) if is_public else self._reference
        try:
            expected = reference.call_kernel(name, args)
        except Exception:
            return False
        if self._undefined or not share_of_numbers(expected, args):
            return False
        self._announce(name)
        mismatch = first_mismatch(expected, self._artifact.call_kernel(name, args), narrow)
        if mismatch and exact_sums.is_unrounded(expected[mismatch.name]):
            self._fail(
                name, "", mismatch._replace(name=f"with 1 and -1 as inputs, {mismatch.name}")
            )
        return mismatch is None

    def _fail(self, name: str, place: str, mismatch: Mismatch) -> None:
        subject = (
            f"{show(name)} is wrong in {place}" if place else f"the kernel {show(name)} is wrong"
        )
        self.fault = Fault(name, f"{subject}: {mismatch}")
        raise Wrong


def whole_tolerance(tolerance: Tolerance, kernels: Iterable[KernelFacts]) -> Tolerance:
    dtypes = frozenset[str]().union(*(each.dtypes for each in kernels))
    return tolerance._replace(dtypes=dtypes, terms=_TERMS_OF_A_MODEL, is_wide=True)


def _view(tensor: Any) -> Array:
    """A copy where the tensor is a GPU's."""
    if tensors.is_on_cpu(tensor):
        return tensors.view(tensor)
    return next(tensors.arrays_in(tensor, ""))[1]


def _results(args: Sequence[Any], result: Any) -> Results:
    found = {
        f"argument[{i}]": _view(each) for i, each in enumerate(args) if tensors.is_tensor(each)
    }
    return {**found, **dict(tensors.arrays_in(result, "result"))}


def _has_output(results: Results) -> bool:
    """False if the last tensor, which Relax made for the kernel, is all NaN or still unwritten."""
    for array in list(results.values())[-1:]:
        if array.size > 1 and (np.all(array != array) or tensors.is_poisoned(array)):
            return False
    return True
