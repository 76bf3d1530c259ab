"""Declarations of what a fork of LLVM adds, of detectors and of toolchains."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.model.target import Target


class ArchitectureDef(Definition):
    """Declares the first word of a triple that a fork of LLVM has, with 8, 16, 32 or 64 `bits`.

    It shares the CPUs and features of `family`, which by default is a new one of its own name. The
    built-in toolchains refuse it, since they write flags for stock compilers.
    """

    role = "architecture"

    def __init__(self, name: str, bits: int, *, family: str | None = None, doc: str = "") -> None:
        super().__init__(name, doc)
        if "-" in name or bits not in (8, 16, 32, 64) or not isinstance(family, str | None):
            raise ValueError(f"architecture {name}: it needs one word, and 8, 16, 32 or 64 bits")
        self.bits = bits
        self.family = family or name


class CpuDef(Definition):
    """Declares a CPU that a fork of LLVM has for an `architecture`.

    It has the features of the CPU that it is `like`, and its own `features`. That CPU may be LLVM's
    or any plugin's. Without `like`, it starts from the generic CPU, and builds only with the fork.

    The built-in toolchains name the stock CPU that it is like, with those of its features that
    stock LLVM has. TVM is given the same if its LLVM lacks the CPU. The derived `feature.*` values
    stay those of stock LLVM. A pickle or a lock file keeps the additions that its targets use.

    A plugin fails if it names an architecture or a CPU that nobody has, or if its CPUs are like
    each other in a circle.
    """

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
        super().__init__(name, doc)
        self.architecture = str(architecture)
        self.like = like and str(like)
        self.features = _feature_names(features)


class CpuFeatureDef(Definition):
    """Declares a feature that a fork of LLVM has for an `architecture`.

    `implies` lists the features that it switches on. A device must always have a plugin's feature
    to run code that was built with it. The built-in toolchains refuse such a feature in `mattr`.
    """

    role = "CPU feature"

    def __init__(
        self, name: str, architecture: str, *, implies: Iterable[str] = (), doc: str = ""
    ) -> None:
        super().__init__(name, doc)
        self.architecture = str(architecture)
        self.implies = _feature_names(implies)


def _feature_names(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.lstrip("+") for name in ([given] if isinstance(given, str) else given))


class DetectorDef(Definition):
    """Declares how `tvmreg detect` and `from_device` find the devices of the kind `name`.

    `detect` returns a table of options for each device, in the order of the runtime's numbers. It
    raises FileNotFoundError if its tool is absent, and ValueError if the tool fails.

    Anything that is not an option goes under a key such as `fact.driver`. Facts go into device
    files, and to the rules on what runs where. If the order of the devices may be wrong, say why
    under `fact.doubt`, and users get that sentence as a warning.

    `read` does the same for the text of a file that a user copied from a device. It returns no
    tables for a text that it does not recognise.
    """

    role = "detector"

    def __init__(
        self,
        name: str,
        detect: Callable[[], Iterable[Mapping[str, Any]]],
        *,
        read: Callable[[str], Iterable[Mapping[str, Any]]] | None = None,
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        self.detect = function(detect, "a detector")
        self.read = None if read is None else function(read, "a detector's read")


class ToolchainDef(Definition):
    """Declares a tool for `tvmreg flags`.

    The function `flags` gets a target, and returns the tool's arguments without quoting. With
    `file=True` it returns the lines of a file. It raises ValueError for a target that the tool
    cannot express.

    With `extends=True` it changes another plugin's tool, and gets the target and the arguments so
    far. If `options` is given too, it runs only for a target that sets one of them.
    """

    role = "toolchain"

    def __init__(
        self,
        name: str,
        flags: Callable[[Target], Iterable[str]] | Callable[[Target, list[str]], Iterable[str]],
        *,
        file: bool = False,
        doc: str = "",
        extends: bool = False,
        options: Iterable[str] = (),
    ) -> None:
        super().__init__(name, doc)
        self.flags = function(flags, "a toolchain")
        self.file = file
        self.extends = extends
        self.options = frozenset([options] if isinstance(options, str) else options)
        if self.options and not extends:
            raise ValueError(f"toolchain {name}: options are for one with extends=True")
