"""Writing other forms of a model's kernels, and compiling them for the device."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

from tvmreg.base.findings import ConfigError
from tvmreg.codegen.tuning import objects, spaces
from tvmreg.codegen.tuning.spaces import Rewritten, RuleWay
from tvmreg.compiling import linking
from tvmreg.measuring.subjects import Subject
from tvmreg.measuring.track import Variant
from tvmreg.measuring.tunables import Tunable
from tvmreg.processes.children import Child, Died, in_parallel
from tvmreg.processes.programs import time_limit
from tvmreg.tuning.db import appending

_SECONDS_TO_COMPILE = 30
# After so many proposals in a row that give no new candidate, a kernel is done.
_MOST_MISSES = 8


class Candidate(NamedTuple):
    of: Tunable
    variant: Variant


def library_of(subject: Subject, kernels: Mapping[str, Any], jobs: int) -> str:
    """The path of one with the module's own kernels, which are compiled side by side."""
    shares = [dict(list(kernels.items())[first::jobs]) for first in range(min(jobs, len(kernels)))]

    def start(share: Mapping[str, Any]) -> Child[list[str]]:
        folder = tempfile.mkdtemp(dir=subject.folder)

        def work() -> Iterator[list[str]]:
            with subject.passes():
                yield objects.write_kernels(share, None, subject.target, folder)

        return Child(work, os.path.join(folder, "log"))

    found = []
    for _, result, _ in in_parallel(start, shares, jobs, time_limit(4 * 3600)):
        if isinstance(result, Died):
            raise result
        found += result
    return _linked(subject, sorted(found))


def _linked(subject: Subject, files: Sequence[str]) -> str:
    path = os.path.join(tempfile.mkdtemp(dir=subject.folder), "kernels.so")
    linking.link_kernels(subject.job, files, str(subject.target.host), path)
    return path


class CandidateMaker:
    """`open` are the kernels that may have a form which was not tried yet."""

    def __init__(self, subject: Subject, kernels: Sequence[Tunable], jobs: int) -> None:
        self._subject, self.open, self._jobs = subject, list(kernels), jobs
        self._random, self._made = Random(), 0

    def made(self, size: int, records: list[appending.Addition]) -> list[Candidate]:
        """A kernel's chance to get one grows with its time. One that fails adds to `records`."""
        drawn = sorted(self.open, key=lambda k: self._random.expovariate(k.seconds))[:size]
        proposals = [(kernel, kernel.space.proposal(kernel.way, self._random)) for kernel in drawn]
        self.open = [k for k in self.open if (k, None) not in proposals and k.misses < _MOST_MISSES]
        orders = [
            (k, each, f"tvmreg_{self._made + i}")
            for i, (k, each) in enumerate(proposals)
            if each is not None
        ]
        self._made += len(proposals)
        made, files = [], []
        seconds = time_limit(_SECONDS_TO_COMPILE)
        for (kernel, proposal, symbol), result, _ in in_parallel(
            self._compiling, orders, self._jobs, seconds
        ):
            kernel.misses = kernel.misses + 1 if isinstance(result, Died | None) else 0
            if isinstance(result, Died):
                records += [kernel.record(RuleWay(proposal, {}), None)] if kernel.key else []
            elif result:
                rewritten, own_hash, own_files = result
                kernel.hashes.add(own_hash)
                made.append((kernel, symbol, rewritten))
                files += own_files
        with suppress(ConfigError):
            library = _linked(self._subject, files) if files else ""
            return [
                Candidate(
                    kernel,
                    Variant(kernel.places, kernel.space.outputs, library, symbol, *rewritten[1:]),
                )
                for kernel, symbol, rewritten in made
            ]
        return []

    def _compiling(
        self, order: tuple[Tunable, Any, str]
    ) -> Child[tuple[Rewritten, int, list[str]] | None]:
        """It gives None for a kernel that was tried already."""
        (kernel, proposal, symbol), subject = order, self._subject
        folder = tempfile.mkdtemp(dir=subject.folder)

        def work() -> Iterator[tuple[Rewritten, int, list[str]] | None]:
            with subject.passes():
                rewritten = kernel.space.written(proposal)
                if (own_hash := spaces.hash_of(rewritten.function)) in kernel.hashes:
                    yield None
                    return
                alone = {symbol: rewritten.function}
                files = objects.write_kernels(alone, subject.unfinished, subject.target, folder)
            yield rewritten._replace(function=None), own_hash, files

        return Child(work, os.path.join(folder, "log"))
