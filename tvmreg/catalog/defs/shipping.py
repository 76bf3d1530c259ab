"""Declarations of how a kind's code becomes a library: backends and linkers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tvmreg.base.data import FrozenMap
from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.model.target import Target


class Plan(NamedTuple):
    """What a backend says of a target before anything is compiled.

    `needs` and `tools` go into the manifest. `tools` has the version of each tool, by its name.

    The other fields are for a host. `triple` is the triple of its code, and `helpers` is LLVM IR of
    functions that the code calls. If the code cannot be linked here, `finish` tells the user how to
    finish the archive. If TVM cannot take the target as a host, it gets the config `stand_in`.
    """

    needs: Mapping[str, Any] = FrozenMap({})
    tools: Mapping[str, str] = FrozenMap({})
    triple: str = ""
    helpers: str = ""
    finish: str = ""
    stand_in: Mapping[str, Any] | None = None


class DeviceSource(NamedTuple):
    """Kernels to compile: their `text`, the toolchain's `flags`, and a scratch `folder`."""

    target: Target
    text: str
    flags: tuple[str, ...]
    pass_config: Mapping[str, Any]
    folder: str


class BackendDef(Definition):
    """Declares how the code of the kind `name` is shipped.

    `plan` is asked before anything is compiled. It raises FileNotFoundError if a tool is absent,
    and ValueError if it cannot build the target.

    `compile` is for kernels that TVM leaves as source. It gets them with the flags of the tool
    `toolchain`, and returns the name of a format and the machine code. `inspect` gets the saved
    bytes of such kernels from a library without a manifest, and returns what they need.
    """

    role = "backend"

    def __init__(
        self,
        name: str,
        plan: Callable[[Target], Plan],
        *,
        compile: Callable[[DeviceSource], tuple[str, bytes]] | None = None,
        toolchain: str | None = None,
        inspect: Callable[[bytes], dict[str, Any]] | None = None,
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        self.plan = function(plan, "a plan")
        self.compile = None if compile is None else function(compile, "a backend's compile")
        self.toolchain = toolchain
        self.inspect = None if inspect is None else function(inspect, "a backend's inspect")


class LinkJob(NamedTuple):
    """A shared library to link for the host `target`, whose `triple` is settled.

    `glibc`, `sysroot` and `flags` are those of the build's `link`, and paths in the flags are
    relative to `folder`. `objects` and `output` are in the empty folder `scratch`; until linking
    starts, those three are empty.
    """

    target: Target
    triple: str
    glibc: str | None
    sysroot: str | None
    flags: tuple[str, ...]
    folder: str
    objects: tuple[str, ...] = ()
    output: str = ""
    scratch: str = ""


class LinkerDef(Definition):
    """Declares a linker. `version` is asked first, and gives the tool's version as text.

    `program` builds an executable from the C file in `objects`, for `verify`. The executable must
    load libraries, and export its own symbols to them.

    Each function raises FileNotFoundError if the tool is absent, and ValueError if it cannot link
    the job.
    """

    role = "linker"

    def __init__(
        self,
        name: str,
        link: Callable[[LinkJob], None],
        version: Callable[[LinkJob], str],
        *,
        program: Callable[[LinkJob], None] | None = None,
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        self.link = function(link, "a linker")
        self.version = function(version, "a linker's version")
        self.program = None if program is None else function(program, "a linker's program")
