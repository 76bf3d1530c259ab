"""A build's targets, and the one host that they share."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import show
from tvmreg.catalog.defs.kinds import HOST_DEVICES
from tvmreg.model.build_config import without_host
from tvmreg.model.target import Target
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_target
from tvmreg.resolving.specs import is_target_spec


def resolve_targets(context: Context, spec: object, host: object, report: Report) -> list[Target]:
    """The targets, each with the build's host. Empty if any is refused."""
    if isinstance(spec, list):
        specs: dict[Steps, object] = {("target", index): item for index, item in enumerate(spec)}
    else:
        specs = {} if spec is None else {("target",): spec}
    if not specs:
        hint = f"Add one, as in target = {show(context.tvm.default('kind'))}."
        raise refusal("missing-option", "a build needs a target", hint, ("target",))
    written: dict[Steps, Target] = {}
    for path, item in specs.items():
        try:
            written[path] = resolve_target(context, item)
        except ConfigError as error:
            report.adopt(error.findings, path)
    given = None if host is None else _given_host(context, specs, written, host, report)
    if report.failed:
        for path, target in written.items():
            report.adopt(target.findings, path)
        return []
    given_by_target = next((target.host for target in written.values() if target.host), None)
    chosen = given or given_by_target or _implied_host(context, list(written.values()), report)
    chosen = replace(without_host(chosen), findings=chosen.findings)
    targets = []
    for path, target in written.items():
        with report.part(path) as part:
            if target.host and without_host(target.host) != chosen and is_target_spec(host):
                _warn_of_lost_host(target, given is not None, part)
            if (given or given_by_target) and target.host != chosen:
                # The rules judge a target with the host that it ends up with.
                target = _with_host(context, specs[path], chosen)
            elif target.lowering:  # Its lowering must see that host too.
                target = replace(_with_host(context, specs[path], chosen), findings=target.findings)
            part.findings += target.findings
            targets.append(replace(target, host=chosen))
    return [] if report.failed else targets


def _given_host(
    context: Context,
    specs: Mapping[Steps, object],
    written: Mapping[Steps, Target],
    host: object,
    report: Report,
) -> Target | None:
    """The `host` key, which may override a part of the first target's host."""
    carrier = next((specs[path] for path, target in written.items() if target.host), None)
    with report.part(("host",)) as part:
        if carrier is None or is_target_spec(host):
            target = resolve_target(context.for_a_part(), host)
        else:
            target = _changed_host(context, carrier, host)
        part.findings += target.findings
        return target
    return None


def _changed_host(context: Context, carrier: object, changes: object) -> Target:
    try:
        host = resolve_target(context, carrier, changes).host
    except ConfigError as error:
        moved = [f.at(f.steps[1:]) for f in error.findings if f.steps[:1] == ("host",)]
        raise ConfigError(moved or error.findings) from None
    assert host
    return host


def _with_host(context: Context, spec: object, host: Target) -> Target:
    """The host's own findings were reported where it was written."""

    def others(findings: Iterable[Finding]) -> tuple[Finding, ...]:
        own = {(finding.code, ("host", *finding.steps)) for finding in host.findings}
        return tuple(finding for finding in findings if (finding.code, finding.steps) not in own)

    try:
        target = resolve_target(context, spec, host)
    except ConfigError as error:
        raise ConfigError(others(error.findings)) from None
    return replace(target, findings=others(target.findings))


def _warn_of_lost_host(target: Target, by_host_key: bool, report: Report) -> None:
    if not by_host_key or target.origins["host"].source == "user":
        winner = "the build's host" if by_host_key else "an earlier target's"
        message = f"the host of {show(target.kind.name)} is dropped for {winner}"
        report.add(
            "warning", "host-replaced", ("host",), message, "A build has one host. Give it once."
        )


def _implied_host(context: Context, targets: list[Target], report: Report) -> Target:
    """As in TVM, the first target that can be a host, else the default kind."""
    for target in (*targets, *_lowered(targets)):
        if target.host or target.device_type in HOST_DEVICES:
            host = target.host or target
            if target not in targets:  # The findings on those are reported where they stand.
                said = {finding.code for written in targets for finding in written.findings}
                report.adopt((f for f in host.findings if f.code not in said), ("host",))
            return host
    host = resolve_target(context.for_a_part(), context.tvm.default("kind"))
    report.adopt(host.findings, ("host",))
    return host


def _lowered(targets: list[Target]) -> Iterator[Target]:
    """A kind that lowers to a CPU is built for its host, so that CPU must be the host."""
    for target in targets:
        if target.kind.stock_options is None and target.lowering:
            with suppress(ConfigError):
                yield target.lowering().lower()
