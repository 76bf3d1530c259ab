"""Declarations of runtimes and executors."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from tvmreg.base.releases import Span
from tvmreg.catalog.defs.compilers import Compiled, CompileJob
from tvmreg.catalog.defs.definition import OptionsDef, function

if TYPE_CHECKING:
    from typing_extensions import Self


class ComponentDef(OptionsDef):
    name_key = "name"

    def __init__(
        self,
        name: str,
        *,
        extends: bool = False,
        doc: str = "",
        since: str | None = None,
        until: str | None = None,
        flag_value: str | None = None,
        absent: tuple[str, str] | None = None,
    ) -> None:
        super().__init__(name, doc, since, until)
        if absent:
            self.releases = self.releases._replace(gap=Span.declared(*absent)[:2])
        self._extension = extends
        self.flag_value = flag_value
        # By the first release for which each holds.
        self.partners: dict[int, str] = {}

    @property
    def extends(self) -> bool:
        return self._extension

    def set_partner(self, name: str, *, since: str | None = None) -> "Self":
        """Name the executor for this runtime, or the runtime for this executor.

        A build that chooses this one and leaves the other unset gets that.
        """
        if not isinstance(name, str):
            raise ValueError(f"{self.role} {self.name}: a partner is a name, but {name!r} is not")
        self.partners[Span.declared(since, None).since] = name
        return self


class ExecutorCompiler(NamedTuple):
    compile: Callable[[CompileJob], Compiled]
    standalone: bool
    since: int


class Sources(NamedTuple):
    give: Callable[[CompileJob], Iterable[str]]
    since: int


class RuntimeDef(ComponentDef):
    """Declares a runtime, or with `extends=True` adds options to another plugin's.

    It has options and a canonicalizer, as a kind does. `since` and `until` are the first and the
    last TVM release that have it, and `absent` the first and the last of a run between them that
    lack it. Give `flag_value` if old target strings had another name for it. For example, `crt` has
    the flag value `c`, because those strings said `-runtime=c`.

    `set_sources` gives it its code, and `set_partner` its executor.
    """

    role = "runtime"
    sources: Sources | None = None

    def set_sources(
        self, sources: Callable[[CompileJob], Iterable[str]], *, since: str | None = None
    ) -> "Self":
        """Set the function that gives the paths of what is linked in beside the executor's code.

        It gets the `CompileJob` after the executor has. Each path is a `.c` file, LLVM IR in a
        `.ll` file, or an object. C finds headers beside itself and in the job's folder. Without
        sources, a runtime only sets the module's attribute, and `build` warns of that.
        """
        self.sources = Sources(function(sources, "a runtime's sources"), _first(since))
        return self


class ExecutorDef(ComponentDef):
    """Declares an executor, or with `extends=True` adds options to another plugin's.

    `since`, `until`, `absent` and `flag_value` are as for a `RuntimeDef`. `set_compiler` gives it
    its code, and `set_partner` its runtime.
    """

    role = "executor"
    compiler: ExecutorCompiler | None = None

    def set_compiler(
        self,
        compile: Callable[[CompileJob], Compiled],
        *,
        standalone: bool = False,
        since: str | None = None,
    ) -> "Self":
        """Set the function that turns a `CompileJob` into a `Compiled`.

        It raises ValueError to refuse the model. A `standalone` executor's library needs nothing of
        TVM, so it can also be static, or WebAssembly. Without a compiler, an executor only sets the
        module's attribute, and `build` warns of that. A module in Relay never gets here.
        """
        self.compiler = ExecutorCompiler(
            function(compile, "a compiler"), bool(standalone), _first(since)
        )
        return self


def _first(since: str | None) -> int:
    return Span.declared(since, None).since
