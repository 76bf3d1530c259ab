"""The catalog for a profile that a user names. Each is read and fitted once."""

import os
from functools import lru_cache

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.paths import path_text
from tvmreg.base.releases import INSTALLED, choose
from tvmreg.base.wording import printable
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.plugins import BUILTIN, PROFILE
from tvmreg.tvms import profile as profiles
from tvmreg.tvms.profile import Profile
from tvmreg.tvms.profile_catalog import ProfileCatalog

_of_records: dict[tuple[Catalog, int], ProfileCatalog] = {}


def fitted_to(catalog: Catalog, choice: object, folder: str) -> ProfileCatalog:
    """`choice` is "installed" or a path. Raises ConfigError with one finding, at `tvm`."""
    if choice == INSTALLED:
        return _installed(catalog)
    written = os.fsdecode(choice)  # type: ignore[arg-type]
    path = os.path.join(folder, written)
    try:
        return _from_file(catalog, os.path.abspath(path), _stamp(path))
    except ConfigError as error:
        cause = error.findings[0]
        place = (
            f":{cause.line}:{cause.column}"
            if cause.code != "unreadable-file" and cause.line
            else ""
        )
        inside = f"{path_text(cause.steps)}: " if cause.steps else ""
        message = f"the profile {printable(path, 200)}{place}: {inside}{cause.message}"
        hint = cause.hint or ("The path is relative to the build file." if folder else "")
        raise refusal("bad-profile", message, hint, ("tvm",)) from None


def _stamp(path: str) -> tuple[int, int] | None:
    """It changes with the file. Reading says what is wrong with one that has none."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(16)
def _from_file(catalog: Catalog, path: str, _stamp: object) -> ProfileCatalog:
    profile = profiles.read(path)
    name = f"the TVM of {printable(os.path.basename(path), 100)}"
    return ProfileCatalog(catalog, profile, choose(profile["release"]), name, PROFILE)


@lru_cache(16)
def _installed(catalog: Catalog) -> ProfileCatalog:
    from tvmreg.tvms.learning import learn_installed

    try:
        profile = learn_installed()
    except ConfigError as error:
        raise ConfigError(finding.at(("tvm",)) for finding in error.findings) from None
    name = f"the installed TVM {printable(profile['version'], 50)}"
    return ProfileCatalog(catalog, profile, choose(profile["release"]), name, PROFILE)


def fitted_to_record(catalog: Catalog, record: Profile, release: int) -> ProfileCatalog:
    if (catalog, release) not in _of_records:
        fitted = ProfileCatalog(catalog, record, release, f"TVM 0.{release}", BUILTIN)
        _of_records[catalog, release] = fitted
    return _of_records[catalog, release]
