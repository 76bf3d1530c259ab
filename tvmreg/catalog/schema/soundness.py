"""Telling a sound value: one that its option takes as it stands, with no reading and no schema.

Nearly all values are sound. A test here refuses nothing: the others go the long way.
"""

import re
from collections.abc import Callable

from tvmreg.base.data import INT_MAX, INT_MIN, MAX_ITEMS, MAX_TEXT
from tvmreg.catalog.defs.options import Option, strict_end

Test = Callable[[object], bool]


def soundness_test(option: Option) -> Test:
    if option.is_table:
        return never
    is_sound = _item_test(option)
    if option.is_list:
        return lambda v: type(v) is list and len(v) <= MAX_ITEMS and all(map(is_sound, v))
    return is_sound


def never(_: object) -> bool:
    return False


def _item_test(option: Option) -> Test:
    type_, choices = option.type, option.choices
    if type_ not in (bool, int, str):
        return never
    if choices is not None:
        return lambda value: type(value) is type_ and value in choices
    if type_ is bool:
        return lambda value: type(value) is bool
    if type_ is int:
        low = INT_MIN if option.minimum is None else max(option.minimum, INT_MIN)
        high = INT_MAX if option.maximum is None else min(option.maximum, INT_MAX)
        return lambda value: type(value) is int and low <= value <= high
    if option.pattern is None:
        return _is_short_ascii
    search = re.compile(strict_end(option.pattern)).search
    return lambda value: _is_short_ascii(value) and search(str(value)) is not None


def _is_short_ascii(value: object) -> bool:
    return type(value) is str and value.isascii() and len(value) <= MAX_TEXT
