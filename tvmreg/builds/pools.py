"""Memory pools."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tvmreg.base.data import FrozenMap, Json, Table, Unread, plain, text_key
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.json_schema import Schema
from tvmreg.base.paths import Steps, path_text
from tvmreg.base.releases import NEVER, Span
from tvmreg.base.wording import fold, series, show
from tvmreg.builds import keys
from tvmreg.builds.attributes import warn_if_ignored
from tvmreg.catalog.defs.definition import TableDef
from tvmreg.catalog.defs.options import UNSET, Option, Traits
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.schema.option_schemas import option_schema
from tvmreg.model.build_config import without_host
from tvmreg.model.pools import POOLS, MemoryPool
from tvmreg.model.target import Target
from tvmreg.resolving.coercion import read_value, without_curly_quotes
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_table, resolve_target


def _not_zero(number: int) -> None:
    if number == 0:
        raise ValueError("cannot be 0; leave it out if it is unlimited or unknown")


def _declare() -> Entry[TableDef]:
    pool = TableDef("pool", "A memory for the static planner of the executor aot.")
    pool.def_option("pool_name", str, required=True, pattern=r"\S", doc="A name of its own.")

    def amount(name: str, doc: str, unit: str | None = None) -> None:
        traits: Traits = {"minimum": -1, "validator": _not_zero, "doc": doc}
        if unit:
            traits["unit"] = unit
        pool.def_option(name, int, -1, **traits)

    amount("size_hint_bytes", "Its size, a hard limit.", unit="bytes")
    amount("clock_frequency_hz", "The memory's clock.")
    for way in ("read", "write"):
        doc = f"How many bytes it can {way} in a cycle."
        amount(f"{way}_bandwidth_bytes_per_cycle", doc, unit="bytes")
        doc = f"How many cycles a {way} waits."
        pool.def_option(f"{way}_latency_cycles", int, 0, minimum=0, doc=doc)
    pool.def_option(
        "is_internal", bool, False, choices=[False], doc="True only in TVM's own pools."
    )
    # These two name the build's targets, so `_resolve_pool` reads them.
    pool.def_option("targets", list[Target], doc="The build's targets that use it, each by kind.")
    pool.def_option("target_burst_bytes", int, doc="The bytes of one transfer, by target kind.")
    return Entry(BUILTIN, pool)


_POOL = _declare()
_BURST = Option("target_burst_bytes", int, UNSET, {"minimum": 1, "unit": "bytes"})


def pool_schema(release: int, target: Schema) -> Schema:
    schema = _POOL.shape(release).schema(target)
    doc = schema["properties"][_BURST.name]["description"]
    burst = {
        "description": doc,
        "type": "object",
        "additionalProperties": option_schema(_BURST, {}),
    }
    schema["properties"][_BURST.name] = burst
    return {**schema, "required": [*schema["required"], "targets"]}


def resolve_pools(
    context: Context, build: Unread, targets: Sequence[Target], report: Report
) -> list[tuple[MemoryPool, ...]]:
    """The pools that are not refused, of each sort in `POOLS`."""
    known = list(targets)
    if targets and targets[0].host:
        known.append(targets[0].host)
    pools: dict[Steps, MemoryPool] = {}
    for sort in POOLS:
        specs = keys.list_at(build, sort)
        # Where an executor plans its memory, the rules judge whether this one does.
        if specs and not (planning := _releases_that_plan(context)).has(context.release):
            warn_if_ignored(context, sort, report, planning)
        for index, spec in enumerate(specs):
            with report.part((sort, index)) as part:
                if pool := _resolve_pool(context, spec, known, part):
                    pools[sort, index] = pool
    _refuse_repeated_names(pools, report)
    return [tuple(pool for path, pool in pools.items() if path[0] == sort) for sort in POOLS]


def _releases_that_plan(context: Context) -> Span:
    compilers = (entry.definition.compiler for entry in context.catalog.executors.values())
    return min((Span(each.since) for each in compilers if each and each.standalone), default=NEVER)


def _refuse_repeated_names(pools: Mapping[Steps, MemoryPool], report: Report) -> None:
    first: dict[str, Steps] = {}
    for path, pool in pools.items():
        other = first.setdefault(pool.pool_name, path)
        if other != path:
            message = f"{path_text(other)} is named {show(pool.pool_name)} too"
            report.error("repeated-value", (*path, "pool_name"), message, "Rename one.")


def _resolve_pool(
    context: Context, spec: object, targets: Sequence[Target], report: Report
) -> MemoryPool | None:
    """`targets` are the build's and its host. Without them, only the other fields are judged."""
    if not isinstance(spec, Mapping):
        raise refusal("wrong-type", f"expected a table, got {show(spec)}")
    table = {text_key(key): value for key, value in spec.items()}
    listed = _take(table, "targets", report)
    bursts = _take(table, _BURST.name, report) or {}
    if _take(table, "constant_info_array", report):
        message = "the planner lays out the constants itself"
        report.error("refused-attribute", ("constant_info_array",), message, "Remove it.")
    # The options of `_POOL` are the fields of MemoryPool, and have been checked for their types.
    fields: dict[str, Any] = resolve_table(context, _POOL, table, report)
    if not listed:
        kind = targets[0].kind.name if targets else context.tvm.default("kind")
        hint = f"List the targets that use it, as in targets = [{show(kind)}]."
        raise refusal("missing-option", "a pool needs at least one target", hint, ("targets",))
    if not isinstance(bursts, Mapping):
        raise refusal("wrong-type", f"expected a table, got {show(bursts)}", path=(_BURST.name,))
    if not targets:
        return None
    users = _users(context, listed, targets, report)
    sizes = _burst_sizes(context, bursts, users, report) if users else {}
    if report.failed:
        return None
    return MemoryPool(**fields, targets=users, target_burst_bytes=FrozenMap(sizes))


