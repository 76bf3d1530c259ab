"""How many cores this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress

OWN_GROUPS = "/proc/self/cgroup"
GROUPS = "/sys/fs/cgroup"


def usable_cores() -> int:
    """The cores that this process may use, by its affinity and by the CPU quotas of its cgroups."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [count or 1]
    for folder in _folders():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No limit is "max", or in version 1 it is -1.
                text = " ".join(_read(os.path.join(folder, name)) for name in names)
                quota, period = map(int, text.split())
                if quota > 0 and period > 0:
                    limits.append((quota + period - 1) // period)
    return min(limits)


def _folders() -> Iterator[str]:
    """Its own groups and those above them. In a container, some of these do not exist."""
    lines = ["0::/"]
    with suppress(OSError):
        lines = _read(OWN_GROUPS).splitlines()
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            steps = path.split("/")
            for depth in range(len(steps)):
                for top in (controllers, "cpu"):
                    yield os.path.join(GROUPS, top, *steps[: depth + 1])


def _read(name: str) -> str:
    with open(name, errors="surrogateescape") as file:
        return file.read()
