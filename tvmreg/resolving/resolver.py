"""The way of a spec: read, validate, defaults, canonicalize, check."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from tvmreg.base.data import MAX_DEPTH, Config, Unread, freeze, thaw, too_deep, with_text_keys
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import show
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.unknown_names import key_meant_as_name, name_hint
from tvmreg.model.target import Deferred, Target
from tvmreg.model.value import Component, Origin
from tvmreg.resolving.canonical import canonicalize
from tvmreg.resolving.context import Context
from tvmreg.resolving.draft import DEFAULT, Draft
from tvmreg.resolving.idle_tags import warn_of_idle_tag
from tvmreg.resolving.rules import apply_rules
from tvmreg.resolving.specs import Given, Layer, as_table, expand, find_entry, is_target_spec

if TYPE_CHECKING:
    from tvmreg.resolving.lowering import Lowering

C = TypeVar("C", bound=Component)
USER = Origin("user")

# Tags that list each other as parts can double the work at each level.
_MAX_PARTS = 10_000


def resolve_target(context: Context, spec: object, host: object = None) -> Target:
    """Raises ConfigError with every mistake."""
    return _Resolver(context).target([(spec, USER)], 0, host)


def whole_target(context: Context, spec: object, host: object = None) -> Target:
    """A target with the findings on the caller's choices too."""
    if not context.ignore and not context.tvm.is_unknown:
        return resolve_target(context, spec, host)
    report = context.report()
    context.tvm.warn_if_unknown(report)
    context.warn_of_unknown_codes(report)
    with report.gathering():
        target = resolve_target(context, spec, host)
    return replace(target, findings=(*report.findings, *target.findings))


def resolve_component(context: Context, sort: type[C], spec: object, options: object = None) -> C:
    return _Resolver(context).component(sort, spec, options)


def resolve_table(
    context: Context, entry: Entry[OptionsDef], table: Unread, report: Report
) -> Unread:
    """The options that are not refused."""
    return _Resolver(context).draft(entry, [Layer(table, USER)], 0, report).config


