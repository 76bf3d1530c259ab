"""Finding the artifacts of one folder that hold different versions of one model."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from tvmreg.artifacts import reading
from tvmreg.artifacts.manifest import Manifest
from tvmreg.base.findings import ConfigError, Finding, Severity
from tvmreg.base.wording import series, show


def conflicts(
    folder: str, manifests: Mapping[str, Manifest], severity: Severity
) -> Iterator[Finding]:
    """`manifests` are by their files' paths."""
    models: dict[str, dict[str, list[str]]] = {}
    for path, manifest in manifests.items():
        if model := manifest.get("model"):
            versions = models.setdefault(model["name"], {})
            versions.setdefault(model["digest"], []).append(show(os.path.basename(path)))
    for name, versions in models.items():
        if len(versions) > 1:
            groups = "; another in ".join(series(files, "and") for files in versions.values())
            message = f"this folder holds different versions of {show(name)}: one in {groups}"
            hint = (
                "`select` chooses none until all are of one version. "
                "Build the old files again, or move them away. Two models need two names."
            )
            yield Finding("mixed-models", severity, message, hint, file=folder)


def warnings_on(folder: str) -> list[Finding]:
    manifests = {}
    with suppress(ConfigError):
        for path in reading.paths_in(folder):
            with suppress(ConfigError):
                if manifest := reading.manifest_at(path):
                    manifests[path] = manifest
    return list(conflicts(folder, manifests, "warning"))
