"""Declarations of further CPUs and features, of detectors and of toolchains."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.llvm import tables
from tvmreg.model.target import Target


class _LlvmName(Definition):
    def __init__(self, name: str, architecture: str, flags: Iterable[str], doc: str) -> None:
        super().__init__(name, doc)
        known = tables.architecture(architecture)
        if known is None:
            raise ValueError(f"{name}: {architecture!r} is no architecture of LLVM")
        self.architecture = architecture
        self.family = known.family
        self.flags = tuple(f"+{flag.lstrip('+')}" for flag in flags)


class CpuDef(_LlvmName):
    """Declares a CPU that a fork of LLVM has: one of stock LLVM's, `like`, and more `features`."""

    role = "CPU"

    def __init__(
        self,
        name: str,
        architecture: str,
        *,
        like: str | None = None,
        features: Iterable[str] = (),
        doc: str = "",
    ) -> None:
        self.features = tuple(features)
        super().__init__(name, architecture, self.features, doc)
        if like is not None and like not in tables.family(self.family).cpus:
            raise ValueError(f"{name}: LLVM has no {architecture} CPU {like!r}")
        self.like = like


class CpuFeatureDef(_LlvmName):
    """Declares a feature that a fork of LLVM has, and the features that it switches on."""

    role = "CPU feature"

    def __init__(
        self, name: str, architecture: str, *, implies: Iterable[str] = (), doc: str = ""
    ) -> None:
        self.implies = tuple(implies)
        super().__init__(name, architecture, self.implies, doc)


class DetectorDef(Definition):
    """Declares how to find this machine's devices of the kind `name`.

    The function returns each device's options. It raises FileNotFoundError if its tool is absent,
    and ValueError if that fails.
    """

    role = "detector"

    def __init__(
        self, name: str, detect: Callable[[], Iterable[Mapping[str, Any]]], *, doc: str = ""
    ) -> None:
        super().__init__(name, doc)
        self.detect = function(detect, "a detector")


class ToolchainDef(Definition):
    """Declares a tool for `flags`. The function raises ValueError for a target it can't express.

    It returns the tool's arguments, unquoted; or with `file=True`, the lines of a file.
    """

    role = "toolchain"

    def __init__(
        self,
        name: str,
        flags: Callable[[Target], Iterable[str]],
        *,
        file: bool = False,
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        self.flags = function(flags, "a toolchain")
        self.file = file
