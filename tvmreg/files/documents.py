"""A file's data, and the places in it that findings point to."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any

from tvmreg.base.data import MAX_DEPTH, MAX_VALUES, Json, too_deep
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import fold
from tvmreg.files import encoding, json_text

PYPROJECT = "pyproject.toml"

_PARSERS = {
    "json": "tvmreg.files.json_text",
    "toml": "tvmreg.files.toml_text",
    "yaml": "tvmreg.files.yaml_text",
}
_SUFFIXES = {".jsonc": "json", ".lock": "json", ".yml": "yaml", **{f".{n}": n for n in _PARSERS}}


class Document:
    """Raises ConfigError, with the place, for text that cannot be read."""

    def __init__(self, name: str, text: str, syntax: str, first_line: int = 1) -> None:
        self.name = name
        self.text = text
        self.syntax = syntax
        self.first_line = first_line
        self._parser = json_text if syntax == "json" else import_module(_PARSERS[syntax])
        try:
            self.data: Any = self._parse()  # As a user wrote it, like a Config.
        except ConfigError as error:
            (finding,) = placed(error.findings, name, first_line)
            source = self.line(finding.line or 1) if error.findings[0].line else ""
            raise ConfigError([replace(finding, _source=source[:10_000])]) from None

    @property
    def is_shared(self) -> bool:
        """Whether other tools use the file too, so that it need not hold anything for us."""
        return os.path.basename(self.name).lower() == PYPROJECT

    def _parse(self) -> Json:
        # Counting commas is no exact test, but it spares parsing millions of values.
        if self.text.count(",") > 1.5 * MAX_VALUES:
            raise _too_many()
        data: Json = None
        if self.text.strip() or self.is_shared:
            data = self._parser.loads(self.text)
        if data is None or (data == {} and self.syntax == "toml" and not self.is_shared):
            raise refusal("unreadable-file", "the file is empty")
        self._check_values(data)
        return data

    def _check_values(self, data: Json) -> None:
        """Refuses too many, too deep a nesting, and text that had bytes of another encoding."""
        is_damaged = encoding.DAMAGE in self.text
        level = [data]
        count = 0
        for _ in range(MAX_DEPTH + 1):
            if is_damaged and any(map(_holds_damage, level)):
                raise self._damage_error()
            holders = [value for value in level if type(value) is not str]
            level = [item for value in holders for item in _children(value)]
            if not level:
                return
            count += len(level)
            if count > MAX_VALUES:
                raise _too_many()
        raise too_deep()

    def _damage_error(self) -> ConfigError:
        outside_comments = re.search(rf"(?m)^[^#\n]*?({encoding.DAMAGE})", self.text)
        offset = outside_comments.start(1) if outside_comments else 0
        message, hint = "this is not UTF-8 text", "Save it as UTF-8."
        return json_text.error_at(self.text, offset, "bad-syntax", message, hint)

    @cached_property
    def _offsets(self) -> dict[Steps, int]:
        offsets: dict[Steps, int] = self._parser.offsets(self.text)
        return offsets

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer("\n", self.text))]

    def line(self, number: int) -> str:
        start = self._line_starts[min(number - self.first_line, len(self._line_starts) - 1)]
        end = self.text.find("\n", start)
        return self.text[start : None if end < 0 else end]

    def place(self, finding: Finding, steps: Steps) -> Finding:
        """The finding at these steps, or at the nearest place above them."""
        while steps and steps not in self._offsets:
            steps = steps[:-1]
        offset = self._offsets.get(steps, 0)
        line = bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[line - 1] + 1
        return replace(finding, file=self.name, line=line + self.first_line - 1, column=column)

    def locate(self, findings: Iterable[Finding]) -> list[Finding]:
        """Place findings whose paths start at the top of the data."""
        return [self.place(finding, follow(self.data, finding.steps)[0]) for finding in findings]


def _too_many() -> ConfigError:
    return refusal("over-limit", f"the file holds more than {MAX_VALUES:,} values")


def _holds_damage(value: Json) -> bool:
    if isinstance(value, dict):
        return any(encoding.DAMAGE in key for key in value)
    return isinstance(value, str) and encoding.DAMAGE in value


def _children(value: Json) -> Iterable[Json]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def follow(data: object, path: Steps) -> tuple[Steps, Steps]:
    """The steps, as the data writes them, of as much of a path as it has; and the path's rest."""
    steps: Steps = ()
    while path:
        if isinstance(data, list) and isinstance(path[0], int) and 0 <= path[0] < len(data):
            steps, data, path = (*steps, path[0]), data[path[0]], path[1:]
        elif isinstance(data, dict) and (found := _written_key(data, path)):
            key, path = found
            steps, data = (*steps, key), data[key]
        else:
            break
    return steps, path


def _written_key(table: dict[str, object], path: Steps) -> tuple[str, Steps] | None:
    """The key under which a table has the start of a path, and what is then left of the path."""
    name, rest = path[0], path[1:]
    if not isinstance(name, str):
        return None
    if name in table:
        return name, rest
    readings = [(name, rest)]
    # The key `feature.x` may be written as a table inside a table.
    for dot in re.finditer(r"\.", name[:200]):
        readings.append((name[: dot.start()], (name[dot.end() :], *rest)))
    # A plugin that gives its path as text cannot say that `feature.x` is one key.
    while rest and isinstance(rest[0], str):
        name, rest = f"{name}.{rest[0]}", rest[1:]
        readings.append((name, rest))
    spellings = {fold(key): key for key in table}
    for name, rest in readings:
        key = name if name in table else spellings.get(fold(name))
        if key is not None:
            return key, rest
    return None


def placed(findings: Iterable[Finding], name: str, first_line: int = 1) -> list[Finding]:
    """Findings on a file's text. One without a position is about the whole, and is at its start."""
    return [
        replace(f, file=name, line=(f.line or 1) + first_line - 1, column=f.column or 1)
        for f in findings
    ]


def label(name: str) -> str:
    return "<stdin>" if name == encoding.STDIN else name


def has_lines(name: str) -> bool:
    return name.lower().endswith((".jsonl", ".ndjson"))


def read(name: str) -> Document:
    try:
        text = encoding.read_text(name)
    except ConfigError as error:
        raise ConfigError(placed(error.findings, label(name))) from None
    syntax = _SUFFIXES.get(os.path.splitext(name)[1].lower()) or guess_syntax(text)
    return Document(label(name), text, syntax)


def guess_syntax(text: str) -> str:
    first = re.search(r"(?m)^[ \t]*([^#\s].*)", text)
    line = first[1] if first else ""
    if line.startswith(("{", "//", "/*")):
        return "json"
    return "toml" if re.match(r"""\[|[\w.$"' -]+=""", line) else "yaml"


def read_lines(name: str) -> Iterator[Document | ConfigError]:
    """Each line of a JSON Lines file that is neither blank nor a comment. The file streams."""
    number = found = 0
    try:
        for number, line in enumerate(encoding.read_lines(name), 1):
            if line is None:
                found += 1
                yield ConfigError(placed(encoding.too_long("line").findings, name, number))
            elif not found and line.strip() in ("[", "{"):
                number -= 1
                message = "this JSON runs over several lines, but each line must hold one target"
                raise refusal("bad-syntax", message, "Write one a line, with no list around them.")
            elif line.strip() and not line.lstrip().startswith(("//", "#")):
                found += 1
                try:
                    yield Document(name, line, "json", number)
                except ConfigError as error:
                    yield error
        if not found:
            number = 0
            raise refusal("unreadable-file", "the file is empty")
    except ConfigError as error:
        yield ConfigError(placed(error.findings, name, number + 1))
