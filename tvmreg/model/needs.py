"""What code needs of the device that runs it."""

from collections.abc import Collection, Mapping
from typing import Any, Generic, TypeVar

from tvmreg.base.data import FrozenMap, freeze, thaw

T = TypeVar("T")

_DECIDING = (
    *("architecture", "bits", "byte_order", "abi", "system", "libc", "glibc", "triple"),
    *("features", "intrinsics", "tvm", "python"),
)


class _Need(Generic[T]):
    """A key of the mapping that is also a typed attribute. Unstated, it reads as None.

    So does a value of another type, by which a plugin means something of its own.
    """

    def __init__(self, sort: type[T]) -> None:
        self._sort = sort

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, table: FrozenMap, owner: type) -> T | None:
        value = table.get(self._name)
        return value if isinstance(value, self._sort) else None


class _Keyed(FrozenMap):
    __slots__ = ()

    def __init__(self, items: Mapping[str, Any] = FrozenMap({})) -> None:
        super().__init__(freeze(thaw(dict(items))))


class GpuNeeds(_Keyed):
    """What a GPU's kernels need: `Needs.gpu`."""

    __slots__ = ()

    kind = _Need(str)
    # "machine", "ptx", "spirv" or "source".
    code = _Need(str)
    arch = _Need(str)
    toolkit = _Need(str)
    dtypes = _Need[tuple[str, ...]](tuple)
    # The most tensors that one kernel takes.
    buffers = _Need(int)


class Needs(_Keyed):
    """What code needs of a device: a mapping that cannot be changed.

    The keys that tvmreg itself writes are attributes too, which are None where a key is unknown or
    does not apply: `architecture`, `bits`, `byte_order`, `abi`, `system`, `libc`, `glibc`,
    `triple`, `cpu`, `features`, `attributes`, `intrinsics`, `libraries`, `tvm`, `python` and `gpu`.
    A plugin's backend may add keys of its own.
    """

    __slots__ = ()

    architecture = _Need(str)
    bits = _Need(int)
    byte_order = _Need(str)
    abi = _Need(str)
    system = _Need(str)
    libc = _Need(str)
    glibc = _Need(str)
    triple = _Need(str)
    cpu = _Need(str)
    features = _Need[tuple[str, ...]](tuple)
    # The build attributes of an Arm or RISC-V file.
    attributes = _Need(FrozenMap)
    intrinsics = _Need[tuple[str, ...]](tuple)
    # The shared libraries beside the system's.
    libraries = _Need[tuple[str, ...]](tuple)
    # The version of TVM's runtime, and the functions that only its Python has.
    tvm = _Need(str)
    python = _Need[tuple[str, ...]](tuple)

    @property
    def gpu(self) -> GpuNeeds:
        """Empty for code that needs no GPU."""
        return GpuNeeds(self.get("gpu") or {})

    def __or__(self, other: Mapping[str, Any]) -> "Needs":
        return Needs({**self, **other})

    def without(self, keys: Collection[str]) -> "Needs":
        """The keys go from `gpu` too."""
        kept = {key: value for key, value in self.items() if key not in keys}
        if self.gpu:
            kept["gpu"] = {key: value for key, value in self.gpu.items() if key not in keys}
        return Needs(kept)

    def misfits(self) -> list[str]:
        """Of the keys that decide what runs where, those whose values have a wrong type."""
        keys = [
            key for key in _DECIDING if self.get(key) is not None and getattr(self, key) is None
        ]
        return keys if isinstance(self.get("gpu"), FrozenMap | None) else [*keys, "gpu"]
