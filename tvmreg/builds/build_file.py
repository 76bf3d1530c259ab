"""Build files: finding one, and resolving its builds with each finding at its place."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tvmreg.base.data import Config
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.validator import Validator
from tvmreg.base.wording import did_you_mean, nearest, printable, show, typo_of
from tvmreg.builds import keys
from tvmreg.builds.assembling import Choices, build_from, refuses_release, resolve_build
from tvmreg.builds.inheritance import Merger, Sourced, written_at
from tvmreg.builds.parted_names import PartedNames
from tvmreg.catalog.catalog import Declared
from tvmreg.catalog.defs.kinds import TagDef
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.files import documents
from tvmreg.files.documents import PYPROJECT, Document, follow
from tvmreg.model.build_config import BuildConfig
from tvmreg.resolving.coercion import without_curly_quotes
from tvmreg.resolving.draft import key_of
from tvmreg.resolving.resolver import resolve_target
from tvmreg.resolving.specs import as_table, is_target_spec


def nearest_file() -> str:
    """The first tvmreg.toml, or pyproject.toml with our table, from the current folder upward."""
    folder = os.getcwd()
    while True:
        for name in ("tvmreg.toml", PYPROJECT):
            path = os.path.relpath(os.path.join(folder, name))
            if os.path.isfile(path) and (name != PYPROJECT or _root(documents.read(path))):
                return path
        if folder == (folder := os.path.dirname(folder)):
            message = "no tvmreg.toml, nor a pyproject.toml with [tool.tvmreg], is here or above"
            raise refusal("unreadable-file", message, "Name a file, or write one.")


def _root(document: Document) -> Steps:
    steps, rest = follow(document.data, ("tool", "tvmreg"))
    return () if rest else steps


def is_foreign(document: Document) -> bool:
    """Whether this is a pyproject.toml that says nothing to tvmreg."""
    return document.is_shared and not _root(document)


def holds_one_target(document: Document) -> bool:
    data = document.data
    if is_foreign(document) or _root(document) or (isinstance(data, dict) and "builds" in data):
        return False
    if is_target_spec(data):
        return True
    ours = ["builds", "tags", "tvm", "target"]
    return document.syntax == "json" and not any(nearest(key, ours) for key in data)


def build_of_target(choices: Choices, document: Document) -> BuildConfig:
    def located(findings: Iterable[Finding]) -> list[Finding]:
        """The file holds what stands under the key `target`."""
        moved = (f.at(f.steps[1:]) if f.steps[:1] == ("target",) else f for f in findings)
        return document.locate(moved)

    try:
        build = build_from(choices, {"target": document.data})
    except ConfigError as error:
        raise ConfigError(located(error.findings)) from None
    return replace(build, findings=tuple(located(build.findings)))


class _Watched(dict[str, Declared[TagDef]]):
    """Tags that remember which of them were expanded."""

    def __init__(self, tags: dict[str, Declared[TagDef]]) -> None:
        super().__init__(tags)
        self.used: set[str] = set()

    def __getitem__(self, name: str) -> Declared[TagDef]:
        self.used.add(name)
        return super().__getitem__(name)


class BuildFile:
    """`builds` has the good builds, and `findings` all findings in the file's order, each once."""

    def __init__(self, choices: Choices, document: Document) -> None:
        self.document = document
        self.builds: dict[str, BuildConfig] = {}
        self._found: dict[Any, Finding] = {}
        self._tags = Sourced({}, {})
        self._merged: dict[str, tuple[Sourced, Report] | None] = {}
        self._parted_names = PartedNames(document, _root(document), choices.context.catalog)
        self._read(choices)
        self.findings = sorted(self._found.values(), key=lambda f: (f.line, f.column))

    def _read(self, choices: Choices) -> None:
        root, data, report = _root(self.document), self.document.data, choices.context.report()
        for key in root:
            data = data[key]
        if is_foreign(self.document) or not isinstance(data, dict):
            report.error("missing-option", (), "there is no table [tool.tvmreg]")
            self._keep(report.findings, {}, root)
            return
        top = self._keys(_without_anchor_keys(self.document, data), keys.FILE, root, report)
        if not top.get("builds") and not top.get("tags") and not report.failed:
            report.error("missing-option", (), "there is no build", "Add one under [builds.NAME].")
        choices = choices.under(top)
        choices.context.warn_of_unknown_codes(report)
        self._keep(map(_explain_loose_key, report.findings), data, root)
        if refuses_release(report):
            return
        self._choices = self._with_tags(choices, top) if "tags" in top else choices
        self._written = top.get("builds", {})
        self._place = top.places.get("builds", root)
        for name in self._written:
            self._merge(name)
        bases = {merged[0].get("extends") for merged in self._merged.values() if merged}
        for name in self._written:
            if merged := self._merged[name]:
                self._resolve(name, *merged, is_base=name in bases)
        self._judge_unused_tags(top)

    def _keys(self, table: Config, validator: Validator, place: Steps, report: Report) -> Sourced:
        read = keys.read_keys(table, validator, report)
        written = {keys.key_meant(key, validator) or key: key for key in reversed(table)}
        return Sourced(read, {key: (*place, written.get(key, key)) for key in read})

    def _with_tags(self, choices: Choices, top: Sourced) -> Choices:
        """A project's tag wins over a plugin's name, so that no install can change a build."""
        catalog, report, place = choices.context.catalog, Report(), top.places["tags"]
        for name, spec in top["tags"].items():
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
        own = {name: Declared("", TagDef(name, spec)) for name, spec in self._tags.items()}
        self._keep(report.findings, top["tags"], place)
        tags = _Watched({**choices.context.tags, **own})
        return choices._replace(context=choices.context._replace(tags=tags))

    def _judge_unused_tags(self, top: Sourced) -> None:
        """Builds judge the tags that they use, each for its own release and ignore list."""
        context, report = self._choices.context, Report()
        for name in self._tags:
            if isinstance(context.tags, _Watched) and name not in context.tags.used:
                with report.part((name,)) as part:
                    part.findings += resolve_target(context, name).findings
                if any(finding.code == "over-limit" for finding in part.findings):
                    break  # Thousands more may stand on the same chain.
        findings = (f for f in report.findings if f.code != "not-in-release")
        self._keep(findings, top.get("tags"), top.places.get("tags", ()), context)

    def _merge(self, name: str) -> None:
        """Merge a build and those that it extends. None marks one whose error is reported."""
        chain: dict[str, tuple[Sourced, Report]] = {}
        current: str | None = name
        while current is not None and current not in self._merged:
            place, report = (*self._place, current), self._choices.context.report()
            self._merged[current] = None
            spec = self._written[current]
            if not isinstance(spec, dict):
                hint = 'Write the target under the key "target".'
                report.error("wrong-type", (), f"expected a table, got {show(spec)}", hint)
                spec = {}
            table = self._keys(spec, keys.BUILD, place, report)
            chain[current] = table, report
            if "extends" in table and table["extends"] not in self._written:
                table["extends"] = without_curly_quotes(table["extends"], ("extends",), report)
            current = table.get("extends")
            if current is not None and (current in chain or current not in self._written):
                report.findings += self._bad_base(current, list(chain)).findings
            broken = any(
                f.path in ("", "extends", "tvm") and f.severity == "error" for f in report.findings
            )
            self._keep(map(_explain_loose_option, report.findings), spec, place)
            if broken:
                return
        base = None if current is None else self._merged[current]
        for child, (table, report) in reversed(chain.items()) if base or current is None else ():
            if base:
                table = Merger(self._choices.context, report).tables(base[0], table)
            base = self._merged[child] = table, report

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
            self._choices.context._replace(ignore=frozenset(table["ignore"])).warn_of_unknown_codes(
                report
            )
        build = resolve_build(self._choices, table, report)
        if is_base and "target" not in table:  # It only holds what others have in common.
            report.findings = [finding for finding in report.findings if finding.path != "target"]
        findings = self._keep(report.findings, table, (*self._place, name), self._choices.context)
        if build and not read.failed:
            self.builds[name] = replace(build, findings=tuple(findings))

    def _keep(
        self, findings: Iterable[Finding], table: Any, place: Steps, context: Any = None
    ) -> list[Finding]:
        """Place findings on a table, each where its value was written."""
        placed = []
        for finding in findings:
            at = self._where(finding.steps, table, place, context)
            if hint := self._parted_names.advice(finding, at):
                finding = replace(finding, hint=hint)
            placed.append(self.document.place(finding.at(place + finding.steps), at))
            self._found.setdefault((finding.code, finding.message, at), placed[-1])
        return placed

    def _where(self, path: Steps, table: Any, place: Steps, context: Any) -> Steps:
        steps, rest = follow(table, path)
        # What the table lacks may stand in one of the project's tags that it names, at any level.
        for depth in range(len(steps), 0, -1) if context and rest and self._tags else ():
            spec = table
            for key in steps[:depth]:
                spec = spec[key]
            inside = steps[depth:] + rest
            if found := self._in_tags(spec, inside, len(steps) - depth, context):
                return found
        return written_at(table, steps, place)

    def _in_tags(self, spec: Any, path: Steps, beat: int, context: Any) -> Steps | None:
        """The place of a path in the tags below a spec, if more than `beat` steps of it match."""
        best = None
        for _ in range(min(len(self._tags), 64)):
            try:
                table = as_table(context, spec, Report())
            except ConfigError:
                break
            name = table.get("tag")
            if "kind" in table or not isinstance(name, str) or name not in self._tags:
                break
            spec = self._tags[name]
            steps, rest = follow(spec, path)
            if len(steps) > beat or (
                isinstance(spec, str) and spec not in context.tags and not best
            ):
                best, beat = (*self._tags.places[name], *steps), len(steps)
            if not rest:
                break
        return best


def _without_anchor_keys(document: Document, top: Config) -> Config:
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
