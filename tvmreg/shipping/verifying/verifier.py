"""Verifying artifacts of one model. Builds that lower it alike share a reference."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tvmreg.base.children import Child, Died, in_new_thread, in_parallel
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import show
from tvmreg.bridge import compiling
from tvmreg.bridge.loading import describe_failure
from tvmreg.bridge.running import executables, parameters, references, remote
from tvmreg.bridge.running.references import Reference
from tvmreg.bridge.running.tensors import Array
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.build_config import BuildConfig
from tvmreg.shipping import elf, fitting, planning
from tvmreg.shipping.artifacts import read_artifact
from tvmreg.shipping.devices import Device
from tvmreg.shipping.verifying import cases, inputs
from tvmreg.shipping.verifying.cases import Case, NoCase
from tvmreg.shipping.verifying.places import Library, NotRun, Place, place_for
from tvmreg.shipping.verifying.running import Result, Run, Standard, not_run
from tvmreg.shipping.verifying.tolerances import Tolerance, first_mismatch
from tvmreg.shipping.verifying.trial import whole_tolerance

# Each run ends itself at its own limit.
_NEVER = 2**21


class Request(NamedTuple):
    on: Device | None
    arrays: Mapping[str, Array]
    tolerance: Tolerance


class Verified(NamedTuple):
    """`ran_on` is None if it was not started."""

    result: Result
    ran_on: str | None = None
    log: str = ""


class _Ground(NamedTuple):
    """What a build is held to. `gaps` are the functions that have no case."""

    standard: Standard
    gaps: list[Finding]
    remarks: list[Finding]


class _Decided(Exception):
    """The result is known without a run."""


class Verifier:
    def __init__(self, catalog: Catalog, mod: Any, request: Request, scratch: str) -> None:
        self._catalog, self._mod, self._request, self._scratch = catalog, mod, request, scratch
        self._grounds: dict[str, _Ground | Result] = {}
        self._log = os.path.join(scratch, "reference.log")

    def verify(
        self, subjects: Sequence[tuple[BuildConfig, str]], jobs: int
    ) -> Iterator[tuple[int, Verified]]:
        """Each build with its artifact's path. The results come with their indices, as they end."""
        runs: dict[int, tuple[Run, _Ground]] = {}
        for index, (build, path) in enumerate(subjects):
            try:
                runs[index] = self._prepared(build, path)
            except NotRun as error:
                yield index, Verified(not_run(*error.args))
            except _Decided as decided:
                yield index, Verified(decided.args[0])
            except ConfigError as error:
                yield index, Verified(Result("failed", error.findings))

        def start(index: int) -> Child[Result]:
            run = runs[index][0]
            return Child(lambda: [in_new_thread(run.perform)], run.log, leader=True)

        for index, ended, log in in_parallel(start, list(runs), jobs, _NEVER):
            run, ground = runs[index]
            result = run.after_death(ended) if isinstance(ended, Died) else ended
            yield index, Verified(_completed(result, run.place, ground), run.place.name, log)

    def _prepared(self, build: BuildConfig, path: str) -> tuple[Run, _Ground]:
        folder = tempfile.mkdtemp(dir=self._scratch)
        library = self._library(build, path)
        place = place_for(self._catalog, library, self._request.on, folder)
        ground = self._ground(build, library)
        return Run(library, place, ground.standard, folder), ground

    def _library(self, build: BuildConfig, path: str) -> Library:
        """A library without a manifest is taken to be of this build."""
        artifact = read_artifact(self._catalog, path)
        if faults := [finding for finding in artifact.findings if finding.severity == "error"]:
            raise ConfigError(faults)
        if path.endswith(planning.ARCHIVE):
            raise NotRun("an archive cannot be run", "Verify a build of it that gives a library.")
        if not elf.is_shared_object(path):
            raise NotRun("only libraries for Linux can be run", "A test on the device can tell.")
        needs = artifact.needs
        if artifact.build is None:
            needs = _as_planned(needs, planning.plan(self._catalog, build).needs)
        elif artifact.build.fingerprint != build.fingerprint:
            message = f"{show(path)} was made by a build with another fingerprint"
            hint = "Compile it with this build, or call `verify` of the artifact's own `build`."
            raise refusal("other-build", message, hint)
        code = fitting.code_of(self._catalog, artifact.build or build, needs)
        host = code.host.target or build.host
        sysroot = build.link.get("sysroot")
        sysroot = sysroot and os.path.join(build.source.folder, sysroot)
        return Library(path, code, host, needs.get("triple", ""), sysroot, not artifact.build)

    def _ground(self, build: BuildConfig, library: Library) -> _Ground:
        names = None
        is_fused = build.tuning or (library.code.accelerators and build.pipeline != "default_build")
        if is_fused or library.is_foreign:
            exports = filter(remote.is_function, elf.exports_of(library.path))
            names = sorted(name.removeprefix(remote.PREFIX) for name in exports)
        passes = [target.kind.name for target in build.targets if not target.kind.is_stock]
        settings = (build.pipeline, build.pass_context, build.attrs, build.functions, passes, names)
        key = json.dumps(thaw(settings), sort_keys=True)
        if key not in self._grounds:
            try:
                self._grounds[key] = self._new_ground(build, names)
            except _Decided as decided:
                self._grounds[key] = decided.args[0]
        found = self._grounds[key]
        if isinstance(found, Result):
            raise _Decided(found)
        return found

    def _new_ground(self, build: BuildConfig, names: list[str] | None) -> _Ground:
        with compiling.pass_context(thaw(build.pass_context)):
            mod = build.apply(self._mod)
        try:
            plain = twin = references.plain(mod)
            if names is not None or build.pipeline or build.pass_context:
                twin = references.twin(mod, build.pipeline, thaw(build.pass_context), names)
            functions = parameters.public_functions(mod)
        except Exception as error:
            message = f"there is no reference, since for this machine {describe_failure(error)}"
            raise _Decided(
                not_run(message, "Its kernels must not be bound to one device.")
            ) from None
        given = inputs.assign(functions, self._request.arrays)
        saved = os.path.join(tempfile.mkdtemp(dir=self._scratch), "executable")
        has_bytecode = executables.save(twin.module, saved)
        standard = Standard(mod, twin, saved if has_bytecode else None, [], self._request.tolerance)
        ground = _Ground(standard, [], [])
        for function in functions:
            # Its callers show what a kernel is meant for, and a pipeline may fuse it away.
            is_inner = function.is_kernel and plain.kernels[function.name].is_called
            if is_inner and not given[function.name]:
                continue
            try:
                case = cases.case_for(plain, function, given[function.name], self._log)
            except NoCase as error:
                ground.gaps.extend(not_run(*error.args).findings)
                continue
            if twin is not plain:
                ground.remarks.extend(self._hold_pipeline_to(twin, case))
            standard.cases.append(case)
        if not standard.cases:
            raise _Decided(
                Result("not-run", ground.gaps or not_run("no function is public").findings)
            )
        return ground

    def _hold_pipeline_to(self, twin: Reference, case: Case) -> list[Finding]:
        """The kernels are compared with the twin's, so the twin must be right itself."""
        name = case.function.name
        found = cases.attempt(twin, case.function, case.arguments, self._log)
        if found.failure and not found.results:
            message = f"after the build's passes, the reference for {show(name)} {found.failure}"
            raise _Decided(not_run(message))
        tolerance = whole_tolerance(self._request.tolerance, twin.kernels.values())
        if mismatch := first_mismatch(case.expected, found.results, tolerance):
            message = f"the build's passes change what {show(name)} gives: {mismatch}"
            finding = Finding("wrong-result", "error", message, "Look at its pipeline.")
            raise _Decided(Result("wrong", [finding], name))
        narrow = tolerance._replace(is_wide=False)
        if mismatch := first_mismatch(case.expected, found.results, narrow):
            message = f"the build's passes change what {show(name)} gives: {mismatch}"
            hint = "Rounding can explain that, but so can a fault. --rtol and --atol decide it."
            return [Finding("rounding-adds-up", "warning", message, hint)]
        return []


def _as_planned(told: Mapping[str, Any], planned: Mapping[str, Any]) -> dict[str, Any]:
    """What a library tells of itself, and else what the build would need."""
    for key in ("architecture", "bits", "byte_order", "abi"):
        if told.get(key) and planned.get(key) and told[key] != planned[key]:
            message = f"the library has the {key} {told[key]}, and the build {planned[key]}"
            raise refusal("other-build", message, "Verify it with the build that made it.")
    return {**planned, **{key: value for key, value in told.items() if value and key != "gpu"}}


def _completed(result: Result, place: Place, ground: _Ground) -> Result:
    """One function that was not run leaves the whole unproven."""
    status = "not-run" if result.status == "right" and ground.gaps else result.status
    findings = [*result.findings, *ground.gaps, *ground.remarks, *place.findings]
    return Result(status, findings, result.kernel)
