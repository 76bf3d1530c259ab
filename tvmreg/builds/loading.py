"""Any file that tvmreg reads, as builds or as findings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.builds import file_forms
from tvmreg.builds.assembling import Choices, build_from
from tvmreg.builds.build_file import BuildFile
from tvmreg.builds.lock_reading import is_lock, read_lock
from tvmreg.files import documents
from tvmreg.files.documents import Document
from tvmreg.model.build_config import BuildConfig, placed_in
from tvmreg.model.target import Target
from tvmreg.resolving.resolver import whole_target


def load(choices: Choices, name: str) -> tuple[dict[str, BuildConfig], list[Finding]]:
    """The builds by name, and the findings. A target alone is `default`, or its line's number."""
    if not documents.has_lines(name):
        return load_document(choices, documents.read(name))
    report, builds = Report(), {}
    with report.gathering():
        for line in documents.read_lines(name):
            with report.part():
                if isinstance(line, ConfigError):
                    raise line
                build = placed_in(_build_of_target(choices, line), name, str(line.first_line))
                builds[build.source.name] = build
                report.findings += build.findings
    return builds, report.findings


def load_document(
    choices: Choices, document: Document, only: str | None = None
) -> tuple[dict[str, BuildConfig], list[Finding]]:
    """With `only`, the mistakes of other builds are let pass if that one is good."""
    if is_lock(document):
        return _locked(choices, document), []
    if file_forms.holds_one_target(document):
        build = _build_of_target(choices, document)
        return {"default": build}, list(build.findings)
    file = BuildFile(choices, document)
    if only not in file.builds and any(finding.severity == "error" for finding in file.findings):
        raise ConfigError(file.findings)
    return file.builds, file.findings


def _build_of_target(choices: Choices, document: Document) -> BuildConfig:
    def located(findings: Iterable[Finding]) -> list[Finding]:
        """The file holds what stands under the key `target`."""
        moved = (f.at(f.steps[1:]) if f.steps[:1] == ("target",) else f for f in findings)
        return document.locate(moved)

    try:
        build = build_from(choices, {"target": document.data})
    except ConfigError as error:
        raise ConfigError(located(error.findings)) from None
    return replace(build, findings=tuple(located(build.findings)))


def _locked(choices: Choices, document: Document) -> dict[str, BuildConfig]:
    builds = read_lock(choices.context.catalog, document)
    others = {build.tvm for build in builds.values()} - {f"0.{choices.context.release}"}
    if choices.host is not None or (choices.tvm and others):
        error = refusal("bad-lock", "a lock's release and host are fixed", "Load the build file.")
        raise ConfigError(document.locate(error.findings))
    return builds


def is_one_target(document: Document) -> bool:
    return not is_lock(document) and file_forms.holds_one_target(document)


def target_in(choices: Choices, document: Document) -> Target:
    try:
        target = whole_target(choices.context, document.data, choices.host)
    except ConfigError as error:
        raise ConfigError(document.locate(error.findings)) from None
    return replace(target, findings=tuple(document.locate(target.findings)))


def findings_in(
    choices: Choices, name: str, skip_foreign: bool = False
) -> Iterator[tuple[Finding, Document | None]]:
    """Each finding, with the document that it points into if that was read. Line files stream."""
    by_line = documents.has_lines(name)
    attempts = documents.read_lines(name) if by_line else [_attempt(name)]
    for document in attempts:
        if isinstance(document, ConfigError):
            yield from ((finding, None) for finding in document.findings)
            continue
        try:
            if by_line or is_one_target(document):
                found = list(target_in(choices, document).findings)
            elif skip_foreign and file_forms.is_foreign(document):
                found = []
            else:
                found = load_document(choices, document)[1]
        except ConfigError as error:
            found = error.findings
        found.sort(key=lambda finding: (finding.line or 0, finding.column or 0))
        yield from ((finding, document) for finding in found)


def _attempt(name: str) -> Document | ConfigError:
    try:
        return documents.read(name)
    except ConfigError as error:
        return error
