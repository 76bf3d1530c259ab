"""LLVM's architectures, CPUs and features, from the tables of generate_llvm_tables.py."""

import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from tvmreg.base.data import packaged

# LLVM reads a version after these, as in armv7a or arm64v8: one character, or "v" and a digit.
_VERSION = r"(?P<version>.?|v[0-9](?:(?!eb).)*)"
_ARM_64 = re.compile(r"(?P<base>arm64_32|arm64e|arm64|aarch64_32|aarch64_be|aarch64)" + _VERSION)
_ARM_32 = re.compile(rf"(?P<base>arm|thumb)(?P<big>eb)?{_VERSION}(?(big)|(?:eb)?)")


def _table(name: str) -> dict[str, Any]:
    return packaged(__file__, "data", f"{name}.json")


@cache
def index() -> dict[str, Any]:
    return _table("index")


def families() -> list[str]:
    """Every family's name, the common ones first: looking through them reads their tables."""
    names = (name for name, _ in index()["architectures"].values())
    return list(dict.fromkeys(["x86", "aarch64", "arm", "riscv", *names]))


class Family:
    """The CPUs and features that one LLVM backend has."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._table = _table(name)
        self.cpus: dict[str, list[str]] = self._table["cpus"]
        self.features: dict[str, list[str]] = self._table["features"]
        self._closures: dict[str, frozenset[str]] = {}

    def implied(self, feature: str) -> frozenset[str]:
        """The feature, and all that it switches on."""
        if feature not in self._closures:
            found, waiting = set(), [feature]
            while waiting:
                if (name := waiting.pop()) not in found:
                    found.add(name)
                    waiting += self.features[name]
            self._closures[feature] = frozenset(found)
        return self._closures[feature]

    def switched(self, features: Iterable[str], flags: Iterable[str]) -> frozenset[str]:
        """Apply flags in order. `-f` drops all that needs f, and so does an f without a sign."""
        on = set().union(*map(self.implied, features))
        for flag in flags:
            name = flag[1:] if flag[:1] in "+-" else flag
            if name in self.features and flag[0] == "+":
                on |= self.implied(name)
            elif name in self.features:
                on = {other for other in on if name not in self.implied(other)}
        return frozenset(on)


family = cache(Family)


class Architecture(NamedTuple):
    """The first word of a triple. `base` is its spelling without an Arm version."""

    family: str
    bits: int
    base: str
    version: str = ""


@lru_cache(1024)
def architecture(triple: str) -> Architecture | None:
    """None where TVM's LLVM has no backend for the triple."""
    word = triple.partition("-")[0]
    known = index()["architectures"]
    if word in known:
        return Architecture(known[word][0], known[word][1], word)
    if word.startswith(("arm64", "aarch64")):
        bare = word.removesuffix("eb") if word.startswith("arm64") else word
        found = "eb" not in bare and _ARM_64.fullmatch(bare)
        return Architecture("aarch64", 64, found["base"]) if found else None
    found = _ARM_32.fullmatch(word)
    if not found or (found["base"] == "thumb" and found["version"][:2] in ("v2", "v3")):
        return None
    # The smallest cores have only the Thumb instructions, whatever the triple says.
    base = "thumb" if found["version"] in ("v6m", "v6sm", "m") else found["base"]
    return Architecture("arm", 32, base + "eb" * ("eb" in word), found["version"])


def arm_versions() -> Collection[str]:
    """What may follow "arm" in a triple and mean something."""
    versions: dict[str, Any] = family("arm")._table["versions"]
    return versions


def other_width(arch: Architecture) -> str:
    """The family's architecture of the other word size."""
    known = index()["architectures"].items()
    names = [name for name, (of, bits) in known if of == arch.family and bits != arch.bits]
    return "i686" if "i686" in names else next(iter(names), arch.base)


def flags(mattr: Iterable[str]) -> list[str]:
    """LLVM joins the items and splits them at commas."""
    return [flag for item in mattr for flag in item.split(",") if flag]


@lru_cache(1024)
def features(arch: Architecture, cpu: str | None, mattr: tuple[str, ...] = ()) -> frozenset[str]:
    """The features that LLVM ends up with. Like TVM, this takes an unknown CPU as `generic`."""
    backend = family(arch.family)
    triple = backend._table["triples"][arch.base]
    if cpu in backend.cpus and cpu != "generic":
        own = backend.cpus[cpu]
    else:
        own = triple["generic"] + backend._table.get("versions", {}).get(arch.version, [])
    return backend.switched(own, [*triple["flags"], *flags(mattr)])
