"""Reading one value as its option's type. What has no sure meaning is left for the schema."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from tvmreg.base.data import MAX_ITEMS, Json, in_key_order, plain, refuse_wide
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.quotes import uncurled
from tvmreg.base.wording import only_match, show
from tvmreg.catalog.defs.options import Option
from tvmreg.model.target import Target
from tvmreg.resolving.option_strings import Word

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DECIMAL = r"[+-]?[0-9]{1,30}(_[0-9]{3}){0,9}"
_HEX = r"(?i)[+-]?0x[0-9a-f]{1,30}"
_FLOAT = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_SIZE = r"(?i)([0-9]{1,20})(?:\.([0-9]{1,20}))?\s*(b|kib|mib|gib|tib)"


def read_value(option: Option, value: object, report: Report) -> object:
    """The value in its option's type, with a finding if that took a repair."""
    if option.is_table or option.type is dict:
        return _read_tables(option, value, report)
    if type(value) is option.type and not option.is_list and option.choices is None:
        return plain(value, (option.name,))
    if isinstance(value, Word):
        return _from_word(option, value)
    if option.type is Target and not option.is_list:
        return value
    if option.type is Target and isinstance(value, list | tuple):
        return list(value)
    return _read_items(option, plain(value, (option.name,)), report)


def _read_items(option: Option, written: Json, report: Report, under: Steps = ()) -> object:
    """One item, or a list of them. `under` is its key in a table."""
    is_free_text = option.type is str and option.choices is None
    if is_free_text and option.is_list and isinstance(written, list):
        return written  # Nothing in it could be repaired.
    if not option.is_list:
        given = _accepted(option, written, under)
        return repaired(option, given, _meant(option, given), report, under)
    if isinstance(written, list):
        items = [_accepted(option, item, under) for item in written]
        return repaired(option, items, [_meant(option, item) for item in items], report, under)
    meant = [_meant(option, _accepted(option, item, under)) for item in _as_list(option, written)]
    if all(type(item) in option.written_types for item in meant):
        return repaired(option, written, meant, report, under)
    return written


def _read_tables(option: Option, value: object, report: Report) -> object:
    """An option string has no form for a table but JSON. Elsewhere that is a table quoted whole."""
    path = (option.name,)
    if isinstance(value, Word):
        value = _json_in_word(option, value)
    elif isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            value = repaired(option, value, _json(value), report)
    written = in_key_order(plain(value, path))
    if not option.is_table:
        return _read_items(option, written, report)
    if not isinstance(written, dict):
        return written
    refuse_wide(written, "items", path)
    return {key: _read_items(option, item, report, (key,)) for key, item in written.items()}


def _json_in_word(option: Option, word: Word) -> Json:
    try:
        return _json(word.text())
    except ValueError as error:
        cause = error.findings[0].message if isinstance(error, ConfigError) else str(error)
        example = "[{...}]" if option.is_list and not option.is_table else "{...}"
        hint = f"Write JSON in single quotes: -{option.name}='{example}'."
        message = f"-{option.name} needs JSON: {cause}"
        raise refusal("bad-syntax", message, hint, (option.name,)) from None


def _json(text: str) -> Json:
    from tvmreg.files.json_text import loads

    return plain(loads(text))


def repaired(
    option: Option, given: object, meant: object, report: Report, under: Steps = ()
) -> object:
    # Comparing the spelling tells 8 from 8.0.
    if meant is given or repr(meant) == repr(given):
        return given
    if report.respelt("repaired-value", (option.name, *under), given, meant):
        return meant
    return exact(option, given)


def without_curly_quotes(value: object, path: Steps, report: Report) -> object:
    """Text, or each text in a list, without curly quotes around it."""
    clean = [*map(_uncurled, value)] if isinstance(value, list) else _uncurled(value)
    if clean is value or clean == value:
        return value
    return clean if report.respelt("repaired-value", path, value, clean) else value


def _uncurled(value: object) -> object:
    if not isinstance(value, str) or value.isascii():
        return value
    return Word(uncurled(value)) if isinstance(value, Word) else uncurled(value)


def split_words(items: Sequence[object], whole: Collection[object] = ()) -> list[object]:
    """The items, with each text that has several words parted. Those in `whole` are let be."""
    words: list[object] = []
    for item in items:
        if isinstance(item, str) and item not in whole:
            words += item.replace(",", " ").split(maxsplit=2 * MAX_ITEMS) or [item]
        else:
            words.append(item)
    return words


def exact(option: Option, value: object) -> object:
    """One spelling for numbers that JSON Schema holds equal, such as 8 and 8.0."""
    if isinstance(value, list):
        return [exact(option, item) for item in value]
    if isinstance(value, dict) and option.type is dict:
        return in_key_order(value)
    if isinstance(value, dict) and option.is_table:
        return {key: exact(option, value[key]) for key in sorted(value)}
    if option.type is int and type(value) is float and value.is_integer():
        return int(value)
    return float(value) if option.type is float and type(value) is int else value


def _as_list(option: Option, written: object) -> Sequence[object]:
    """The items of a list that was written as one value."""
    if not isinstance(written, str) or written.lstrip().startswith("{"):
        return [written]
    if written.lstrip().startswith("["):
        items = _json_list(written)
    else:
        items = [item.strip() for item in written.split(",", 2 * MAX_ITEMS) if item.strip()]
    return split_words(items) if option.holds_words else items


def _json_list(text: str) -> Sequence[object]:
    """A list that was quoted whole. If it is no JSON, None keeps it from being repaired."""
    try:
        items = _json(text)
    except ValueError:
        return [None]
    return items if isinstance(items, list) else [None]


def _accepted(option: Option, value: object, under: Steps = ()) -> object:
    """Other forms that need no remark."""
    if option.type is bool and type(value) is int and value in (0, 1):
        return bool(value)
    if option.names and isinstance(value, str) and (name := only_match(value, option.names)):
        return option.names[name]
    if option.type is float:
        return exact(option, value)
    if option.unit and isinstance(value, str) and (size := re.fullmatch(_SIZE, value.strip())):
        fraction = size[2] or ""
        scaled = int(size[1] + fraction) * 1024 ** "bkmgt".index(size[3][0].lower())
        count, rest = divmod(scaled, 10 ** len(fraction))
        if rest:
            message = f"{show(value)} is no whole number of bytes"
            raise refusal("bad-value", message, path=(option.name, *under))
        return count
    return value


def _meant(option: Option, value: object) -> object:
    if not isinstance(value, str):
        return value if isinstance(value, list) else exact(option, value)
    if option.type is str:
        if option.choices is None or value in option.choices:
            return value
        return only_match(value, map(str, option.choices)) or value
    text = value.strip()
    if option.type is bool:
        return {**_TRUTH, "1": True, "0": False}.get(text.lower(), value)
    if option.type is int and re.fullmatch(_DECIMAL, text):
        return int(text)
    if option.type is int and re.fullmatch(_HEX, text):
        return int(text, 16)
    if option.type is float and re.fullmatch(_FLOAT, text):
        return plain(float(text), (option.name,))
    return value


def _from_word(option: Option, word: Word) -> object:
    if word.bare and (option.type is not bool or option.is_list):
        hint = f"Write -{option.name}=VALUE."
        raise refusal("bad-syntax", f"-{option.name} needs a value", hint, (option.name,))

    def read(item: Word) -> object:
        text = str(plain(item.text(), (option.name,)))
        if option.type is bool and (item.bare or re.fullmatch(_DECIMAL, text)):
            return item.bare or int(text) != 0
        return _meant(option, _accepted(option, text))

    return [read(item) for item in word.items()] if option.is_list else read(word)
