"""Finding the build file, and telling it from other files that tvmreg is given."""

import os

from tvmreg.base.findings import refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import nearest
from tvmreg.files import documents
from tvmreg.files.documents import PYPROJECT, Document, follow
from tvmreg.resolving.specs import is_target_spec


def nearest_file() -> str:
    if path := nearest_file_if_any():
        return path
    message = "no tvmreg.toml, nor a pyproject.toml with [tool.tvmreg], is here or above"
    raise refusal("unreadable-file", message, "Name a file, or write one.")


def nearest_file_if_any() -> str | None:
    """The first tvmreg.toml, or pyproject.toml with our table, from the current folder upward."""
    folder = os.getcwd()
    while True:
        for name in ("tvmreg.toml", PYPROJECT):
            path = os.path.relpath(os.path.join(folder, name))
            if os.path.isfile(path) and (name != PYPROJECT or root_of(documents.read(path))):
                return path
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent


def root_of(document: Document) -> Steps:
    """Where our table stands in a file."""
    steps, rest = follow(document.data, ("tool", "tvmreg"))
    return () if rest else steps


def is_foreign(document: Document) -> bool:
    """Whether this is a pyproject.toml that says nothing to tvmreg."""
    return document.is_shared and not root_of(document)


def holds_one_target(document: Document) -> bool:
    data = document.data
    if is_foreign(document) or root_of(document):
        return False
    if not isinstance(data, dict):
        return True
    if "builds" in data:
        return False
    if is_target_spec(data):
        return True
    ours = ["builds", "tags", "tvm", "target"]
    return document.syntax == "json" and not any(nearest(key, ours) for key in data)
