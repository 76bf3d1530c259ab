"""What TVM itself has, declared through the same hooks as any plugin's. One file a family."""

from importlib import import_module
from types import ModuleType

# The first kind is the default host.
_AT_ONCE = (
    "cpu detectors llvm.triples llvm.names llvm.abi cuda rocm graphics gpus accelerators general "
    "hosts metaschedule signposts runtimes builds"
)
# Each of these alone declares one sort of definition, so it can wait until that is asked for.
LATE = {
    "tag": "tags",
    "attribute": "attributes",
    "toolchain": "toolchains",
    "instruction": "instructions",
}


def modules(role: str | None = None) -> list[ModuleType]:
    """The module of a late role, or with None all that are not late."""
    names = LATE[role] if role else _AT_ONCE
    return [import_module(f"{__name__}.{name}") for name in names.split()]
