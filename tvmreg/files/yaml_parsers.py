"""The two parsers that turn YAML into events.

ruamel.yaml says what a text means, but it is written in Python and takes seconds for each MiB.
libyaml, which PyYAML brings, is written in C. It gets large texts, unless they hold something
that it is known to read in another way. It does take a few valid texts that ruamel.yaml refuses.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.scanner import Scanner

# Both give their events the same class names and members, and leave those untyped.
Event: TypeAlias = Any

_INDENT = re.compile(r"[ \t]+(?=[^\s#])")
# What libyaml takes, but ruamel.yaml may refuse or read in another way.
_READ_DIFFERENTLY = (
    "[\t\r\x85\u2028\u2029\ufeff]",  # Blanks and line ends other than the plain ones.
    r"[&*][\w-]+[?:%@`]",  # libyaml ends an anchor's name before these.
    r"[|>][-+0-9]*#",  # A comment straight after the head of a block of text.
    r"(?m)^[|>]",  # A block of text that need not be indented.
    r"\?\s*(&[\w-]+\s*)?:",  # An explicit key that is empty.
)


class Parser(NamedTuple):
    """`offset_of` gives the place in the text of an event's mark."""

    events: Iterator[Event]
    offset_of: Callable[[Any], int]


class Unsure(Exception):
    """libyaml cannot tell what ruamel.yaml would make of the text."""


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


def exact(text: str) -> Parser:
    """Its events raise the errors of ruamel.yaml."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _Scanner
    return Parser(yaml.parse(text), lambda mark: int(mark.index))


def quick(text: str) -> Parser:
    """Its events raise Unsure."""
    starts = [0, *(end.end() for end in re.finditer("\n", text)), len(text)]
    # Releases of libyaml disagree on whether an index counts bytes or characters.
    return Parser(_quick_events(text), lambda mark: int(starts[mark.line] + mark.column))


def _quick_events(text: str) -> Iterator[Event]:
    try:
        from yaml import CBaseLoader, YAMLError
    except ImportError:  # PyYAML can be built without libyaml.
        raise Unsure from None
    if any(re.search(form, text) for form in _READ_DIFFERENTLY):
        raise Unsure
    try:
        for event in iter(CBaseLoader(text).get_event, None):
            if getattr(event, "tag", None):  # They also disagree on where a tag ends.
                raise Unsure
            yield event
    except (YAMLError, ValueError):
        raise Unsure from None
