"""What `describe` says of the definitions that have no options, and of LLVM's own names."""

from collections.abc import Callable, Iterator
from typing import Any

from tvmreg.base.data import Table, plain
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.functions import FunctionDef
from tvmreg.catalog.defs.kinds import HintDef
from tvmreg.llvm import Llvm
from tvmreg.resolving.descriptions import about

# For each role, the facts on one of its definitions beside its name, its plugin and its doc.
_FACTS: dict[str, Callable[[Any], dict[str, object]]] = {
    "linker": lambda each: {"chosen_by": f'link.linker = "{each.name}"'},
    "emulator": lambda each: {"used_by": "tvmreg verify"},
    "toolchain": lambda each: {"used_by": f"tvmreg flags, as the tool {each.name}"},
    "architecture": lambda each: {"bits": each.bits, "family": each.family},
    "CPU": lambda each: {
        "architecture": each.architecture,
        "like": each.like,
        "features": each.features,
    },
    "CPU feature": lambda each: {"architecture": each.architecture, "implies": each.implies},
    "function": lambda each: _of_function(each),
    "instruction": lambda each: {"call": each.call, "is_pure": each.is_pure},
    "backend": lambda each: {"toolchain": each.toolchain, "compiles_kernels": bool(each.compile)},
    "detector": lambda each: {"used_by": "tvmreg detect", "reads_copied_files": bool(each.read)},
    "runs-on rule": lambda each: {"device_kinds": each.on},
}
ROLES = tuple(_FACTS)


def _of_function(function: FunctionDef) -> dict[str, object]:
    return {
        "signature": str(function.signature),
        "calling_conv": function.calling_conv,
        "kinds": sorted(function.kinds),
        "runtimes": sorted(function.runtimes),
    }


def of_definition(catalog: Catalog, role: str, name: str) -> Table:
    declared = catalog.table(role)[name]
    return _stated({**about(declared), **_FACTS[role](declared.definition)})


def undeclared(catalog: Catalog, name: str) -> Iterator[tuple[str, Table]]:
    """For a name that nothing declares: each role that it has in LLVM or as a hint's name."""
    yield from _in_llvm(catalog.llvm, name)
    for hint in catalog.hints:
        if hint.definition.name == name:
            yield HintDef.role, _stated({**about(hint), "for_options_of": hint.definition.kind})


def _in_llvm(llvm: Llvm, name: str) -> Iterator[tuple[str, Table]]:
    own = {"name": name, "plugin": f"LLVM {llvm.version}", "doc": ""}
    if "-" not in name and (architecture := llvm.triple(name).architecture):
        facts = {"bits": architecture.bits, "family": architecture.family}
        yield "architecture", _stated({**own, **facts})
    for family in llvm.families():
        if name in llvm.cpus(family):
            words = (word for word in llvm.architectures() if _family_of(llvm, word) == family)
            cpu = llvm.cpu(f"{next(words, family)}--", name)
            features = sorted(cpu.features) if cpu else None
            yield "CPU", _stated({**own, "architecture": family, "features": features})
        if name in llvm.features(family):
            implies = sorted(llvm.implied(family, name) - {name})
            yield "CPU feature", _stated({**own, "architecture": family, "implies": implies})


def _family_of(llvm: Llvm, word: str) -> str | None:
    architecture = llvm.triple(word).architecture
    return architecture and architecture.family


def _stated(facts: dict[str, object]) -> Table:
    return plain({key: value for key, value in facts.items() if value is not None})
