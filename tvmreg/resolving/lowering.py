"""Running a kind's lowering, and checking a target as what it lowers to."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from tvmreg.base import guard
from tvmreg.base.data import Config, Table
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.model.target import FEATURE, Target
from tvmreg.resolving.context import Context
from tvmreg.resolving.lowering_findings import LoweringAttempt, Tracer, chosen_values
from tvmreg.resolving.specs import as_table


class ResolveLowering(Protocol):
    """Resolves a spec on behalf of the lowerings of the kinds that are `passed`."""

    def __call__(self, spec: object, passed: tuple[str, ...], *, with_rules: bool) -> Target: ...


class Lowering:
    """The lowering of one target. Calling it gives what is built in the target's place."""

    def __init__(
        self, context: Context, target: Target, passed: tuple[str, ...], resolve: ResolveLowering
    ) -> None:
        self._context = context
        self._target = target
        self._passed = passed
        self._resolve = resolve
        self._entry = context.catalog.kinds[target.kind.name]
        self._options = self._entry.shape(context.release).options
        self._what = f"the lowering of {target.kind.name}"

    def __call__(self) -> Target:
        if isinstance(self._outcome, ConfigError):
            raise self._outcome
        if self._outcome.target:
            return self._outcome.target
        if any(finding.severity == "error" for finding in self._users_findings.values()):
            raise ConfigError(self._users_findings.values())
        what = f"{self._what} gave a target that does not resolve"
        raise ConfigError(guard.fault(self._entry.plugin, what).findings + self._outcome.findings)

    def findings(self, known: Iterable[Finding]) -> list[Finding]:
        """What the lowering draws because of the user's values, beyond what is known already."""
        if not self._target.host and not chosen_values(self._target, self._options):
            return []
        said = {(finding.code, finding.steps) for finding in known}
        found = dict.fromkeys(self._users_findings.values())
        return [finding for finding in found if (finding.code, finding.steps) not in said]

    def repairs(self) -> Table:
        """New values for the user's options, from the repairs among `findings`."""
        checks, found = self._context.catalog.checks_by_code, []
        for finding in self._users_findings:
            # A rule with a purpose takes all of a lowering's values for defaults, the user's too.
            if finding.code not in checks or not checks[finding.code].definition.purpose:
                found.append(finding)
        return self._tracer.repairs(found)

    @cached_property
    def _outcome(self) -> LoweringAttempt | ConfigError:
        """An error is that of the plugin's function itself."""
        try:
            return self._attempt(self._target.export())
        except ConfigError as error:
            return error

    @cached_property
    def _first_attempt(self) -> LoweringAttempt:
        if isinstance(self._outcome, ConfigError):  # It may have resolved the user's values itself.
            return LoweringAttempt(self._target.export(), None, self._outcome.findings)
        return self._outcome

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self._target, self._options, self._first_attempt, self._retry)

    @cached_property
    def _users_findings(self) -> dict[Finding, Finding]:
        """Each as the lowering drew it, and as it stands on the user's option."""
        found = {}
        for finding in self._first_attempt.findings:
            if traced := self._tracer.traced(finding):
                found[finding] = traced
        return found

    def _retry(self, config: Config) -> LoweringAttempt | None:
        """The plugin's function is promised a canonical config, so this one is resolved first."""
        with suppress(ConfigError):
            passed = (*self._passed, self._entry.name)  # This keeps it from being lowered in turn.
            return self._attempt(self._resolve(config, passed, with_rules=False).export())
        return None

    def _attempt(self, config: Config) -> LoweringAttempt:
        entry, passed = self._entry, (*self._passed, self._entry.name)
        if entry.name in self._passed:
            message = f"the lowerings of {entry.plugin} go in a circle: {' -> '.join(passed)}"
            raise refusal("cycle", message)
        own: Callable[[Config], object] | None = entry.definition.lowering
        if own is None:  # Likeness has no circles, and the host may well be of this same kind.
            passed = self._passed
        spec = guard.call(entry.plugin, self._what, own or self._as_base, config, may_refuse=True)
        try:
            # The rules of the kind that it is like have judged these values already.
            target = self._resolve(spec, passed, with_rules=own is not None)
        except ConfigError as error:
            return LoweringAttempt(self._table_of(spec), None, error.findings)
        return LoweringAttempt(self._table_of(spec), target, list(target.findings))

    def _table_of(self, spec: object) -> Config:
        try:
            return as_table(self._context, spec, Report())
        except ConfigError:
            return {}

    def _as_base(self, config: Config) -> Config:
        """The lowering of a kind that is like another, and has none of its own."""
        base = self._entry.bases[0]
        options = base.shape(self._context.release).options
        kept = {k: v for k, v in config.items() if k in options or k.startswith(FEATURE)}
        return {"kind": base.name, **kept}
