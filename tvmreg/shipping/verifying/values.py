"""Runs that show the values inside a model, and go on with others in their place."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tvmreg.bridge.running import machines, tensors
from tvmreg.bridge.running.machines import Results
from tvmreg.bridge.running.tensors import Array
from tvmreg.codegen.reference import probes
from tvmreg.codegen.reference.local import KernelFacts, Reference
from tvmreg.shipping.verifying.cases import Case

# A variable's name, and how often the run has computed it before.
Key = tuple[str, int]


class Call(NamedTuple):
    """`shapes` are those of the kernel's tensors."""

    kernel: str
    facts: KernelFacts
    shapes: list[tuple[int, ...]]


class Value(NamedTuple):
    """`calls` are those since the last value. `array` is valid only while it is being shown."""

    key: Key
    array: Array
    calls: list[Call]


# It gives the array to go on with, or None to keep the value.
Visitor = Callable[[Value], Array | None]


def run(reference: Reference, case: Case, visit: Visitor) -> Results:
    watcher = _Watcher(reference, visit)
    probes.listen(watcher.probe)
    return machines.on_this_cpu(reference.module).call(case.function.name, case.arguments, watcher)


class _Watcher:
    def __init__(self, reference: Reference, visit: Visitor) -> None:
        self._kernels, self._visit = reference.kernels, visit
        self._calls: list[Call] = []
        self._counts: Counter[str] = Counter()

    def before(self, name: str, args: Sequence[Any]) -> None:
        facts = self._kernels.get(name)
        if facts and not facts.is_for_the_host:
            shapes = [tuple(each.shape) for each in args if tensors.is_tensor(each)]
            self._calls.append(Call(name, facts, shapes))

    def after(self, name: str, args: Sequence[Any], result: Any) -> None:
        pass

    def probe(self, name: str, array: Array) -> Array | None:
        value = Value((name, self._counts[name]), array, self._calls)
        self._counts[name] += 1
        self._calls = []
        return self._visit(value)
