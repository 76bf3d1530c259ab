"""YAML 1.2 as plain data. It is built from the parser's events, so tags can construct nothing."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scanner import Scanner

from tvmreg.base.data import MAX_BYTES, MAX_DEPTH, MAX_VALUES, TOO_DEEP, Json, Table
from tvmreg.base.findings import ConfigError
from tvmreg.base.paths import Steps
from tvmreg.base.wording import printable, show
from tvmreg.files import advice
from tvmreg.files.json_text import error_at

Event: TypeAlias = Any  # ruamel.yaml leaves the members of its events untyped.

_TAG = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "map", "seq"))}
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_FLOAT = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][+-]?[0-9]+)?")
_INDENT = re.compile(r"[ \t]+(?=[^\s#])")
_TABS_HINT = "This line is indented with a tab, whose width YAML cannot know. Indent with spaces."


class _Anchor(NamedTuple):
    """An anchored value, its place, and the size that each alias to it adds."""

    value: Json
    steps: Steps
    values: int
    characters: int


def loads(text: str) -> Json:
    return _Reader(text).data


def offsets(text: str) -> dict[Steps, int]:
    return _Reader(text).offsets


def aliased(text: str) -> set[Steps]:
    """The places of the values that an alias repeats."""
    return _Reader(text).aliased


def _indented_with_spaces(text: str) -> str:
    """YAML forbids indenting with tabs. Where no line uses spaces, their width cannot matter."""
    if re.search(r"(?m)^ +[^\s#]", text):
        return text
    return re.sub(r"(?m)^\t+", lambda tabs: tabs[0].expandtabs(len("- ")), text)


class _Scanner(Scanner):
    """Takes a tab that does not indent as a blank, as YAML 1.2 does and ruamel.yaml does not."""

    def scan_to_next_token(self) -> None:
        reader = self.reader
        super().scan_to_next_token()
        while reader.peek() == "\t":
            indent = _INDENT.match(reader.buffer, reader.pointer - reader.column)
            if indent and reader.pointer < indent.end():
                return
            while reader.peek() in " \t":
                reader.forward()
            super().scan_to_next_token()


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        parsed = _indented_with_spaces(text)
        self.line_ends = _line_ends(text)
        self.parsed_line_ends = _line_ends(parsed)
        self.offsets: dict[Steps, int] = {}
        self.anchors: dict[str, _Anchor] = {}
        self.aliased: set[Steps] = set()
        self.count = self.characters = 0
        self.data: Json = None
        yaml = YAML(typ="safe", pure=True)
        yaml.Scanner = _Scanner
        try:
            self.events: Iterator[Event] = yaml.parse(parsed)
            for event in self.events:
                if isinstance(event, events.DocumentStartEvent):
                    self._document(next(self.events))
        except ConfigError:
            raise
        except (YAMLError, AssertionError, ValueError, OverflowError) as error:
            raise self._syntax_error(error) from None

    def _syntax_error(self, error: Exception) -> ConfigError:
        mark = getattr(error, "problem_mark", None)
        offset = self._offset(mark.index if mark else getattr(error, "position", 0))
        cause = getattr(error, "problem", None) or getattr(error, "reason", None) or error
        line = self.text[self.text.rfind("\n", 0, offset) + 1 :]
        hint = _TABS_HINT if re.match(r" *\t", line) else advice.for_pasted(self.text, offset)
        message = f"not valid YAML: {printable(str(cause))}"
        return error_at(self.text, offset, "bad-syntax", message, hint)

    def _document(self, event: Event) -> None:
        if self.data is None:
            self.data = self._value(event, ())
        elif getattr(event, "value", None) != "":
            raise self._error(event, "bad-syntax", "a file holds one YAML document, not several")

    def _offset(self, index: int) -> int:
        """From the parsed text to the file's. Their lines differ only at the start."""
        line = bisect_left(self.parsed_line_ends, index)
        return self.line_ends[line] - (self.parsed_line_ends[line] - index)

    def _error(self, event: Event, code: str, message: str, hint: str = "") -> ConfigError:
        return error_at(self.text, self._offset(event.start_mark.index), code, message, hint)

    def _value(self, event: Event, steps: Steps) -> Json:
        self.offsets.setdefault(steps, self._offset(event.start_mark.index))
        if len(steps) > MAX_DEPTH:
            raise self._error(event, "over-limit", TOO_DEEP)
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        if event.tag not in _TAGS:
            tag = str(event.tag).replace(_TAG, "!!")
            raise self._error(event, "bad-syntax", f"the YAML tag {show(tag)} is not allowed")
        self.anchors.pop(event.anchor, None)
        count, characters = self.count, self.characters
        self.count += 1
        self.characters += len(getattr(event, "value", ""))
        value: Json
        if isinstance(event, events.MappingStartEvent):
            value = self._table(steps)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, (*steps, i)) for i, item in enumerate(self._until_end())]
        else:
            value = _scalar(event)
        if event.anchor:
            sizes = self.count - count, self.characters - characters
            self.anchors[event.anchor] = _Anchor(value, steps, *sizes)
        return value

    def _until_end(self) -> Iterator[Event]:
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            yield event

    def _alias(self, event: Event) -> Json:
        if event.anchor not in self.anchors:
            message = f"the alias {show(event.anchor)} names no anchor, or refers to itself"
            raise self._error(event, "cycle", message)
        anchor = self.anchors[event.anchor]
        self.aliased.add(anchor.steps)
        self.count += anchor.values
        self.characters += anchor.characters
        if self.count > MAX_VALUES or self.characters > MAX_BYTES:
            message = f"aliases expand to more than {MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            raise self._error(event, "over-limit", message)
        return anchor.value

    def _table(self, steps: Steps) -> Table:
        table: Table = {}
        for event in self._until_end():
            key = _scalar(event) if isinstance(event, events.ScalarEvent) else None
            if not isinstance(key, str):
                raise self._error(event, "wrong-type", "a key must be text", "Put it in quotes.")
            if key in table:
                raise self._error(event, "repeated-key", f"the key {show(key)} is given twice")
            self.characters += len(key)
            self.offsets[(*steps, key)] = self._offset(event.start_mark.index)
            table[key] = self._value(next(self.events), (*steps, key))
        merged = table.get("<<", [])
        merged = merged if isinstance(merged, list) else [merged]
        bases = [base for base in merged if isinstance(base, dict)]
        if len(bases) == len(merged):
            table.pop("<<", None)
            for base in bases:
                self._merge(table, base, steps)
        return table

    def _merge(self, table: Table, base: Table, steps: Steps) -> None:
        source = next(
            (anchor.steps for anchor in self.anchors.values() if anchor.value is base), None
        )
        for key in base.keys() - table.keys():
            if source is not None and (*source, key) in self.offsets:
                self.offsets[(*steps, key)] = self.offsets[(*source, key)]
        table.update({key: value for key, value in base.items() if key not in table})


def _line_ends(text: str) -> list[int]:
    return [end.start() for end in re.finditer("\n", text + "\n")]


def _scalar(event: Event) -> Json:
    text: str = event.value
    if event.tag in (_TAG + "str", "!") or (event.style and event.tag is None):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"[+-]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+", text):
        return int(text[:42], 0)
    if re.fullmatch(r"[+-]?\.(inf|nan)", text.lower()):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT.fullmatch(text) else text
