"""YAML 1.2 as plain data. It is built from the parser's events, so tags can construct nothing."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scanner import Scanner

from tvmreg.base.data import MAX_BYTES, MAX_DEPTH, MAX_VALUES, TOO_DEEP, Json, Table
from tvmreg.base.findings import ConfigError
from tvmreg.base.paths import Steps
from tvmreg.base.wording import printable, show
from tvmreg.files import advice
from tvmreg.files.json_text import error_at

# ruamel.yaml leaves its events untyped.
Event: TypeAlias = Any

_INDENT = re.compile(r"[ \t]+(?=[^\s#])")
_TAG = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "map", "seq"))}
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_FLOAT = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][+-]?[0-9]+)?")
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+")
_TABS_HINT = "This line is indented with a tab, whose width YAML cannot know. Indent with spaces."


class _Anchor(NamedTuple):
    """An anchored value, its place, and the size that each alias to it adds."""

    value: Json
    steps: Steps
    values: int
    characters: int


class _Scanner(Scanner):
    """It takes what YAML 1.2 allows and ruamel.yaml refuses."""

    def scan_to_next_token(self) -> None:
        """A tab that does not indent is a blank."""
        reader = self.reader
        super().scan_to_next_token()
        while reader.peek() == "\t":
            indent = _INDENT.match(reader.buffer, reader.pointer - reader.column)
            if indent and reader.pointer < indent.end():
                return
            while reader.peek() in " \t":
                reader.forward()
            super().scan_to_next_token()

    def fetch_document_end(self) -> None:
        """The mark `...` may be repeated."""
        super().fetch_document_end()
        self.scan_to_next_token()
        while self.check_document_end():
            self.reader.forward(len("..."))
            self.scan_to_next_token()

    def scan_block_scalar_indentation(self) -> tuple[list[str], int, Any]:
        """A block of text may start with a line of fewer blanks than its indent."""
        reader, breaks, indent = self.reader, [], 0
        end = reader.get_mark()
        while reader.peek() in " \r\n\x85\u2028\u2029":
            if reader.peek() == " ":
                reader.forward()
                indent = max(indent, reader.column)
            else:
                breaks.append(self.scan_line_break())
                end = reader.get_mark()
        return breaks, indent, end

    def check_value(self) -> bool:
        """After a quoted key, a colon needs no blank, as in ["a":1]."""
        is_quoted = self.tokens and getattr(self.tokens[-1], "style", None) in ("'", '"')
        return bool((self.flow_level and is_quoted) or super().check_value())


def loads(text: str) -> Json:
    return _YamlReader(text).data


def offsets(text: str) -> dict[Steps, int]:
    return _YamlReader(text, wants_offsets=True).offsets


def aliased(text: str) -> set[Steps]:
    """The places of the values that an alias repeats."""
    return _YamlReader(text).aliased


def _indented_with_spaces(text: str) -> str:
    """YAML forbids indenting with tabs. Where no line uses spaces, their width cannot matter."""
    if re.search(r"(?m)^ +[^\s#]", text):
        return text
    return re.sub(r"(?m)^\t+", lambda tabs: tabs[0].expandtabs(len("- ")), text)


class _YamlReader:
    def __init__(self, text: str, wants_offsets: bool = False) -> None:
        self.text = text
        self.wants_offsets = wants_offsets
        parsed = _indented_with_spaces(text)
        self.line_ends = _line_ends(text)
        self.parsed_line_ends = self.line_ends if parsed == text else _line_ends(parsed)
        self.offsets: dict[Steps, int] = {}
        self.anchors: dict[str, _Anchor] = {}
        self.anchors_by_id: dict[int, _Anchor] = {}
        self.aliased: set[Steps] = set()
        self.count = self.characters = 0
        self.data: Json = None
        yaml = YAML(typ="safe", pure=True)
        yaml.Scanner = _Scanner
        self.events: Iterator[Event] = yaml.parse(parsed)
        try:
            for event in self.events:
                if type(event).__name__ == "DocumentStartEvent":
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

    def _start(self, event: Event) -> int:
        return self._offset(event.start_mark.index)

    def _note(self, steps: Steps, event: Event) -> None:
        if self.wants_offsets and steps not in self.offsets:
            self.offsets[steps] = self._start(event)

    def _error(self, event: Event, code: str, message: str, hint: str = "") -> ConfigError:
        return error_at(self.text, self._start(event), code, message, hint)

    def _value(self, event: Event, steps: Steps) -> Json:
        sort = type(event).__name__
        self._note(steps, event)
        if len(steps) > MAX_DEPTH:
            raise self._error(event, "over-limit", TOO_DEEP)
        if sort == "AliasEvent":
            return self._alias(event)
        if event.tag not in _TAGS:
            tag = str(event.tag).replace(_TAG, "!!")
            raise self._error(event, "bad-syntax", f"the YAML tag {show(tag)} is not allowed")
        self.anchors.pop(event.anchor, None)
        count, characters = self.count, self.characters
        self.count += 1
        if self.count > MAX_VALUES:
            raise self._error(event, "over-limit", f"it has more than {MAX_VALUES:,} values")
        self.characters += len(getattr(event, "value", ""))
        value: Json
        if sort == "MappingStartEvent":
            value = self._table(steps)
        elif sort == "SequenceStartEvent":
            value = [self._value(item, (*steps, i)) for i, item in enumerate(self._until_end())]
        else:
            value = _scalar(event)
        if event.anchor:
            sizes = self.count - count, self.characters - characters
            anchor = _Anchor(value, steps, *sizes)
            self.anchors[event.anchor] = self.anchors_by_id[id(value)] = anchor
        return value

    def _until_end(self) -> Iterator[Event]:
        for event in self.events:
            if type(event).__name__ in ("MappingEndEvent", "SequenceEndEvent"):
                return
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
            key = _scalar(event) if type(event).__name__ == "ScalarEvent" else None
            if not isinstance(key, str):
                raise self._error(event, "wrong-type", "a key must be text", "Put it in quotes.")
            if key in table:
                raise self._error(event, "repeated-key", f"the key {show(key)} is given twice")
            self.characters += len(key)
            place = (*steps, key)
            self._note(place, event)
            table[key] = self._value(next(self.events), place)
        if "<<" not in table:
            return table
        merged = table["<<"]
        merged = merged if isinstance(merged, list) else [merged]
        bases = [base for base in merged if isinstance(base, dict)]
        if len(bases) == len(merged):
            del table["<<"]
            for base in bases:
                self._merge(table, base, steps)
        return table

    def _merge(self, table: Table, base: Table, steps: Steps) -> None:
        anchor = self.anchors_by_id.get(id(base))
        for key in base.keys() - table.keys():
            if anchor and (*anchor.steps, key) in self.offsets:
                self.offsets[(*steps, key)] = self.offsets[(*anchor.steps, key)]
        table.update({key: value for key, value in base.items() if key not in table})


def _line_ends(text: str) -> list[int]:
    return [end.start() for end in re.finditer("\n", text + "\n")]


def _scalar(event: Event) -> Json:
    text: str = event.value
    if event.tag in (_TAG + "str", "!") or (event.style and event.tag is None):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text[0].isalpha():  # Most are words, which no pattern below takes.
        return text
    if _INTEGER.fullmatch(text):
        return int(text[:42], 0)
    if re.fullmatch(r"[+-]?\.(inf|nan)", text.lower()):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT.fullmatch(text) else text
