"""The two ways in: the request that the command sends to the worker, and `BuildConfig.verify`."""

import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import show
from tvmreg.bridge import compiling, modules
from tvmreg.catalog.catalog import Catalog
from tvmreg.codegen import support
from tvmreg.codegen.relay import relay_builds
from tvmreg.compiling.model_files import CHANGED
from tvmreg.compiling.pipelines import catalog_of
from tvmreg.compiling.tasks import Outcome, Task
from tvmreg.compiling.worker import HeldModel
from tvmreg.devices.device import Device, read_device
from tvmreg.model.build_config import BuildConfig
from tvmreg.running.via import Via

if TYPE_CHECKING:
    from tvmreg.verifying.verifier import Verifier


class Verify(NamedTuple):
    """The request to verify each task's file. An input is an array, or the path of a .npy file."""

    on: Device | None
    inputs: Mapping[str, Any]
    rtol: float | None
    atol: float | None
    via: Via | None = None
    activity: str = "compiling the reference of the model"

    @classmethod
    def checked(
        cls, catalog: Catalog, on: object, inputs: Mapping[str, Any], rtol: object, atol: object
    ) -> "Verify":
        if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
            message = "inputs must be a dict of arrays, by the names of their parameters"
            raise refusal("bad-input", message, 'Write inputs={"x": array}.')
        device = None if on is None else read_device(catalog, on)
        return cls(device, inputs, _tolerance("rtol", rtol), _tolerance("atol", atol))

    def serve(self, held: HeldModel, tasks: Sequence[Task]) -> Iterator[Outcome]:
        possible = []
        for task in tasks:
            if finding := obstacle(task.job.build, "verify"):
                yield Outcome(task.name, task.path, "not-run", [finding])
            else:
                possible.append(task)
        if not possible:
            return
        try:
            verifier = self.verifier(held)
        except ConfigError as error:
            yield from (
                Outcome(each.name, each.path, "failed", error.findings) for each in possible
            )
            return
        subjects = [(task.job.build, task.path) for task in possible]
        for index, (result, ran_on, log) in verifier.verify(subjects, held.jobs):
            task = possible[index]
            status, findings, kernel = result
            if held.content and held.content.has_changed():
                why = Finding("not-run", "warning", CHANGED, "Run the command again.")
                status, findings, kernel = "not-run", [why], None
            findings = kept(task.job.build, findings)
            yield Outcome(task.name, task.path, status, findings, log, kernel, ran_on)

    def verifier(self, held: HeldModel) -> "Verifier":
        """Only here are NumPy and TVM imported."""
        from tvmreg.verifying.grounds import Criteria
        from tvmreg.verifying.inputs import as_array
        from tvmreg.verifying.tolerances import Tolerance
        from tvmreg.verifying.verifier import Verifier

        arrays = {name: as_array(name, given) for name, given in self.inputs.items()}
        criteria = Criteria(self.on, arrays, Tolerance(self.rtol, self.atol), held.file, self.via)
        return Verifier(held.catalog, held.mod, criteria, held.scratch)


def verify_one(
    build: BuildConfig,
    mod: Any,
    path: str,
    on: object,
    inputs: Mapping[str, Any],
    rtol: float | None,
    atol: float | None,
) -> list[Finding]:
    if finding := obstacle(build, "verify"):
        return [finding]
    modules.require_module(mod)
    catalog = catalog_of(build)
    request = Verify.checked(catalog, on, inputs, rtol, atol)
    with tempfile.TemporaryDirectory(prefix="tvmreg-") as scratch:
        verifier = request.verifier(HeldModel(catalog, mod, scratch))
        ((_, verified),) = verifier.verify([(build, path)], 1)
    return kept(build, verified.result.findings)


def _tolerance(name: str, given: object) -> float | None:
    if given is None or (isinstance(given, int | float) and 0 <= given < math.inf):
        return given
    raise refusal("bad-value", f"{name} must be a finite number from 0 on, not {show(given)}")


def obstacle(build: BuildConfig, verb: str) -> Finding | None:
    """Verifying rewrites kernels as tirx has them, and calls them by the ABI of tvm_ffi."""
    if not support.is_supported():
        message = (
            f"tvmreg cannot {verb} with TVM {compiling.version()}: "
            f"that takes 0.{support.SINCE} or later"
        )
        hint = f"Install that, or {verb} the library in a script of your own."
        return Finding("not-run", "warning", message, hint)
    if misfit := relay_builds.across_the_divide(build.target):
        return Finding("not-run", "warning", misfit.message)
    return None


def kept(build: BuildConfig, findings: Sequence[Finding]) -> list[Finding]:
    """Neither an error nor the reason why it was not run can be ignored."""
    ignored = build.source.ignore - {"not-run"}
    return [each for each in findings if each.severity == "error" or each.code not in ignored]
