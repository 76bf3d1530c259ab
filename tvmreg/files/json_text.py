"""JSON as people write it: with comments and trailing commas, but never with a repeated key."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator

from tvmreg.base.data import MAX_BYTES, MAX_DEPTH, TOO_DEEP, Json, Table
from tvmreg.base.findings import ConfigError, Finding, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import printable, show

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_TOKEN = _STRING + r'|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|[][{}:,]|[^][{}:,\s"/]+'


def error_at(text: str, offset: int, code: str, message: str, hint: str = "") -> ConfigError:
    line, column = position(text, offset)
    return ConfigError([Finding(code, "error", message, hint, line=line, column=column)])


def position(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


class Repeated(Exception):
    def refusal(self) -> ConfigError:
        key, _ = Counter(key for key, _ in self.args[0]).most_common(1)[0]
        return refusal("repeated-key", f"the key {show(key)} is given twice")


def table(pairs: list[tuple[str, Json]]) -> Table:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise Repeated(pairs)
    return found


def syntax_error(text: str, error: json.JSONDecodeError, hint: str = "") -> ConfigError:
    # Newer Pythons parse thousands of levels, and only then meet an error.
    before = re.sub(_STRING, "", text[: error.pos])
    if sum(map(before.count, "[{")) - sum(map(before.count, "]}")) > MAX_DEPTH:
        return error_at(text, error.pos, "over-limit", TOO_DEEP)
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
    return error_at(text, error.pos, "bad-syntax", f"not valid JSON: {printable(cause)}", hint)


def _integer(digits: str) -> int:
    # Python refuses thousands of digits. Forty-two are out of any option's range all the same.
    return int(digits[:42])


_decode: Callable[[str], Json] = json.JSONDecoder(
    object_pairs_hook=table, parse_int=_integer
).decode


def loads(text: str) -> Json:
    """The data, or a ConfigError whose finding has the line and column."""
    if len(text) > MAX_BYTES:
        raise refusal("over-limit", f"the text is longer than {MAX_BYTES >> 20} MiB")
    try:
        try:
            return _decode(text)
        except json.JSONDecodeError:
            return _decode(_strict(text))
    except json.JSONDecodeError as error:
        from tvmreg.files import advice

        hint = advice.for_error(advice.Syntax("JSON", _error_line), text, error.pos)
        raise syntax_error(text, error, hint) from None
    except (Repeated, RecursionError):
        offsets(text)
        raise refusal("over-limit", "the JSON is nested too deeply") from None


def _error_line(text: str) -> int | None:
    try:
        json.loads(_strict(text), parse_int=_integer)
    except json.JSONDecodeError as error:
        return error.lineno
    except RecursionError:
        return 1
    return None


def _strict(text: str) -> str:
    """The text with blanks for its comments and trailing commas, so that positions hold."""
    blanks: list[tuple[int, int]] = []
    last = before_last = None
    for token in re.finditer(_TOKEN, text):
        if token[0].startswith("//") or (token[0].startswith("/*") and token[0].endswith("*/")):
            blanks.append(token.span())
            continue
        trailing = last and last[0] == "," and token[0] in ("]", "}")
        if trailing and last and before_last and before_last[0] not in ("[", "{", ",", ":"):
            blanks.append(last.span())
        before_last, last = last, token
    pieces, done = [], 0
    for start, end in sorted(blanks):
        pieces += [text[done:start], re.sub(r"[^\n]", " ", text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def offsets(text: str) -> dict[Steps, int]:
    """Where each key or list item starts. Raises for a repeated key and for too deep a nesting."""
    found: dict[Steps, int] = {}
    for steps, offset in _walk(text):
        if len(steps) > MAX_DEPTH:
            raise error_at(text, offset, "over-limit", TOO_DEEP)
        if steps in found:
            first = f"The first is on line {position(text, found[steps])[0]}."
            message = f"the key {show(steps[-1])} is given twice"
            raise error_at(text, offset, "repeated-key", message, first)
        found[steps] = offset
    return found


def _walk(text: str) -> Iterator[tuple[Steps, int]]:
    steps: list[str | int] = []
    starts_entry = True
    for token in re.finditer(_TOKEN, text):
        word = token[0]
        if word[0] == "/" or word == ":":
            continue
        if word in ("]", "}"):
            del steps[-1:]
            starts_entry = False
        elif word == ",":
            starts_entry = True
        elif starts_entry:
            if steps:
                steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else json.loads(word)
            yield tuple(steps), token.start()
            starts_entry = False
        if word in ("[", "{"):
            steps.append(-1 if word == "[" else "")
            starts_entry = True
