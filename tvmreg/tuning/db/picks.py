"""What `tune` notes on a kernel's root block: choices for the rules, or a schedule's pipeline."""

import json
from collections.abc import Mapping
from typing import Any, cast

from tvmreg.base.data import Json

_PREFIX, _KEY, _PIPELINE = "tvmreg.", "kernel", "pipeline"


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


def for_pipeline(trace: Any, name: str) -> Json:
    """A schedule that beat one pipeline's kernel may be far slower than another's."""
    if pipeline_in(trace):
        return cast(Json, trace)
    instructions, decisions = trace
    root = f"b{sum(len(outputs) for *_, outputs in instructions)}"
    mark = ["Annotate", [root, json.dumps(name)], [_PREFIX + _PIPELINE], []]
    return [[*instructions, ["GetSBlock", [], ["root", "main"], [root]], mark], decisions]


def pipeline_in(trace: Json) -> str | None:
    """None for a trace of another tuner."""
    match trace:
        case [[*_, ["Annotate", [_, str(value)], [name], _]], _] if name == _PREFIX + _PIPELINE:
            return value.strip('"')
    return None
