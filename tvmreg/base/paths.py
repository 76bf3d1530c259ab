"""Places inside a config. They travel as steps, and become text only to be shown."""

import re
from functools import lru_cache

from tvmreg.base.wording import printable

# The keys and indices that lead to a value. A key may itself hold dots.
Steps = tuple[str | int, ...]


def path_text(steps: Steps) -> str:
    """As in `host.mattr[0]`."""
    text = ""
    for step in steps:
        if isinstance(step, int):
            text += f"[{step}]"
        elif text and step:
            text += f".{printable(step)}"
        else:
            text += printable(step)
    return text


@lru_cache(256)  # Rules name the same few paths again and again.
def parse_path(text: str) -> Steps:
    """The steps of a path that a plugin wrote as text. What has no such form is one key."""
    found = re.findall(r"\[([0-9]{1,9})\]|([^.\[]+)", text)
    steps = tuple(key or int(index) for index, key in found)
    return steps if path_text(steps) == text else (text,)


def value_at(data: object, steps: Steps) -> object:
    """What stands at a place that the data is known to have."""
    for step in steps:
        if not isinstance(data, dict | list):
            raise LookupError(path_text(steps))
        data = data[step] if isinstance(data, dict) else data[int(step)]
    return data
