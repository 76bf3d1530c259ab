"""Finding inputs for which the reference gives a defined result, and recording that result.

The reference detects what is undefined, such as an index that is out of range, and the next style
of inputs is then tried. Only the sizes that ran are proven.
"""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.findings import refusal
from tvmreg.base.wording import show
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.running import guards, machines
from tvmreg.bridge.running.machines import Argument, Results
from tvmreg.bridge.running.parameters import PublicFunction
from tvmreg.bridge.running.tensors import is_poisoned
from tvmreg.codegen.reference.local import Reference
from tvmreg.processes.children import Died, result_of
from tvmreg.processes.programs import time_limit
from tvmreg.verifying.inputs import Inputs, Style
from tvmreg.verifying.tolerances import is_float

_SECONDS_FOR_THE_REFERENCE = 3600
# Open sizes grow by this factor, up to about a second's work under an emulator. Along a longer
# axis than the longest, the reference's own sums would round too much.
_GROWTH, _MOST_WORK, _LONGEST = 3, 10**8, 400_000
_WORK_OF_AN_ELEMENT = 4
_GIVE_INPUTS = "Give its inputs with --input."
_GIVE_SIZES = "Fix its open sizes with --shape, or give its inputs with --input."


class Case(NamedTuple):
    """One call of a function. `doubt` says why its result may differ from CPU to CPU."""

    function: PublicFunction
    arguments: list[Argument]
    expected: Results
    seconds: float
    doubt: str = ""
    style: Style = Style()


class Attempt(NamedTuple):
    """`undefined` is a guard's cause, and `failure` says what went wrong.

    `work` is about how many multiply-adds it took, and `longest` the longest axis of a tensor.
    """

    results: Results
    seconds: float = 0
    undefined: str = ""
    failure: str = ""
    work: float = 0
    longest: int = 0


class _Meter:
    """It guesses from the tensors' sizes, since a time would differ from run to run."""

    def __init__(self, reference: Reference) -> None:
        self._kernels, self.work, self.longest = reference.kernels, 0.0, 0

    def before(self, name: str, args: Sequence[Any]) -> None:
        if facts := self._kernels.get(name):
            shapes = [each.shape for each in args if hasattr(each, "shape")]
            sizes = sorted(map(math.prod, shapes))
            # That is exact for a matrix product.
            products = math.sqrt(math.prod(sizes[-3:])) if facts.sums and len(sizes) > 2 else 0
            self.work += products + _WORK_OF_AN_ELEMENT * sum(sizes)
            self.longest = max([self.longest, *(size for shape in shapes for size in shape)])

    def after(self, name: str, args: Sequence[Any], result: Any) -> None:
        pass


class NoCase(Exception):
    """The reference has no result for a function. The arguments are a message and a hint."""


def attempt(
    reference: Reference,
    function: PublicFunction,
    arguments: Sequence[Argument],
    log: str,
    stopping: bool = False,
) -> Attempt:
    """In a child process, since an input may crash TVM."""

    def run() -> Attempt:
        machine, seen = machines.on_this_cpu(reference.module), guards.watch(stopping)
        meter, started, failure = _Meter(reference), time.time(), ""
        try:
            if function.is_kernel:
                meter.before(function.name, arguments)
                results = machine.call_kernel(function.name, arguments)
            else:
                results = machine.call(function.name, arguments, meter)
        except Exception as error:
            results, failure = {}, f"fails: {describe_failure(error)}"
        cause, kernel = seen[0] if seen else ("", "")
        failure = f"has {cause} in {show(kernel)}" if cause else failure
        return Attempt(results, time.time() - started, cause, failure, meter.work, meter.longest)

    try:
        return result_of(run, log, time_limit(_SECONDS_FOR_THE_REFERENCE))
    except Died as death:
        return Attempt({}, failure=str(death))


