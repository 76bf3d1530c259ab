"""Where an artifact goes, and whether the file that is there may be replaced."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from tvmreg.artifacts import formats, manifest
from tvmreg.artifacts.manifest import Manifest
from tvmreg.artifacts.reading import SUFFIXES, damage_in, manifest_at, opened
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.wording import show
from tvmreg.codegen.support import WRITTEN_BY_TVMREG
from tvmreg.compiling.freshness import file_digest
from tvmreg.files.writing import replacing

_TAR_RECORD = 10240


def path_in(folder: str, name: str, suffix: str) -> str:
    """A build's name is only ever the name of a file in that folder."""
    if re.search(r"[/\\:]|^\.|^$", name) or not name.isprintable() or len(os.fsencode(name)) > 200:
        hint = "Rename the build: no slash or colon, no dot at its start, and at most 200 bytes."
        raise refusal("bad-build-name", f"{show(name)} cannot be the name of a file", hint)
    return os.path.join(folder, name + suffix)


def beside(path: str, suffix: str) -> str:
    """The path of a further file of the library at `path`."""
    return os.path.splitext(path)[0] + suffix


def previous_at(path: str, force: bool) -> Manifest | None:
    """The manifest of the file that is there. Raises ConfigError if the file is not to be lost."""
    if os.path.isdir(path) and not os.path.islink(path):
        raise refusal("foreign-file", f"{path} is a folder", "Move it away.")
    if force or not os.path.lexists(path):
        return None
    cause = "it is a link" if os.path.islink(path) else "it has no manifest"
    try:
        if not os.path.islink(path):
            with opened(path) as file:
                if found := manifest.find(file):
                    return found.manifest
    except ConfigError as error:
        cause = error.findings[0].message
    message = f"tvmreg did not write {path} as it is: {cause}"
    raise refusal("foreign-file", message, "To replace it, pass --force.")


def is_intact(path: str, stated: Manifest) -> bool:
    """False for a copy that is damaged or cut short. Its manifest may still be there."""
    has_its_files = all(_is_own(path, suffix, stated) for suffix in stated.get("files", {}))
    return has_its_files and _is_whole(path) and not damage_in(path, stated)


def _files_of(stated: Manifest | None) -> dict[str, str]:
    return stated.get("files", {}) if stated else {}


def _is_own(path: str, suffix: str, stated: Manifest | None) -> bool:
    """Whether the file beside a library is the one that was built with it."""
    own, digest = beside(path, suffix), _files_of(stated).get(suffix)
    return os.path.isfile(own) and file_digest(own) == digest


def _is_whole(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        format_, size = formats.format_of(file), os.path.getsize(path)
        if format_ == "tar":
            return size % _TAR_RECORD == 0 and not any(formats.read_at(file, size - 1024, 1024))
        # A plugin's linker may write a format of its own.
        return format_ is None or formats.is_whole(file, format_, size)
    return False


def install(finished: str, path: str, force: bool) -> bool:
    """Put the library and its further files in place, each whole or not at all.

    False if the same bytes are there already.
    """
    try:
        previous = previous_at(path, force)  # Another program may have written there meanwhile.
        suffixes = list(_files_of(manifest_at(finished)))
        pairs = [(beside(finished, each), beside(path, each)) for each in suffixes]
        changed = [pair for pair in pairs if not _is_same(*pair)]
        for suffix, pair in zip(suffixes, pairs, strict=True):
            if pair in changed and not force and not _may_go(path, suffix, previous):
                message = f"tvmreg did not write {pair[1]} as it is"
                raise refusal("foreign-file", message, "To replace it, pass --force.")
        if not previous or not _is_same(finished, path):
            changed.append((finished, path))
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with ExitStack() as stack:  # None takes its place until all are written.
            for new, old in changed:
                source, file = (
                    stack.enter_context(open(new, "rb")),
                    stack.enter_context(replacing(old)),
                )
                shutil.copyfileobj(source, file)
                file.flush()
        for suffix in _files_of(previous).keys() - set(suffixes):
            if _is_own(path, suffix, previous):
                os.remove(beside(path, suffix))
    except OSError as error:
        cause = (
            "a file stands in place of its folder"
            if isinstance(error, FileExistsError)
            else error.strerror
        )
        raise refusal("unwritable-file", f"cannot write {path}: {cause}") from None
    return bool(changed)


def parted_from_their_files(path: str) -> Iterator[Finding]:
    """Libraries with this one's name and another suffix, whose header it has replaced."""
    for other in (beside(path, suffix) for suffix in SUFFIXES if not path.endswith(suffix)):
        with suppress(ConfigError):
            stated = manifest_at(other) if os.path.isfile(other) else None
            for suffix in (each for each in _files_of(stated) if not _is_own(other, each, stated)):
                message = f"{beside(path, suffix)} no longer fits {other}"
                hint = "Remove that library, or give each build a name or a folder of its own."
                yield Finding("other-build", "warning", message, hint)


def _is_same(new: str, old: str) -> bool:
    return os.path.isfile(old) and filecmp.cmp(new, old, shallow=False)


def _may_go(path: str, suffix: str, previous: Manifest | None) -> bool:
    """A header may have outlived its library."""
    if not os.path.lexists(own := beside(path, suffix)) or _is_own(path, suffix, previous):
        return True
    if os.path.islink(own) or not os.path.isfile(own):
        return False
    with open(own, "rb") as file:
        return WRITTEN_BY_TVMREG.encode() in file.readline(200)
