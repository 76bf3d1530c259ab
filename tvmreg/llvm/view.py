"""LLVM as one registry knows it: the stock tables, and what plugins or a profile say of a fork."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from tvmreg.llvm import tables, triples
from tvmreg.llvm.triples import Architecture, Triple


class Cpu(NamedTuple):
    """What LLVM builds for. `own_features` are those before mattr, and `features` those after.

    `name` is empty for a generic CPU. LLVM takes a name that it lacks as generic too, and then
    `is_known` is false. `stock_name` is the name, or for a plugin's CPU the one that it is like.
    """

    triple: Triple
    architecture: Architecture
    name: str
    stock_name: str
    is_known: bool
    own_features: frozenset[str]
    features: frozenset[str]

    @property
    def instructions(self) -> frozenset[str]:
        """The features whose instructions TVM's code can hold, which a device must have."""
        from tvmreg.llvm import instruction_sets

        return instruction_sets.among(self.architecture.family, self.features)


class AddedCpu(NamedTuple):
    """`like` is a stock CPU, or empty for the generic one."""

    family: str
    like: str
    features: tuple[str, ...]


class AddedFeature(NamedTuple):
    family: str
    implies: tuple[str, ...]


class Additions(NamedTuple):
    """What a fork has beyond stock LLVM, each by its name. `learned` is from a profile."""

    architectures: Mapping[str, Architecture]
    cpus: Mapping[str, AddedCpu]
    features: Mapping[str, AddedFeature]
    learned: tables.LearnedLlvm | None = None


def flags_in(mattr: Iterable[str]) -> list[str]:
    """The flags of an mattr, one by one. LLVM joins its items and splits them at commas."""
    text = mattr if isinstance(mattr, str) else ",".join(mattr)
    return list(filter(None, text.split(",")))


class Llvm:
    """The triples, CPUs and features that an LLVM knows.

    A family is one backend, such as `x86`, `aarch64`, `arm`, `riscv` or `amdgcn`.
    """

    def __init__(self, additions: Additions) -> None:
        self.additions = additions
        self._families: dict[str, tables.Family] = {}
        self._triples = lru_cache(1024)(self._parse)
        self._bare_cpus = lru_cache(1024)(self._work_out)
        self._cpus = lru_cache(512)(self._with_flags)

    def __reduce__(self) -> tuple[object, ...]:
        return Llvm, (self.additions,)

    @property
    def version(self) -> str:
        learned = self.additions.learned
        return learned["version"] if learned else tables.index()["llvm"]

    def families(self) -> list[str]:
        """The names of all families, the common ones first."""
        added = (architecture.family for architecture in self.additions.architectures.values())
        return list(dict.fromkeys([*tables.stock_families(), *added]))

    def architectures(self) -> list[str]:
        """The words that a triple can start with."""
        versions = [version for version in self.arm_versions() if version[0] == "v"]
        arm = (base + version for base in ("arm", "thumb") for version in versions)
        return [*tables.index()["architectures"], *arm, *self.additions.architectures]

    def arm_versions(self) -> Collection[str]:
        """What may follow "arm" or "thumb" in a triple, and mean something."""
        return self._family("arm").versions.keys()

    def system_words(self) -> tuple[str, ...]:
        """The systems and environments that a triple can name."""
        return triples.SYSTEM_WORDS

    def cpus(self, family: str) -> Collection[str]:
        """The names of a family's CPUs."""
        return self._family(family).cpu_names

    def features(self, family: str) -> Collection[str]:
        """The names of a family's features."""
        return self._family(family).feature_names

    def implied(self, family: str, feature: str) -> frozenset[str]:
        """The feature, and all that it switches on."""
        return self._family(family).implied(feature)

    def triple(self, text: str) -> Triple:
        """The triple's words. Its `architecture` is None if LLVM has no backend for it."""
        return self._triples(text)

    def cpu(self, triple: str, name: str = "", mattr: Iterable[str] = ()) -> Cpu | None:
        """The CPU that these options give; None if they name no architecture that LLVM has.

        Without a triple, TVM builds for the machine that it runs on. If the CPU and the flags are
        x86's, that machine is taken to be an x86-64.
        """
        return self._cpus(triple, name, (mattr,) if isinstance(mattr, str) else tuple(mattr))

    def _family(self, name: str) -> tables.Family:
        if name not in self._families:
            features = self.additions.features.items()
            added = {feature: of.implies for feature, of in features if of.family == name}
            backends = self.additions.learned["backends"] if self.additions.learned else {}
            cpus = [cpu for cpu, of in self.additions.cpus.items() if of.family == name]
            self._families[name] = tables.Family(name, added, cpus, backends.get(name, {}))
        return self._families[name]

    def _parse(self, text: str) -> Triple:
        word = text.partition("-")[0]
        architecture = self.additions.architectures.get(word) or triples.stock_architecture(word)
        return triples.parse(text, architecture)

    def _with_flags(self, text: str, name: str, mattr: tuple[str, ...]) -> Cpu | None:
        flags = flags_in(mattr)
        is_x86 = not self.triple(text).text and self._are_x86s(name, flags)
        bare = self._bare_cpus(text, name, is_x86)
        if bare is None or not flags:
            return bare
        family = self._family(bare.architecture.family)
        return Cpu(*bare[:-1], family.switched(bare.own_features, flags))

    def _work_out(self, text: str, name: str, is_x86: bool) -> Cpu | None:
        """The CPU without flags. `is_x86` is for a triple that is unset."""
        triple = self.triple(text)
        name = "" if name == "generic" else name
        architecture = triples.stock_architecture("x86_64") if is_x86 else triple.architecture
        if architecture is None:
            return None
        family = self._family(architecture.family)
        added = self.additions.cpus.get(name)
        is_known = not name or name in self.cpus(architecture.family)
        if is_known and added and added.family == architecture.family:
            stock_name, more = added.like, added.features
        else:
            stock_name, more = name if is_known else "", ()
        start = family.starts.get(architecture.base, {"generic": [], "flags": []})
        if stock_name in family.stock_cpus:
            listed = family.stock_cpus[stock_name]
        else:
            listed = start["generic"] + family.versions.get(architecture.version, [])
        own = family.switched(family.with_implied([*listed, *more]), start["flags"])
        return Cpu(triple, architecture, name, stock_name, is_known, own, own)

    def _are_x86s(self, name: str, flags: list[str]) -> bool:
        if name not in ("", "generic"):
            return name in self.cpus("x86")
        return bool(flags) and all(flag[1:] in self.features("x86") for flag in flags)


STOCK = Llvm(Additions({}, {}, {}))
