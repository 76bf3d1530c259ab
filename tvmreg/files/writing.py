"""Writing so that a reader sees what was there before or all that is new, never a part.

No library does all of this. boltons leaves its scratch file on a full disk, safer does not sync,
and neither keeps a file's owner and links, or writes a folder.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tvmreg.base.wording import show

_ANY_WRITE_BIT = 0o222
# A new file system has this folder, and is empty all the same.
_OF_THE_FILE_SYSTEM = "lost+found"


def replace_file(name: str, content: str | bytes) -> None:
    """Change only what the file holds: it keeps its owner, its mode and its links.

    A file that has this content already is left alone, so that Make sees no change.
    """
    data = content.encode() if isinstance(content, str) else content
    with _errors_naming(name):
        if os.path.exists(name) and not os.path.isfile(name):
            Path(name).write_bytes(data)  # A device or a pipe, which must stay one.
            return
        if _holds(name, data):
            return
        _refuse_read_only(name)
        real = os.path.realpath(name)
        with _scratch_for(real) as scratch:
            with _filling(scratch, real) as file:
                file.write(data)
            if not _took_place(scratch, real):
                _overwrite(real, data)


@contextmanager
def replacing(name: str) -> Iterator[BinaryIO]:
    """A new file to fill, which then gets this name. A program that has the old one keeps that."""
    with _errors_naming(name), _scratch_for(name) as scratch:
        with _filling(scratch, name) as file:
            yield file
        os.replace(scratch, name)


@contextmanager
def new_folder(name: str) -> Iterator[str]:
    """A scratch folder to fill. Its files then move to `name`, which is new or an empty folder."""
    real = os.path.realpath(name)
    # One that is there may be a shell's current folder or a mount point, so it must stay itself.
    is_there = os.path.exists(real)
    parent = real if is_there else os.path.dirname(real)
    scratch = _scratch_name(parent)
    with _errors_naming(name):
        if is_there:
            _refuse_unless_empty(real, scratch)
        with folders_for(scratch):
            try:
                os.mkdir(scratch)
                yield scratch
                _sync_files(scratch)
                if is_there:
                    _refuse_unless_empty(real, scratch)
                    _move_entries(scratch, real)
                else:
                    os.rename(scratch, real)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def folders_for(path: str) -> Iterator[None]:
    """Make the folders above a path. Those that are new and stay empty are removed again."""
    missing = [folder for folder in Path(path).parents if not folder.is_dir()]
    try:
        for folder in reversed(missing):
            folder.mkdir(exist_ok=True)
        yield
    finally:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Other holders wait, so that they see its files change together. Some systems have no lock."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _errors_naming(name: str) -> Iterator[None]:
    """The user knows nothing of scratch files."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), name) from error


def _holds(name: str, data: bytes) -> bool:
    with suppress(OSError):
        return os.path.getsize(name) == len(data) and Path(name).read_bytes() == data
    return False


def _refuse_read_only(name: str) -> None:
    """Renaming would get past the file's mode, and so would root."""
    if not os.path.exists(name):
        return
    if not os.stat(name).st_mode & _ANY_WRITE_BIT or not os.access(name, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only, and was left as it is")


def _scratch_name(folder: str) -> str:
    return os.path.join(folder, f".tvmreg-{os.urandom(4).hex()}.tmp")


@contextmanager
def _scratch_for(name: str) -> Iterator[str]:
    scratch = _scratch_name(os.path.dirname(name))
    try:
        yield scratch
    finally:
        with suppress(OSError):
            os.remove(scratch)


@contextmanager
def _filling(scratch: str, model: str) -> Iterator[BinaryIO]:
    """A new file with the mode and attributes of the model, and its owner where that is allowed."""
    with open(scratch, "xb") as file:
        if os.path.isfile(model):
            with suppress(OSError, AttributeError):  # Windows has no chown.
                os.chown(scratch, *_owner(model))
            shutil.copystat(model, scratch)
            os.utime(scratch)
        yield file
        file.flush()
        os.fsync(file.fileno())


def _owner(name: str) -> tuple[int, int]:
    status = os.stat(name)
    return status.st_uid, status.st_gid


def _took_place(scratch: str, name: str) -> bool:
    """Rename the scratch file, unless the file would lose its other names or its owner by that."""
    if os.path.exists(name) and (os.stat(name).st_nlink > 1 or _owner(name) != _owner(scratch)):
        return False
    try:
        os.replace(scratch, name)
    except OSError as error:
        if error.errno != errno.EBUSY:  # The file is mounted on its own, as Docker can do.
            raise
        return False
    return True


def _overwrite(name: str, data: bytes) -> None:
    """After a failure it puts the old content back. After a crash the scratch file has the new."""
    old = Path(name).read_bytes()
    try:
        _write_in_place(name, data)
    except BaseException:
        _write_in_place(name, old)
        raise


def _write_in_place(name: str, data: bytes) -> None:
    with open(name, "rb+") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _refuse_unless_empty(folder: str, scratch: str) -> None:
    if not os.path.isdir(folder):
        raise FileExistsError(errno.EEXIST, "it exists already, and was left as it is")
    held = set(os.listdir(folder)) - {_OF_THE_FILE_SYSTEM, os.path.basename(scratch)}
    if held:
        message = f"it exists already and holds {show(min(held))}, so it was left as it is"
        raise FileExistsError(errno.EEXIST, message)


def _sync_files(folder: str) -> None:
    for path in Path(folder).rglob("*"):
        if path.is_file():
            with open(path, "rb+") as file:
                os.fsync(file.fileno())


def _move_entries(source: str, folder: str) -> None:
    """All of them, or none."""
    names = os.listdir(source)
    try:
        for name in names:
            os.rename(os.path.join(source, name), os.path.join(folder, name))
    except BaseException:
        for name in set(names).difference(os.listdir(source)):
            os.rename(os.path.join(folder, name), os.path.join(source, name))
        raise
