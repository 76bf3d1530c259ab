"""The Artifact value: a file that `tvmreg build` wrote."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from tvmreg.base.data import freeze
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.builds.lock_reading import read_build
from tvmreg.builds.lock_writing import LockedBuild
from tvmreg.catalog.catalog import Catalog
from tvmreg.files.documents import placed
from tvmreg.model.build_config import BuildConfig
from tvmreg.registry import default
from tvmreg.shipping import manifest
from tvmreg.shipping.manifest import Manifest


@dataclass(frozen=True)
class Artifact:
    """A library or an archive. Without a manifest, `build` is None and `needs` is empty.

    `findings` are the warnings and notes from compiling it, if `BuildConfig.compile` gave it.
    """

    path: str
    build: BuildConfig | None
    needs: Mapping[str, Any]
    findings: tuple[Finding, ...] = field(default=(), compare=False)


def artifact(path: str | os.PathLike[str]) -> Artifact:
    """Read a file's manifest. Its code is never loaded. Raises ConfigError."""
    return read_artifact(default().catalog, os.fsdecode(path))


def read_artifact(catalog: Catalog, path: str) -> Artifact:
    try:
        found = manifest_in(path)
        if found is None:
            return Artifact(path, None, freeze({}))
        return Artifact(path, _build_in(catalog, found), freeze(found["needs"]))
    except ConfigError as error:
        raise ConfigError(placed(error.findings, path)) from None


def manifest_in(path: str) -> Manifest | None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # Reading a pipe might never end.
            raise refusal("unreadable-file", "this is not a plain file")
        with open(path, "rb") as file:
            found = manifest.find(file)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read the file: {error.strerror}") from None
    return found.manifest if found else None


def _build_in(catalog: Catalog, found: Manifest) -> BuildConfig:
    entry = {**found["lock"], "config": found["export"], "fingerprint": found.get("fingerprint")}
    try:
        return read_build(catalog, cast(LockedBuild, entry), found["name"])
    except ConfigError as error:
        message = f"the build in its manifest cannot be read: {error.findings[0].message}"
        raise refusal("bad-manifest", message, "Build it again.") from None
