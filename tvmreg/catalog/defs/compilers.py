"""What an executor's compiler and a runtime's sources get and give."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tvmreg.base.data import FrozenMap
from tvmreg.model.c_interface import CInterface
from tvmreg.model.needs import Needs

if TYPE_CHECKING:
    from tvmreg.model.build_config import BuildConfig


class Compiled(NamedTuple):
    """What an executor made of a module. To add to another executor's, use `_replace`.

    `objects` and `sources` are paths, and are linked in that order. A source is a `.c` file, or
    LLVM IR in a `.ll` file. `files` are written beside the library, each under the library's name
    with this suffix, such as `.h`. `needs` adds to the manifest's. If there are `exports`, the
    library offers only those functions. `device_kinds` are the kinds whose kernels it embeds, and
    `c_interface` tells `verify` and `load` how to call a library of `aot`.
    """

    objects: Sequence[str]
    sources: Sequence[str] = ()
    files: Mapping[str, bytes] = FrozenMap({})
    needs: Mapping[str, Any] = FrozenMap({})
    exports: Sequence[str] = ()
    device_kinds: Sequence[str] = ()
    c_interface: CInterface | None = None


class CompileJob(NamedTuple):
    """A module to compile for a `build`. Write all files into the scratch `folder`.

    `mod` is the IRModule after the pipeline and TVM's lowering, and `functions` has its public
    functions as the manifest gives them. `target` is the real `tvm.target.Target`, with its host.
    `triple` and `form` are as in a `LinkJob`, and `needs` is what the backends have planned.
    `device_compilers` has a function for each kind whose source a backend turns into machine code.

    To build on another definition, `compile_as(name, job)` runs that executor's compiler, and
    `sources_of(name, job)` gives that runtime's sources. `warn(code, message, hint)` adds a warning
    to the build.
    """

    mod: Any
    build: "BuildConfig"
    functions: Mapping[str, Any]
    target: Any
    triple: str
    form: str
    needs: Needs
    folder: str
    device_compilers: Mapping[str, Callable[[str], tuple[str, bytes]]]
    compile_as: Callable[[str, "CompileJob"], Compiled]
    sources_of: Callable[[str, "CompileJob"], list[str]]
    warn: Callable[[str, str, str], None]