def case_for(
    reference: Reference, function: PublicFunction, given: Mapping[str, Array], log: str
) -> Case:
    """Raises NoCase, or ConfigError where the user's arrays are at fault."""
    try:
        inputs = Inputs(function, given)
        style, arguments, found = _search(reference, function, inputs, log)
    except ValueError as error:
        if hasattr(error, "findings"):
            raise
        raise NoCase(
            f"there are no inputs for {show(function.name)}: {error}", _GIVE_INPUTS
        ) from None
    if found.undefined in guards.HARMLESS:
        found = attempt(reference, function, arguments, log)
    if found.failure and (found.undefined not in guards.HARMLESS or not found.results):
        cause = f"the reference for {show(function.name)} {found.failure}"
        if given and found.undefined:
            raise refusal("bad-input", f"with the given inputs, {cause}", "Correct the inputs.")
        hint = _GIVE_SIZES if inputs.has_open_sizes else _GIVE_INPUTS
        raise NoCase(cause, "" if inputs.is_all_given else hint)
    if _worth(function, arguments, found.results) == 0:
        message = f"the reference for {show(function.name)} writes no finite number to compare"
        raise NoCase(message, _GIVE_INPUTS)
    return Case(function, arguments, found.results, found.seconds, found.failure, style)


def larger_case(
    reference: Reference, case: Case, given: Mapping[str, Array], log: str
) -> Case | None:
    """With the open sizes as large as is cheap, where kernels go on to threads and blocks.

    None if there are none, or if the model refuses larger ones or is costly already.
    """
    function, larger = case.function, None
    inputs, style = Inputs(function, given), case.style
    if case.doubt or not inputs.has_open_sizes:
        return None
    work, factor = attempt(reference, function, case.arguments, log).work, float(_GROWTH)
    while work * factor <= _MOST_WORK:
        style = style._replace(growth=style.growth * _GROWTH)
        try:
            arguments = inputs.arguments(style)
        except ValueError:
            break
        found = attempt(reference, function, arguments, log, stopping=True)
        if found.failure or found.work <= work or _worth(function, arguments, found.results) < 1:
            break
        larger = Case(function, arguments, found.results, found.seconds, "", style)
        work, factor = found.work, max(found.work / (work or 1), _GROWTH)
        if found.longest * _GROWTH > _LONGEST:
            break
    return larger


def _search(
    reference: Reference, function: PublicFunction, inputs: Inputs, log: str
) -> tuple[Style, list[Argument], Attempt]:
    """The first style whose results are all finite, or else the best."""
    style: Style | None = Style()
    best: tuple[float, Style, list[Argument], Attempt] | None = None
    while style is not None:
        arguments = inputs.arguments(style)
        found = attempt(reference, function, arguments, log, stopping=True)
        if not found.failure:
            worth, fields = _worth(function, arguments, found.results), ["floats", "integers"]
        elif found.undefined == guards.CAST:
            worth, fields = 0.0, ["floats", "integers"]
        elif found.undefined == guards.OVERFLOW:
            worth, fields = 0.0, ["integers", "floats"]
        elif found.undefined and found.undefined != guards.SIZE:
            worth, fields = -1.0, ["integers", "floats", "sizes"]
        else:
            worth, fields = -1.0, ["sizes", "integers"]
        if best is None or worth > best[0]:
            best = worth, style, arguments, found
        style = None if worth == 1 else inputs.next_style(style, fields)
    assert best
    return best[1:]


def _worth(function: PublicFunction, arguments: Sequence[Argument], results: Results) -> float:
    return share_of_numbers(results, arguments if function.is_kernel else ())


def share_of_numbers(results: Results, arguments: Sequence[Argument]) -> float:
    """The finite share of what was written, since NaN hides whatever went into it.

    A kernel's results have its `arguments` too, and only the elements that changed count.
    """
    before = {f"argument[{index}]": argument for index, argument in enumerate(arguments)}
    written = finite = 0
    for name, array in results.items():
        values, old = array.reshape(-1), before.get(name)
        if isinstance(old, np.ndarray):
            values = values[values != old.reshape(-1)]
        elif is_poisoned(array):
            continue
        written += values.size
        finite += values[np.isfinite(values)].size if is_float(array.dtype) else values.size
    if not written:
        return float(not any(array.size for array in results.values()))
    return finite / written
