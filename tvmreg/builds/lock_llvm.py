"""What a lock file keeps of a fork's LLVM, so that flags need no plugin and no profile."""

from collections.abc import Iterable
from typing import TypedDict

from tvmreg.llvm.tables import LearnedLlvm, stock_features
from tvmreg.llvm.triples import Architecture
from tvmreg.llvm.view import STOCK, AddedCpu, AddedFeature, Additions, Llvm, flags_in
from tvmreg.model.target import Target


class _LockedArchitecture(TypedDict):
    family: str
    bits: int


class _LockedCpu(TypedDict):
    family: str
    like: str
    features: list[str]


class _Feature(TypedDict):
    family: str
    implies: list[str]


class _Profiled(TypedDict, total=False):
    learned: LearnedLlvm


class LockedLlvm(_Profiled):
    architectures: dict[str, _LockedArchitecture]
    cpus: dict[str, _LockedCpu]
    features: dict[str, _Feature]


def locked_llvm(targets: Iterable[Target]) -> LockedLlvm | None:
    """Only what the targets use, so that installing another plugin is no drift."""
    locked: LockedLlvm = {"architectures": {}, "cpus": {}, "features": {}}
    for target in targets:
        if target.llvm is not STOCK:
            _add_used(target, locked)
            _add_learned(target, locked)
    return locked if any(locked.values()) else None


def _add_used(target: Target, locked: LockedLlvm) -> None:
    added, cpu = target.llvm.additions, target.cpu
    name, mattr = target.attrs.get("mcpu"), target.attrs.get("mattr", ())
    if isinstance(name, str) and name in added.cpus:
        family, like, features = added.cpus[name]
        locked["cpus"][name] = {"family": family, "like": like, "features": list(features)}
    used = set(added.cpus[name].features) if name in locked["cpus"] else set()
    if cpu:
        family, bits, word, _ = cpu.architecture
        if word in added.architectures:
            locked["architectures"][word] = {"family": family, "bits": bits}
        used |= cpu.own_features
        # A feature that is switched off again still leaves on what it implies.
        for flag in flags_in(mattr):
            used |= target.llvm.implied(family, flag[1:])
    for feature in used & added.features.keys():
        family, implies = added.features[feature]
        locked["features"][feature] = {"family": family, "implies": list(implies)}


def _add_learned(target: Target, locked: LockedLlvm) -> None:
    """The CPU and the features that only a profile has."""
    cpu, llvm = target.cpu, target.llvm
    if cpu is None or llvm.additions.learned is None:
        return
    family = cpu.architecture.family
    is_new = cpu.stock_name and cpu.stock_name not in STOCK.cpus(family)
    new = (cpu.own_features | cpu.features).difference(stock_features(family))
    if is_new or new:
        backends = locked.setdefault("learned", {"version": llvm.version, "backends": {}})[
            "backends"
        ]
        backend = backends.setdefault(family, {"cpu_features": {}, "implies": {}})
        if is_new:
            backend["cpu_features"][cpu.stock_name] = sorted(cpu.own_features)
        for name in sorted(new):
            backend["implies"][name] = sorted(llvm.implied(family, name) - {name})


def llvm_from(locked: LockedLlvm) -> Llvm:
    """Raises LookupError, TypeError or AttributeError for a damaged one."""
    architectures, cpus, features = {}, {}, {}
    for name, architecture in locked["architectures"].items():
        (family,) = names_in([architecture["family"]])
        architectures[name] = Architecture(family, int(architecture["bits"]), name)
    for name, cpu in locked["cpus"].items():
        family, like = names_in([cpu["family"], cpu["like"]])
        if like and like not in STOCK.cpus(family):
            raise LookupError(f"LLVM has no CPU {like}")
        cpus[name] = AddedCpu(family, like, names_in(cpu["features"]))
    for name, feature in locked["features"].items():
        (family,) = names_in([feature["family"]])
        features[name] = AddedFeature(family, names_in(feature["implies"]))
    if learned := locked.get("learned"):
        for backend in learned["backends"].values():
            for names in (*backend["cpu_features"].values(), *backend["implies"].values()):
                names_in(names)
    return Llvm(Additions(architectures, cpus, features, learned))


def names_in(names: object) -> tuple[str, ...]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise TypeError("a name is no text")
    return tuple(names)
