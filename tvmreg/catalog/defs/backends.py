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

    A new version of a tool rebuilds the artifacts.
    """

    needs: Mapping[str, Any] = FrozenMap({})
    tools: Mapping[str, str] = FrozenMap({})
    triple: str = ""
    helpers: str = ""
    finish: str = ""
    stand_in: Mapping[str, Any] | None = None


class DeviceSource(NamedTuple):
    """Kernels to compile: their `text`, the toolchain's `flags`, and a scratch `folder`.

    `target` is the device's, and `pass_config` has the build's pass options.
    """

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

    A build asks the backends of its target's kind and of its host's. A kind without one uses that
    of the kind that it is like. A kind with a lowering is built as that lowering, and its own
    backend only adds `needs` and `tools`.

    The first sentence of an error's text becomes the finding's message, and the rest its hint. To
    run a tool, call `run_program`, and to size its work, `usable_cores`.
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
    """A library to link for the host `target`, whose `triple` is settled.

    `glibc`, `sysroot` and `flags` are those of the build's `link`, and paths in the flags are
    relative to `folder`. `objects` and `output` are in the folder `scratch`; until linking starts,
    those three are empty.

    The `form` is "shared", unless the executor is standalone, as `aot` is. Then it may also be
    "static" for an archive in the format of `ar`, or "wasm", and the library should offer only the
    functions in `exports`. All its other symbols are hidden already.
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
    form: str = "shared"
    exports: tuple[str, ...] = ()


class LinkerDef(Definition):
    """Declares a linker, which a build names in `link.linker`. Each function gets a `LinkJob`.

    `version` is asked first, and gives the tool's version as text. `link` then writes the library.
    `program` builds an executable from the C file in `objects`, for `verify`. The executable must
    load libraries, and export its own symbols to them. If the job's `form` is "static", it needs
    neither, `objects` may have a static library too, and any C library but glibc is linked in.

    `compile` turns the one C file in `objects` into the object `output`, with headers from
    `scratch`. Without it, zig compiles the C of executors and runtimes.

    Each function raises FileNotFoundError if the tool is absent, and ValueError if it cannot link
    the job. The error's first sentence becomes the finding's message, and the rest its hint.
    """

    role = "linker"

    def __init__(
        self,
        name: str,
        link: Callable[[LinkJob], None],
        version: Callable[[LinkJob], str],
        *,
        program: Callable[[LinkJob], None] | None = None,
        compile: Callable[[LinkJob], None] | None = None,
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        self.link = function(link, "a linker")
        self.version = function(version, "a linker's version")
        self.program = None if program is None else function(program, "a linker's program")
        self.compile = None if compile is None else function(compile, "a linker's compile")
