"""Building a model for many builds at once, and for one in this process."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from tvmreg.base.findings import ConfigError, ConfigWarning, Finding, Report, refusal
from tvmreg.base.programs import time_limit
from tvmreg.bridge import models, modules
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.build_config import BuildConfig
from tvmreg.registry import default
from tvmreg.shipping import destination, freshness, planning
from tvmreg.shipping.artifacts import Artifact, read_artifact
from tvmreg.shipping.children import Child, Died, in_parallel
from tvmreg.shipping.compiling import produce, report_coverage
from tvmreg.shipping.manifest import Manifest
from tvmreg.shipping.model_files import ModelFile
from tvmreg.shipping.planning import Job

Status = Literal["built", "unchanged", "failed"]

_SECONDS_FOR_A_BUILD = 4 * 3600


class Outcome(NamedTuple):
    """`path` is None if the build failed before its file had a name. `log` is all that TVM said."""

    name: str
    path: str | None
    status: Status
    findings: Sequence[Finding]
    log: str = ""


class _Task(NamedTuple):
    job: Job
    path: str
    previous: Manifest | None

    def is_done(self, inputs: str) -> bool:
        is_same = self.previous is not None and self.previous["inputs"] == inputs
        return is_same and freshness.digest_tells_all(self.job) and destination.is_whole(self.path)

    def outcome(self, status: Status, findings: Sequence[Finding], log: str = "") -> Outcome:
        job, report = self.job, Report(self.job.build.source.ignore)
        report.findings += [*job.build.findings, *job.findings, *findings]
        if job.finish and status != "failed":
            report.add("note", "not-linked", (), "this is an archive, not a library", job.finish)
        return Outcome(job.build.source.name, self.path, status, report.findings, log)

    def unchanged(self) -> Outcome:
        report = Report(self.job.build.source.ignore)
        if self.previous and (coverage := self.previous.get("tuning")):
            report_coverage(coverage, report)
        return self.outcome("unchanged", report.findings)


class _Result(NamedTuple):
    """What the loader says of a task. Only a file that was `built` is in its folder."""

    index_: int
    status: Status
    findings: Sequence[Finding] = ()
    log: str = ""


def build_all(
    catalog: Catalog,
    builds: Mapping[str, BuildConfig],
    model: ModelFile,
    digest: str | None,
    folder: str,
    jobs: int,
    force: bool,
) -> Iterator[Outcome]:
    """Each build's outcome as soon as it is known. `digest` is the model's.

    This process never imports TVM.
    """
    tasks = []
    for name, build in builds.items():
        path = None
        try:
            job = planning.plan(catalog, build)
            path = destination.path_in(folder, name, job.suffix)
            task = _Task(job, path, destination.previous_at(path, force))
            if digest and task.is_done(freshness.inputs_digest(job, digest)):
                yield task.unchanged()
            else:
                tasks.append(task)
        except ConfigError as error:
            yield Outcome(name, path, "failed", [*build.findings, *error.findings])
    if tasks:
        with tempfile.TemporaryDirectory(prefix="tvmreg-", ignore_cleanup_errors=True) as scratch:
            yield from _Run(catalog, tasks, model, digest, scratch, jobs).outcomes(force)


class _Run(NamedTuple):
    """One child loads TVM and the model, and forks a worker for each build."""

    catalog: Catalog
    tasks: list[_Task]
    model: ModelFile
    digest: str | None
    scratch: str
    jobs: int

    def outcomes(self, force: bool) -> Iterator[Outcome]:
        if not hasattr(os, "fork"):
            hint = "Use WSL, or call BuildConfig.compile in a script."
            raise refusal("missing-tool", "the command needs a system that can fork", hint)
        time_limit(_SECONDS_FOR_A_BUILD)  # A bad limit is refused here, and not in the child.
        left = dict(enumerate(self.tasks))
        loader = Child(self._load_and_build, os.path.join(self.scratch, "log"), leader=True)
        try:
            while left:
                result = loader.receive()
                if len(left) == len(self.tasks):  # The first also gets what loading printed.
                    result = result._replace(log=loader.printed() + result.log)
                yield self._installed(left.pop(result.index_), result, force)
        except Died as death:
            message = f"loading the model {death}"
            finding = Finding("bad-model", "error", message, file=self.model.path)
            yield from (
                task.outcome("failed", [finding], loader.printed()) for task in left.values()
            )
        finally:
            loader.stop()

    def _installed(self, task: _Task, result: _Result, force: bool) -> Outcome:
        if result.status == "unchanged":
            return task.unchanged()._replace(log=result.log)
        status, findings = result.status, list(result.findings)
        finished = self._output(result.index_)
        try:
            if status == "built" and not destination.install(finished, task.path, force):
                return task.outcome("unchanged", findings, result.log)
        except ConfigError as error:
            status, findings = "failed", findings + error.findings
        finally:
            shutil.rmtree(os.path.dirname(finished), ignore_errors=True)
        return task.outcome(status, findings, result.log)

    def _output(self, index: int) -> str:
        """It has its final name, which some linkers write into the library."""
        return os.path.join(self.scratch, str(index), os.path.basename(self.tasks[index].path))

    def _load_and_build(self) -> Iterator[_Result]:
        try:
            mod = _loaded(self.model)
            digest = self.digest or models.digest(mod)
            inputs = [freshness.inputs_digest(task.job, digest) for task in self.tasks]
        except ConfigError as error:
            log = _described(error)
            yield from (_Result(i, "failed", error.findings, log) for i in range(len(self.tasks)))
            return
        done = [index for index, task in enumerate(self.tasks) if task.is_done(inputs[index])]
        yield from (_Result(index, "unchanged") for index in done)

        def start(index: int) -> Child[_Result]:
            log = os.path.join(self.scratch, f"{index}.log")
            return Child(lambda: [self._build(index, mod, inputs[index])], log)

        pending = [index for index in range(len(self.tasks)) if index not in done]
        # A GPU's build takes longest, so it must not be the one that the others wait for.
        pending.sort(key=lambda index: self.tasks[index].job.device.backend is None)
        seconds = time_limit(_SECONDS_FOR_A_BUILD)
        for index, result, log in in_parallel(start, pending, self.jobs, seconds):
            if isinstance(result, Died):
                result = _Result(
                    index, "failed", [Finding("compile-failed", "error", f"TVM {result}")]
                )
            yield result._replace(log=log)

    def _build(self, index: int, mod: Any, inputs: str) -> _Result:
        try:
            findings = _produced(
                self.catalog, self.tasks[index].job, mod, inputs, self._output(index)
            )
        except ConfigError as error:
            return _Result(index, "failed", error.findings)
        return _Result(index, "built", findings)


def _loaded(model: ModelFile) -> Any:
    try:
        return model.load()
    except ImportError as error:
        raise refusal(
            "missing-tool", str(error), "Or install tvmreg with its extra [build]."
        ) from error


def _described(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""


def _produced(catalog: Catalog, job: Job, mod: Any, inputs: str, output: str) -> list[Finding]:
    try:
        os.makedirs(os.path.dirname(output), exist_ok=True)
        return produce(catalog, job, mod, inputs, output)
    except OSError as error:
        hint = "TMPDIR chooses another place for scratch files."
        message = f"cannot write in {tempfile.gettempdir()}: {error.strerror or error}"
        raise refusal("unwritable-file", message, hint) from error


def compile_one(build: BuildConfig, mod: Any, path: str, force: bool) -> Artifact:
    """For `BuildConfig.compile`. A path that ends in .tar asks for the objects, unlinked."""
    modules.require_module(mod)
    own = build.source.catalog
    catalog = own if isinstance(own, Catalog) else default().catalog
    job = planning.plan(catalog, build, as_archive=path.endswith(planning.ARCHIVE))
    if job.linker is None and not path.endswith(planning.ARCHIVE):
        message = f"this build gives an archive, so its path must end in {planning.ARCHIVE}"
        raise refusal("cannot-link", message, job.finish)
    task = _Task(job, path, destination.previous_at(path, force))
    inputs = freshness.inputs_digest(job, models.digest(mod))
    if task.is_done(inputs):
        outcome = task.unchanged()
    else:
        with tempfile.TemporaryDirectory(prefix="tvmreg-") as scratch:
            finished = os.path.join(scratch, os.path.basename(path))
            outcome = task.outcome("built", _produced(catalog, job, mod, inputs, finished))
            destination.install(finished, path, force)
    for finding in outcome.findings:
        if finding.severity == "warning" and finding not in build.findings:
            warnings.warn(ConfigWarning(finding), stacklevel=3)
    return replace(read_artifact(catalog, path), findings=tuple(outcome.findings))
