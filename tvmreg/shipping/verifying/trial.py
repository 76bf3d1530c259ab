"""Running an artifact on a case, with each kernel beside the reference's."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tvmreg.base.wording import show
from tvmreg.bridge.running import machines, tensors
from tvmreg.bridge.running.machines import Machine, Results
from tvmreg.bridge.running.references import KernelFacts, Reference
from tvmreg.shipping.verifying.cases import Case
from tvmreg.shipping.verifying.tolerances import Mismatch, Tolerance, first_mismatch, is_identical

# A whole model may add up rounding as a sum of this many terms does.
_TERMS_OF_A_MODEL = 1000


class Fault(NamedTuple):
    """`kernel` is a function's name where the fault lies outside any kernel."""

    kernel: str
    message: str


class Wrong(Exception):
    pass


class Trial:
    """`announce` is told what runs next, so that a crash can be placed.

    `compared` are the kernels that were held to the reference, and `drifts` the results that are
    out of tolerance though each kernel is within it.
    """

    def __init__(
        self,
        artifact: Machine,
        twin: Reference,
        tolerance: Tolerance,
        announce: Callable[[str], None],
    ) -> None:
        self.fault: Fault | None = None
        self.compared: set[str] = set()
        self.drifts: list[Fault] = []
        self._artifact, self._reference = artifact, machines.on_this_cpu(twin.module)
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
            if name not in self.compared:
                got = self._artifact.call_kernel(name, case.arguments)
                self._judge_kernel(name, case.expected, got)
            return
        # Bytecode shows its calls. Compiled code does not, so there the reference makes them.
        is_compiled = self._artifact.function(f"__vmtir__{name}") is not None
        by_kernels = self._led_by_the_reference(case) if is_compiled else None
        self._artifact_leads = True
        self._announce(name)
        got = self._artifact.call(name, case.arguments, self)
        tolerance = whole_tolerance(self._tolerance, self._kernels.values())
        mismatch = first_mismatch(case.expected, got, tolerance, is_compiled)
        if mismatch is None:
            return
        if self._first_to_differ and not first_mismatch(
            by_kernels or self._led_by_the_reference(case), got, tolerance, is_compiled
        ):
            self.drifts.append(Fault(self._first_to_differ, f"{show(name)} gives {mismatch}"))
            return
        cause = "compiled code" if is_compiled else "bytecode"
        self._fail(name, f"its {cause} or its weights, since its kernels are right", mismatch)

    def _led_by_the_reference(self, case: Case) -> Results:
        """The result of the artifact's kernels, with the reference's bytecode and weights."""
        self._artifact_leads = False
        return self._reference.call(case.function.name, case.arguments, self)

    def before(self, name: str, args: Sequence[Any]) -> None:
        self._beside = None
        facts = self._kernels.get(name)
        if self._artifact.function(name) is None:
            return
        # A GPU's pipeline gives the functions that work out shapes other slots.
        if facts and (self._is_on_cpu or not facts.is_for_the_host):
            other = self._reference if self._artifact_leads else self._artifact
            copies = [tensors.copy_to(v, other.device) if tensors.is_tensor(v) else v for v in args]
            self._announce("" if self._artifact_leads else name)
            self._beside = self._called(other, name, copies)
        self._announce(name if self._artifact_leads else "")

    def _called(self, other: Machine, name: str, args: list[Any]) -> tuple[list[Any], Any] | None:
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
            self._judge_kernel(name, following, leading)
        else:
            self._judge_kernel(name, leading, following)
            for own, copy in zip(args, copies, strict=True):
                if tensors.is_tensor(own) and not is_identical(*map(_view, (own, copy))):
                    tensors.copy_into(own, copy)
        self._announce(self._function if self._artifact_leads else "")

    def _judge_kernel(self, name: str, expected: Results, got: Results) -> None:
        facts = self._kernels[name]
        terms = _terms([array.shape for array in expected.values()]) if facts.sums else 1
        tolerance = self._tolerance._replace(dtypes=facts.dtypes, terms=terms)
        if mismatch := first_mismatch(expected, got, tolerance):
            self._fail(name, "", mismatch)
        self.compared.add(name)
        if not self._first_to_differ and not all(is_identical(expected[k], got[k]) for k in got):
            self._first_to_differ = name

    def _fail(self, name: str, place: str, mismatch: Mismatch) -> None:
        subject = (
            f"{show(name)} is wrong in {place}" if place else f"the kernel {show(name)} is wrong"
        )
        self.fault = Fault(name, f"{subject}: {mismatch}")
        raise Wrong


def whole_tolerance(tolerance: Tolerance, kernels: Any) -> Tolerance:
    facts: list[KernelFacts] = list(kernels)
    dtypes = frozenset[str]().union(*(each.dtypes for each in facts))
    return tolerance._replace(dtypes=dtypes, terms=_TERMS_OF_A_MODEL)


def _view(tensor: Any) -> tensors.Array:
    """A copy where the tensor is a GPU's."""
    if tensors.is_on_cpu(tensor):
        return tensors.view(tensor)
    return next(tensors.arrays_in(tensor, ""))[1]


def _results(args: Sequence[Any], result: Any) -> Results:
    found = {
        f"argument[{i}]": _view(each) for i, each in enumerate(args) if tensors.is_tensor(each)
    }
    return {**found, **dict(tensors.arrays_in(result, "result"))}


def _terms(shapes: Sequence[tuple[int, ...]]) -> int:
    """A guess at the length of a kernel's sums: its longest axis, or its input for each output."""
    sizes = [math.prod(shape) or 1 for shape in shapes] or [1]
    longest = max((size for shape in shapes for size in shape), default=1)
    return max(longest, max(sizes) // sizes[-1], 1)
