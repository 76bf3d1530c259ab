"""The requests that `bench` and `tune` send to the worker. They serve one build at a time."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tvmreg.base.findings import ConfigError, Finding
from tvmreg.compiling.steps import blaming_tvm
from tvmreg.compiling.tasks import Outcome, Task
from tvmreg.compiling.worker import Batch, HeldModel, lack_of_room
from tvmreg.measuring.conditions import Conditions
from tvmreg.processes.children import Child, Died
from tvmreg.running.jobs import NotRun
from tvmreg.running.via import Via
from tvmreg.verifying.requests import kept, obstacle

# It gets a task, a scratch folder, and the file that has this process's errors.
_Work = Callable[[Task, str, str], Iterator[Outcome]]


class Bench(NamedTuple):
    """`against` names a peer."""

    conditions: Conditions
    against: str | None
    activity: str = "timing the model"

    def serve(self, held: HeldModel, tasks: Sequence[Task]) -> Iterator[Outcome]:
        def work(task: Task, folder: str, log: str) -> Iterator[Outcome]:
            from tvmreg.measuring.benching import benched

            yield benched(self.conditions, self.against, held, task, folder, log)

        for task in tasks:
            yield from _in_a_child(work, held, task, self.conditions.via)


class Tune(NamedTuple):
    """The builds share the time up to `deadline`, which counts as `time.time` does.

    `folders` has each build's database, which may not be there yet.
    """

    conditions: Conditions
    deadline: float
    folders: Mapping[str, str]
    activity: str = "tuning the model"

    def serve(self, held: HeldModel, tasks: Sequence[Task]) -> Iterator[Outcome]:
        def work(task: Task, folder: str, log: str) -> Iterator[Outcome]:
            from tvmreg.measuring.tuner import Goal, tuned

            share = (self.deadline - time.time()) / (len(tasks) - tasks.index(task))
            goal = Goal(self.folders[task.name], time.time() + share)
            yield from tuned(self.conditions, goal, held, task, folder, log)

        for task in tasks:
            has_begun = False
            for outcome in _in_a_child(work, held, task, self.conditions.via):
                if has_begun and outcome.status == "failed":
                    message = "what was found so far is kept, and a later run goes on from there"
                    note = Finding("tuning-coverage", "note", message)
                    outcome = outcome._replace(findings=[*outcome.findings, note])
                has_begun = True
                yield outcome._replace(path=self.folders[task.name])


def with_databases(batch: Batch) -> Batch:
    """A build that names no folder for its records fails."""
    hint = 'Write tuning = "tuned" in the build, or give --tuning DIR beside --target.'
    why = Finding("missing-option", "error", "it names no folder for the records", hint, "tuning")
    tasks = {name: task for name, task in batch.tasks.items() if task.job.tuning_folder}
    failed = [Outcome(name, None, "failed", [why]) for name in batch.tasks if name not in tasks]
    return batch._replace(tasks=tasks, refused=[*batch.refused, *failed])


def _in_a_child(work: _Work, held: HeldModel, task: Task, via: Via | None) -> Iterator[Outcome]:
    """Its news, and then its one outcome."""
    folder = tempfile.mkdtemp(dir=held.scratch)
    log = os.path.join(folder, "log")

    def attempt() -> Iterator[Outcome]:
        try:
            if finding := obstacle(task.job.build, "time"):
                raise NotRun(finding.message, finding.hint)
            from tvmreg.measuring.connections import emulated

            if via and via.is_emulated:
                raise emulated(via.name)
            with blaming_tvm(NotRun):
                yield from work(task, folder, log)
        except NotRun as error:
            yield Outcome(task.name, task.path, "not-run", [error.finding()])
        except ConfigError as error:
            yield Outcome(task.name, task.path, "failed", lack_of_room(folder) or error.findings)

    child = Child(attempt, log)
    try:
        while (outcome := child.receive()).status == "running":
            yield outcome
    except Died as death:
        outcome = Outcome(
            task.name, task.path, "failed", [Finding("run-failed", "error", f"TVM {death}")]
        )
    finally:
        child.stop()
    yield outcome._replace(findings=kept(task.job.build, outcome.findings), log=child.printed())
