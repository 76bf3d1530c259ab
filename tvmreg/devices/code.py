"""The code of an artifact or a build, parted by the processors that run it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tvmreg.artifacts.reading import SUFFIXES, read_artifact
from tvmreg.base.findings import ConfigError, Finding
from tvmreg.builds.assembling import Choices, build_from
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.running import RunsOnDef
from tvmreg.catalog.entries import Declared
from tvmreg.devices.device import (
    names_a_file,
)
from tvmreg.model.build_config import Artifact, BuildConfig
from tvmreg.model.needs import Needs
from tvmreg.model.target import Target
from tvmreg.resolving.context import Context


class CodePart(NamedTuple):
    """Code for one processor. `target` is None in a file that tvmreg did not build."""

    kind: str
    target: Target | None
    rule: Declared[RunsOnDef] | None


class Code(NamedTuple):
    """An artifact or a build: its host, its accelerators, and its file's faults and path."""

    host: CodePart
    accelerators: list[CodePart]
    needs: Needs
    faults: Sequence[Finding] = ()
    path: str | None = None

    def kinds(self) -> set[str]:
        """The kinds of device that could run a part of it."""
        rules = (part.rule for part in (self.host, *self.accelerators))
        return {kind for rule in rules if rule for kind in rule.definition.on}


def code_of(catalog: Catalog, build: BuildConfig, needs: Needs) -> Code:
    host = _part(catalog, build.host)
    parts = (_part(catalog, target) for target in build.targets)
    # CPU code is generated for the host, whatever the target beside it says.
    others = [part for part in parts if part.kind != host.kind and not _is_on_the_host(part, build)]
    return Code(host, others, needs)


def _is_on_the_host(part: CodePart, build: BuildConfig) -> bool:
    target = part.target
    if target is None or target.kind.is_external_codegen:
        return False
    return target.device_type == build.host.device_type


def _part(catalog: Catalog, target: Target) -> CodePart:
    """A kind without a rule has that of the kind that it is like, or of its lowering."""
    for form in forms_of(target):
        for kind in (form.kind.name, *form.kind.ancestors):
            if kind in catalog.runs_on_rules:
                return CodePart(form.kind.name, form, catalog.runs_on_rules[kind])
    return CodePart(target.kind.name, target, None)


def forms_of(target: Target) -> Iterator[Target]:
    yield target
    if target.lowering and not target.kind.is_stock:
        with suppress(ConfigError):
            yield target.lower()


def code_in(catalog: Catalog, what: object) -> Code:
    is_text = isinstance(what, str) and (
        names_a_file(what, SUFFIXES) or _names_a_folder(catalog, what)
    )
    if isinstance(what, os.PathLike) or (isinstance(what, str) and is_text):
        what = read_artifact(catalog, os.fsdecode(what))
    if not isinstance(what, Artifact):
        build = what if isinstance(what, BuildConfig) else build_from(Choices.of(catalog), what)
        return code_of(catalog, build, Needs())
    faults = [finding for finding in what.findings if finding.severity == "error"]
    if what.build:
        return code_of(catalog, what.build, what.needs)._replace(faults=faults, path=what.path)
    host, gpu = Context.of(catalog).tvm.default("kind"), what.needs.gpu.kind
    gpus = [CodePart(gpu, None, catalog.runs_on_rules.get(gpu))] if gpu else []
    return Code(
        CodePart(host, None, catalog.runs_on_rules[host]), gpus, what.needs, faults, what.path
    )


def _names_a_folder(catalog: Catalog, text: str) -> bool:
    """A project may well have a folder with the name of a kind, such as cuda."""
    return os.path.isdir(text) and text not in catalog.kinds and text not in catalog.tags
