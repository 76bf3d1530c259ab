"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    """By its affinity, and by the quota of its cgroup and of each one above that."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [count or 1]
    for folder in _folders():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No limit is "max", or in version 1 it is -1.
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                if quota > 0 and period > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def _folders() -> Iterator[Path]:
    """A container sees its own group at the top, so some of these do not exist."""
    lines = ["0::/"]
    with suppress(OSError):
        lines = OWN_GROUPS.read_text(errors="surrogateescape").splitlines()
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            group = Path(path.lstrip("/"))
            for top in (GROUPS / controllers, GROUPS / "cpu"):
                yield from (top / each for each in (group, *group.parents))
