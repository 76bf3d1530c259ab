"""Running the checks on a target until none has anything left to repair."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from tvmreg.base import guard
from tvmreg.base.data import plain
from tvmreg.base.findings import ConfigError, Finding, Report
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.checks import CheckContext, CheckDef, Remarks, Reporter
from tvmreg.model.target import Target
from tvmreg.model.value import Origin
from tvmreg.resolving.coercion import exact
from tvmreg.resolving.detectors import hardware
from tvmreg.resolving.draft import Draft, key_of

Check = Declared[CheckDef]

_MAX_REPAIRS = 200


def apply_rules(draft: Draft, finish: Callable[[Report], Target]) -> Target:
    """Run the rules. One that makes a faulty repair is blamed, and all starts over without it."""
    checks = draft.context.checks_for(draft.entry.name)
    involved = {draft.entry.plugin, *(base.plugin for base in draft.entry.bases)}
    for name, plugin in draft.entry.added_by.items():
        if name in draft.config:
            involved.add(plugin)
    written = draft.config, draft.origins
    while True:
        try:
            return _until_settled(draft, finish, checks, involved)
        except _FaultyRepair as fault:
            draft.report.findings.append(_blame(fault.check, fault.error, involved))
            draft.config, draft.origins = written
            checks = [check for check in checks if check is not fault.check]


class _FaultyRepair(Exception):
    def __init__(self, check: Check, what: str) -> None:
        self.check = check
        self.error = guard.fault(check.plugin, f"the check {check.definition.name} {what}")


def _until_settled(
    draft: Draft, finish: Callable[[Report], Target], checks: list[Check], involved: set[str]
) -> Target:
    """Only the last round's findings count, beside the repairs: rules judge the final values."""
    repairs: list[Finding] = []
    # For each option that holds targets, the check that has last repaired it.
    part_repairers: dict[str, Check] = {}
    written, rounds = set(draft.config), 0
    while True:
        this_round, remarks = draft.context.report(), Remarks()
        try:
            target = finish(this_round)
        except ConfigError as error:
            _blame_repaired_part(error.findings, part_repairers)
            raise
        repairer = _until_a_repair(draft, target, checks, remarks, involved)
        if repairer is None:
            # A rule's error on a part that the user wrote may be older than its repair.
            added = {name: check for name, check in part_repairers.items() if name not in written}
            _blame_repaired_part(remarks.findings, added)
            draft.report.findings += repairs + this_round.findings + remarks.findings
            return target
        rounds += 1
        if rounds > _MAX_REPAIRS:
            raise _FaultyRepair(repairer, "never stops repairing")
        repairs += [finding for finding in remarks.findings if finding.repaired]
        _repair(draft, repairer, remarks.changes)
        part_repairers |= {name: repairer for name in draft.shape.nested if name in remarks.changes}


def _blame_repaired_part(findings: Iterable[Finding], repairers: Mapping[str, Check]) -> None:
    """A part such as the host is resolved only after its repair, so its faults show late."""
    for finding in findings:
        if finding.severity == "error" and (check := repairers.get(str(key_of(finding)))):
            raise _invalid_repair(check, finding)


def _invalid_repair(check: Check, cause: Finding) -> _FaultyRepair:
    return _FaultyRepair(check, f"made an invalid repair ({cause.path}: {cause.message})")


def _until_a_repair(
    draft: Draft, target: Target, checks: list[Check], remarks: Remarks, involved: set[str]
) -> Check | None:
    """Run the rules in turn, and stop at the first that asks for changes."""
    values = dict(target.attrs.items())
    if target.host:
        values["host"] = target.host
    if "from_device" in draft.config:  # A request, which TVM keeps out of the target.
        values["from_device"] = draft.config["from_device"]
    known = hardware(draft.context.catalog, draft.context.release)
    view = CheckContext(target, draft.refused, values, known, remarks)
    is_unset = set(values).isdisjoint
    wanted = [c for c in checks if not (c.definition.options and is_unset(c.definition.options))]
    return run_checks(wanted, view, remarks, involved)


def _blame(check: Check, error: ConfigError, involved: Collection[str]) -> Finding:
    """A fault is an error only for those who use the check's plugin, which `involved` names."""
    return replace(error.findings[0], severity="error" if check.plugin in involved else "warning")


def run_checks(
    checks: Iterable[Check], view: Reporter, remarks: Remarks, involved: Collection[str]
) -> Check | None:
    """Run rules in turn, up to the first that asks for changes, which is returned.

    `remarks` are the view's. What a rule said before it broke off does not count.
    """
    findings, changes = remarks.findings, remarks.changes
    for check in checks:
        remarks.code, known = check.definition.name, len(findings)
        try:  # This is the innermost loop, so it does without `guard.call`.
            check.definition.check(view)
        except guard.Undecidable:
            del findings[known:]
            changes.clear()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            fault = guard.crash(check.plugin, f"the check {remarks.code}", error)
            findings[known:] = [_blame(check, fault, involved)]
            changes.clear()
        if changes:
            return check
    return None


def _repair(draft: Draft, check: Check, changes: dict[str, object]) -> None:
    draft.config, draft.origins = dict(draft.config), dict(draft.origins)
    objections: list[Finding] = []
    try:
        for name, value in plain(changes).items():
            draft.config.pop(name, None)
            draft.origins.pop(name, None)
            if value is not None:
                option = draft.shape.options.get(name)
                draft.config[name] = exact(option, value) if option else value
                draft.origins[name] = Origin("repair", check.definition.name)
        draft.add_defaults()
        found = draft.objections(draft.config, changes)
        objections = [finding for finding in found if key_of(finding) not in draft.refused]
    except ConfigError as error:
        objections = error.findings
    if objections:
        raise _invalid_repair(check, objections[0])
