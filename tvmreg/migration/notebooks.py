"""A Jupyter notebook as one Python module, and the way back from that to the file's JSON."""

import ast
import bisect
import json
import re
from typing import NamedTuple

from tvmreg.base.findings import refusal
from tvmreg.base.paths import Steps
from tvmreg.files import json_text
from tvmreg.migration.edits import Changes, Edit, Remark

# One character of a JSON string.
_CHARACTER = re.compile(r'\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|[^"]', re.IGNORECASE)
# IPython's lines: `!ls`, `%time f()`, `files = !ls` and `f?`, with those that continue them.
_MAGIC = re.compile(
    r"(?m)^([ \t]*)((?:(?:[\w, ]+=[ \t]*)?[!%](?:.*\\\r?\n)*.*|\?[\w.?]+|[\w.]+\?\??)(?=\r?$))"
)
_MAGIC_OF_PYTHON_CELL = re.compile(r"\s*%%(time|timeit|capture|prun)\b")


class _Piece(NamedTuple):
    """Where a JSON string's text starts, in the joined cells and in the file."""

    in_cells: int
    in_file: int


class Notebook:
    """`python` has the code cells, and `other` what is no Python in them, at the same offsets.

    Raises ConfigError if the text is no notebook.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._pieces: list[_Piece] = []
        cells = _code_cells(text)
        offsets = json_text.offsets(text)
        python, other = [], []
        length = 0
        for cell in cells:
            for steps, string in cell.items():
                start = offsets[steps]
                if steps[-1] == "source":
                    start = text.index(":", start)
                self._pieces.append(_Piece(length, text.index('"', start) + 1))
                length += len(string)
            source = "".join(cell.values()) + "\n\n"
            length += 2
            python.append(_only_python(source))
            other.append(_rest(source, python[-1]))
        self.python = "".join(python)
        self.other = "".join(other)

    def in_file(self, changes: Changes) -> Changes:
        """The same changes, for the file's text."""
        moved = Changes()
        for start, end, new in changes.edits:
            escaped = json.dumps(new, ensure_ascii=self._text.isascii())[1:-1]
            moved.edits.append(Edit(self._offset(start), self._offset(end), escaped))
        for offset, finding in changes.remarks:
            moved.remarks.append(Remark(self._offset(offset), finding))
        return moved

    def _offset(self, in_cells: int) -> int:
        index = bisect.bisect_right(self._pieces, in_cells, key=lambda piece: piece.in_cells)
        start, offset = self._pieces[index - 1]
        for _ in range(in_cells - start):
            if character := _CHARACTER.match(self._text, offset):
                offset = character.end()
        return offset


def _code_cells(text: str) -> list[dict[Steps, str]]:
    """Of each cell, the strings of its source, by their place in the JSON."""
    notebook = json_text.loads(text)
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list):
        raise refusal("bad-syntax", "this is no notebook of format 4: it has no list of cells")
    found = []
    for index, cell in enumerate(cells):
        if not isinstance(cell, dict) or cell.get("cell_type") != "code":
            continue
        steps: Steps = ("cells", index, "source")
        source = cell.get("source")
        if isinstance(source, str):
            found.append({steps: source})
        elif isinstance(source, list) and all(isinstance(line, str) for line in source):
            found.append({(*steps, number): str(line) for number, line in enumerate(source)})
        else:
            raise refusal("bad-syntax", f"the source of cell {index + 1} is not text")
    return found


def _only_python(source: str) -> str:
    """The cell, with blanks for what Python cannot read."""
    if source.lstrip().startswith("%%") and not _MAGIC_OF_PYTHON_CELL.match(source):
        return _blank(source)
    # A line that starts with % may also continue an expression, so the cell as it is comes first.
    without_magics = _MAGIC.sub(lambda magic: magic[1] + "0" + _blank(magic[2][1:]), source)
    for attempt in (source, without_magics):
        try:
            ast.parse(attempt)
        except (SyntaxError, ValueError):
            continue
        return attempt
    return _blank(source)


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def _rest(source: str, python: str) -> str:
    lines = zip(source.split("\n"), python.split("\n"), strict=True)
    return "\n".join(_blank(line) if line == kept else line for line, kept in lines)
