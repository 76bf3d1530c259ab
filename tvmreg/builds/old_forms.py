"""What old target strings said beyond one target: tvmc's lists, and the runtime's flags."""

from collections.abc import Container, Mapping
from contextlib import suppress

from tvmreg.base.data import Unread
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.wording import show
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.model.value import Origin
from tvmreg.resolving import option_strings
from tvmreg.resolving.context import Context
from tvmreg.resolving.old_flags import components_of, old_flags_in
from tvmreg.resolving.specs import as_table, expand


def modernized(context: Context, table: Unread, report: Report) -> Unread:
    """A build's table with those parts under their own keys."""
    table = dict(table)
    text = table.get("target")
    entries = option_strings.entries(text) if isinstance(text, str) else []
    if len(entries) > 1:
        table["target"] = _from_tvmc(context, entries)
    flags: list[Unread] = []
    for key in table.keys() & {"target", "host"}:
        table[key] = _without_flags(context, table[key], flags, 0)
    for given in flags:
        with report.part(("target",)):
            for role, options in components_of(context.catalog, given).items():
                table[role] = _joined(context, role, table.get(role), options)
    return table


def _from_tvmc(context: Context, entries: list[str]) -> list[object]:
    """To tvmc a second ordinary target is the host. Outside codegens must follow the target."""

    def is_outside(entry: str) -> bool:
        name = entry.split()[0]
        if (known := context.catalog.kinds.get(name)) is None:
            return name not in context.tags
        kind = known.kind(context.release)
        is_from_a_fork = kind.stock_options is not None and kind.plugin != BUILTIN
        return kind.is_external_codegen or is_from_a_fork

    outside = [entry for entry in entries if is_outside(entry)]
    ordinary = [entry for entry in entries if not is_outside(entry)]
    if len(ordinary) > 2:
        message = f"{show(ordinary)} are more than a target and its host"
        raise refusal("several-targets", message, "Write them as a list.", ("target",))
    if len(ordinary) == 2:
        with suppress(ConfigError):
            target, host = ordinary
            return [{**as_table(context, target, Report()), "host": host}, *outside]
    return [*ordinary, *outside]


def _without_flags(context: Context, spec: object, flags: list[Unread], depth: int) -> object:
    """The same spec where it has none. What cannot be read is left for resolving to report."""
    if isinstance(spec, list) and depth == 0:
        return [_without_flags(context, item, flags, 1) for item in spec]
    if not isinstance(spec, str | Mapping) or depth > 2:
        return spec
    try:
        table = as_table(context, spec, Report())
        found = len(flags)
        if old_flags_in(context.catalog, table, ()):
            keys = old_flags_in(context.catalog, table, _own_options(context, table))
            flags.append({key: table.pop(key) for key in keys})
    except ConfigError:
        return spec
    if "host" in table:
        table["host"] = _without_flags(context, table["host"], flags, depth + 1)
    return table if len(flags) > found else spec


def _own_options(context: Context, table: Unread) -> Container[str]:
    """Those of a spec's kind, which may have an option of a flag's name."""
    kind = expand(context, [(table, Origin("user"))], Report())[0].table["kind"]
    entry = context.catalog.kinds.get(kind) if isinstance(kind, str) else None
    return entry.options if entry else ()


def _joined(context: Context, role: str, written: object, moved: Unread) -> Unread:
    table = {} if written is None else as_table(context, written, Report(), role)
    for key, value in moved.items():
        names_another = key == "name" and table.get(key, value) != value
        if names_another or table.get(key) is False:
            said = f"its flags say {show(value)} for the {role}"
            message = f"{said}, and the build {show(table[key])}"
            raise refusal("repeated-key", message, "Keep one.")
    return {**moved, **table}
