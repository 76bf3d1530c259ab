"""Putting the architectures, CPUs and features that plugins declare into one view of LLVM."""

from collections.abc import Mapping

from tvmreg.base.wording import did_you_mean, sentences
from tvmreg.catalog.defs.hardware import ArchitectureDef, CpuDef, CpuFeatureDef
from tvmreg.catalog.entries import Declared
from tvmreg.catalog.plugins import BadDeclaration
from tvmreg.llvm.triples import Architecture
from tvmreg.llvm.view import STOCK, AddedCpu, AddedFeature, Additions, Llvm


def llvm_with(
    architectures: Mapping[str, Declared[ArchitectureDef]],
    cpus: Mapping[str, Declared[CpuDef]],
    features: Mapping[str, Declared[CpuFeatureDef]],
) -> Llvm:
    """Raises BadDeclaration for a declaration that builds on a name which nobody has."""
    if not (architectures or cpus or features):
        return STOCK
    added = {name: _architecture(declared) for name, declared in architectures.items()}
    bare = Llvm(Additions(added, {}, {}))
    return Llvm(
        Additions(
            added,
            {name: _cpu(bare, declared, cpus) for name, declared in cpus.items()},
            {
                name: AddedFeature(_family(bare, declared), declared.definition.implies)
                for name, declared in features.items()
            },
        )
    )


def _architecture(declared: Declared[ArchitectureDef]) -> Architecture:
    definition = declared.definition
    if STOCK.triple(definition.name).architecture:
        raise BadDeclaration(
            declared.plugin, f"LLVM has the architecture {definition.name} already"
        )
    return Architecture(definition.family, definition.bits, definition.name)


def _family(llvm: Llvm, declared: Declared[CpuDef | CpuFeatureDef]) -> str:
    name, written = declared.definition.name, declared.definition.architecture
    architecture = llvm.triple(written).architecture
    if architecture is None:
        near = did_you_mean(written, llvm.architectures())
        message = f"{name}: {written!r} is no architecture of LLVM, nor of a plugin."
        raise BadDeclaration(declared.plugin, sentences(message, near))
    return architecture.family


def _cpu(llvm: Llvm, declared: Declared[CpuDef], cpus: Mapping[str, Declared[CpuDef]]) -> AddedCpu:
    """Follow `like` down to a stock CPU, and gather the features on the way."""
    family = _family(llvm, declared)
    features: list[str] = []
    passed: list[str] = []
    while True:
        definition = declared.definition
        features += definition.features
        passed.append(definition.name)
        like = definition.like or "generic"
        other = cpus.get(like)
        if other and like not in passed and _family(llvm, other) == family:
            declared = other
        elif like == "generic" or like in llvm.cpus(family):
            return AddedCpu(family, "" if like == "generic" else like, tuple(features))
        elif like in passed:
            circle = " -> ".join([*passed, like])
            raise BadDeclaration(declared.plugin, f"CPUs are like each other in a circle: {circle}")
        else:
            message = f"{definition.name}: LLVM has no {definition.architecture} CPU {like!r}."
            added = (name for name, cpu in cpus.items() if _family(llvm, cpu) == family)
            near = did_you_mean(like, {*llvm.cpus(family), *added} - set(passed))
            raise BadDeclaration(declared.plugin, sentences(message, near))
