"""The JSON data of traces and records, before its meaning is read."""

import marshal
import math
from collections.abc import Callable, Iterable
from itertools import repeat

from tvmreg.base.data import INT_MAX, INT_MIN, MAX_DEPTH, Json, too_deep
from tvmreg.base.findings import refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import show

# Later versions note which objects are shared, so equal data could get different bytes.
_MARSHAL_VERSION = 2
_marshal: Callable[..., bytes] = marshal.dumps


def is_int64(value: object) -> bool:
    return type(value) is int and INT_MIN <= value <= INT_MAX


def is_finite_float(value: object) -> bool:
    return type(value) is float and math.isfinite(value)


def check_data(value: Json, path: Steps = (), depth: int = 0) -> None:
    """Raise ConfigError for data that TVM cannot hold."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if type(value) is list:
        for item in value:
            check_data(item, path, depth + 1)
    elif type(value) is dict:
        for item in value.values():
            check_data(item, path, depth + 1)
    elif type(value) in (int, float) and not (is_int64(value) or is_finite_float(value)):
        raise refusal("out-of-range", f"{show(value)} does not fit in 64 bits", path=path)


def key_of(data: Json) -> bytes:
    """The cheapest key that tells JSON data apart, 1 from true included."""
    try:
        return _marshal(data, _MARSHAL_VERSION)
    except ValueError:
        raise too_deep() from None


def keys_of(items: list[Json]) -> Iterable[bytes]:
    """Quicker than `key_of` for each. An item that is too deep raises only when its turn comes."""
    try:
        return list(map(_marshal, items, repeat(_MARSHAL_VERSION)))
    except ValueError:
        return map(key_of, items)
