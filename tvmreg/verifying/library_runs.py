"""One artifact's run, in a process of its own, and what to make of its end."""

import mmap
import os
import re
import resource
import signal
from collections.abc import Iterator
from typing import Any, NamedTuple

from tvmreg.base.findings import Finding
from tvmreg.base.wording import counted, printable, series, show
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.running.machines import Runnable
from tvmreg.codegen.reference.local import Reference
from tvmreg.processes.children import Died
from tvmreg.processes.lines import Stop
from tvmreg.processes.programs import TIME_LIMIT, gist, time_limit
from tvmreg.running.c_libraries import CLibrary
from tvmreg.running.jobs import Library, NotRun
from tvmreg.running.launching import Launcher
from tvmreg.running.places import Place
from tvmreg.running.via import LOST
from tvmreg.verifying import weights
from tvmreg.verifying.c_machines import CMachine
from tvmreg.verifying.cases import Case
from tvmreg.verifying.results import MAGNIFIED, Result, not_run
from tvmreg.verifying.tolerances import Tolerance
from tvmreg.verifying.trial import Trial, whole_tolerance

# A run may take this long, and this many times as long as the reference took.
_SECONDS, _SLOWDOWN = 60, 2000
_LOADING = "\1"
_SIGNALS = {
    "SIGILL": "has an illegal instruction",
    "SIGFPE": "has an arithmetic fault (SIGFPE)",
    "SIGALRM": f"did not end within its time limit; {TIME_LIMIT} sets another",
}


class Standard(NamedTuple):
    """What a library is held to. `saved` is the file of the twin's executable, if it has one.

    Without a `twin`, only its results are compared.
    """

    mod: Any
    plain: Reference
    twin: Reference | None
    saved: str | None
    cases: list[Case]
    tolerance: Tolerance


