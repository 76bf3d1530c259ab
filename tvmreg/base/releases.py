"""TVM releases. Inside tvmreg a release is its minor number: 19 stands for 0.19."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple, TypeVar

from tvmreg.base.findings import refusal
from tvmreg.base.wording import show

T = TypeVar("T")

OLDEST = 10
# The built-ins declare the releases up to this one. A later one is described by its record.
LAST_DECLARED = 27
RECORDS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "tvms", "records")
NEWEST = max(int(name.split(".")[1]) for name in os.listdir(RECORDS) if name.startswith("0."))
LAST_WITH_RELAY = 19
LAST_WITH_STRINGS = 23
FEATURE_KEYS_SINCE = 24
INSTALLED = "installed"


def minor(release: object) -> int | None:
    if not isinstance(release, str):
        return None
    found = re.fullmatch(r"v?0\.([0-9]{1,3})(\.[0-9a-z.+]+)?", release.strip())
    return int(found[1]) if found else None


def choose(release: object) -> int:
    """The release that a user named, by default the newest. It may be newer than that."""
    number = NEWEST if release is None else minor(release)
    if number is not None and number >= OLDEST:
        return number
    hint = f'Choose one from "0.{OLDEST}" to "0.{NEWEST}".'
    if isinstance(release, float):
        message = f"the release must be text, but is the number {show(release)}"
        hint = f"Put it in quotes: as numbers, 0.20 and 0.2 are the same. {hint}"
    else:
        message = f"unknown TVM release {show(release)}"
        hint += f' Or give the path of a profile, or "{INSTALLED}".'
    raise refusal("unknown-release", message, hint, ("tvm",))


def names_a_profile(choice: object) -> bool:
    """Whether a value of `tvm` is a profile's path or "installed", and so no release."""
    if not isinstance(choice, str):
        return isinstance(choice, os.PathLike)
    return choice == INSTALLED or bool(re.search(r"[/\\]|\.json$", choice, re.IGNORECASE))


def release_of(version: str, has_relay: bool) -> int:
    """The release that a build of TVM is closest to. A fork may count its versions anew."""
    number = minor(re.sub(r"^(0\.[0-9]+).*", r"\1", version))
    if number is None or number < OLDEST:
        return LAST_WITH_RELAY if has_relay else NEWEST
    if has_relay:
        return Span(OLDEST, LAST_WITH_RELAY).nearest(number)
    return number if number > LAST_WITH_RELAY else NEWEST


def in_force(by_since: Mapping[int, T], release: int) -> T | None:
    """Of values that each hold from some release on, the one for this release."""
    return by_since.get(max((since for since in by_since if since <= release), default=-1))


class Span(NamedTuple):
    """The releases that have something, both ends included, less those from and to the `gap`."""

    since: int = 0
    until: int = 999
    gap: tuple[int, int] | None = None

    @classmethod
    def declared(cls, since: str | None, until: str | None) -> "Span":
        if not since and not until:
            return cls()
        first, last = minor(since or "0.0"), minor(until or "0.999")
        if first is None or last is None or first > last:
            raise ValueError(
                f'since and until must be releases such as "0.19", in order; '
                f"got {since!r} and {until!r}"
            )
        return cls(first, last)

    def has(self, release: int) -> bool:
        is_in_the_gap = self.gap and self.gap[0] <= release <= self.gap[1]
        return self.since <= release <= self.until and not is_in_the_gap

    def nearest(self, release: int) -> int:
        release = min(max(release, self.since), self.until)
        return self.gap[1] + 1 if self.gap and not self.has(release) else release

    def within(self, other: "Span") -> "Span":
        since, until = max(self.since, other.since), min(self.until, other.until)
        return Span(since, until, self.gap or other.gap)

    def names(self) -> list[str]:
        return [f"0.{n}" for n in range(OLDEST, max(NEWEST, self.since) + 1) if self.has(n)]

    def __str__(self) -> str:
        return runs_of(self.names() or [f"0.{self.nearest(NEWEST)}"])


def runs_of(names: Iterable[str]) -> str:
    """Releases in order, as in "0.10 to 0.19 and 0.27"."""
    groups = groupby(enumerate(names), lambda pair: (minor(pair[1]) or 0) - pair[0])
    runs = [[name for _, name in group] for _, group in groups]
    return " and ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


# For what a profile's TVM lacks.
NEVER = Span(0, 0)
