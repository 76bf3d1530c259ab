"""Running the checks on a target until none has anything left to repair."""

from collections.abc import Callable, Collection
from dataclasses import replace

from tvmreg.base import guard
from tvmreg.base.data import plain
from tvmreg.base.findings import ConfigError, Finding, Report
from tvmreg.base.wording import fold, series, show
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.checks import CheckContext, Reporter
from tvmreg.model.target import FEATURE, Target
from tvmreg.model.value import Origin
from tvmreg.resolving.coercion import exact
from tvmreg.resolving.context import Context
from tvmreg.resolving.draft import Draft
from tvmreg.resolving.hardware_hooks import hardware
from tvmreg.resolving.specs import expand

_MAX_REPAIRS = 200


def apply_rules(draft: Draft, finish: Callable[[Report], Target]) -> Target:
    """Only the last round's findings count, beside the repairs: rules judge the final values."""
    context, report = draft.context, draft.report
    checks = context.checks_for(draft.entry.name)
    added_by = draft.entry.added_by
    involved = {draft.entry.plugin, *(added_by[name] for name in added_by if name in draft.config)}
    written = draft.config, draft.origins
    repairs: list[Finding] = []
    rounds = 0
    while True:
        this_round = context.report()
        target = finish(this_round)
        view = CheckContext(target, draft.refused, draft.config, hardware(context.catalog))
        for check in checks:
            if (wanted := check.definition._options) and wanted.isdisjoint(view._values):
                continue
            run_check(check, view, involved)
            if view._changes:
                if view._findings and view._findings[-1].code == view._code:
                    break
                view._changes.clear()
        else:
            report.findings += repairs + this_round.findings + view._findings
            return target
        repairs += [finding for finding in view._findings if finding.repaired]
        try:
            _repair(draft, check, view._changes, rounds := rounds + 1)
        except ConfigError as error:  # Start over without that check.
            report.findings.append(_blame(check, error, involved))
            draft.config, draft.origins = written
            checks = [other for other in checks if other is not check]
            repairs, rounds = [], 0


def _blame(check: Declared, error: ConfigError, involved: Collection[str]) -> Finding:
    """A fault is an error only for those who use the check's plugin, which `involved` names."""
    return replace(error.findings[0], severity="error" if check.plugin in involved else "warning")


def run_check(check: Declared, view: Reporter, involved: Collection[str]) -> None:
    view._code = code = check.definition.name
    known = len(view._findings)
    try:  # This is the innermost loop, so it does without `guard.call`.
        check.definition._check(view)
    except guard.Undecidable:
        del view._findings[known:]
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        fault = guard.crash(check.plugin, f"the check {code}", error)
        view._findings[known:] = [_blame(check, fault, involved)]


def _repair(draft: Draft, check: Declared, changes: dict[str, object], count: int) -> None:
    code = check.definition.name
    if count > _MAX_REPAIRS:
        raise guard.fault(check.plugin, f"the check {code} never stops repairing")
    draft.config, draft.origins = dict(draft.config), dict(draft.origins)
    objections: list[Finding] = []
    try:
        for name, value in plain(changes).items():
            draft.config.pop(name, None)
            draft.origins.pop(name, None)
            if value is not None:
                option = draft.shape.options.get(name)
                draft.config[name] = exact(option, value) if option else value
                draft.origins[name] = Origin("repair", code)
        draft.add_defaults()
        objections = [f for key, f in draft.objections(draft.config) if key not in draft.refused]
    except ConfigError as error:
        objections = error.findings
    for cause in objections:
        what = f"the check {code} made an invalid repair ({cause.path}: {cause.message})"
        raise guard.fault(check.plugin, what)


def warn_of_idle_tag(context: Context, target: Target, refused: set[str], report: Report) -> None:
    """Beside `kind`, a tag sets nothing. An export has both, but also all that the tag sets."""
    if target.tag not in context.tags:
        return
    try:
        layers = expand(context, [({"tag": target.tag}, Origin("tag"))], Report())
    except ConfigError:
        return
    entry = context.catalog.tables["kind"][target.kind.name]
    options = entry.shape(context.release).options
    # Lowering moves options to features.
    settled = {*refused, *(name.removeprefix(FEATURE) for name in target.attrs)}
    settled |= {"kind", "tag", "keys", "from_device", *(entry.options.keys() - options.keys())}
    settled = {*map(fold, settled), *(["host"] if target.host else [])}
    tagged = {key: value for layer in layers for key, value in layer.table.items()}
    missing = [
        key
        for key, value in tagged.items()
        if value is not None and fold(key.removeprefix(FEATURE)) not in settled
    ]
    if missing:
        report.add(
            "warning",
            "kind-beside-tag",
            "tag",
            f"the target lacks {series(missing[:5], 'and')}, which {show(target.tag)} sets",
            "Beside kind, a tag is only a label. Remove kind to start from the tag.",
        )
