"""The targets of tuning records, which any release or fork of TVM may have written."""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from tvmreg.catalog.catalog import Catalog
from tvmreg.data import Config, fingerprint
from tvmreg.findings import ConfigError, Finding, first_error, refusal
from tvmreg.releases import NEWEST, OLDEST
from tvmreg.targets.context import Context
from tvmreg.targets.old_flags import old_flags_in
from tvmreg.targets.resolve import resolve_target
from tvmreg.targets.writing import option_string
from tvmreg.text import printable, show
from tvmreg.tuning.lines import dumps
from tvmreg.tuning.values import check_data
from tvmreg.values.targets import Target

# A record speaks of the machine that it was measured on, never of this one.
_OF_THIS_MACHINE = ("native-cpu", "from-device")


class Recorded(NamedTuple):
    """`table` is without the flags that left targets in TVM 0.10, and `flags` names those."""

    table: Config | None
    fingerprint: str
    target: Target | None = None
    flags: tuple[str, ...] = ()
    problem: Finding | None = None

    def label(self, catalog: Catalog) -> str:
        if self.target:
            context = Context.of(catalog)._replace(release=self.target._release)
            with suppress(ConfigError):
                return printable(option_string(context, self.target), 1000)
        return printable(dumps(self.table), 1000) if self.table is not None else "none"


def read_target(catalog: Catalog, release: int, written: Any) -> Recorded:
    """One that does not resolve has a `problem`, and a fingerprint of its own."""
    if written is None:
        return Recorded(None, "")
    if type(written) is not dict:
        raise refusal("bad-record", f"expected a table or null, got {show(written)}", path="target")
    check_data(written, "target")
    flags: list[str] = []
    table = _without_flags(catalog, written, flags)
    own = max(min(release, NEWEST), OLDEST)
    problem = None
    # The newest release gives fingerprints that compare across releases.
    for number, checks in product(dict.fromkeys([NEWEST, own]), [True, False]):
        try:
            target = resolve_target(_context(catalog, number, checks), table)
        except ConfigError as error:
            problem = first_error(error) if checks else problem
            continue
        problem = _misspelt(_context(catalog, own, False), table) if checks else problem
        return Recorded(table, target.fingerprint, target, tuple(flags), problem)
    return Recorded(table, fingerprint(table), None, tuple(flags), problem)


def _context(catalog: Catalog, release: int, checks: bool) -> Context:
    return Context.of(catalog, f"0.{release}", checks, _OF_THIS_MACHINE)


def _misspelt(context: Context, table: Config) -> Finding | None:
    """A slip that tvmreg reads past, and TVM does not."""
    with suppress(ConfigError):
        for finding in resolve_target(context, table).findings:
            if finding.repaired:
                return replace(finding, message="TVM refuses this spelling", repaired=False)
    return None


def _without_flags(catalog: Catalog, table: Config, found: list[str]) -> Config:
    entry = catalog.tables["kind"].get(str(table.get("kind")))
    flags = old_flags_in(table, entry.options) if entry else []
    found += flags
    table = {key: value for key, value in table.items() if key not in flags}
    if type(table.get("host")) is dict:
        table["host"] = _without_flags(catalog, table["host"], found)
    return table
