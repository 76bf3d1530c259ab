"""A build from start to end: plan it, compare it with its file, compile it, and put it in place.

The command comes in at `planned` and `build_all`, and a script at `build_one`. Both go on in
`_build`.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from tvmreg.artifacts.reading import SUFFIXES, manifest_at, read_artifact
from tvmreg.base.findings import ConfigError, Finding, announce, refusal
from tvmreg.bridge import modules
from tvmreg.catalog.catalog import Catalog
from tvmreg.compiling import destination, freshness, planning
from tvmreg.compiling.pipelines import catalog_of
from tvmreg.compiling.steps import Provenance, produce
from tvmreg.compiling.tasks import Outcome, Task
from tvmreg.compiling.worker import Batch, HeldModel, Request, Worker, lack_of_room
from tvmreg.model.build_config import Artifact, BuildConfig
from tvmreg.processes.children import Child, Died, in_parallel
from tvmreg.processes.programs import time_limit

_SECONDS_FOR_A_BUILD = 4 * 3600


def planned(
    catalog: Catalog,
    builds: Mapping[str, BuildConfig],
    folder: str,
    force: bool,
    is_for_tuning: bool,
) -> tuple[dict[str, Task], list[Outcome]]:
    """The task of each build that can be planned, and the failures of the others.

    Tuning makes a build's database, and does not touch its file.
    """
    tasks, refused = {}, []
    for name, build in builds.items():
        path = None
        try:
            job = planning.plan(catalog, build, needs_records=not is_for_tuning)
            path = destination.path_in(folder, name, job.suffix)
            tasks[name] = Task(
                job, path, destination.previous_at(path, force or is_for_tuning), force
            )
        except ConfigError as error:
            refused.append(Outcome(name, path, "failed", [*build.findings, *error.findings]))
    return tasks, refused


def build_all(batch: Batch) -> Iterator[Outcome]:
    """Each build's outcome as soon as it is known. If no file is stale, TVM is not even loaded."""
    yield from batch.refused
    source, stale = batch.content and batch.file.imported_as(batch.content.digest), []
    for task in batch.tasks.values():
        try:
            if source and task.is_done(freshness.inputs_digest(task.job, source)):
                yield task.unchanged()
            else:
                stale.append(task)
        except ConfigError as error:
            yield task.outcome("failed", error.findings)
    if stale:
        with _worker_for(batch) as worker:
            yield from _build(worker, stale)


def build_and_ask(batch: Batch, request: Request) -> Iterator[Outcome]:
    """Build, and then have the same worker serve the request for each build that has its file."""
    yield from batch.refused
    built: dict[str, Outcome] = {}
    with _worker_for(batch) as worker:
        for outcome in _build(worker, list(batch.tasks.values())):
            if outcome.status == "failed":
                yield outcome
            else:
                built[outcome.name] = outcome
        for later in worker.ask(request, [batch.tasks[name] for name in built]):
            first = built[later.name]
            findings = [*first.findings, *(f for f in later.findings if f not in first.findings)]
            yield later._replace(findings=findings, log=first.log + later.log)


def ask(batch: Batch, request: Request) -> Iterator[Outcome]:
    """For a request that needs no build's file."""
    yield from batch.refused
    with _worker_for(batch) as worker:
        yield from worker.ask(request, list(batch.tasks.values()))


def build_one(build: BuildConfig, mod: Any, path: str, force: bool) -> Artifact:
    """For `BuildConfig.compile`. A path that ends in .tar asks for the objects, unlinked."""
    modules.require_module(mod)
    catalog = catalog_of(build)
    job = planning.plan(catalog, build, as_archive=path.endswith(planning.ARCHIVE))
    if job.linker is None and not path.endswith(planning.ARCHIVE):
        message = f"this build gives an archive, so its path must end in {planning.ARCHIVE}"
        raise refusal("cannot-link", message, job.finish)
    if job.is_standalone and path.endswith(SUFFIXES) and not path.endswith(job.suffix):
        message = f"this build gives a {job.suffix} file, so its path must end in that"
        raise refusal("cannot-link", message)
    task = Task(job, path, destination.previous_at(path, force), force)
    with tempfile.TemporaryDirectory(prefix="tvmreg-") as scratch:
        (outcome,) = _build(HeldModel(catalog, mod, scratch), [task])
    new = [finding for finding in outcome.findings if finding not in build.findings]
    if outcome.status == "failed":
        raise ConfigError(new)
    announce(new)
    return replace(read_artifact(catalog, path), findings=tuple(outcome.findings))


