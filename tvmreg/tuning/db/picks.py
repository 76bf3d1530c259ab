"""Records that hold choices for tvmreg's own rules, as annotations of a kernel's root block."""

import json
from collections.abc import Mapping

from tvmreg.base.data import Json

_PREFIX, _KEY = "tvmreg.", "kernel"


def trace_of(key: str, picks: Mapping[str, int]) -> Json:
    values: dict[str, Json] = {_KEY: json.dumps(key), **dict(sorted(picks.items()))}
    marks: list[Json] = [["Annotate", ["b0", v], [_PREFIX + n], []] for n, v in values.items()]
    return [[["GetSBlock", [], ["root", "main"], ["b0"]], *marks], []]


def picks_in(trace: Json) -> tuple[str, dict[str, int]] | None:
    """The kernel's key and its picks. None for a sound trace of another sort."""
    assert isinstance(trace, list)
    key, picks = None, {}
    for instruction in trace[0] if isinstance(trace[0], list) else ():
        match instruction:
            case ["Annotate", [_, str(value)], [str(name)], _] if name == _PREFIX + _KEY:
                key = value.strip('"')
            case ["Annotate", [_, int(number)], [str(name)], _] if name.startswith(_PREFIX):
                picks[name.removeprefix(_PREFIX)] = number
    return None if key is None else (key, picks)
