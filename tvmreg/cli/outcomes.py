"""Printing what came of each build."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import click

from tvmreg.artifacts.model_versions import warnings_on
from tvmreg.base.findings import Finding
from tvmreg.base.wording import counted
from tvmreg.cli import output
from tvmreg.cli.build_options import BuildOptions
from tvmreg.compiling.tasks import Outcome


def shown(
    coming: Iterable[Outcome],
    names: Sequence[str],
    options: BuildOptions,
    tell_figures: Callable[[Outcome], None] | None = None,
    absent: Mapping[str, object] | None = None,
) -> list[Outcome]:
    """Print each outcome as it comes, or at the end all as JSON, in the order of `names`.

    In JSON, `absent` stands for the figures of an outcome that has none.
    """
    outcomes, told, as_json = {}, set[Finding](), options["as_json"]
    with output.progress(len(names)) as advance:
        for outcome in coming:
            is_news = outcome.status == "running"
            if not is_news:
                outcomes[outcome.name] = outcome
                _tell(outcome, told, _is_verbose(options), as_json)
            if tell_figures and outcome.figures and (is_news or not as_json):
                tell_figures(outcome)
            advance(0 if is_news else 1)
    if mixed := warnings_on(options["out"]):
        outcomes = {n: o._replace(findings=[*o.findings, *mixed]) for n, o in outcomes.items()}
        output.findings([] if as_json else mixed)
    if as_json:
        output.as_json({"builds": [_as_json(outcomes[name], absent or {}) for name in names]})
    return list(outcomes.values())


def exit_for(outcomes: list[Outcome], verbs: dict[str, str], options: BuildOptions) -> None:
    """Exit 1 if any build has a status that `verbs` has words for."""
    bad = [outcome for outcome in outcomes if outcome.status in verbs]
    for status, verb in verbs.items():
        if count := sum(outcome.status == status for outcome in bad):
            has_log = not _is_verbose(options) and any(o.log for o in bad if o.status == status)
            advice = " --verbose shows the full log." if has_log else ""
            output.say(f"{count} of {counted(len(outcomes), 'build')} {verb}.{advice}", err=True)
    if bad:
        raise click.exceptions.Exit(1)


def _is_verbose(options: BuildOptions) -> bool:
    return options["verbose"] or bool(click.get_current_context().meta.get("debug"))


def _tell(outcome: Outcome, told: set[Finding], verbose: bool, as_json: bool) -> None:
    """A finding with a place in a file, such as one on the model, may hold for many builds."""
    if verbose:
        for line in outcome.log.splitlines():
            output.say(f"{outcome.name}: {line}", err=True)
    if as_json:
        return
    for finding in outcome.findings:
        if not finding.file:
            output.findings([finding.at((outcome.name, *finding.steps))])
        elif finding not in told:
            told.add(finding)
            output.findings([finding])
    subject = outcome.name if outcome.status == "failed" else outcome.path
    place = f"  on {outcome.ran_on}" if outcome.status in ("right", "timed", "tuned") else ""
    sizes = ", ".join(f"{what} {size}" for what, size in (outcome.sizes or {}).items())
    output.say(f"{outcome.status:9}  {subject}{place}" + (f"  bytes: {sizes}" if sizes else ""))


def _as_json(outcome: Outcome, absent: Mapping[str, object]) -> dict[str, object]:
    row: dict[str, object] = {"name": outcome.name, "path": outcome.path, "status": outcome.status}
    row |= {**absent, **outcome.figures}
    known = {"kernel": outcome.kernel, "ran_on": outcome.ran_on, "sizes": outcome.sizes}
    row |= {key: value for key, value in known.items() if value is not None}
    return {**row, "findings": list(map(output.fields, outcome.findings))}
