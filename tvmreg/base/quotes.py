"""Curly quotes, which word processors and chat tools put in place of straight ones."""

import re

CURLY_QUOTES = "\u201c\u201d\u201e\u00ab\u00bb\u2018\u2019\u201a"

_DOUBLE, _SINGLE = CURLY_QUOTES[:5], CURLY_QUOTES[5:]
# Such a tool may have changed only the opening quote.
_QUOTED = f"[{_DOUBLE}]([^{_DOUBLE}]*)[\"{_DOUBLE}]|[{_SINGLE}]([^{_SINGLE}]*)['{_SINGLE}]"


def has_curly_quotes(text: str) -> bool:
    return not text.isascii() and any(quote in text for quote in CURLY_QUOTES)


def uncurled(text: str) -> str:
    """The text without the curly quotes that stand around all of it."""
    while not text.isascii() and (quoted := re.fullmatch(_QUOTED, text.strip())):
        text = quoted[1] or quoted[2] or ""
    return text
