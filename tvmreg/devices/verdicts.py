"""Whether code runs on a device: each part of it is held to its family's rule."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from tvmreg.base import guard
from tvmreg.base.findings import ConfigError, Finding, Report
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.running import NO, UNKNOWN, RunsOnContext, RunsOnDef
from tvmreg.catalog.entries import Declared
from tvmreg.devices.code import Code, CodePart, code_in, code_of, forms_of
from tvmreg.devices.device import Device, Processor, as_found, described_by, read_device
from tvmreg.devices.software import missing_libraries, missing_memory, missing_runtimes, other_tvm
from tvmreg.model.build_config import BuildConfig, without_host
from tvmreg.model.needs import Needs
from tvmreg.registry import default

Answer = Literal["yes", "no", "unknown"]

_LONGEST_SPEC = 400
# The needs that only compiling and linking find out.
_OF_THE_CODE = ("attributes", "intrinsics", "toolkit", "buffers")


@dataclass(frozen=True)
class Verdict:
    """`answer` is "yes", "no" or "unknown", and `findings` say why."""

    answer: Answer
    findings: list[Finding]
    # How much use the code makes of the device. Only `select` compares it.
    rank: tuple[float, ...] = field(default=(), repr=False, compare=False)
    # The number of the accelerator that runs it.
    number: int = field(default=0, repr=False, compare=False)

    def __bool__(self) -> bool:
        """So that `if runs_on(...)` is never a wrong yes."""
        return self.answer == "yes"


def runs_on(what: object, device: object = None) -> Verdict:
    """Say whether code runs on a device. Raises ConfigError for bad input.

    `what` is an Artifact or its path, a build, or a spec. `device` is a Device, or anything that
    `tvmreg.device` takes. By default it is this machine.
    """
    catalog = default().catalog
    code = code_in(catalog, what)
    return compare(catalog, code, read_device(catalog, device, code.kinds()))


def compare(catalog: Catalog, code: Code, device: Device) -> Verdict:
    findings, uses = list(code.faults), []
    number = 0
    for part in code.accelerators:
        number, found, use = _best_of(part, code.needs, device)
        findings += found
        uses.append(use)
        if number and _answer(found) == "yes":
            message = f"it runs on {part.kind} device {number}, but not on device 0"
            findings.append(Finding("other-device", "warning", message, "Load it on that device."))
    if code.accelerators and (side := _without_a_host(code, device)):
        message = f"{side} states no CPU beside its {code.accelerators[0].kind} device"
        findings.append(Finding("not-stated", "note", message, "Give it a host."))
        use = 0
    else:
        _, found, use = _best_of(code.host, code.needs, device)
        findings += found
    runtimes = missing_runtimes(code, device) if _answer(findings) == "yes" else []
    if _answer(findings) != "no":
        findings += [*missing_libraries(code, device), *other_tvm(code, device), *runtimes]
        findings += missing_memory(code, device)
    is_last_resort = min([use, *uses]) < 0
    rank = (not runtimes, not is_last_resort, not number, len(uses), sum(uses), use)
    return Verdict(_answer(findings), findings, rank, number)


def shortfalls(catalog: Catalog, build: BuildConfig, needs: Needs) -> list[Finding]:
    """What keeps a file from the device that its build describes, and the build does not show."""
    planned = needs.without(_OF_THE_CODE)
    device = described_by(build)
    found, known = (
        compare(catalog, code_of(catalog, build, each), device).findings
        for each in (needs, planned)
    )
    return [each for each in found if each.severity != "note" and each not in known]


def _without_a_host(code: Code, device: Device) -> str | None:
    if code.host.target and not code.host.target.cpu and not code.needs:
        return "the build"
    if not any(processor.target.cpu for processor in candidates(code.host, device)):
        return "the device" if device.sought is None else None
    return None


def _answer(findings: Iterable[Finding]) -> Answer:
    codes = {NO if finding.severity == "error" else finding.code for finding in findings}
    return "no" if NO in codes else "unknown" if UNKNOWN in codes else "yes"


def candidates(part: CodePart, device: Device) -> list[Processor]:
    kinds = part.rule.definition.on if part.rule else ()
    found = []
    for target, facts in device.processors:
        fitting = (form for form in forms_of(target) if any(map(form.kind.is_like, kinds)))
        if form := next(fitting, None):
            found.append(Processor(form, facts))
    return found


def _best_of(part: CodePart, needs: Needs, device: Device) -> tuple[int, list[Finding], float]:
    """The number of the first processor with the best answer, its findings, and the code's use."""
    report, processors = Report(), candidates(part, device)
    if part.rule is None:
        report.add("warning", UNKNOWN, (), f"no plugin says what runs code of the kind {part.kind}")
    elif not processors:
        _report_absent(part.kind, part.rule.definition.on, device, report)
    else:
        results = [_asked(part, part.rule, needs, each, device) for each in processors]
        answers = [_answer(findings) for findings, _ in results]
        number = next(answers.index(each) for each in ("yes", "unknown", "no") if each in answers)
        return number, *results[number]
    return 0, report.findings, 0


def _report_absent(kind: str, on: Sequence[str], device: Device, report: Report) -> None:
    if device.sought is None or not device.sought.isdisjoint(on):
        hint = _advice(device.processors[-1], device) if device.processors else ""
        report.error(NO, (), f"it needs a {kind} device, and there is none", hint)
        return
    failures = [finding.message for finding in device.findings if finding.code == "detector-failed"]
    message = "; ".join([f"it is not known whether there is a {kind} device", *failures])
    hint = "Give the device as a target, or as a file from `tvmreg detect --save`."
    report.add("warning", UNKNOWN, (), message, hint)


def _asked(
    part: CodePart,
    rule: Declared[RunsOnDef],
    needs: Needs,
    processor: Processor,
    device: Device,
) -> tuple[list[Finding], float]:
    report = Report()
    context = RunsOnContext(part.target, needs, processor.target, processor.facts, report)
    try:
        what = f"its rule on what runs {part.kind}"
        use = guard.call(rule.plugin, what, lambda: float(rule.definition.compare(context) or 0))
    except ConfigError as error:
        return [replace(each, code=UNKNOWN, severity="warning") for each in error.findings], 0
    findings = [
        replace(f, hint=_advice(processor, device)) if f.severity == "error" and not f.hint else f
        for f in report.findings
    ]
    return findings, use


def _advice(processor: Processor, device: Device) -> str:
    if processor.target.tag and len(device.processors) == 1:
        return f"Build for the device, with --target {shlex.quote(processor.target.tag)}."
    spec, host = as_found(without_host(processor.target)), device.processors[0].target
    if host.cpu and host.device_type != processor.target.device_type:
        spec["host"] = as_found(host)
    text = json.dumps(spec)
    if len(text) > _LONGEST_SPEC:
        return "Build for the device's own target. `tvmreg detect` prints it there."
    return f"Build for the device, with --target {shlex.quote(text)}."