class _Resolver:
    def __init__(self, context: Context, lowered: tuple[str, ...] = ()) -> None:
        self.context = context
        self.lowered = lowered
        self.parts = 0

    def target(
        self, given: list[Given], depth: int, host: object = None, *, with_rules: bool = True
    ) -> Target:
        self.parts += 1
        if depth > MAX_DEPTH:
            raise too_deep()
        if self.parts > _MAX_PARTS:
            raise refusal("over-limit", f"made of more than {_MAX_PARTS:,} targets")
        report = self.context.report()
        with report.gathering():
            layers = expand(self.context, given, report)
            if host is not None:
                layers.append(Layer({"host": host}, USER))
            try:
                draft = self._named("kind", layers, depth, report)
            except ConfigError:
                self._judge_lone_host(layers[-1], depth, report)
                raise
            known = len(report.findings)
            target = self._settled(draft, depth, with_rules)
            if target.lowering and self._checks_lowering(target, report):
                target = self._checked_as_lowered(draft, target, depth, known)
            if self.context.checks and target.tag:
                warn_of_idle_tag(draft, layers, target, resolve_target)
        return replace(target, findings=tuple(report.findings)) if report.findings else target

    def _settled(self, draft: Draft, depth: int, with_rules: bool = True) -> Target:
        if with_rules:
            return apply_rules(draft, lambda report: self._finish(draft, depth, report))
        return self._finish(draft, depth, draft.report)

    def _checks_lowering(self, target: Target, report: Report) -> bool:
        """A lowering gets only sound configs. A circle of them is told when one is asked for."""
        if not self.context.checks or report.failed:
            return False
        return not target.kind.is_stock and target.kind.name not in self.lowered

    def _checked_as_lowered(self, draft: Draft, target: Target, depth: int, known: int) -> Target:
        """Report the lowering's findings, and make its repairs on the user's own options.

        The findings from `known` on are those of the kind's own rules.
        """
        report, lowering = draft.report, self._lowering(target)
        target = replace(target, lowering=Deferred(lowering))
        findings = lowering.findings(report.findings)
        repair = next((finding for finding in findings if finding.repaired), None)
        if repair and (changes := lowering.repairs()):
            again = Draft(draft.context, draft.entry, self.context.report())
            again.config, again.origins = dict(draft.config), dict(draft.origins)
            for name, value in changes.items():
                again.config[name], again.origins[name] = value, Origin("repair", repair.code)
                if value is None:
                    del again.config[name], again.origins[name]
            if mended := self._if_lowered_alike(again, lowering(), depth):
                earlier = [finding for finding in report.findings[known:] if finding.repaired]
                report.findings[known:] = earlier + again.report.findings
                target = mended
        report.findings += findings
        return target

    def _if_lowered_alike(self, draft: Draft, lowered: Target, depth: int) -> Target | None:
        """The draft's target, if its own kind takes it and it is built as `lowered` too."""
        with suppress(ConfigError):
            draft.add_defaults()
            draft.validate(list(draft.config))
            target = self._settled(draft, depth)
            if not draft.report.failed and target.lowering and target.lowering() == lowered:
                return target
        return None

    def _judge_lone_host(self, layer: Layer, depth: int, report: Report) -> None:
        """A host with a kind of its own can be judged although the target's kind is refused."""
        host = layer.table.get("host")
        if host and is_target_spec(host):
            with report.part(("host",)):
                self.target([(host, layer.origin)], depth + 1)

    def component(self, sort: type[C], spec: object, options: object) -> C:
        role = sort.__name__.lower()
        report = self.context.report()
        with report.gathering():
            layers = [Layer(as_table(self.context, spec, report, role), USER)]
            if "name" not in layers[0].table:
                if key := key_meant_as_name(layers[0].table):
                    message = f"the {role} needs a name, and {show(key)} gives none"
                    raise refusal("unknown-option", message, name_hint(role, key), (key,))
                raise refusal("missing-option", f"the {role} needs a name", path=("name",))
            if options is not None:
                layers.append(Layer(_options(options, layers[0].table["name"]), USER))
            draft = self._named(role, layers, 0, report)
            config, _ = self._canonical(draft, 0, report)
            name = config.pop("name")
        return sort(name, freeze(config), tuple(report.findings))

    def _named(self, role: str, layers: list[Layer], depth: int, report: Report) -> Draft:
        key = "kind" if role == "kind" else "name"
        entry = find_entry(self.context, role, layers[0].table[key], (key,), report)
        draft = self.draft(entry, layers, depth, report)
        draft.origins[key] = layers[0].origin
        return draft

    def draft(
        self, entry: Entry[OptionsDef], layers: list[Layer], depth: int, report: Report
    ) -> Draft:
        draft = Draft(self.context.for_a_part() if depth else self.context, entry, report)
        for layer in layers:
            draft.read(layer)
        draft.add_defaults()
        for name, stack in list(draft.stacks.items()):
            try:
                draft.config[name] = self._part(draft, name, stack, depth, report)
            except ConfigError as error:
                draft.refuse(name, error.findings)
        draft.validate(draft.unjudged)
        return draft

    def _part(
        self, draft: Draft, name: str, stack: list[Given], depth: int, report: Report
    ) -> Target | list[Target]:
        """Resolve an option that holds a target or a list of them."""
        is_list = draft.shape.options[name].is_list
        stacks: dict[Steps, list[Given]] = {(name,): stack}
        specs, origin = stack[-1]
        if is_list and isinstance(specs, list):  # A later list replaces an earlier one whole.
            stacks = {(name, index): [(spec, origin)] for index, spec in enumerate(specs)}
        inner, parts = Report(), []
        for path, given in stacks.items():
            try:
                parts.append(self.target(given, depth + 1))
                inner.adopt(parts[-1].findings, path)
            except ConfigError as error:
                self._stop_if_over_limit(error, name)
                inner.adopt(error.findings, path)
        if inner.failed:
            raise ConfigError(inner.findings)
        report.findings += inner.findings
        return parts if is_list else parts[0]

    def _stop_if_over_limit(self, error: ConfigError, option: str) -> None:
        """That is said once, at the top, and no further part is tried."""
        for finding in error.findings:
            if finding.code == "over-limit":
                self.parts = _MAX_PARTS
                raise ConfigError([finding.at((option,))]) from None

    def _canonical(
        self, draft: Draft, depth: int, report: Report
    ) -> tuple[Config, dict[str, Origin]]:
        try:
            config, origins = canonicalize(draft, report)
        except ConfigError:
            if not draft.refused:
                raise
            # The canonicalizer may only be missing an option that was refused already.
            raise ConfigError([]) from None
        for name in draft.shape.nested:
            if name not in config:
                continue
            value, known = config[name], draft.config.get(name)
            # A canonicalizer or a repair may have put a spec in the place of a target.
            if _is_resolved(known) and (value is known or value == thaw(known)):
                config[name] = known
            else:
                config[name] = self._part(draft, name, [(value, origins[name])], depth, report)
        return config, origins

    def _finish(self, draft: Draft, depth: int, report: Report) -> Target:
        """The Target that the draft now stands for. Its fields are parted as TVM parts them."""
        config, origins = self._canonical(draft, depth, report)
        catalog, release, _ = self.context.tvm
        entry = catalog.kinds[draft.entry.name]
        kind = entry.kind(release)
        keys = config.pop("keys", None)
        device = [config["device"]] if "device" in config else []
        if keys is None:
            keys, origins["keys"] = (*device, *kind.default_keys), DEFAULT
        del config["kind"]
        config.pop("from_device", None)
        tag, host = config.pop("tag", ""), config.pop("host", None)
        target: Target = Target(
            kind,
            tag,
            tuple(dict.fromkeys([*keys, *device])),
            host,
            freeze(config),
            (),
            release,
            origins,
            Deferred(lambda: self._lowering(target)()) if entry.lowers else None,
            catalog.llvm,
        )
        return target

    def _lowering(self, target: Target) -> "Lowering":
        from tvmreg.resolving.lowering import Lowering

        return Lowering(self.context, target, self.lowered, self._for_a_lowering)

    def _for_a_lowering(self, spec: object, passed: tuple[str, ...], *, with_rules: bool) -> Target:
        given = (spec, Origin("default", "lowering"))
        return _Resolver(self.context, passed).target([given], 0, with_rules=with_rules)


def _is_resolved(part: object) -> bool:
    return all(map(_is_resolved, part)) if isinstance(part, list) else isinstance(part, Target)


def _options(options: object, name: object) -> Unread:
    if not isinstance(options, Mapping):
        raise refusal("wrong-type", f"expected a table of options, got {show(options)}")
    if options.get("name", name) != name:
        raise refusal("repeated-key", f"the options name {show(options['name'])}", path=("name",))
    return with_text_keys(options)
