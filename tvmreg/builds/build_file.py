"""Resolving the builds of a build file, with each finding at its place."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tvmreg.base.data import Unread
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.paths import Steps, value_at
from tvmreg.base.validator import Validator
from tvmreg.base.wording import did_you_mean, printable, show, typo_of
from tvmreg.builds import keys
from tvmreg.builds.assembling import Choices, refuses_release, resolve_build
from tvmreg.builds.file_forms import is_foreign, root_of
from tvmreg.builds.file_positions import where
from tvmreg.builds.inheritance import Merger, Sourced, holds_under_any_base
from tvmreg.builds.parted_names import PartedNames
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.kinds import TagDef
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.files.documents import Document
from tvmreg.model.build_config import BuildConfig, placed_in
from tvmreg.resolving.coercion import without_curly_quotes
from tvmreg.resolving.context import Context
from tvmreg.resolving.draft import key_of
from tvmreg.resolving.resolver import resolve_target


class _Watched(dict[str, Declared[TagDef]]):
    """Tags that remember which of them were expanded."""

    def __init__(self, tags: dict[str, Declared[TagDef]]) -> None:
        super().__init__(tags)
        self.used: set[str] = set()

    def __getitem__(self, name: str) -> Declared[TagDef]:
        self.used.add(name)
        return super().__getitem__(name)


class _Build(NamedTuple):
    """A build's table, with the findings on its keys. An orphan lacks what it should inherit."""

    table: Sourced
    report: Report
    is_orphan: bool = False


