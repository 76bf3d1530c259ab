"""Under what conditions a model is timed."""

from collections.abc import Mapping
from typing import NamedTuple

from tvmreg.running.via import Via


class Conditions(NamedTuple):
    """An input is the path of a .npy file. Without `threads`, there is one for each core."""

    inputs: Mapping[str, str]
    threads: int | None
    via: Via | None
