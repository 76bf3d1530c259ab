"""What each build is held to. Builds share a reference, and those that are made alike a twin.

The reference is the model as it is written, compiled for this machine's plainest CPU, with no
pipeline, tuning or pass options. It is held to the model's file, the twin is held to it, and then
each of the library's kernels to the twin's.
"""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from tvmreg.base.arrays import Array
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError, Finding
from tvmreg.base.wording import show
from tvmreg.bridge import compiling
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.running import executables, parameters
from tvmreg.bridge.running.parameters import PublicFunction
from tvmreg.codegen.reference import probes
from tvmreg.codegen.reference.local import Reference, relax_functions
from tvmreg.codegen.reference.plain import plain
from tvmreg.compiling.model_files import EXPORTS, ModelFile
from tvmreg.devices.device import Device
from tvmreg.model.build_config import BuildConfig
from tvmreg.processes.children import Died, result_of
from tvmreg.processes.programs import time_limit
from tvmreg.running.via import Via
from tvmreg.verifying import cases, inputs
from tvmreg.verifying.cases import Case, NoCase
from tvmreg.verifying.library_runs import Standard
from tvmreg.verifying.originals.judging import Judge
from tvmreg.verifying.passes import Hearing
from tvmreg.verifying.results import Result, not_run
from tvmreg.verifying.tolerances import Tolerance, is_float
from tvmreg.verifying.twins import Recipe, Twin, twin_of

T = TypeVar("T")

_SECONDS = 3600
_LONG_FLOATS = ("float32", "float64")


class Criteria(NamedTuple):
    on: Device | None
    arrays: Mapping[str, Array]
    tolerance: Tolerance
    file: ModelFile | None
    via: Via | None


class Ground(NamedTuple):
    """What a build is held to. A `not-run` among its `gaps` leaves it unproven."""

    standard: Standard
    gaps: list[Finding]
    remarks: list[Finding]


class Decided(Exception):
    """The result is known without a run."""


class _NoTwin(Exception):
    """The message says why."""


class _AppliedModel(NamedTuple):
    """`given` are the user's arrays, and `cases` those found so far, each by its function.

    The `larger` ones are for kernels of the rules, which take other ways at large sizes.
    """

    mod: Any
    probed: probes.Probed
    functions: list[PublicFunction]
    given: Mapping[str, Mapping[str, Array]]
    cases: dict[str, Case | NoCase]
    larger: dict[str, Case | None]
    twins: dict[object, Twin]
    verdicts: dict[object, Result]

    @property
    def plain(self) -> Reference:
        return self.probed.reference


