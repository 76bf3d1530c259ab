"""The Device value: this machine, a spec, or a file that was copied from a device."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tvmreg.base.data import Table, freeze
from tvmreg.base.findings import ConfigError, Finding, Severity, refusal
from tvmreg.builds import loading
from tvmreg.builds.assembling import Choices, build_from
from tvmreg.catalog.catalog import Catalog
from tvmreg.devices import device_files
from tvmreg.files import documents, encoding
from tvmreg.model.build_config import BuildConfig, without_host
from tvmreg.model.target import Target
from tvmreg.registry import default
from tvmreg.resolving import detectors
from tvmreg.resolving.context import Context
from tvmreg.resolving.detectors import FoundDevice
from tvmreg.resolving.resolver import resolve_target

_SUFFIXES = (".json", ".jsonc", ".toml", ".yaml", ".yml", ".txt", "cpuinfo")


class Processor(NamedTuple):
    """A CPU, a GPU or another accelerator, with the facts on it that are no options."""

    target: Target
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Device:
    """A machine's CPU and accelerators. If a detector found nothing, `findings` says why."""

    processors: tuple[Processor, ...]
    # The kinds that were looked for. None stands for all.
    sought: frozenset[str] | None = None
    findings: tuple[Finding, ...] = field(default=(), compare=False)
    # Whether it is this machine, whose software can be looked at.
    is_here: bool = field(default=False, repr=False, compare=False)

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(processor.target for processor in self.processors)


def device(device: object = None) -> Device:
    """Describe a device, for `runs_on` and `select`. Raises ConfigError.

    `device` is a spec, the path of a file from `detect --save`, or the path of a copy of
    /proc/cpuinfo. By default it is this machine.
    """
    return read_device(default().catalog, device)


def read_device(catalog: Catalog, given: object, kinds: Collection[str] | None = None) -> Device:
    """Of this machine, it looks only for `kinds`."""
    if given is None:
        return this_machine(Context.of(catalog, complete=True), kinds)
    if isinstance(given, Device):
        return given
    if isinstance(given, os.PathLike) or (isinstance(given, str) and names_a_file(given)):
        return _from_file(catalog, os.fsdecode(given))
    build = given if isinstance(given, BuildConfig) else build_from(Choices.of(catalog), given)
    return described_by(build)


def names_a_file(text: str, suffixes: tuple[str, ...] = _SUFFIXES) -> bool:
    """A spec may hold a slash too, as in raspberry-pi/5."""
    if re.search(r"^\s*\{|\s-|\0", text):
        return os.path.isfile(text)
    looks_so = text.lower().endswith(suffixes) or text.startswith(("/", "./", "../", "~"))
    return looks_so or os.path.isfile(text)


def described_by(build: BuildConfig) -> Device:
    targets = dict.fromkeys([build.host, *map(without_host, build.targets)])
    # A CPU's target may have a host, and then only that tells what the CPU is.
    others = (each for each in targets if each.device_type != build.host.device_type)
    pools = {
        "workspace_bytes": build.workspace_memory_pools,
        "weight_bytes": build.constant_memory_pools,
    }
    limits = {key: [pool.size_hint_bytes for pool in own] for key, own in pools.items()}
    facts = {key: sum(sizes) for key, sizes in limits.items() if sizes and min(sizes) > 0}
    return Device(
        (Processor(build.host, freeze(facts)), *(Processor(t, freeze({})) for t in others))
    )


def this_machine(context: Context, kinds: Collection[str] | None = None) -> Device:
    processors, sought, findings = [], set(), []
    for kind, detector in context.catalog.detectors.items():
        if kinds is not None and kind not in kinds:
            continue
        try:
            found = _resolved(context, kind, detectors.devices(detector))
            processors += found
            findings += _remarks(found)
            sought.add(kind)
        except ConfigError as error:
            # Most machines lack most hardware, and the other detectors' answers still hold.
            is_absent = error.findings[0].code == "detector-absent"
            sought |= {kind} if is_absent else set()
            severity: Severity = "note" if is_absent else "warning"
            findings += [replace(finding, severity=severity) for finding in error.findings]
    return Device(tuple(processors), frozenset(sought), tuple(findings), is_here=True)


def _resolved(context: Context, kind: str, found: Iterable[FoundDevice]) -> list[Processor]:
    processors = []
    for options, facts in found:
        config = detectors.in_release(options, context.catalog, kind, context.release)
        processors.append(
            Processor(resolve_target(context, {**config, "kind": kind}), freeze(facts))
        )
    return processors


def _remarks(processors: list[Processor]) -> list[Finding]:
    doubts = {str(facts["doubt"]) for _, facts in processors if "doubt" in facts}
    remarks = [Finding("from-device", "warning", doubt) for doubt in sorted(doubts)]
    return remarks + [f for target, _ in processors for f in target.findings if not f.repaired]


def as_found(target: Target) -> Table:
    """The export, less the defaults and what follows from the rest."""
    export, origins = target.export(), target.origins.items()
    names = (name for name, origin in origins if origin.source not in ("default", "derived"))
    return {"kind": target.kind.name, **{name: export[name] for name in names if name in export}}


def save_device(device: Device, path: str) -> None:
    found = [FoundDevice(as_found(target), dict(facts)) for target, facts in device.processors]
    device_files.write(path, found, device.sought or ())


def _from_file(catalog: Catalog, path: str) -> Device:
    try:
        text = encoding.read_text(path)
        copied = copied_device(catalog, text)
    except ConfigError as error:
        raise ConfigError(documents.placed(error.findings, path)) from None
    if copied:
        return copied
    hint = "Give a file from `tvmreg detect --save`, a whole copy of /proc/cpuinfo, or a target."
    unknown = refusal("bad-device", "this file describes no device", hint)
    is_config = path.lower().endswith(_SUFFIXES[:5]) or text.lstrip().startswith("{")
    if not is_config:
        raise ConfigError(documents.placed(unknown.findings, path))
    document = documents.Document(path, text, documents.guess_syntax(text))
    if device_files.is_one(document):
        return _from_saved(catalog, document)
    builds, _ = loading.load_document(Choices.of(catalog), document)
    if len(builds) != 1:
        raise ConfigError(document.locate(unknown.findings))
    return described_by(next(iter(builds.values())))


def copied_device(catalog: Catalog, text: str) -> Device | None:
    for kind, detector in catalog.detectors.items():
        if found := detectors.devices_in(detector, text):
            return Device(tuple(_resolved(Context.of(catalog), kind, found)), frozenset([kind]))
    return None


def _from_saved(catalog: Catalog, document: documents.Document) -> Device:
    """Its repairs are made already, and a rule of a later release must not refuse it."""
    saved, sought = device_files.read(document)
    context, processors = Context.of(catalog, checks=False), []
    for index, (config, facts) in enumerate(saved):
        if config["kind"] not in catalog.kinds:  # No rule could judge it without its plugin.
            continue
        try:
            processors.append(Processor(resolve_target(context, config), freeze(facts)))
        except ConfigError as error:
            moved = (f.at(("processors", index, "target", *f.steps)) for f in error.findings)
            raise ConfigError(document.locate(moved)) from None
    return Device(tuple(processors), frozenset(sought))