class LibraryRun:
    """`perform` is the child's. The parent calls `after_death` if the child gives no result."""

    def __init__(self, library: Library, place: Place, standard: Standard, folder: str) -> None:
        self.library, self.place, self.log = library, place, os.path.join(folder, "log")
        self._standard, self._tolerance = standard, standard.tolerance
        cases = standard.cases
        self._seconds = time_limit(_SECONDS + _SLOWDOWN * sum(case.seconds for case in cases))
        # What is running, in memory that the parent shares. Empty text stands for the reference.
        self._running = mmap.mmap(-1, 4096)
        self._launcher = Launcher(library, place, folder)

    def _announce(self, name: str) -> None:
        self._running[:] = name.encode()[:4000].ljust(4096, b"\0")

    @property
    def _name(self) -> str:
        return self._running[:].rstrip(b"\0").decode(errors="replace")

    def perform(self) -> Result:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        self._announce(_LOADING)
        trial = None
        try:
            mod, plain, twin, saved, cases, tolerance = self._standard
            machine, cases = self._started(cases)
            if twin and self.library.of_aot:
                match = weights.find_all(self.library.path, saved, mod)
            elif twin:
                match = weights.compare(self.library.path, saved, mod, tolerance)
            else:
                twin, match = Reference(plain.module, {}), weights.WeightMatch(False, False)
                tolerance = whole_tolerance(tolerance, plain.kernels.values())
            trial = Trial(machine, plain, twin, match, tolerance, self._announce)
            for case in cases:
                trial.run(case)
            for case in cases:
                trial.run_other_branches(case)
        except NotRun as error:
            return not_run(*error.args)
        except Exception as error:
            if trial and trial.fault:
                return self._wrong(*trial.fault, case.doubt)
            return self._stopped(self._launcher.stop or Stop("error", describe_failure(error)))
        return self._passed(trial)

    def _started(self, cases: list[Case]) -> tuple[Runnable, list[Case]]:
        """With the cases for it. A library of aot has only one function."""
        if not (manifest := self.library.of_aot):
            return self._launcher.start(), cases
        name = manifest["c_interface"]["function"]
        if not (own := [case for case in cases if case.function.name == name]):
            raise NotRun(f"there is no reference for {show(name)}")
        return CMachine(CLibrary(self._launcher.memory(), manifest), list(own[0].expected)), own

    def _wrong(self, kernel: str, message: str, doubt: str, hint: str = "") -> Result:
        if doubt:
            hint = f"The reference {doubt}, which CPUs answer differently. Try other inputs."
        finding = Finding("wrong-result", "error", f"on {self.place.name}, {message}", hint)
        return Result("wrong", [finding], kernel)

    def _passed(self, trial: Trial) -> Result:
        findings = []
        for kernel, message in trial.drifts:
            message = f"rounding adds up from {show(kernel)} on, and {message}"
            if self._tolerance.rtol is not None or self._tolerance.atol is not None:
                return self._wrong(kernel, message, "")
            hint = "Each kernel is within tolerance. --rtol and --atol make this an error."
            findings.append(Finding("rounding-adds-up", "warning", message, hint))
        if trial.far_off:
            message = f"the result is far off, though each kernel is right: {trial.far_off.message}"
            return Result("not-run", [*findings, *not_run(message, MAGNIFIED).findings])
        if unreached := sorted(trial.needed - trial.ran - trial.unmatched):
            names = series(map(show, unreached[:5]), "and")
            message = f"no input reached {counted(len(unreached), 'kernel')}: {names}"
            return not_run(message, "Give inputs that reach them, with --input.")
        if self.place.doubts:
            names = series(self.place.doubts[:6], "and")
            message = f"it is right on {self.place.name}, but that has {names} and the device not"
            return not_run(message, "Run it on the device, through a plugin.")
        if trial.undecided:
            kernel, difference = trial.undecided[0]
            message = (
                f"rounding in {show(kernel)} may be too large to tell a fault from: {difference}"
            )
            hint = "Compute it in a wider type, or set a tolerance with --rtol and --atol."
            return Result("not-run", [*not_run(message, hint).findings, *_unchecked(trial)])
        return Result("right", [*findings, *(_unchecked(trial) if self._standard.twin else ())])

    def after_death(self, death: Died) -> Result:
        if death.signal in ("", "SIGKILL") or not self._name:
            return not_run(f"{'the run' if self._name else 'the reference'} {death}")
        return self._stopped(Stop("signal", death.signal))

    def _stopped(self, stop: Stop) -> Result:
        place, name = self.place, self._name
        if stop.cause == "lost":
            with open(self.log, errors="replace") as file:
                message = f"{place.name} ended early: {gist(file.read()[-4000:])}"
            if place.via:
                return Result("failed", [Finding("via-failed", "error", message, LOST)])
            return not_run(message, "A newer emulator, or the device's own C library, may help.")
        if not name:
            return not_run(f"the reference fails: {stop.detail}")
        if stop == Stop("signal", "SIGILL") and place.lacks:
            names = series(place.lacks[:6], "or")
            message = f"{show(name)} has an instruction that {place.name} lacks, perhaps of {names}"
            return not_run(message, "Run verify on a machine with that CPU, or try a newer qemu.")
        if name == _LOADING and re.search(
            "cannot open shared|No such file|GLIBC_.*not", stop.detail
        ):
            hint = "Give the device's libraries in link.sysroot."
            if "GLIBC_" not in stop.detail or not self.library.sysroot:
                return not_run(f"a library that it needs is not here: {stop.detail}", hint)
        what = {
            "signal": _SIGNALS.get(stop.detail, f"crashes ({stop.detail})"),
            "overrun": "writes outside its tensors",
        }.get(stop.cause, f"fails: {printable(stop.detail, 500)}")
        subject = "loading it" if name == _LOADING else show(name)
        finding = Finding("run-failed", "error", f"on {place.name}, {subject} {what}")
        return Result("failed", [finding], None if name == _LOADING else name)


def _unchecked(trial: Trial) -> Iterator[Finding]:
    if unmatched := sorted(trial.unmatched):
        names = series(map(show, unmatched[:5]), "and")
        message = (
            f"the library and the reference do not share {counted(len(unmatched), 'kernel')}, "
            f"which like the weights were checked only through the result: {names}"
        )
        hint = "Give the build the pipeline that made the library."
        yield Finding("unchecked-kernel", "warning", message, hint)
    if missed := sorted(trial.needed - trial.compared - trial.unmatched):
        names = series(map(show, missed[:5]), "and")
        message = f"these inputs left {counted(len(missed), 'kernel')} unchecked: {names}"
        hint = "They ran, and gave only NaN. Give other inputs, with --input."
        yield Finding("unchecked-kernel", "warning", message, hint)
