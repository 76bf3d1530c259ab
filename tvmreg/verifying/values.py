"""Runs that show the values inside a model, and go on with others in their place."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tvmreg.base.arrays import Array
from tvmreg.bridge.running import machines, tensors
from tvmreg.bridge.running.machines import Results
from tvmreg.codegen.reference import probes
from tvmreg.codegen.reference.local import KernelFacts
from tvmreg.codegen.reference.probes import Probed
from tvmreg.verifying.cases import Case

# A variable's name, and how often the run has computed it before.
Key = tuple[str, int]


class KernelCall(NamedTuple):
    """`shapes` are those of the kernel's tensors."""

    kernel: str
    facts: KernelFacts
    shapes: list[tuple[int, ...]]


class ProbedValue(NamedTuple):
    """`calls` are those since the last value. `array` is valid only while it is being shown."""

    key: Key
    layout: tuple[int, ...] | None
    array: Array
    calls: list[KernelCall]


# It gives the array to go on with, or None to keep the value.
Visitor = Callable[[ProbedValue], Array | None]


def run(probed: Probed, case: Case, visit: Visitor) -> Results:
    watcher = _ValueWatcher(probed, visit)
    probes.listen(watcher.probe)
    return machines.on_this_cpu(probed.reference.module).call(
        case.function.name, case.arguments, watcher
    )


class _ValueWatcher:
    def __init__(self, probed: Probed, visit: Visitor) -> None:
        self._kernels, self._probes, self._visit = probed.reference.kernels, probed.probes, visit
        self._calls: list[KernelCall] = []
        self._counts: Counter[int] = Counter()

    def before(self, name: str, args: Sequence[Any]) -> None:
        facts = self._kernels.get(name)
        if facts and not facts.is_for_the_host:
            shapes = [tuple(each.shape) for each in args if tensors.is_tensor(each)]
            self._calls.append(KernelCall(name, facts, shapes))

    def after(self, name: str, args: Sequence[Any], result: Any) -> None:
        pass

    def probe(self, number: int, array: Array) -> Array | None:
        name, layout = self._probes[number]
        value = ProbedValue((name, self._counts[number]), layout, array, self._calls)
        self._counts[number] += 1
        self._calls = []
        return self._visit(value)
