"""Whether code runs on real hardware: this machine, or the device behind --via."""

from typing import NamedTuple

from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.running import LACKS
from tvmreg.compiling.tasks import Outcome
from tvmreg.compiling.worker import Batch
from tvmreg.devices import verdicts
from tvmreg.devices.code import Code, code_of
from tvmreg.devices.device import read_device
from tvmreg.model.target import Target
from tvmreg.running.jobs import NotRun
from tvmreg.running.via import Via


class Fit(NamedTuple):
    """`number` is the accelerator's. Unless it `is_sure`, the CPU may lack an instruction."""

    name: str
    number: int
    cores: int
    is_sure: bool

    def threads_for(self, cpu: Target) -> int:
        """Code for one core has no parallel loops."""
        return 1 if cpu.attrs.get("num-cores") == 1 else self.cores


def fit_of(catalog: Catalog, code: Code, via: Via | None) -> Fit:
    """Raises NotRun."""
    if via and code.accelerators:
        hint = "Run tvmreg on that machine."
        raise NotRun(f"--via runs only code for a CPU, not {code.accelerators[0].kind}", hint)
    if not via and code.needs.libc == "musl" and not code.needs.libraries:
        code = code._replace(needs=code.needs | {"libc": None})  # The server brings it.
    device = via.device if via else read_device(catalog, None, code.kinds())
    verdict = verdicts.compare(catalog, code, device)
    causes = [finding for finding in verdict.findings if finding.severity != "note"]
    # An emulator shows this machine's CPU, so only running tells what it has.
    guessed = [target.cpu for target, facts in device.processors if facts.get("is_guessed")]
    own = code.host.target and code.host.target.cpu
    is_unknown = any(
        own and cpu and cpu.architecture[:2] == own.architecture[:2] for cpu in guessed
    )
    if not verdict and not (is_unknown and all(each.code == LACKS for each in causes)):
        hint = causes[0].hint if via else "Reach a device that runs it with --via."
        raise NotRun(
            f"{'the device' if via else 'this machine'} cannot run it: {causes[0].message}", hint
        )
    cores = device.targets[0].attrs.get("num-cores", 1) if device.targets else 1
    return Fit(via.name if via else "this machine", verdict.number, cores, bool(verdict))


def without_misfits(batch: Batch, via: Via | None) -> Batch:
    """A build that would not run there ends as `not-run`, and is not built."""
    tasks, skipped = {}, []
    for name, task in batch.tasks.items():
        try:
            fit_of(batch.catalog, code_of(batch.catalog, task.job.build, task.job.needs), via)
            tasks[name] = task
        except NotRun as error:
            skipped.append(Outcome(name, task.path, "not-run", [error.finding()]))
    return batch._replace(tasks=tasks, refused=[*batch.refused, *skipped])
