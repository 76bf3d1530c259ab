"""YAML 1.2 as plain data. It is built from the parser's events, so tags can construct nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from tvmreg.base.data import MAX_BYTES, MAX_DEPTH, MAX_VALUES, TOO_DEEP, too_deep
from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import printable, show
from tvmreg.files.json_text import Steps, error_at

_TAG = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "map", "seq"))}
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_FLOAT = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][+-]?[0-9]+)?")


def loads(text: str) -> Any:
    return _read(text).data


def offsets(text: str) -> dict[Steps, int]:
    return _read(text).offsets


def _read(text: str) -> "_Reader":
    try:
        return _Reader(text, 0)
    except ConfigError:
        if "\t" not in text:
            raise
        if "\n" + "\t" * (MAX_DEPTH + 1) in text:
            raise too_deep() from None
        # YAML forbids indenting with tabs. They are taken where every width reads the same.
        readers = []
        for width in (2, 4, 8):
            with suppress(ConfigError):
                readers.append(_Reader(text, width))
        if not readers or any(reader.data != readers[0].data for reader in readers):
            raise
        return readers[0]


class _Reader:
    def __init__(self, text: str, tab: int) -> None:
        self.text = text
        self.tab = tab
        self.lines = text.split("\n")
        self.starts = [0, *(end.end() for end in re.finditer("\n", text))]
        self.offsets: dict[Steps, int] = {}
        self.anchors: dict[str, tuple[Any, int, int, Steps]] = {}
        self.count = self.characters = 0
        self.data = None
        if tab:
            text = re.sub(r"(?m)^[ \t]+", lambda m: m[0].replace("\t", " " * tab), text)
            text = re.sub(r"(?<=[:-])\t", " ", text)
            last_blanks = r"(?m)(?<![ \t])[ \t]+(?=#|$)"
            text = re.sub(last_blanks, lambda m: " " * len(m[0]), text)
        try:
            self.events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
            for event in self.events:
                if isinstance(event, events.DocumentStartEvent):
                    self._document(next(self.events))
        except (YAMLError, AssertionError, ValueError, OverflowError) as error:
            if isinstance(error, ConfigError):
                raise
            mark = getattr(error, "problem_mark", None)
            offset = self._offset(mark) if mark else getattr(error, "position", 0)
            cause = getattr(error, "problem", None) or getattr(error, "reason", None) or error
            message = f"not valid YAML: {printable(str(cause))}"
            raise error_at(self.text, offset, "bad-syntax", message) from None

    def _document(self, event: Any) -> None:
        if self.data is None:
            self.data = self._value(event, ())
        elif getattr(event, "value", None) != "":
            raise self._error(event, "bad-syntax", "a file holds one YAML document, not several")

    def _offset(self, mark: Any) -> int:
        line = min(mark.line, len(self.lines) - 1)
        indent = self.lines[line][: -len(self.lines[line].lstrip()) or None]
        widened = indent.count("\t") * max(self.tab - 1, 0)
        return int(self.starts[line] + max(mark.column - widened, 0))

    def _error(self, event: Any, code: str, message: str, hint: str = "") -> ConfigError:
        return error_at(self.text, self._offset(event.start_mark), code, message, hint)

    def _value(self, event: Any, steps: Steps) -> Any:
        self.offsets.setdefault(steps, self._offset(event.start_mark))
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
        value: Any
        if isinstance(event, events.MappingStartEvent):
            value = self._table(steps)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, (*steps, i)) for i, item in enumerate(self._until_end())]
        else:
            value = _scalar(event)
        if event.anchor:
            sizes = self.count - count, self.characters - characters
            self.anchors[event.anchor] = value, *sizes, steps
        return value

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            message = f"the alias {show(event.anchor)} names no anchor, or refers to itself"
            raise self._error(event, "cycle", message)
        value, count, characters, _ = self.anchors[event.anchor]
        self.count += count
        self.characters += characters
        if self.count > MAX_VALUES or self.characters > MAX_BYTES:
            message = f"aliases expand to more than {MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            raise self._error(event, "over-limit", message)
        return value

    def _table(self, steps: Steps) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for event in self._until_end():
            key = _scalar(event) if isinstance(event, events.ScalarEvent) else None
            if not isinstance(key, str):
                raise self._error(event, "wrong-type", "a key must be text", "Put it in quotes.")
            if key in table:
                raise self._error(event, "repeated-key", f"the key {show(key)} is given twice")
            self.characters += len(key)
            self.offsets[(*steps, key)] = self._offset(event.start_mark)
            table[key] = self._value(next(self.events), (*steps, key))
        merged = table.get("<<", [])
        merged = merged if isinstance(merged, list) else [merged]
        if all(isinstance(base, dict) for base in merged):
            table.pop("<<", None)
            for base in merged:
                self._merge(table, base, steps)
        return table

    def _merge(self, table: dict[str, Any], base: dict[str, Any], steps: Steps) -> None:
        source = next((at for value, _, _, at in self.anchors.values() if value is base), None)
        for key in base.keys() - table.keys():
            if source is not None and (*source, key) in self.offsets:
                self.offsets[(*steps, key)] = self.offsets[(*source, key)]
        table.update({key: value for key, value in base.items() if key not in table})


def _scalar(event: Any) -> Any:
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
