"""Wording for messages: short, safe quotations of input, and the nearest valid names."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from tvmreg.base.quotes import CURLY_QUOTES

_LONGEST = 80
# Comparing is slow, and a file may have as many mistakes as names.
_MOST_COMPARED = 400


def printable(text: str, longest: int = _LONGEST) -> str:
    """Cut `text` short and escape its control characters, so that it is safe on a terminal."""
    if len(text) > longest:
        text = text[: longest - 3] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(value: object) -> str:
    """A value as JSON spells it, cut short."""
    return printable(_spell(value, 3))


def _spell(value: object, depth: int) -> str:
    if isinstance(value, int) and abs(value) > 10**40:
        return "a number of over 40 digits"
    if isinstance(value, str):
        return json.dumps(value[: _LONGEST + 1], ensure_ascii=False)
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        items = (_spell(item, depth - 1) for item in value[:12])
        return "[" + (", ".join(items) if depth else "...") + "]"
    if isinstance(value, Mapping):
        pairs = (f"{_spell(k, 0)}: {_spell(value[k], depth - 1)}" for k in list(value)[:12])
        return "{" + (", ".join(pairs) if depth else "...") + "}"
    return f"a value of type {type(value).__name__}"


def series(words: Iterable[str], last: str = "or") -> str:
    """The words as a series, such as `a, b or c`. `last` stands before the last one."""
    *rest, final = list(words) or [""]
    return f"{', '.join(rest)} {last} {final}" if rest else final


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def fold(name: str) -> str:
    """A name without case, padding, curly quotes, leading dashes and `_` for `-`."""
    return name.strip().strip(CURLY_QUOTES).lower().replace("_", "-").lstrip("-")


def only_match(word: str, names: Iterable[str]) -> str | None:
    """The one name that differs from `word` only in case, padding, or `_` for `-`; else None."""
    matches = _by_folded(tuple(names)).get(fold(word), [])
    return matches[0] if len(matches) == 1 else None


@lru_cache(16)  # Each mistake in a file is looked up among the same names.
def _by_folded(names: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(fold(name), []).append(name)
    return found


def nearest(word: str, names: Iterable[str]) -> list[str]:
    """Up to three names that `word` may have been meant for, the likeliest first."""
    from difflib import SequenceMatcher

    word = fold(word[:_LONGEST])
    parts = set(re.findall(r"[^\W_]+", word))
    matcher = SequenceMatcher(b=word)
    scores = {}
    for name in _worth_comparing(word, names):
        folded = fold(name)
        matcher.set_seq1(folded)
        if len(word) > 2 and folded.startswith(word):
            scores[name] = 1.1 + matcher.ratio()
        elif parts and parts <= set(re.findall(r"[^\W_]+", folded)):
            scores[name] = 1 + matcher.ratio()
        elif matcher.quick_ratio() > 0.6 and matcher.ratio() > 0.6:
            scores[name] = matcher.ratio()
            if sorted(folded) == sorted(word):  # Only the order of the letters is wrong.
                scores[name] += 0.2
    best = sorted(scores, key=lambda name: (-scores[name], name))[:3]
    return [name for name in best if scores[name] >= scores[best[0]] - 0.15]


def _worth_comparing(word: str, names: Iterable[str]) -> Iterable[str]:
    from tvmreg.base.shortlist import shortlist

    listed = tuple(names)
    return listed if len(listed) <= _MOST_COMPARED else shortlist(word, listed)


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """A sentence with the nearest names, or nothing if none is near."""
    near = nearest(word, names)
    return f"Did you mean {series(map(show, near))}?" if near else ""


def one_of(word: str, names: Collection[str], holder: str) -> str:
    """A hint with the nearest names, or else with those that `holder` has."""
    return did_you_mean(word, names) or f"{holder} has {show(list(names))}."


def typo_of(word: str, names: Iterable[str]) -> str | None:
    """The name that `word` is almost surely a typo of, or None."""
    from difflib import get_close_matches

    folded = {fold(name): name for name in names}
    close = get_close_matches(fold(word[:_LONGEST]), folded, 1, 0.82)
    return folded[close[0]] if close else None


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def describe_error(error: BaseException) -> str:
    try:
        detail = " ".join(str(error).split())
    except Exception:
        detail = ""
    return printable(f"{type(error).__name__}: {detail}" if detail else type(error).__name__, 300)
