"""Choosing where an artifact runs: on a plugin's emulator, on this machine, or under qemu."""

from dataclasses import replace
from typing import NamedTuple

from tvmreg.base.findings import ConfigError, Finding, first_error
from tvmreg.base.wording import series
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.running import LACKS, NO, UNKNOWN, Emulation, EmulatorDef, RunJob
from tvmreg.catalog.entries import Declared
from tvmreg.catalog.plugin_calls import ask
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.devices import verdicts
from tvmreg.devices.code import Code
from tvmreg.devices.device import Device, Processor, read_device
from tvmreg.model.target import Target
from tvmreg.running.hardware import fit_of
from tvmreg.running.jobs import Library, NotRun, run_job
from tvmreg.running.via import Via

_HERE = "this machine"


class Place(NamedTuple):
    """Without an `emulation` it is this process, with `number` for its accelerator.

    `lacks` are instructions of the code that the emulator may lack. If the code uses `doubts`, it
    would run here and not on the device.
    """

    name: str
    emulation: Emulation | None
    findings: list[Finding]
    number: int = 0
    lacks: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    via: Via | None = None


def place_for(catalog: Catalog, library: Library, on: Device | None, scratch: str) -> Place:
    """Raises NotRun, or ConfigError if the device could not even load it."""
    findings = _held_to(catalog, library.code, on) if on else []
    cpu = verdicts.candidates(library.code.host, on)[:1] if on else []
    processor = cpu[0] if cpu else Processor(library.host, {})
    job = run_job(catalog, library, processor, scratch)
    place = _chosen(catalog, library, job, bool(on), findings)
    if (library.of_aot or job.is_static) and not place.emulation:
        place = place._replace(emulation=Emulation([compiled(job), job.library], _HERE))
    return place._replace(findings=[*place.findings, *_stand_ins(library)])


def real_place(
    catalog: Catalog, library: Library, via: Via | None, scratch: str, is_timed: bool
) -> Place:
    """A server on the device, or else on this machine. Raises NotRun or ConfigError."""
    fit = fit_of(catalog, library.code, via)
    job = run_job(catalog, library, Processor(library.host, {}), scratch, is_timed)
    if library.form == "static":
        command = via.starting(compiled(job)) if via else [compiled(job)]
    else:
        command = via.starting(compiled(job), job.library) if via else [compiled(job), job.library]
    findings = _stand_ins(library)
    lacks = library.host.cpu.instructions if library.host.cpu and not fit.is_sure else ()
    return Place(fit.name, Emulation(command, fit.name), findings, 0, tuple(sorted(lacks)), via=via)


def _stand_ins(library: Library) -> list[Finding]:
    if library.loader != "OF_THE_SYSTEM" and library.code.needs.libc == "bionic":
        return [Finding("emulated-cpu", "note", "musl stood in for Android's loader and C library")]
    return []


def compiled(job: RunJob) -> str:
    """The path of its server. Raises NotRun."""
    try:
        return job.compile()
    except ConfigError as error:
        raise NotRun(first_error(error).message, first_error(error).hint) from None


def _chosen(
    catalog: Catalog, library: Library, job: RunJob, is_asked_for: bool, findings: list[Finding]
) -> Place:
    code, emulators = library.code, list(catalog.emulators.values())
    if found := _emulated([each for each in emulators if each.plugin != BUILTIN], job):
        return _emulated_place(found, library, findings)
    if library.loader == "OWN" or (job.is_static and code.needs.libc != "glibc"):
        code = code._replace(needs=code.needs | {"libc": None})  # The server brings it.
    machine = read_device(catalog, None, code.kinds())
    here = verdicts.compare(catalog, code, machine)
    beyond = () if library.manifest else _beyond(machine, job.target)
    if here and not findings and (code.accelerators or not (is_asked_for or beyond)):
        return Place(_HERE, None, [], here.number)
    if code.accelerators:
        causes = (finding.message for finding in here.findings if finding.severity != "note")
        hint = f"Run verify on a machine with that {code.accelerators[0].kind} device."
        raise NotRun(f"this machine cannot run it: {next(causes, 'the device differs')}", hint)
    native = None if findings else _nearly_native(library, machine, here.findings)
    native = native and native._replace(doubts=beyond)
    try:
        found = _emulated([each for each in emulators if each.plugin == BUILTIN], job)
        if found is None:
            raise NotRun(f"no emulator runs {library.triple}", "A plugin can add one.")
    except NotRun:
        if native is None:
            raise
        return native
    place = _emulated_place(found, library, findings)
    return native if native and len(native.lacks) < len(place.lacks) else place


def _beyond(machine: Device, device: Target) -> tuple[str, ...]:
    """The instructions that this CPU has, and the device's lacks."""
    ours = machine.targets[0].cpu if machine.targets else None
    return tuple(sorted(ours.instructions - device.cpu.instructions)) if ours and device.cpu else ()


def _nearly_native(library: Library, machine: Device, findings: list[Finding]) -> Place | None:
    """This CPU as a stand-in, if it loads the library. It may well have all that is really used."""
    cpus = [library.host.cpu, *(target.cpu for target in machine.targets[:1])]
    misfits = [finding.code for finding in findings if finding.severity != "note"]
    if misfits not in ([], [LACKS]) or not (cpus[0] and cpus[-1]):
        return None
    lacks = tuple(sorted(cpus[0].instructions - cpus[-1].instructions))
    if misfits and not lacks:  # Then its vectors are too short.
        return None
    note = Finding(
        "emulated-cpu", "note", "it ran on this CPU, which may have more than the device"
    )
    return Place(_HERE, None, [note], lacks=lacks)


def _held_to(catalog: Catalog, code: Code, device: Device) -> list[Finding]:
    """What the device lacks, as warnings. Only running shows whether the code meets it."""
    findings = verdicts.compare(catalog, code, device).findings
    if refusals := [finding for finding in findings if finding.code == NO]:
        raise ConfigError(refusals)
    for finding in findings:
        if finding.code == UNKNOWN:
            raise NotRun(finding.message, finding.hint)
    return [replace(finding, severity="warning") for finding in findings if finding.code == LACKS]


def _emulated(emulators: list[Declared[EmulatorDef]], job: RunJob) -> Emulation | None:
    for emulator in emulators:

        def prepare(emulator: Declared[EmulatorDef] = emulator) -> Emulation:
            found = emulator.definition.prepare(job) or Emulation((), "")
            command, lacks, extra = (tuple(map(str, each)) for each in (found.command, *found[2:]))
            return Emulation(command, str(found.name), lacks, extra)

        try:
            found = ask(emulator, prepare, Emulation, "not-run")
        except ConfigError as error:
            raise NotRun(first_error(error).message, first_error(error).hint) from None
        if found.command:
            return found
    return None


def _emulated_place(emulation: Emulation, library: Library, findings: list[Finding]) -> Place:
    cpu = library.host.cpu
    used = cpu.instructions if cpu else frozenset()
    if extra := sorted(emulation.extra):
        names = series([*extra[:6], *(["more"] if extra[6:] else [])], "and")
        message = f"{emulation.name} has {names}, which the real CPU lacks"
        findings = [*findings, Finding("emulated-cpu", "note", message)]
    lacks, doubts = (tuple(sorted(used.intersection(each))) for each in (emulation.lacks, extra))
    doubts = doubts if library.manifest else tuple(extra)
    return Place(emulation.name, emulation, findings, 0, lacks, doubts)
