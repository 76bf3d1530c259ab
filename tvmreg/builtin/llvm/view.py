"""A target as LLVM sees it, with the CPUs and features that plugins add for a fork."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tvmreg.catalog.defs.checks import CheckContext
from tvmreg.llvm import tables
from tvmreg.model.target import Target

# The triple of the kinds that can have only one architecture.
_OWN_TRIPLE = {"hexagon": "hexagon", "rocm": "amdgcn"}

# To TVM these mean the triple of the machine that it runs on.
UNSET = ("", "default")


def architecture(context: CheckContext) -> tables.Architecture | None:
    own = _OWN_TRIPLE.get(context.target.kind.name)
    return tables.architecture(own or context.get("mtriple", ""))


def _added(declared: Mapping[str, Any], family: str) -> list[str]:
    return [name for name, definition in declared.items() if definition.family == family]


def cpus(context: CheckContext, family: str) -> Collection[str]:
    stock = tables.family(family).cpus
    return [*stock, *_added(context.cpus, family)] if context.cpus else stock


def feature_names(context: CheckContext, family: str) -> Collection[str]:
    stock = tables.family(family).features
    return [*stock, *_added(context.cpu_features, family)] if context.cpu_features else stock


def features(context: CheckContext, *, with_mattr: bool = True) -> frozenset[str] | None:
    """None where they can't be known: without an architecture, or for an unknown CPU."""
    arch, cpu = architecture(context), context.get("mcpu") or None
    if arch is None or (cpu and cpu != "generic" and cpu not in cpus(context, arch.family)):
        return None
    flags = context.get("mattr", ()) if with_mattr else ()
    if cpu and cpu in context.cpus:
        added_cpu = context.cpus[cpu]
        cpu, flags = added_cpu.like, (*added_cpu.flags, *flags)
    if context.cpu_features:
        added = {f"+{name}": feature.flags for name, feature in context.cpu_features.items()}
        flags = tuple(each for flag in flags for each in added.get(flag, [flag]))
    return tables.features(arch, cpu, flags)


def as_built(target: Target) -> Target:
    """What TVM compiles for: a plugin's kind stands for its lowering."""
    return target.lower() if target.lowering else target


def features_of(target: Target) -> frozenset[str] | None:
    """A resolved target's features, by stock LLVM. Without a triple, its CPU tells the family."""
    cpu, triple = target.attrs.get("mcpu"), target.attrs.get("mtriple")
    if target.kind.name not in ("llvm", *_OWN_TRIPLE):
        return None
    triple = _OWN_TRIPLE.get(target.kind.name, triple)
    arch = tables.architecture(triple or "x86_64" * (cpu in tables.family("x86").cpus))
    return arch and tables.features(arch, cpu, target.attrs.get("mattr", ()))


def feature_changes(old: Target, new: Target) -> Iterator[dict[str, Any]]:
    """The features gained and lost, of the target and of its host, where both sides are known."""
    for of, pair in {"target": (old, new), "host": (old.host, new.host)}.items():
        before, after = (features_of(target) if target else None for target in pair)
        if before is not None and after is not None and before != after:
            yield {"of": of, "gained": sorted(after - before), "lost": sorted(before - after)}