class Grounds:
    def __init__(self, mod: Any, criteria: Criteria, scratch: str) -> None:
        self._mod, self._criteria, self._scratch = mod, criteria, scratch
        self._models: dict[str, _AppliedModel | Decided] = {}
        self._grounds: dict[str, Ground | Decided] = {}
        self._log = os.path.join(scratch, "reference.log")

    def of(self, build: BuildConfig, recipe: Recipe) -> Ground:
        """Raises Decided, or ConfigError."""
        # A kind of a plugin may have a pass, which looks at its target.
        passes = [target.fingerprint for target in build.targets if not target.kind.is_stock]
        applied = (build.attrs, build.functions, passes, passes and build.pass_context)
        model = _once(self._models, applied, lambda: self._new_model(build))
        made = (applied, build.pass_context, recipe.key())
        return _once(self._grounds, made, lambda: self._new_ground(model, build, recipe))

    def _new_model(self, build: BuildConfig) -> _AppliedModel:
        with compiling.pass_context(thaw(build.pass_context)):
            mod = build.apply(self._mod)
        try:
            mod = probes.named(mod)
            reference, functions = plain(mod), parameters.public_functions(mod)
        except Exception as error:
            message = f"there is no reference, since for this machine {describe_failure(error)}"
            hint = "Its kernels must not be bound to one device."
            raise Decided(not_run(message, hint)) from None
        return _AppliedModel(
            mod,
            reference,
            functions,
            inputs.assign(functions, self._criteria.arrays),
            {},
            {},
            {},
            {},
        )

    def _new_ground(self, model: _AppliedModel, build: BuildConfig, recipe: Recipe) -> Ground:
        try:
            twin = _twin(model, build, recipe)
            found, gaps = self._cases(model, twin, recipe.pipeline.declared is not None)
            remarks = [each for case in found for each in self._hear(model, twin, case)]
        except _NoTwin as cause:
            found, gaps = self._cases(model, None, False)
            gaps += not_run(f"only its results were compared, since {cause}").findings
            standard = Standard(model.mod, model.plain, None, None, found, self._criteria.tolerance)
            return Ground(standard, gaps, [])
        path = os.path.join(tempfile.mkdtemp(dir=self._scratch), "executable")
        saved = path if executables.save(twin.reference.module, path) else None
        references = model.plain, twin.reference
        return Ground(
            Standard(model.mod, *references, saved, found, self._criteria.tolerance), gaps, remarks
        )

    def _cases(
        self, model: _AppliedModel, twin: Twin | None, has_rules: bool
    ) -> tuple[list[Case], list[Finding]]:
        found: list[Case] = []
        gaps: list[Finding] = []
        for function in model.functions:
            name = function.name
            if not model.given[name] and _is_inner(function, model.plain, twin):
                continue
            if name not in model.cases:
                try:
                    given = model.given[name]
                    model.cases[name] = cases.case_for(model.plain, function, given, self._log)
                except NoCase as error:
                    model.cases[name] = error
            if isinstance(case := model.cases[name], NoCase):
                gaps += not_run(*case.args).findings
            else:
                found.append(case)
                if has_rules and (larger := self._larger(model, case)):
                    found.append(larger)
        if not found:
            raise Decided(Result("not-run", gaps or not_run("no function is public").findings))
        for case in found:
            verdict = self._against_the_file(model, case)
            if verdict.status == "wrong":
                raise Decided(verdict)
            gaps += [each for each in verdict.findings if each.code not in {g.code for g in gaps}]
        return found, gaps

    def _against_the_file(self, model: _AppliedModel, case: Case) -> Result:
        """The reference comes from the same import as the library, so it needs a judge too."""
        file, key = self._criteria.file, (case.function.name, case.style)
        if not file or file.suffix not in EXPORTS or not case.function.outputs:
            return Result("right", [])
        if key not in model.verdicts:
            judge = Judge(file, model.probed, case, self._criteria.tolerance)
            try:
                model.verdicts[key] = result_of(judge.result, self._log, time_limit(_SECONDS))
            except Died as death:
                model.verdicts[key] = not_run(f"evaluating the model's file {death}")
        return model.verdicts[key]

    def _larger(self, model: _AppliedModel, case: Case) -> Case | None:
        name = case.function.name
        if name not in model.larger:
            # In a short type, longer sums would leave too much to rounding.
            dtypes = {dtype for facts in model.plain.kernels.values() for dtype in facts.dtypes}
            is_short = any(is_float(dtype) and dtype not in _LONG_FLOATS for dtype in dtypes)
            found = (
                None
                if is_short
                else cases.larger_case(model.plain, case, model.given[name], self._log)
            )
            model.larger[name] = found
        return model.larger[name]

    def _hear(self, model: _AppliedModel, twin: Twin, case: Case) -> list[Finding]:
        """The library's kernels are compared with the twin's, so the twin must be right itself."""
        if case.function.is_kernel:  # The library's is held to the plain one.
            return []
        hearing = Hearing(model.probed, twin, case, self._criteria.tolerance)

        def held() -> Result | str:
            try:
                return hearing.result()
            except Exception as error:
                return f"fails: {describe_failure(error)}"

        try:
            result = result_of(held, self._log, time_limit(_SECONDS))
        except Died as death:
            result = str(death)
        if isinstance(result, str):
            raise _NoTwin(f"here, after the build's passes, {show(case.function.name)} {result}")
        if result.status == "wrong":
            raise Decided(result)
        return list(result.findings)


def _twin(model: _AppliedModel, build: BuildConfig, recipe: Recipe) -> Twin:
    if not relax_functions(model.mod):  # Its public kernels are held to the plain ones.
        return Twin(model.plain, model.probed, keeps_names=True)
    try:
        return twin_of(model.mod, build, recipe, model.twins)
    except ConfigError:
        raise
    except Exception as error:
        cause = describe_failure(error)
        raise _NoTwin(f"its kernels cannot be compiled for this machine: {cause}") from None


def _is_inner(function: PublicFunction, reference: Reference, twin: Twin | None) -> bool:
    """Its callers show what a kernel is meant for, and a pipeline may fuse it away.

    One that the pipeline has made anew must be run, even if nothing calls it any more.
    """
    if not function.is_kernel or not reference.kernels[function.name].is_called:
        return False
    facts = twin.reference.kernels.get(function.name) if twin else None
    return not facts or facts.is_called or not facts.is_generated


def _once(known: dict[str, T | Decided], settings: object, make: Callable[[], T]) -> T:
    key = json.dumps(thaw(settings), sort_keys=True)
    if key not in known:
        try:
            known[key] = make()
        except Decided as decided:
            known[key] = decided
    found = known[key]
    if isinstance(found, Decided):
        raise found
    return found
