"""Which of a module's names the other files of a project use."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tvmreg.base.data import MAX_BYTES
from tvmreg.migration.source_files import is_notebook, is_other_text

# Patterns, not a parser, so that notebooks and broken files count too. Finding too much is safe.
_IMPORT = re.compile(r"(?:\bfrom[ \t]+([\w.]+)[ \t]+)?\bimport\b[ \t]*(\([^()]*\)|(?:\\\n|.)*)")


class _Import(NamedTuple):
    file: str
    # The names that the file may take from the module. `*` stands for all.
    names: set[str]


class Importers:
    """The files are read when the first question is asked."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files

    def using(self, module_file: str, name: str) -> str | None:
        """Another file that imports this one, and may use the variable or attribute `name`."""
        path = Path(os.path.abspath(module_file))
        module = path.parent.name if path.stem == "__init__" else path.stem
        for file, names in self._imports.get(module, ()):
            if file != module_file and (name in names or "*" in names):
                return file
        return None

    @cached_property
    def _imports(self) -> dict[str, list[_Import]]:
        """By the last word of a module's name."""
        imports = defaultdict(list)
        for file in self._files:
            text = _text_of(file)
            attributes = set(re.findall(r"\.(\w+)", text))
            for source, imported in _IMPORT.findall(text):
                names = set(re.findall(r"\w+|\*", imported))
                imports[source.rpartition(".")[2]].append(_Import(file, names))
                for module in {*source.split("."), *names}:
                    imports[module].append(_Import(file, attributes))
        return imports


def _text_of(file: str) -> str:
    if is_other_text(file) or not os.path.isfile(file):
        return ""
    try:
        with open(file, errors="replace", encoding="utf-8") as opened:
            text = opened.read(MAX_BYTES)
    except OSError:
        return ""  # Migrating that file says why.
    return text.replace("\\n", "\n") if is_notebook(file) else text
