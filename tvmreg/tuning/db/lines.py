"""A database's files, read and written by the rules of TVM's own JSON reader.

That reader crashes on a blank line. It fails the whole load, and names no line, for a byte order
mark, a Unicode escape or pretty-printed JSON. Of two records on one line it loses the second.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tvmreg.base.data import Json, too_deep
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.files import encoding, json_text
from tvmreg.tuning.json_data import check_data

# Carries bytes that are no UTF-8 through unchanged, as TVM does.
ERRORS = "surrogateescape"
BLANK = "blank-line"

_BOM = "\ufeff"
_SPACE = " \t\r\n\f\v"
_NOT_SPACE = re.compile(f"[^{_SPACE}]")
_ESCAPE = re.compile(r"\\(?:x([0-9A-Fa-f]{2})|u([0-9A-Fa-f]{4})|.)", re.DOTALL)


class JsonLine(NamedTuple):
    """One JSON value. `text` is a line for it that TVM can read."""

    line: int
    data: Json
    text: str

    def refused(self, error: ConfigError) -> list[Finding]:
        """Newer Pythons parse thousands of levels, and then the nesting is the cause to name."""
        try:
            check_data(self.data)
        except ConfigError as deeper:
            return deeper.findings if deeper.findings[0].code == "over-limit" else error.findings
        return error.findings


class Flaw(NamedTuple):
    """`loses` says that the line's data cannot be had. `unread` is its text, if it is no JSON."""

    line: int
    finding: Finding
    loses: bool = False
    unread: str | None = None
    # Whether it is a fault of this very line, and no remark that may hold for many sound ones.
    is_damage: bool = False


def mendable(flaw: Flaw) -> Flaw:
    """Marks one that loses nothing as repaired, which a copy of the database is."""
    return flaw if flaw.loses else flaw._replace(finding=replace(flaw.finding, repaired=True))


def _no_constant(word: str) -> None:
    raise refusal("bad-syntax", f"TVM cannot read {word}")


_decode = json.JSONDecoder(
    object_pairs_hook=json_text.table, parse_constant=_no_constant, strict=False
).raw_decode


def dumps(data: Json) -> str:
    """TVM refuses `\\u` escapes, and takes the characters themselves."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return _ESCAPE.sub(lambda found: chr(int(found[2], 16)) if found[2] else found[0], text)


def entries(name: str, advance: Callable[[int], object]) -> Iterator[JsonLine | Flaw]:
    """The file streams. Raises ConfigError if it cannot be read at all."""
    with encoding.opened(name, ERRORS, newline="") as file:
        _refuse_other_formats(encoding.head_of(file))
        if file.encoding != "utf-8":
            saved = "with a byte order mark" if "sig" in file.encoding else f"as {file.encoding}"
            yield _flaw(1, f"TVM cannot read a file that is saved {saved}")
        for number, line in enumerate(encoding.lines_of(file), 1):
            if line is None:
                yield Flaw(number, encoding.too_long("line").findings[0], loses=True)
                continue
            advance(len(line))
            yield from values_on(number, line)


def _refuse_other_formats(head: str) -> None:
    """Each of their lines would be one more error."""
    has_an_entry = re.search(r'(?m)^\0*\[\s*[0-9"]', head)
    if ("\0" in head or encoding.looks_binary(head)) and not has_an_entry:
        raise encoding.binary()
    if re.match(r"\[ *\r?\n[ \t]+\S", head):
        message = "this JSON runs over several lines, but TVM reads one value from each line"
        hint = "Undo the formatting: write one value a line, with no list around them."
        raise refusal("bad-syntax", message, hint)


def _flaw(number: int, message: str, code: str = "bad-line") -> Flaw:
    return Flaw(number, Finding(code, "error", message))


def values_on(number: int, line: str) -> Iterator[JsonLine | Flaw]:
    if line.startswith(_BOM):
        yield _flaw(number, "TVM cannot read the byte order mark that starts this line")
        line = " " + line.removeprefix(_BOM)  # The space keeps the columns as they were.
    text = line.rstrip(_SPACE + "\x1a")
    if not text:
        yield _flaw(number, "the line is blank, which crashes TVM", BLANK)
        return
    if line[-1] == "\r":
        yield _flaw(number, "the line ends in a bare carriage return, so TVM loses what follows")
    elif line[-1] != "\n":
        message = "the line has no end, so TVM would lose the next one that it adds"
        yield Flaw(number, Finding("bad-line", "warning", message), is_damage=True)
    escapes = _has_escapes(text)
    if escapes:
        # TVM itself writes \x for each byte outside ASCII.
        yield _flaw(number, "TVM cannot read \\u and \\x escapes, only the characters themselves")
        text = _ESCAPE.sub(_byte, text).encode(errors=ERRORS).decode(errors=ERRORS)
    end = 0
    while found := _NOT_SPACE.search(text, end):
        start = found.start()
        try:
            data, after = _value(text, start)
            if end and not (type(data) is list and len(data) == 2):
                raise json_text.error_at(text, start, "bad-syntax", "stray text follows the value")
            own = dumps(data) if escapes else text[start:after]
            if escapes and re.search("[\ud800-\udc7f\udd00-\udfff]", own):
                raise refusal("bad-syntax", "an escape stands for half a character")
        except ConfigError as error:
            yield Flaw(number, error.findings[0], loses=True, unread=text[start:])
            return
        if end:
            message = "a second value shares the line, and TVM silently loses it"
            yield Flaw(number, Finding("bad-line", "error", message, column=start + 1))
        yield JsonLine(number, data, own)
        end = after


def _has_escapes(text: str) -> bool:
    if "\\u" not in text and "\\x" not in text:  # Far quicker than the search.
        return False
    return any(found[1] or found[2] for found in _ESCAPE.finditer(text))


def _byte(found: re.Match[str]) -> str:
    return bytes.fromhex(found[1]).decode(errors=ERRORS) if found[1] else found[0]


def first_numbers(name: str) -> set[int]:
    """The numbers that a file's lines start with."""
    with suppress(ConfigError), encoding.opened(name, ERRORS) as file:
        starts = (re.match(r"\W*([0-9]{1,9})\s*,", line or "") for line in encoding.lines_of(file))
        return {int(start[1]) for start in starts if start}
    return set()


def _value(text: str, start: int) -> tuple[Json, int]:
    try:
        return _decode(text, start)
    except ConfigError:
        raise
    except json.JSONDecodeError as error:
        if error.pos == len(text) or error.msg.startswith("Unterminated"):
            message = "the line is cut off, or lacks a closing bracket or quote"
            raise json_text.error_at(text, len(text), "bad-syntax", message) from None
        raise json_text.syntax_error(text, error) from None
    except json_text.Repeated as error:
        raise error.refusal() from None
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        raise refusal("over-limit", "a number has thousands of digits") from None
