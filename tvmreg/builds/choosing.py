"""The builds that a command is to make. A build with a mistake costs only itself."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.paths import path_text
from tvmreg.base.wording import one_of, show
from tvmreg.builds import file_forms, loading
from tvmreg.builds.assembling import Choices, build_from
from tvmreg.builds.build_file import BuildFile
from tvmreg.builds.lock_drift import drift
from tvmreg.builds.lock_reading import as_lock, is_lock, read_lock
from tvmreg.builds.lock_writing import FILE_NAME
from tvmreg.catalog.catalog import Catalog
from tvmreg.files import documents
from tvmreg.model.build_config import BuildConfig


class Chosen(NamedTuple):
    """`names` are in the file's order. Each is in `builds`, or with its findings in `refused`."""

    names: list[str]
    builds: dict[str, BuildConfig]
    refused: dict[str, list[Finding]]

    def only(self, wanted: Sequence[str]) -> "Chosen":
        """With none wanted, all."""
        for name in wanted:
            if name not in self.names:
                hint = one_of(name, self.names, "The file")
                raise refusal("unknown-build", f"there is no build {show(name)}", hint)
        names = [name for name in self.names if name in wanted or not wanted]
        builds = {name: self.builds[name] for name in names if name in self.builds}
        return Chosen(names, builds, {n: self.refused[n] for n in names if n in self.refused})


def from_spec(choices: Choices, spec: object, wanted: Sequence[str]) -> Chosen:
    try:
        return Chosen(["default"], {"default": build_from(choices, spec)}, {}).only(wanted)
    except ConfigError as error:
        return Chosen(["default"], {}, {"default": error.findings}).only(wanted)


def from_file(choices: Choices, name: str, wanted: Sequence[str]) -> Chosen:
    """Raises ConfigError for a mistake that is not one build's own."""
    document = None if documents.has_lines(name) else documents.read(name)
    if document is None or is_lock(document) or file_forms.holds_one_target(document):
        builds, _ = (
            loading.load_document(choices, document) if document else loading.load(choices, name)
        )
        return Chosen(list(builds), builds, {}).only(wanted)
    file = BuildFile(choices, document)
    if file.general_errors():
        raise ConfigError(file.findings)
    refused = file.refused()
    if not file.builds and not refused:
        error = refusal("missing-option", "there is no build", "Add one under [builds.NAME].")
        raise ConfigError(document.locate(error.findings))
    names = [name for name in file.names() if name in file.builds or name in refused]
    return Chosen(names, file.builds, refused).only(wanted)


def require_current_lock(catalog: Catalog, file: str, chosen: Chosen, whole: bool) -> None:
    """Unless the `whole` file was chosen, the other builds may drift."""
    if file.lower().endswith(".lock"):
        return
    path, hint = (
        os.path.join(os.path.dirname(file), FILE_NAME),
        "If it is meant, run `tvmreg lock`.",
    )
    if not os.path.exists(path):
        raise refusal("lock-drift", f"there is no {path}", "Run `tvmreg lock` to write it.")
    document = documents.read(path)
    read_lock(catalog, document)
    findings = []
    for each in drift(catalog, as_lock(document), chosen.builds):
        if each.build in chosen.builds or (whole and each.build not in chosen.refused):
            steps, old, new = each.difference
            message = f"the lock has {show(old)}, and the build now {show(new)}"
            where = path_text(("builds", each.build, *steps))
            findings.append(Finding("lock-drift", "error", message, hint, where, file=path))
    if findings:
        raise ConfigError(findings)
