"""The worker: a child process that loads TVM and the model once, and then takes requests."""

import multiprocessing
import os
import shutil
import traceback
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.catalog.catalog import Catalog
from tvmreg.compiling.model_files import Content, ModelFile
from tvmreg.compiling.tasks import Outcome, Task
from tvmreg.processes.children import Child, Died

# With fewer bytes free, a failure is blamed on the disk.
_LEAST_ROOM = 2**20


class Batch(NamedTuple):
    """A model's file with its planned builds, by their names. `jobs` of them run at once.

    `refused` are the outcomes of the builds that could not be planned.
    """

    catalog: Catalog
    file: ModelFile
    content: Content | None
    tasks: Mapping[str, Task]
    refused: Sequence[Outcome]
    jobs: int


class HeldModel(NamedTuple):
    """What a request works on. A script's has no `file`, and with no `jobs` nothing forks."""

    catalog: Catalog
    mod: Any
    scratch: str
    jobs: int = 0
    file: ModelFile | None = None
    content: Content | None = None

    def ask(self, request: "Request", tasks: Sequence[Task]) -> Iterator[Outcome]:
        return request.serve(self, tasks)


class Request(Protocol):
    """Plain data that says what to do with the model. It reaches the worker as a pickle."""

    @property
    def activity(self) -> str:
        """For a message, as in "compiling the model"."""

    def serve(self, held: HeldModel, tasks: Sequence[Task]) -> Iterator[Outcome]:
        """Gives one outcome for each task, in any order."""


class Worker:
    """It stands for a HeldModel in a child, so that this process never imports TVM.

    The child starts with the first request. It inherits the batch, so a request only names tasks.
    """

    def __init__(self, batch: Batch, scratch: str) -> None:
        self.scratch, self._batch = scratch, batch
        self._child: Child[Outcome | None] | None = None
        self._death: list[Finding] = []
        self._inbox, self._requests = multiprocessing.Pipe(duplex=False)

    def ask(self, request: Request, tasks: Sequence[Task]) -> Iterator[Outcome]:
        left, activity, log = {task.name: task for task in tasks}, "loading the model", ""
        if self._death or not left:
            yield from (task.outcome("failed", self._death) for task in tasks)
            return
        try:
            if self._child is None:
                self._child = self._started()
                self._child.receive()  # It has tried to load the model.
                log = self._child.printed()
            activity = request.activity
            self._requests.send((request, list(left)))
            while left and (outcome := self._child.receive()):
                if outcome.status == "running":
                    yield outcome
                    continue
                del left[outcome.name]
                yield outcome._replace(log=log + outcome.log)
                log = ""
        except Died as death:
            died = Finding("bad-model", "error", f"{activity} {death}", file=self._batch.file.path)
            self._death = lack_of_room(self.scratch) or [died]
            log = self._child.printed() if self._child else ""
            yield from (task.outcome("failed", self._death, log) for task in left.values())

    def close(self) -> None:
        if self._child:
            self._requests.send(None)
            self._child.stop()
        self._inbox.close()
        self._requests.close()

    def _started(self) -> "Child[Outcome | None]":
        if not hasattr(os, "fork"):
            hint = "Use WSL, or call BuildConfig.compile in a script."
            raise refusal("missing-tool", "the command needs a system that can fork", hint)
        log = os.path.join(self.scratch, "log")
        return Child(lambda: _serve(self._batch, self.scratch, self._inbox), log, leader=True)


def _serve(batch: Batch, scratch: str, inbox: Connection) -> Iterator[Outcome | None]:
    """The child's life. A model that does not load fails each task that it is asked for."""
    held: HeldModel | ConfigError
    try:
        mod, content = batch.file.load_settled(batch.content)
        held = HeldModel(batch.catalog, mod, scratch, batch.jobs, batch.file, content)
    except ConfigError as error:
        held = error
    yield None
    for request, names in iter(inbox.recv, None):
        tasks = [batch.tasks[name] for name in names]
        if isinstance(held, HeldModel):
            yield from held.ask(request, tasks)
        else:
            log = "".join(traceback.format_exception(held.__cause__)) if held.__cause__ else ""
            yield from (task.outcome("failed", held.findings, log) for task in tasks)


def lack_of_room(scratch: str) -> list[Finding]:
    """TVM and the linkers die of a full disk, and cannot even write their last words."""
    if shutil.disk_usage(scratch).free >= _LEAST_ROOM:
        return []
    message = f"cannot write in {os.path.dirname(scratch)}: there is no space left"
    hint = "Free some, or choose another place for scratch files with TMPDIR."
    return [Finding("unwritable-file", "error", message, hint)]
