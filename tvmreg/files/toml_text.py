"""TOML: the standard parser for its data, and a walk over its tokens for positions."""

import re
import sys
from collections import deque

from tvmreg.base.data import Table, too_deep
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import printable, show
from tvmreg.files.json_text import error_at, position

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TOKEN = re.compile(
    r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*"{3,5}'
    r"|'''[\s\S]*?'{3,5}"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
    r"|'[^'\n]*'|#[^\n]*|[][{},=.\n]|[^][{},=.\s\"'#]+"
)
_MAX_DOTS = 200
_REPEATS = ("Cannot overwrite", "Cannot declare", "Duplicate", "Cannot redefine", "Cannot mutate")


def loads(text: str) -> Table:
    if any(line.count(".") > _MAX_DOTS and _has_long_key(line) for line in text.split("\n")):
        raise too_deep()
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep() from None
    except tomllib.TOMLDecodeError as error:
        raise _refusal(text, error) from None
    except ValueError:
        raise refusal("over-limit", "a number has thousands of digits") from None


def _refusal(text: str, error: tomllib.TOMLDecodeError) -> ConfigError:
    cause, line, column = _parts(text, error)
    start = sum(len(before) + 1 for before in text.split("\n")[: line - 1])
    if cause.startswith(_REPEATS):
        written = text[start:].partition("\n")[0]
        inline = cause.startswith("Duplicate")
        key = cause.rpartition(" key ")[2].strip("'") if inline else written.partition("=")[0]
        offset = start + max(written.rfind(key.strip(), 0, column), 0)
        message = f"the key {show(key.strip())} is given twice"
        return error_at(text, offset, "repeated-key", message, "Keep one.")
    from tvmreg.files import advice

    offset = start + column - 1
    message = f"not valid TOML: {printable(cause[0].lower() + cause[1:])}"
    hint = advice.for_error(advice.Syntax("TOML", _error_line), text, offset)
    return error_at(text, offset, "bad-syntax", message, hint)


def _parts(text: str, error: tomllib.TOMLDecodeError) -> tuple[str, int, int]:
    """The cause, the line and the column. Before Python 3.14, only the message has them."""
    cause, _, where = str(error).rpartition(" (at ")
    line, column = map(int, re.findall("[0-9]+", where) or position(text, len(text)))
    return cause, line, column


def _error_line(text: str) -> int | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        return _parts(text, error)[1]
    except (RecursionError, ValueError):
        return 1
    return None


def _has_long_key(line: str) -> bool:
    """The parser's time grows with the square of a dotted key's length."""
    bare = re.sub(r""""[^"\\]*(?:\\.[^"\\]*)*"?|'[^']*'?|#.*""", "", line)
    return "." * _MAX_DOTS in re.sub(r"[\w \t-]+", "", bare)


def offsets(text: str) -> dict[Steps, int]:
    """Where each key or list item of a valid document first stands."""
    tokens = deque(token for token in _TOKEN.finditer(text + "\n") if token[0][0] != "#")
    found: dict[Steps, int] = {(): 0}
    last_table: dict[Steps, int] = {}

    def skip(*words: str) -> str:
        while tokens and tokens[0][0] in words:
            tokens.popleft()
        return tokens[0][0] if tokens else ""

    def key(steps: Steps) -> Steps:
        while skip(".") not in ("=", "]"):
            if steps in last_table:
                steps += (last_table[steps],)
            token = tokens.popleft()
            steps += (tomllib.loads(f"k={token[0]}")["k"] if token[0][0] in "\"'" else token[0],)
            found.setdefault(steps, token.start())
        tokens.popleft()
        return steps

    def value(steps: Steps) -> None:
        opener = tokens.popleft()[0]
        index = 0
        while opener in ("[", "{") and skip("\n", ",") not in ("]", "}"):
            if opener == "[":
                found[(*steps, index)] = tokens[0].start()
            value((*steps, index) if opener == "[" else key(steps))
            index += 1
        if opener in ("[", "{"):
            tokens.popleft()
        while tokens[0][0] not in ("\n", ",", "]", "}"):
            tokens.popleft()

    table: Steps = ()
    while word := skip("\n", "]"):
        if word != "[":
            value(key(table))
            continue
        start = tokens.popleft().start()
        is_list = tokens[0][0] == "["
        skip("[")
        table = key(())
        if is_list:
            last_table[table] = last_table.get(table, -1) + 1
            table += (last_table[table],)
        found[table] = start
    return found
