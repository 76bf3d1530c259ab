"""LLVM's CPUs and features, from the tables of generate_llvm_tables.py. Read on first use."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import TypedDict, cast

from tvmreg.base.data import packaged


class TableIndex(TypedDict):
    llvm: str
    # The first word of a triple, with its family and its word size.
    architectures: dict[str, tuple[str, int]]


class Start(TypedDict):
    """The features of an architecture's generic CPU, and the flags that it applies to any CPU."""

    generic: list[str]
    flags: list[str]


class FamilyTable(TypedDict, total=False):
    triples: dict[str, Start]
    cpus: dict[str, list[str]]
    features: dict[str, list[str]]
    versions: dict[str, list[str]]


class LearnedBackend(TypedDict, total=False):
    """One backend of another LLVM. `cpu_features` and `implies` are for names that the tables lack.

    `bits` is the word size of an architecture that they lack.
    """

    cpus: list[str]
    features: list[str]
    cpu_features: dict[str, list[str]]
    implies: dict[str, list[str]]
    bits: int


class LearnedLlvm(TypedDict):
    version: str
    backends: dict[str, LearnedBackend]


@cache
def index() -> TableIndex:
    return cast(TableIndex, packaged(__file__, "data", "index.json"))


@cache
def stock_families() -> list[str]:
    """Their names, the common ones first: looking through them reads their tables."""
    names = (name for name, _ in index()["architectures"].values())
    return list(dict.fromkeys(["x86", "aarch64", "arm", "riscv", *names]))


@cache
def _table(family: str) -> FamilyTable:
    if family not in stock_families():
        return {}
    return cast(FamilyTable, packaged(__file__, "data", f"{family}.json"))


def stock_features(family: str) -> Collection[str]:
    return _table(family).get("features", {}).keys()


class Family:
    """The CPUs and features of one backend. `added` maps a fork's features to what they imply."""

    def __init__(
        self,
        name: str,
        added: Mapping[str, Sequence[str]],
        added_cpus: Iterable[str],
        learned: LearnedBackend,
    ) -> None:
        table = _table(name)
        self.starts = table.get("triples", {})
        self.versions = table.get("versions", {})
        self.stock_cpus = {**table.get("cpus", {}), **learned.get("cpu_features", {})}
        self.features = {feature: list[str]() for feature in learned.get("features", ())}
        self.features |= table.get("features", {}) | learned.get("implies", {})
        for feature, implies in added.items():
            self.features[feature] = [*self.features.get(feature, ()), *implies]
        # Where another LLVM has listed its names, it takes no others.
        self.cpu_names = dict.fromkeys(
            learned.get("cpus") or [*self.stock_cpus, *added_cpus]
        ).keys()
        self.feature_names = dict.fromkeys(learned.get("features") or self.features).keys()
        self._closures: dict[str, frozenset[str]] = {}

    def implied(self, feature: str) -> frozenset[str]:
        """The feature, and all that it switches on."""
        if feature not in self._closures:
            found, waiting = set(), [feature]
            while waiting:
                name = waiting.pop()
                if name in self.features and name not in found:
                    found.add(name)
                    waiting += self.features[name]
            self._closures[feature] = frozenset(found)
        return self._closures[feature]

    def with_implied(self, features: Iterable[str]) -> frozenset[str]:
        return frozenset[str]().union(*map(self.implied, features))

    def switched(self, on: frozenset[str], flags: Iterable[str]) -> frozenset[str]:
        """Apply flags in order. `-f` drops all that needs f, and so does an f without a sign.

        `on` already has all that its features imply.
        """
        for flag in flags:
            name = flag[1:] if flag[:1] in "+-" else flag
            if flag[:1] == "+":
                on = on if name in on else on | self.implied(name)
            elif name in self.features:
                on = frozenset(other for other in on if name not in self.implied(other))
        return on
