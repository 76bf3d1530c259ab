"""Advice for a line that a parser refuses: the habit behind it, and the line mended."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tvmreg.base.wording import printable, sentences

_LONGEST = 300
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("None", "null", "Null", "NULL", "nil")

# Word processors and chat programs turn straight quotes into these, at times only one of a pair.
_DOUBLE, _SINGLE = "\u201c\u201d\u201e", "\u2018\u2019\u201a"
_QUOTES = f"\"'{_DOUBLE}{_SINGLE}"
# As indentation, after punctuation or where the parser stopped, and so hardly part of a text.
_STRAY_BLANK = r"(?m)(?:^|[:=,{[]|(?=.\Z)) *([\u00a0\u2000-\u200b\u202f\u3000])"


def _quoted(straight: str, curly: str) -> str:
    inside = f"[^{straight}{curly}]*"
    opens_curly = f"[{curly}]{inside}[{straight}{curly}]"
    closes_curly = rf"{straight}{inside}[{curly}](?=\s*(?:[],:}}=#]|$))"
    return rf"{opens_curly}|{closes_curly}|{straight}(?:[^{straight}\\]|\\.)*{straight}"


_QUOTED = "(?P<quoted>" + _quoted('"', _DOUBLE) + "|" + _quoted("'", _SINGLE) + ")"
_JSON_WORD = rf"[^][{{}}:,\s{_QUOTES}](?:(?!\s/[/*])[^][{{}}:,{_QUOTES}])*"
_JSON_LINE = rf"//.*|/\*.*?\*/|{_QUOTED}|(?P<key>{_JSON_WORD})(?=:)|(?P<value>{_JSON_WORD})"
_TOML_WORD = rf"[^][{{}},.=#\s{_QUOTES}][^][{{}},#{_QUOTES}]*"
_TOML_KEY = r"(?P<key>[\w/+$@-]+)(?=(?:\.[^\s=,]+)?\s*=)"
_TOML_LINE = rf"#.*|{_QUOTED}|=\s*(?P<value>{_TOML_WORD})|{_TOML_KEY}|(?P<item>{_TOML_WORD})"
_TOML_HEADER = rf"#.*|{_QUOTED}|(?P<key>[^][.#\s{_QUOTES}][^][.#]*)"
# Outside brackets, a value runs to the end of the line, commas and all.
_TOML_PAIR = rf"^[\w\s.-]+=\s*(?P<value>[^[{{#\s{_QUOTES}][^#]*)"


class Fix(NamedTuple):
    """`spelling` replaces the line from `start` to `end`. None says that nothing can."""

    start: int
    end: int
    cause: str
    spelling: str | None


class Syntax(NamedTuple):
    """`name` is JSON or TOML. `error_line` parses a text, and gives the line that it stops at."""

    name: str
    error_line: Callable[[str], int | None]


def for_pasted(text: str, offset: int) -> str:
    """A hint on what came along from a web page or a chat, near an error in any syntax."""
    start = text.rfind("\n", 0, offset) + 1
    if text.startswith("```", start):
        return "This line is the fence of a Markdown code block. Remove both fences."
    # YAML notices such a blank only on the next line.
    start = text.rfind("\n", 0, max(start - 1, 0)) + 1
    near = text[max(start, offset - _LONGEST) : offset + 1]
    if blank := re.search(_STRAY_BLANK, near):
        name = unicodedata.name(blank[1]).lower()
        where = "The line before" if "\n" in near[blank.end() : -1] else "This line"
        return f"{where} has an invisible character ({name}). Type a plain space there."
    return ""


def for_error(syntax: Syntax, text: str, offset: int) -> str:
    """A hint, or nothing. A line is spelt out only once the parser has taken it."""
    if hint := for_pasted(text, offset):
        return hint
    start = text.rfind("\n", 0, offset) + 1
    line = text[start:].partition("\n")[0]
    if len(line) > _LONGEST:
        return _cause_at(syntax, line[offset - start :][:_LONGEST], 0)
    fixes = list(_fixes(syntax, line))
    mended = line
    for fix in reversed(fixes):
        if fix.spelling is None:
            return fix.cause
        mended = mended[: fix.start] + fix.spelling + mended[fix.end :]
    if not fixes:
        return ""
    stop = syntax.error_line(text[:start] + mended + text[start + len(line) :])
    if stop is not None and stop <= text.count("\n", 0, start) + 1:
        return _cause_at(syntax, line, offset - start)
    causes = dict.fromkeys(fix.cause for fix in fixes)
    return sentences(*causes, f"Write: {printable(mended.strip(), 3 * _LONGEST)}")


def _cause_at(syntax: Syntax, line: str, column: int) -> str:
    return next((fix.cause for fix in _fixes(syntax, line) if fix.start <= column <= fix.end), "")


def _fixes(syntax: Syntax, line: str) -> Iterator[Fix]:
    if syntax.name == "JSON":
        pattern = _JSON_LINE
    elif line.lstrip().startswith("["):
        pattern = _TOML_HEADER
    else:
        pattern = _TOML_PAIR if re.match(_TOML_PAIR, line) else _TOML_LINE
    for token in re.finditer(pattern, line):
        if role := token.lastgroup:
            word = token[role].rstrip()
            mend = {"quoted": _mend_quotes, "key": _mend_key}.get(role, _mend_value)
            if mended := mend(syntax, word):
                yield Fix(token.start(role), token.start(role) + len(word), *mended)


def _mend_quotes(syntax: Syntax, word: str) -> tuple[str, str | None] | None:
    inside = word[1:-1].replace("\\'", "'").replace('"', '\\"')
    if not (word[0] + word[-1]).isascii():
        return "These quotes are curly, and must be straight.", f'"{inside}"'
    if word[0] == "'" and syntax.name == "JSON":
        return "JSON takes double quotes, not single ones.", f'"{inside}"'
    return None


def _mend_key(syntax: Syntax, word: str) -> tuple[str, str | None] | None:
    if syntax.name == "JSON":
        return "Keys need quotes in JSON.", _in_quotes(word)
    if not re.fullmatch(r"[A-Za-z0-9_-]+", word):
        return "A key needs quotes if it has more than letters, digits, - and _.", _in_quotes(word)
    return None


def _mend_value(syntax: Syntax, word: str) -> tuple[str, str | None] | None:
    if syntax.error_line(word if syntax.name == "JSON" else f"key = {word}") is None:
        return None
    if word.lower() in _TRUTH:
        spelling = json.dumps(_TRUTH[word.lower()])
        return f"{syntax.name} spells {word} as {spelling}.", spelling
    if word in _NOTHING and syntax.name == "JSON":
        return f"JSON spells {word} as null.", "null"
    if word in _NOTHING:
        return f"TOML has no {word}. Leave the key out.", None
    if re.fullmatch(r"[0-9_,+ -]*\.?[0-9]*", word):  # A mistyped number is not meant as text.
        return None
    return "Text needs quotes.", _in_quotes(word)


def _in_quotes(word: str) -> str:
    return json.dumps(word, ensure_ascii=False)
