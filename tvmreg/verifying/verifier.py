"""Verifying artifacts of one model."""

import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tvmreg.artifacts.reading import damage_in, manifest_at
from tvmreg.base.findings import ConfigError
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.build_config import BuildConfig
from tvmreg.processes.children import Child, Died, in_new_thread, in_parallel
from tvmreg.running.jobs import NotRun, library_at
from tvmreg.running.places import Place, place_for, real_place
from tvmreg.verifying.grounds import Criteria, Decided, Ground, Grounds
from tvmreg.verifying.library_runs import LibraryRun
from tvmreg.verifying.results import Result, not_run
from tvmreg.verifying.twins import recipe_of

# Each run ends itself at its own limit.
_NEVER = 2**21


class Verified(NamedTuple):
    """`ran_on` is None if it was not started."""

    result: Result
    ran_on: str | None = None
    log: str = ""


class Verifier:
    def __init__(self, catalog: Catalog, mod: Any, criteria: Criteria, scratch: str) -> None:
        self._catalog, self._criteria, self._scratch = catalog, criteria, scratch
        self._grounds = Grounds(mod, criteria, scratch)

    def verify(
        self, subjects: Sequence[tuple[BuildConfig, str]], jobs: int
    ) -> Iterator[tuple[int, Verified]]:
        """Each build with its artifact's path. The results come with their indices, as they end."""
        runs: dict[int, tuple[LibraryRun, Ground]] = {}
        for index, (build, path) in enumerate(subjects):
            try:
                runs[index] = self._prepared(build, path)
            except NotRun as error:
                yield index, Verified(not_run(*error.args))
            except Decided as decided:
                yield index, Verified(decided.args[0])
            except ConfigError as error:
                yield index, Verified(Result("failed", error.findings))

        def start(index: int) -> Child[Result]:
            run = runs[index][0]
            return Child(lambda: [in_new_thread(run.perform)], run.log, leader=True)

        for index, ended, log in in_parallel(start, list(runs), jobs, _NEVER):
            run, ground = runs[index]
            result = run.after_death(ended) if isinstance(ended, Died) else ended
            result, path = _completed(result, run.place, ground), run.library.path
            # A damaged library is run all the same, since that may name the kernel.
            if result.status == "right" and (damage := damage_in(path, manifest_at(path))):
                result = Result("failed", damage)
            yield index, Verified(result, run.place.name, log)

    def _prepared(self, build: BuildConfig, path: str) -> tuple[LibraryRun, Ground]:
        folder = tempfile.mkdtemp(dir=self._scratch)
        library = library_at(self._catalog, build, path, is_for_its_target=not self._criteria.on)
        if via := self._criteria.via:
            place = real_place(self._catalog, library, via, folder, is_timed=False)
        else:
            place = place_for(self._catalog, library, self._criteria.on, folder)
        ground = self._grounds.of(build, recipe_of(self._catalog, build, library))
        return LibraryRun(library, place, ground.standard, folder), ground


def _completed(result: Result, place: Place, ground: Ground) -> Result:
    """One function that was not run leaves the whole unproven."""
    has_gaps = any(finding.code == "not-run" for finding in ground.gaps)
    status = "not-run" if result.status == "right" and has_gaps else result.status
    findings = [*result.findings, *ground.gaps, *ground.remarks, *place.findings]
    return Result(status, findings, result.kernel)
