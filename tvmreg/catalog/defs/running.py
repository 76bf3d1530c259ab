"""Declarations of what runs where, and of emulators."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tvmreg.base.findings import Report
from tvmreg.base.wording import printable
from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.model.needs import Needs
from tvmreg.model.target import Target

NO, LACKS, UNKNOWN = "does-not-run", "device-lacks", "cannot-tell"


class RunsOnContext:
    """What the function of a RunsOnDef receives: code on one side, and a `device` on the other.

    `target` is what the code is built for, or None for a file that tvmreg did not build. `needs` is
    what an artifact needs, and is empty for a spec. `facts` is what a detector found beside the
    device's options.
    """

    def __init__(
        self,
        target: Target | None,
        needs: Needs,
        device: Target,
        facts: Mapping[str, Any],
        report: Report,
    ) -> None:
        self.target = target
        self.needs = needs
        self.device = device
        self.facts = facts
        self._report = report

    def no(self, message: str, *, hint: str = "") -> None:
        """The code does not run. Without a hint, the user is told to build for the device."""
        self._report.add("error", NO, (), _text(message), _text(hint))

    def lacks(self, message: str, *, hint: str = "") -> None:
        """Answer no, for code that would load but may fail later. `verify --on` still tries it."""
        self._report.add("error", LACKS, (), _text(message), _text(hint))

    def unknown(self, message: str, *, hint: str = "") -> None:
        """One side's hardware is not known well enough for a yes."""
        self._report.add("warning", UNKNOWN, (), _text(message), _text(hint))

    def note(self, message: str, *, hint: str = "") -> None:
        """The code or the device leaves a fact about software unstated. The answer stays."""
        self._report.add("note", "not-stated", (), _text(message), _text(hint))


def _text(given: str) -> str:
    return printable(str(given), 1000)


class RunsOnDef(Definition):
    """Declares whether code of the kind `name` runs on a device, for `runs-on` and `select`.

    `on` lists the kinds of device that the code may run on, by default the kind itself. `compare`
    gets a `RunsOnContext` for each such device. If it reports nothing, the answer is yes.

    `compare` may return a number that grows as the code makes more use of the device. `select`
    ranks artifacts by that number, and takes one with a negative number only as a last resort.

    Each target of a build, and its host, is judged by the rule of its kind, or else of the kind
    that it is like or lowers to. If there is no rule at all, the answer is `unknown`.
    """

    role = "runs-on rule"

    def __init__(
        self,
        name: str,
        compare: Callable[[RunsOnContext], float | None],
        *,
        on: Iterable[str] = (),
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        self.compare = function(compare, "a rule on what runs where")
        self.on = tuple([on] if isinstance(on, str) else on) or (name,)


class RunJob(NamedTuple):
    """A `library` to run as the CPU `target` would, under the library's `triple`.

    A small program serves the library over its standard input and output. `source` is its C file,
    and `compile(*flags)` builds it for the triple and gives its path. `facts` are the device's,
    `sysroot` is the build's, and `scratch` is a folder for this job alone.

    `target` is the build's CPU, unless the user gave `--on`.

    The library's `form` is as in a `LinkJob`. A static one is linked into the program, and for
    "wasm" the `source` is a script for node. If the program `is_static`, it loads nothing, or does
    so by its own code. For a Cortex-M it is firmware, whose start, `put`, `get` and `allocate` are
    in a C file among the flags.
    """

    target: Target
    triple: str
    facts: Mapping[str, Any]
    library: str
    sysroot: str | None
    source: str
    compile: Callable[..., str]
    scratch: str
    form: str = "shared"
    is_static: bool = False


class Emulation(NamedTuple):
    """How to run a RunJob: `command` starts its program, with the library's path as argument.

    `name` says what it runs on, for messages. `lacks` lists the instructions that the device has
    and the emulator may not. `extra` lists those that the emulator has and the device does not.

    Nothing else may use the command's standard input and output. With `lacks`, an illegal
    instruction gives the status `not-run`.
    """

    command: Sequence[str]
    name: str
    lacks: Iterable[str] = ()
    extra: Iterable[str] = ()


class EmulatorDef(Definition):
    """Declares an emulator, a simulator or a real board for `verify`.

    `verify` asks the plugins' emulators before it tries this machine and qemu. `prepare` gets a
    `RunJob`, and returns an `Emulation`, or None to leave the job to others. It raises
    FileNotFoundError if a tool is absent, and ValueError if it cannot run the job. Either makes the
    build `not-run`.

    All builds are prepared before the first is run, and several may run at once.
    """

    role = "emulator"

    def __init__(
        self, name: str, prepare: Callable[[RunJob], Emulation | None], *, doc: str = ""
    ) -> None:
        super().__init__(name, doc)
        self.prepare = function(prepare, "an emulator")
