"""Memory pools."""

from collections.abc import Mapping, Sequence
from typing import Any

from tvmreg.base.data import FrozenMap, text_key
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.json_schema import Schema
from tvmreg.base.wording import fold, series, show
from tvmreg.catalog.defs.definition import TableDef
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.schema.option_schemas import option_schema
from tvmreg.model.build_config import MemoryPool, without_host
from tvmreg.model.target import Target
from tvmreg.resolving.coercion import read_value, without_curly_quotes
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_table, resolve_target


def _not_zero(number: int) -> None:
    if number == 0:
        raise ValueError("cannot be 0; leave it out if it is unlimited or unknown")


def _declare() -> Entry[TableDef]:
    pool = TableDef("pool", "A memory for the static planner, which TVM had up to 0.19.")
    pool.def_option("pool_name", str, required=True, pattern=r"\S", doc="A name of its own.")
    amount: dict[str, Any] = {"default": -1, "minimum": -1, "validator": _not_zero}
    pool.def_option("size_hint_bytes", int, unit="bytes", doc="Its size, a hard limit.", **amount)
    pool.def_option("clock_frequency_hz", int, doc="The memory's clock.", **amount)
    for way in ("read", "write"):
        doc = f"How many bytes it can {way} in a cycle."
        pool.def_option(f"{way}_bandwidth_bytes_per_cycle", int, unit="bytes", doc=doc, **amount)
        doc = f"How many cycles a {way} waits."
        pool.def_option(f"{way}_latency_cycles", int, 0, minimum=0, doc=doc)
    pool.def_option(
        "is_internal", bool, False, choices=[False], doc="True only in TVM's own pools."
    )
    # These two name the build's targets, so `resolve_pool` reads them.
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


def resolve_pool(
    context: Context, spec: Any, targets: Sequence[Target], report: Report
) -> MemoryPool | None:
    """`targets` are the build's and its host. Without them, only the other fields are judged."""
    if not isinstance(spec, Mapping):
        raise refusal("wrong-type", f"expected a table, got {show(spec)}")
    table = {text_key(key): value for key, value in spec.items()}
    listed, bursts = (_take(table, name, report) for name in ("targets", _BURST.name))
    if _take(table, "constant_info_array", report):
        message = "the planner lays out the constants itself"
        report.error("refused-attribute", ("constant_info_array",), message, "Remove it.")
    fields = resolve_table(context, _POOL, table, report)
    if not listed:
        hint = 'List the targets that use it, as in targets = ["c"].'
        raise refusal("missing-option", "a pool needs at least one target", hint, ("targets",))
    if not isinstance(bursts or {}, Mapping):
        raise refusal("wrong-type", f"expected a table, got {show(bursts)}", path=(_BURST.name,))
    if not targets:
        return None
    listed = without_curly_quotes(listed, ("targets",), report)
    users: dict[Target, None] = {}
    for index, named in enumerate(listed if isinstance(listed, list | tuple) else [listed]):
        with report.part(("targets", index)):
            users[_one_of(context, named, targets, "build")] = None
    sizes = {}
    for named, size in (bursts or {}).items() if users else ():
        with report.part((_BURST.name, named) if isinstance(named, str) else (_BURST.name,)):
            sizes[_one_of(context, named, list(users), "pool").kind.name] = _burst(size)
    if report.failed:
        return None
    return MemoryPool(**fields, targets=tuple(users), target_burst_bytes=FrozenMap(sizes))


def _take(table: dict[str, Any], name: str, report: Report) -> Any:
    written = name if name in table else next((k for k in table if fold(k) == fold(name)), name)
    if written != name:
        report.respelt("repaired-name", (written,), written, name)
    return table.pop(written, None)


def _burst(size: Any) -> int:
    try:
        checked: int = _BURST.checked(read_value(_BURST, size, Report()))
    except ValueError:
        raise refusal(
            "bad-value", f"expected a positive number of bytes, got {show(size)}"
        ) from None
    return checked


def _one_of(context: Context, named: Any, targets: Sequence[Target], holder: str) -> Target:
    """The target that a kind's name or a whole spec stands for. TVM ignores hosts here."""
    bare = [without_host(target) for target in targets]
    found = next((target for target in bare if target.kind.name == named), None)
    for checks in () if found else (context.checks, False):
        try:
            given = without_host(resolve_target(context._replace(checks=checks), named))
        except ConfigError:
            if not checks:
                raise
            continue
        found = found or next((target for target in bare if target == given), None)
    if found is None:
        kinds = series(dict.fromkeys(show(target.kind.name) for target in bare))
        message = f"{show(named)} is not a target of this {holder}"
        raise refusal("pool-target", message, f"Name one by its kind: {kinds}.")
    return found
