"""Option strings such as `llvm -mcpu=skylake`, which TVM read up to 0.23."""

import re

from tvmreg.base.data import MAX_TEXT
from tvmreg.base.findings import ConfigError
from tvmreg.base.quotes import has_curly_quotes
from tvmreg.base.wording import printable, show
from tvmreg.files.json_text import error_at

_SINGLE = r"'(?:\\.|[^'\\])*'"
# To TVM a double quote was ordinary text. It groups only around a whole value.
_DOUBLE = r'(?<![^\s=])"(?:\\.|[^"\\])*"(?!\S)'
_WORD = rf"(?s)(?:{_SINGLE}|{_DOUBLE}|\\.?|[^\s'\\])+|'"
_WRAPPED = f"(?s){_SINGLE}|{_DOUBLE}"
_ITEM = rf"(?s)(?:{_SINGLE}|\\.?|[^,\\])+"
_NEGATIVE = r"-[0-9][0-9.]*"
# Word processors and web pages put these in place of a hyphen.
_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
_MISDASHED = f"[{_DASHES}]+[A-Za-z]"


class Word(str):
    """A value from an option string. It has no type until its option gives it one."""

    # Whether the option stood alone, as a flag does.
    bare = False

    def text(self) -> str:
        return _decode(self).strip()

    def items(self) -> list["Word"]:
        return [Word(item) for item in re.findall(_ITEM, _decode(self)) if item.strip()]


def quoted(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def _decode(raw: str) -> str:
    if re.fullmatch(_WRAPPED, raw):
        return re.sub(r"\\(.?)", r"\1", raw[1:-1], flags=re.DOTALL)
    return re.sub(rf"({_SINGLE})|\\(.?)", lambda m: m[1] or m[2], raw, flags=re.DOTALL)


def entries(text: str) -> list[str]:
    """The targets of a list as tvmc took it, such as `cmsis-nn, c -mcpu=cortex-m55`."""
    if "," not in text or len(text) > MAX_TEXT or text.lstrip("\ufeff \t\r\n").startswith("{"):
        return [text]
    words = list(re.finditer(_WORD, text))
    cuts, awaits_value = [-1], False
    for word, following in zip(words, [*words[1:], None], strict=True):
        is_option = word[0].startswith("-")
        is_name = not is_option and not awaits_value
        if is_name and re.fullmatch(r"[\w,-]+", word[0]):
            cuts += [word.start() + comma.start() for comma in re.finditer(",", word[0])]
        elif word[0].endswith(",") and following and following[0][0].isalpha():
            cuts.append(word.end() - 1)
        awaits_value = is_option and "=" not in word[0] and not word[0].endswith(",")
    ends = [*cuts[1:], len(text)]
    found = [text[start + 1 : end].strip() for start, end in zip(cuts, ends, strict=True)]
    return found if all(found) else [text]


def _is_value(word: str) -> bool:
    """Whether a word after an option without `=` is its value, rather than the next option."""
    if word.startswith("-"):
        return bool(re.fullmatch(_NEGATIVE, word))
    return word.isascii() or not re.match(f"{_MISDASHED}.*=", word)


def parse(text: str) -> tuple[str, dict[str, Word]]:
    """The first word, which names a kind or a tag, and the options after it."""

    def error(word: re.Match[str], message: str, hint: str = "") -> ConfigError:
        return error_at(text, word.start(), "bad-syntax", message, hint)

    words = list(re.finditer(_WORD, text))
    for word in words:
        if word[0] == "'":
            raise error(word, "this quote is never closed")
    name, *rest = words
    if name[0].startswith("-"):
        raise error(name, f"{show(name[0])} is an option, but a kind or a tag must come first")
    options: dict[str, Word] = {}
    rest.reverse()
    while rest:
        word = rest.pop()
        key, equals, value = word[0].lstrip("-").partition("=")
        if re.match(_MISDASHED, word[0]):
            message = (
                f"{show(word[0])} starts with a typographic dash, but an option needs a hyphen"
            )
            raise error(word, message, f"Write {printable('-' + word[0].lstrip(_DASHES))}.")
        if not word[0].startswith("-"):
            hint = "Write each option as -name=value, and quote a value that has spaces."
            if has_curly_quotes(word[0]):
                hint = "Curly quotes do not hold a value together. Use straight ones."
            raise error(word, f"expected an option, got {show(word[0])}", hint)
        if not key or (equals and not value):
            raise error(word, f"{show(word[0])} lacks its {'value' if key else 'name'}")
        if key in options:
            message = f"the option {show(key)} is given twice"
            raise error_at(text, word.start(), "repeated-key", message, "Join lists with commas.")
        if not equals and rest and _is_value(rest[-1][0]):
            value = rest.pop()[0]
        options[key] = Word(value)
        options[key].bare = not value
    # TVM's Python wrapper did this, after the library changed its name.
    if options.get("libs", "").startswith("mkldnn"):
        options["libs"] = Word(options["libs"].replace("mkldnn", "dnnl"))
    return name[0], options
