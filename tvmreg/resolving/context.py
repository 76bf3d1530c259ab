"""What one call resolves under: the catalog and the caller's choices."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from tvmreg.base.findings import Report, refusal
from tvmreg.base.wording import did_you_mean, show
from tvmreg.catalog.catalog import Catalog, Declared
from tvmreg.catalog.defs.checks import CheckDef
from tvmreg.catalog.defs.definition import Definition
from tvmreg.catalog.defs.kinds import TagDef
from tvmreg.tvms.choice import Tvm


class Context(NamedTuple):
    tvm: Tvm
    checks: bool
    ignore: frozenset[str]
    purposes: frozenset[str] = frozenset()
    # The tags that a build file declares. They win over the catalog's.
    own_tags: dict[str, Declared[TagDef]] | None = None

    @classmethod
    def of(
        cls,
        catalog: Catalog,
        tvm: object = None,
        checks: bool = True,
        ignore: object = (),
        complete: bool = False,
        tuning: bool = False,
    ) -> "Context":
        """Raises ConfigError for a TVM or an ignore list that makes no sense."""
        if not (ignore or complete or tuning):
            return cls(Tvm.of(catalog, tvm), checks, frozenset())
        codes = _codes(ignore)
        asked = {"complete": complete, "tuning": tuning}
        purposes = frozenset(purpose for purpose in asked if asked[purpose])
        return cls(Tvm.of(catalog, tvm), checks, codes, purposes)

    @property
    def catalog(self) -> Catalog:
        return self.tvm.catalog

    @property
    def release(self) -> int:
        return self.tvm.release

    def for_release(self, release: int) -> "Context":
        """A TVM that is of this release already stays, with its profile."""
        if release == self.release:
            return self
        return self._replace(tvm=Tvm.of(self.catalog, f"0.{release}"))

    @property
    def tags(self) -> Mapping[str, Declared[TagDef]]:
        """The built-in ones are read on first use."""
        tags = self.catalog.tags
        return tags if self.own_tags is None else ChainMap(self.own_tags, tags)

    def is_tag(self, name: str) -> bool:
        """Only a build file's tag can have the name of a kind, so a kind needs no tags read."""
        return (self.own_tags is not None or name not in self.catalog.kinds) and name in self.tags

    def table(self, role: str) -> Mapping[str, Declared[Definition]]:
        return self.tags if role == "tag" else self.catalog.table(role)

    def runs(self, check: Declared[CheckDef]) -> bool:
        """A rule with a purpose runs when that is asked for, even with the others off."""
        purpose = check.definition.purpose
        wanted = self.checks if purpose is None else purpose in self.purposes
        return wanted and check.definition.name not in self.ignore

    def checks_for(self, kind: str) -> list[Declared[CheckDef]]:
        """The rules that run on a kind's targets."""
        return _running(self.catalog, kind, bool(self.checks), self.ignore, self.purposes)

    def for_a_part(self) -> "Context":
        """Nobody tunes for a host."""
        return self._replace(purposes=self.purposes - {"tuning"}) if self.purposes else self

    def report(self) -> Report:
        return Report(self.ignore)

    def warn_of_unknown_codes(self, report: Report) -> None:
        known = self.catalog.codes() if self.ignore else {}
        for code in sorted(self.ignore - known.keys()):
            message = f"there is no finding code {show(code)}"
            report.add("warning", "unknown-code", ("ignore",), message, did_you_mean(code, known))


def _codes(ignore: object) -> frozenset[str]:
    """One code may stand alone."""
    if not ignore:
        return frozenset()
    codes = list(ignore) if isinstance(ignore, Iterable) and type(ignore) is not str else [ignore]
    if not all(isinstance(code, str) for code in codes):
        message = f"expected a list of finding codes, got {show(ignore)}"
        raise refusal("wrong-type", message, path=("ignore",))
    return frozenset(map(str, codes))


@lru_cache(64)
def _running(
    catalog: Catalog, kind: str, checks: bool, ignore: frozenset[str], purposes: frozenset[str]
) -> list[Declared[CheckDef]]:
    context = Context(Tvm.of(catalog), checks, ignore, purposes)
    return list(filter(context.runs, catalog.checks_for(kind)))