def _take(table: Unread, name: str, report: Report) -> object:
    written = name if name in table else next((k for k in table if fold(k) == fold(name)), name)
    if written != name:
        report.respelt("repaired-name", (written,), written, name)
    return table.pop(written, None)


def _users(
    context: Context, listed: object, targets: Sequence[Target], report: Report
) -> tuple[Target, ...]:
    listed = without_curly_quotes(listed, ("targets",), report)
    names = listed if isinstance(listed, list | tuple) else [listed]
    users = []
    for index, named in enumerate(names):
        with report.part(("targets", index)):
            users.append(_one_of(context, named, targets, "build"))
    return tuple(dict.fromkeys(users))


def _burst_sizes(
    context: Context, bursts: Mapping[object, object], users: Sequence[Target], report: Report
) -> Table:
    sizes = {}
    for named, written in bursts.items():
        with report.part((_BURST.name, named) if isinstance(named, str) else (_BURST.name,)):
            size = _burst(written)
            sizes[_one_of(context, named, users, "pool").kind.name] = size
    return sizes


def _burst(size: object) -> Json:
    try:
        return _BURST.checked(plain(read_value(_BURST, size, Report())))
    except ValueError:
        message = f"expected a positive number of bytes, got {show(size)}"
        raise refusal("bad-value", message) from None


def _one_of(context: Context, named: object, targets: Sequence[Target], holder: str) -> Target:
    """The target that a kind's name or a whole spec stands for. TVM ignores hosts here."""
    bare = [without_host(target) for target in targets]
    for target in bare:
        if target.kind.name == named:
            return target
    for given in _readings(context, named):
        if given in bare:
            return bare[bare.index(given)]
    kinds = series(dict.fromkeys(show(target.kind.name) for target in bare))
    message = f"{show(named)} is not a target of this {holder}"
    raise refusal("pool-target", message, f"Name one by its kind: {kinds}.")


def _readings(context: Context, spec: object) -> list[Target]:
    """A spec with the rules' repairs, unless they refuse it, and without them."""
    readings = []
    with suppress(ConfigError):
        readings.append(resolve_target(context, spec))
    readings.append(resolve_target(context._replace(checks=False), spec))
    return [without_host(target) for target in readings]
