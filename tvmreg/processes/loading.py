"""Loading a shared library anew, once its file has changed."""

import os

# For each path, the files that this process has loaded from it.
_loaded: dict[str, list[tuple[int, int]]] = {}


def unused_spelling(path: str) -> str:
    """For a path that it has seen, the system's loader gives the old library, and not the file."""
    folder, name = os.path.split(os.path.realpath(path))
    status, earlier = os.stat(path), _loaded.setdefault(os.path.join(folder, name), [])
    if (file := (status.st_ino, status.st_mtime_ns)) not in earlier:
        earlier.append(file)
    return os.path.join(folder, *[os.curdir] * (1 + earlier.index(file)), name)
