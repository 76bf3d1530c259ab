"""The targets of tuning records, which any release or fork of TVM may have written."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from tvmreg.base.data import Json, Table, fingerprint
from tvmreg.base.findings import ConfigError, Finding, first_error, refusal
from tvmreg.base.releases import LAST_WITH_STRINGS, NEWEST, OLDEST
from tvmreg.base.wording import printable, show
from tvmreg.catalog.catalog import Catalog
from tvmreg.model.meaning import meaning_of
from tvmreg.model.target import Target
from tvmreg.resolving.context import Context
from tvmreg.resolving.old_flags import old_flags_in
from tvmreg.resolving.resolver import resolve_target
from tvmreg.resolving.shortest_form import option_string
from tvmreg.tuning.db.lines import dumps
from tvmreg.tuning.json_data import check_data

# A record speaks of the machine that it was measured on, never of this one.
_OF_THIS_MACHINE = ("native-cpu", "from-device")
# A fork of TVM may have the kind, and TVM itself checks no bounds or choices.
_MAY_LOAD = ("unknown-kind", "name-clash", "plugin-error", "out-of-range", "bad-choice")


class Recorded(NamedTuple):
    """`table` is without the flags that left targets in TVM 0.10, and `flags` names those.

    Spellings of one target have their own fingerprints, and share their `meaning`.
    """

    table: Table | None
    fingerprint: str
    meaning: str
    target: Target | None = None
    flags: tuple[str, ...] = ()
    problem: Finding | None = None

    def label(self, catalog: Catalog) -> str:
        if self.target:
            context = Context.of(catalog).for_release(self.target.release)
            with suppress(ConfigError):
                return printable(option_string(context, self.target), 400)
        return printable(dumps(self.table), 400) if self.table is not None else "none"


def read_target(catalog: Catalog, release: int, written: Json) -> Recorded:
    """One that does not resolve has a `problem`, and a fingerprint of its own."""
    if written is None:
        return Recorded(None, "", "")
    if type(written) is not dict:
        message = f"expected a table or null, got {show(written)}"
        raise refusal("bad-record", message, path=("target",))
    check_data(written, ("target",))
    flags: list[str] = []
    table = _without_flags(catalog, written, flags)
    own = max(min(release, NEWEST), OLDEST)
    found = partial(Recorded, table, flags=tuple(flags))
    refused: list[Finding] = []
    # The newest release gives fingerprints that compare across releases.
    for number, checks in product(dict.fromkeys([NEWEST, own]), [True, False]):
        try:
            target = resolve_target(_context(catalog, number, checks), table)
        except ConfigError as error:
            refused.append(first_error(error))
            continue
        # TVM loads what only the hardware rules refuse.
        doubt = None if checks else replace(refused[-1], severity="warning")
        problem = _as_written(_context(catalog, own, False), table) or doubt
        return found(target.fingerprint, meaning_of(target), target, problem=problem)
    return found(fingerprint(table), fingerprint(table), problem=_weighed(refused[-1]))


def _weighed(problem: Finding) -> Finding:
    return replace(problem, severity="warning") if problem.code in _MAY_LOAD else problem


def _context(catalog: Catalog, release: int, checks: bool) -> Context:
    return Context.of(catalog, f"0.{release}", checks, _OF_THIS_MACHINE)


def _as_written(context: Context, table: Table) -> Finding | None:
    """What tvmreg reads past, and TVM does not."""
    try:
        target = resolve_target(context, table)
    except ConfigError as error:
        # Branches of the older releases had options of their own.
        return _weighed(first_error(error)) if context.release == NEWEST else None
    for finding in target.findings:
        if finding.repaired:
            message = "TVM refuses this spelling"
            return replace(finding, severity="error", message=message, repaired=False)
    host = table.get("host")
    if isinstance(host, str) and " -" in host and context.release > LAST_WITH_STRINGS:
        message = f"TVM 0.{context.release} takes no option string"
        return Finding("old-form", "error", message, "Write the host as a table.").at(("host",))
    for part in (target, target.host):
        if part and (problem := _of_a_plugin(context.catalog, part)):
            return problem
    return None


def _of_a_plugin(catalog: Catalog, target: Target) -> Finding | None:
    added = catalog.kinds[target.kind.name].added_by.keys() & target.attrs.keys()
    if added:
        code, what = "unknown-option", f"option {min(added)}"
    elif target.kind.stock_options is None:
        code, what = "unknown-kind", f"kind {target.kind.name}"
    else:
        return None
    return Finding(code, "warning", f"the {what} is a plugin's, so stock TVM cannot load this file")


def _without_flags(catalog: Catalog, table: Table, found: list[str]) -> Table:
    entry = catalog.kinds.get(str(table.get("kind")))
    flags = old_flags_in(catalog, table, entry.options) if entry else []
    found += flags
    table = {key: value for key, value in table.items() if key not in flags}
    host = table.get("host")
    if type(host) is dict:
        table["host"] = _without_flags(catalog, host, found)
    return table