class BuildFile:
    """`builds` has the good builds, and `findings` all findings in the file's order, each once."""

    def __init__(self, choices: Choices, document: Document) -> None:
        self.document = document
        self.builds: dict[str, BuildConfig] = {}
        self._found: dict[tuple[str, str, Steps], Finding] = {}
        self._tags = Sourced({}, {})
        self._written: Unread = {}
        self._place: Steps = ()
        # All findings on each build, even those that another build has too.
        self._of_builds: dict[str, list[Finding]] = {}
        self._bases: dict[str, str | None] = {}
        self._merged: dict[str, _Build | None] = {}
        self._parted_names = PartedNames(document, root_of(document), choices.context.catalog)
        self._read(choices)
        self.findings = sorted(self._found.values(), key=lambda f: (f.line, f.column))

    def names(self) -> list[str]:
        return list(self._written)

    def general_errors(self) -> list[Finding]:
        """Those that are no single build's."""
        own = {finding for findings in self._of_builds.values() for finding in findings}
        return [f for f in self.findings if f.severity == "error" and f not in own]

    def refused(self) -> dict[str, list[Finding]]:
        """The findings on each build that is not good, or else those on the one that it extends."""
        refused = {}
        for name in self._written.keys() - self.builds.keys():
            for culprit in self._lineage(name):
                if any(f.severity == "error" for f in self._of_builds.get(culprit, ())):
                    refused[name] = list(dict.fromkeys(self._of_builds[culprit]))
                    break
        return refused

    def _lineage(self, name: str) -> Iterator[str]:
        for _ in self._written:  # Builds may extend each other in a circle.
            yield name
            if (base := self._bases.get(name)) is None:
                return
            name = base

    def _read(self, choices: Choices) -> None:
        root, report = root_of(self.document), choices.context.report()
        data = value_at(self.document.data, root)
        if is_foreign(self.document) or not isinstance(data, dict):
            report.error("missing-option", (), "there is no table [tool.tvmreg]")
            self._keep(report.findings, {}, root)
            return
        top = self._keys(_without_anchor_keys(self.document, data), keys.FILE, root, report)
        if not top.get("builds") and not top.get("tags") and not report.failed:
            report.error("missing-option", (), "there is no build", "Add one under [builds.NAME].")
        choices = choices._replace(folder=os.path.dirname(self.document.name)).under(top, report)
        choices.context.warn_of_unknown_codes(report)
        self._keep(map(_explain_loose_key, report.findings), data, root)
        if refuses_release(report):
            return
        self._choices = self._with_tags(choices, top) if "tags" in top else choices
        self._written = keys.table_at(top, "builds")
        self._place = top.places.get("builds", root)
        for name in self._written:
            self._merge(name)
        bases = {_base_of(merged.table) for merged in self._merged.values() if merged}
        for name in self._written:
            merged = self._merged[name]
            if merged and merged.is_orphan:
                self._judge_orphan(name, merged.table)
            elif merged:
                self._resolve(name, merged.table, merged.report, is_base=name in bases)
        self._judge_unused_tags(top)

    def _keys(self, table: Unread, validator: Validator, place: Steps, report: Report) -> Sourced:
        read = keys.read_keys(table, validator, report)
        written = {keys.key_meant(key, validator) or key: key for key in reversed(table)}
        return Sourced(read, {key: (*place, written.get(key, key)) for key in read})

    def _with_tags(self, choices: Choices, top: Sourced) -> Choices:
        """A project's tag wins over a plugin's name, so that no install can change a build."""
        catalog, report, place = choices.context.catalog, Report(), top.places["tags"]
        own = {}
        for name, spec in keys.table_at(top, "tags").items():
            holder = catalog.tags.get(name) or catalog.kinds.get(name)
            if holder and holder.plugin == BUILTIN:
                report.error("name-clash", (name,), f"{show(name)} is built in", "Rename it.")
            elif not TagDef.name_pattern.fullmatch(name):
                message = f"{show(name)} is no name for a tag"
                report.error("bad-value", (name,), message, 'Use one like "lab/board".')
            elif not isinstance(spec, str | dict):
                report.error("wrong-type", (name,), f"expected a target, got {show(spec)}")
            else:
                self._tags[name], self._tags.places[name] = spec, (*place, name)
                own[name] = Declared("", TagDef(name, spec))
        self._keep(report.findings, top["tags"], place)
        return choices._replace(context=choices.context._replace(own_tags=_Watched(own)))

    def _judge_unused_tags(self, top: Sourced) -> None:
        """Builds judge the tags that they use, each for its own release and ignore list."""
        context, report = self._choices.context, Report()
        for name in self._tags:
            if isinstance(context.own_tags, _Watched) and name not in context.own_tags.used:
                with report.part((name,)) as part:
                    part.findings += resolve_target(context, name).findings
                if any(finding.code == "over-limit" for finding in part.findings):
                    break  # Thousands more may stand on the same chain.
        findings = (f for f in report.findings if f.code != "not-in-release")
        self._keep(findings, top.get("tags"), top.places.get("tags", ()), context)

    def _merge(self, name: str) -> None:
        """Merge a build and those that it extends. None marks one whose error is reported."""
        chain: dict[str, _Build] = {}
        visited: dict[str, None] = {}
        current: str | None = name
        while current is not None and current not in self._merged:
            self._merged[current] = visited[current] = None
            build = self._read_build(current, visited)
            if build is None:
                break
            chain[current] = build
            current = None if build.is_orphan else _base_of(build.table)
        base = None if current is None else self._merged[current]
        # All that descend from an orphan, or from a build that could not be read, are orphans.
        are_orphans = base.is_orphan if base else current is not None
        for child, (table, report, is_orphan) in reversed(chain.items()):
            are_orphans = are_orphans or is_orphan
            if base:
                table = Merger(self._choices.context, report).tables(base.table, table)
            base = self._merged[child] = _Build(table, report, are_orphans)

    def _read_build(self, name: str, chain: Collection[str]) -> _Build | None:
        """One build's own keys. None if a mistake in them leaves nothing to resolve."""
        place, report = (*self._place, name), self._choices.context.report()
        spec = self._written[name]
        if not isinstance(spec, dict):
            hint = 'Write the target under the key "target".'
            report.error("wrong-type", (), f"expected a table, got {show(spec)}", hint)
            spec = {}
        table = self._keys(spec, keys.BUILD, place, report)
        if "extends" in table and table["extends"] not in self._written:
            table["extends"] = without_curly_quotes(table["extends"], ("extends",), report)
        base = self._bases[name] = _base_of(table)
        if base is not None and (base in chain or base not in self._written):
            report.findings += self._bad_base(base, list(chain)).findings
        self._of_builds[name] = self._keep(map(_explain_loose_option, report.findings), spec, place)
        refused = {finding.steps for finding in report.findings if finding.severity == "error"}
        return None if refused & {(), ("tvm",)} else _Build(table, report, ("extends",) in refused)

    def _bad_base(self, base: str, chain: list[str]) -> ConfigError:
        if base in chain:
            circle = printable(" -> ".join([*chain[chain.index(base) :], base]), 200)
            return refusal(
                "cycle", f"builds extend each other in a circle: {circle}", path=("extends",)
            )
        # Each hint searches all the builds, so thousands of mistakes get only the first few.
        hint = did_you_mean(base, self._written) if len(self._found) < 20 else ""
        return refusal("unknown-build", f"there is no build {show(base)}", hint, ("extends",))

    def _resolve(self, name: str, table: Sourced, read: Report, is_base: bool) -> None:
        report = Report()
        report.findings += [f for f in read.findings if f.severity != "error"]
        if "ignore" in table:
            context = self._choices.context._replace(ignore=keys.ignored(table))
            context.warn_of_unknown_codes(report)
        build = resolve_build(self._choices, table, report)
        if is_base and "target" not in table:  # It only holds what others have in common.
            report.findings = [f for f in report.findings if f.steps != ("target",)]
        findings = self._keep(report.findings, table, (*self._place, name), self._choices.context)
        self._of_builds[name] += findings
        if build and not read.failed:
            build = replace(build, findings=tuple(findings))
            self.builds[name] = placed_in(build, self.document.name, name)

    def _judge_orphan(self, name: str, table: Sourced) -> None:
        report = Report()
        resolve_build(self._choices, table, report)
        sure = [finding for finding in report.findings if holds_under_any_base(finding, table)]
        place = (*self._place, name)
        self._of_builds[name] += self._keep(sure, table, place, self._choices.context)

    def _keep(
        self,
        findings: Iterable[Finding],
        table: object,
        place: Steps,
        context: Context | None = None,
    ) -> list[Finding]:
        """Place findings on a table, each where its value was written."""
        placed = []
        for finding in findings:
            at = where(finding.steps, table, place, self._tags, context)
            if hint := self._parted_names.advice(finding, at):
                finding = replace(finding, hint=hint)
            placed.append(self.document.place(finding.at(place + finding.steps), at))
            self._found.setdefault((finding.code, finding.message, at), placed[-1])
        return placed


def _base_of(table: Unread) -> str | None:
    return str(table["extends"]) if "extends" in table else None


def _without_anchor_keys(document: Document, top: Unread) -> Unread:
    """A key of any name may hold YAML anchors that are used, unless it looks like a typo."""
    ours = keys.FILE.schema["properties"]
    foreign = {key for key in top if key not in ours}
    if document.syntax != "yaml" or not foreign or "*" not in document.text:
        return top
    from tvmreg.files.yaml_text import aliased

    holders = foreign & {steps[0] for steps in aliased(document.text) if steps}
    ignored = {key for key in holders if not (keys.key_meant(key, keys.FILE) or typo_of(key, ours))}
    return {key: value for key, value in top.items() if key not in ignored}


def _explain_loose_key(finding: Finding) -> Finding:
    if finding.code == "unknown-option" and keys.key_meant(key_of(finding), keys.BUILD):
        return replace(finding, hint="That key belongs to a build: put it under [builds.NAME].")
    return finding


def _explain_loose_option(finding: Finding) -> Finding:
    if finding.code == "unknown-option" and not finding.hint:
        return replace(finding, hint='A target\'s options go in a table under the key "target".')
    return finding
