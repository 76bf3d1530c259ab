"""Choosing where an artifact runs: on a plugin's emulator, on this machine, or under qemu."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tvmreg.base.findings import ConfigError, Finding, first_error, refusal
from tvmreg.base.wording import series
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.running import LACKS, NO, UNKNOWN, Emulation, EmulatorDef, RunJob
from tvmreg.catalog.defs.shipping import LinkJob
from tvmreg.catalog.entries import Declared
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.model.target import Target
from tvmreg.shipping import devices, fitting
from tvmreg.shipping.devices import Device, Processor
from tvmreg.shipping.fitting import Code
from tvmreg.shipping.hooks import ask

_SERVER = os.path.join(os.path.dirname(__file__), "server.c")


class NotRun(Exception):
    """It cannot be run here. The arguments are a message and a hint."""


class Place(NamedTuple):
    """Without an `emulation` it is this machine, with `number` for its accelerator.

    `lacks` are instructions of the code that the emulator may lack. If the code uses `doubts`, it
    would run here and not on the device.
    """

    name: str
    emulation: Emulation | None
    findings: list[Finding]
    number: int = 0
    lacks: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()


class Library(NamedTuple):
    """One that `is_foreign` has no manifest, so it may use more instructions than its `host`."""

    path: str
    code: Code
    host: Target
    triple: str
    sysroot: str | None
    is_foreign: bool


def place_for(catalog: Catalog, library: Library, on: Device | None, scratch: str) -> Place:
    """Raises NotRun, or ConfigError if the device could not even load it."""
    code, findings = library.code, _held_to(catalog, library.code, on) if on else []
    cpu = fitting.candidates(code.host, on)[:1] if on else []
    processor = cpu[0] if cpu else Processor(library.host, {})
    job = _run_job(catalog, library, processor.target, processor.facts, scratch)
    emulators = list(catalog.emulators.values())
    if found := _emulated([each for each in emulators if each.plugin != BUILTIN], job):
        return _emulated_place(found, library, findings)
    machine = devices.read_device(catalog, None, code.kinds())
    here = fitting.compare(catalog, code, machine)
    beyond = _beyond(machine, processor.target) if library.is_foreign else ()
    if here and not findings and (code.accelerators or not (on or beyond)):
        return Place("this machine", None, [], here.number)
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
    return Place("this machine", None, [note], lacks=lacks)


def _held_to(catalog: Catalog, code: Code, device: Device) -> list[Finding]:
    """What the device lacks, as warnings. Only running shows whether the code meets it."""
    findings = fitting.compare(catalog, code, device).findings
    if refusals := [finding for finding in findings if finding.code == NO]:
        raise ConfigError(refusals)
    for finding in findings:
        if finding.code == UNKNOWN:
            raise NotRun(finding.message, finding.hint)
    return [replace(finding, severity="warning") for finding in findings if finding.code == LACKS]


def _run_job(
    catalog: Catalog, library: Library, cpu: Target, facts: Mapping[str, Any], scratch: str
) -> RunJob:
    output = os.path.join(scratch, "server")

    def compile_server() -> str:
        link = LinkJob(cpu, library.triple, None, None, (), scratch, (_SERVER,), output, scratch)
        for linker in catalog.linkers.values():
            if program := linker.definition.program:
                ask(linker, partial(program, link), object, "cannot-link")
                return output
        raise refusal("missing-tool", "no linker can build a program")

    path = os.path.abspath(library.path)
    return RunJob(
        cpu, library.triple, facts, path, library.sysroot, _SERVER, compile_server, scratch
    )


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
    doubts = tuple(extra) if library.is_foreign else doubts
    return Place(emulation.name, emulation, findings, 0, lacks, doubts)
