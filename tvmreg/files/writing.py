"""Writing so that a reader sees what was there before or all that is new, never a part.

No library does all of this. boltons leaves its scratch file on a full disk, safer does not sync,
and neither writes a folder.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


def replace_file(name: str, content: str | bytes) -> None:
    """A file that has this content already is left alone, so that Make sees no change."""
    data = content.encode() if isinstance(content, str) else content
    with suppress(OSError):
        if os.path.isfile(name) and os.path.getsize(name) == len(data):
            with open(name, "rb") as old:
                if old.read() == data:
                    return
    with replacing(name) as file:
        file.write(data)


@contextmanager
def replacing(name: str, follow_link: bool = True) -> Iterator[BinaryIO]:
    """A file to fill. An existing one keeps its mode, and a followed link still points to it."""
    real = os.path.realpath(name) if follow_link else name
    scratch = f"{real}.{os.urandom(4).hex()}.tmp"
    try:
        with open(scratch, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(real, scratch)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, real)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), name) from error
    finally:
        with suppress(OSError):
            os.remove(scratch)


@contextmanager
def new_folder(name: str) -> Iterator[str]:
    """A scratch folder to fill, which then takes the place of `name`: none, or an empty folder."""
    real = os.path.realpath(name)
    scratch = f"{real}.{os.urandom(4).hex()}.tmp"
    try:
        if os.path.exists(real) and (not os.path.isdir(real) or os.listdir(real)):
            raise FileExistsError(0, "it exists already, and was left as it is")
        os.makedirs(scratch)
        yield scratch
        for entry in os.scandir(scratch):
            if entry.is_file():
                with open(entry.path, "rb+") as file:
                    os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(real, scratch)
        os.replace(scratch, real)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), name) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
