"""Changes to a text, by offset: applying them, and showing them as a diff."""

import bisect
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tvmreg.base.findings import Finding

_CONTEXT_LINES = 3


class Edit(NamedTuple):
    start: int
    end: int
    new: str


class Remark(NamedTuple):
    offset: int
    finding: Finding


@dataclass
class Changes:
    """What to change in a text, and what to say of it."""

    edits: list[Edit] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)


class Lines:
    """A text's lines, as Python counts them. Lines and columns start at 1."""

    def __init__(self, text: str, line_end: str = r"\r\n?|\n") -> None:
        self.starts = [0, *(found.end() for found in re.finditer(line_end, text))]

    def line(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset)

    def column(self, offset: int) -> int:
        return offset - self.starts[self.line(offset) - 1] + 1


def applied(text: str, edits: Sequence[Edit], start: int = 0, end: int | None = None) -> str:
    """The text from `start` to `end`, with the edits made."""
    pieces = []
    for edit in sorted(edits):
        if edit.start < start:
            raise ValueError("two changes overlap")
        pieces += [text[start : edit.start], edit.new]
        start = edit.end
    return "".join(pieces) + text[start:end]


class _Hunk(NamedTuple):
    """Changed lines: the indices of the first and of the one after them, and their edits."""

    first: int
    after: int
    edits: list[Edit]


def unified_diff(name: str, text: str, edits: Sequence[Edit]) -> str:
    """It is made from the edits, as difflib takes quadratic time on many like lines."""
    lines = _split(text)
    starts = [0, *itertools.accumulate(map(len, lines))]
    pieces = [f"--- {name}\n+++ {name}\n"]
    growth = 0
    for hunk in _hunks(Lines(text, line_end="\n"), edits):
        first = done = max(hunk[0].first - _CONTEXT_LINES, 0)
        body = []
        for block in hunk:
            new = applied(text, block.edits, starts[block.first], starts[block.after])
            body += _marked(" ", lines[done : block.first])
            body += _marked("-", lines[block.first : block.after])
            body += _marked("+", _split(new))
            done = block.after
        body += _marked(" ", lines[done : done + _CONTEXT_LINES])
        before = sum(line[0] != "+" for line in body)
        after = sum(line[0] != "-" for line in body)
        pieces += [f"@@ -{first + 1},{before} +{first + 1 + growth},{after} @@\n", *body]
        growth += after - before
    return "".join(pieces)


def _hunks(lines: Lines, edits: Sequence[Edit]) -> list[list[_Hunk]]:
    hunks: list[list[_Hunk]] = []
    for edit in sorted(edits):
        block = _Hunk(lines.line(edit.start) - 1, lines.line(edit.end), [edit])
        previous = hunks[-1][-1] if hunks else None
        if previous is None or block.first > previous.after + 2 * _CONTEXT_LINES:
            hunks.append([block])
        elif block.first > previous.after:
            hunks[-1].append(block)
        else:
            previous.edits.append(edit)
            hunks[-1][-1] = previous._replace(after=block.after)
    return hunks


def _split(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _marked(mark: str, lines: list[str]) -> list[str]:
    unended = "\n\\ No newline at end of file\n"
    return [mark + line + ("" if line.endswith("\n") else unended) for line in lines]