@contextmanager
def _worker_for(batch: Batch) -> Iterator[Worker]:
    time_limit(_SECONDS_FOR_A_BUILD)  # A bad limit is refused here, and not in the child.
    with (
        tempfile.TemporaryDirectory(prefix="tvmreg-", ignore_cleanup_errors=True) as scratch,
        closing(Worker(batch, scratch)) as worker,
    ):
        yield worker


def _build(holder: Worker | HeldModel, tasks: Sequence[Task]) -> Iterator[Outcome]:
    """Whoever holds the model compiles. This process installs, so an interrupt leaves no litter."""
    by_name = {task.name: task for task in tasks}
    for outcome in holder.ask(Compile(), tasks):
        task = by_name[outcome.name]
        output = task.output_in(holder.scratch)
        try:
            if outcome.status == "built":
                is_new = destination.install(output, task.path, task.force)
                stated = manifest_at(task.path)
                sizes = stated.get("sizes") if stated else None
                outcome = outcome._replace(status="built" if is_new else "unchanged", sizes=sizes)
                if parted := list(destination.parted_from_their_files(task.path) if sizes else ()):
                    outcome = outcome._replace(findings=[*outcome.findings, *parted])
        except ConfigError as error:
            kept = [finding for finding in outcome.findings if finding.code != "not-linked"]
            outcome = outcome._replace(status="failed", findings=[*kept, *error.findings])
        shutil.rmtree(os.path.dirname(output), ignore_errors=True)
        yield outcome


class Compile(NamedTuple):
    """The request to make each stale task's file in the scratch folder."""

    activity: str = "compiling the model"

    def serve(self, held: HeldModel, tasks: Sequence[Task]) -> Iterator[Outcome]:
        source = digest = held.content.digest if held.content else modules.digest(held.mod)
        stamp = None
        if held.file:
            source, stamp = held.file.imported_as(digest), held.file.stated(digest)

        def made(task: Task) -> Outcome:
            inputs = freshness.inputs_digest(task.job, source)
            if task.is_done(inputs):
                return task.unchanged()
            output = task.output_in(held.scratch)
            findings = produce(held.catalog, task.job, held.mod, Provenance(inputs, stamp), output)
            return task.outcome("built", findings)

        return self._in_children(made, tasks, held) if held.jobs else map(made, tasks)

    def _in_children(
        self, made: Callable[[Task], Outcome], tasks: Sequence[Task], held: HeldModel
    ) -> Iterator[Outcome]:
        """One for each build, so that a crash of TVM costs only that one."""

        def attempt(task: Task) -> Iterator[Outcome]:
            try:
                yield made(task)
            except ConfigError as error:
                yield task.outcome("failed", lack_of_room(held.scratch) or error.findings)

        def start(task: Task) -> Child[Outcome]:
            log = os.path.dirname(task.output_in(held.scratch)) + ".log"
            return Child(lambda: attempt(task), log)

        # A GPU's build takes longest, so it must not be the one that the others wait for.
        ordered = sorted(tasks, key=lambda task: task.job.device.backend is None)
        seconds = time_limit(_SECONDS_FOR_A_BUILD)
        for task, ended, log in in_parallel(start, ordered, held.jobs, seconds):
            if isinstance(ended, Died):
                crash = Finding("compile-failed", "error", f"TVM {ended}")
                ended = task.outcome("failed", lack_of_room(held.scratch) or [crash])
            yield ended._replace(log=log)
