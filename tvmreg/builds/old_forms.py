"""What old target strings said beyond one target: tvmc's lists, and the runtime's flags."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tvmreg.base.data import Config
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.wording import show
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.model.value import Origin
from tvmreg.resolving import option_strings
from tvmreg.resolving.context import Context
from tvmreg.resolving.old_flags import components_of, old_flags_in
from tvmreg.resolving.specs import as_table, expand


def modernized(context: Context, table: Config, report: Report) -> Config:
    """A build's table with those parts under their own keys."""
    table = dict(table)
    if (
        isinstance(text := table.get("target"), str)
        and (entries := option_strings.entries(text))[1:]
    ):
        table["target"] = _from_tvmc(context, entries)
    flags: list[Config] = []
    for key in table.keys() & {"target", "host"}:
        table[key] = _without_flags(context, table[key], flags, 0)
    for given in flags:
        with report.part(("target",)):
            for role, options in components_of(given).items():
                table[role] = _joined(context, role, table.get(role), options)
    return table


def _from_tvmc(context: Context, entries: list[str]) -> list[Any]:
    """To tvmc a second ordinary target is the host. Outside codegens must follow the target."""

    def is_outside(entry: str) -> bool:
        name = entry.split()[0]
        if (known := context.catalog.kinds.get(name)) is None:
            return name not in context.tags
        kind = known.kind(context.release)
        return bool(kind.is_external_codegen or (kind.stock_options and kind.plugin != BUILTIN))

    outside = [entry for entry in entries if is_outside(entry)]
    ordinary: list[Any] = [entry for entry in entries if not is_outside(entry)]
    if len(ordinary) > 2:
        message = f"{show(ordinary)} are more than a target and its host"
        raise refusal("several-targets", message, "Write them as a list.", ("target",))
    if len(ordinary) == 2:
        with suppress(ConfigError):
            ordinary = [{**as_table(context, ordinary[0], Report()), "host": ordinary[1]}]
    return [*ordinary, *outside]


def _without_flags(context: Context, spec: Any, flags: list[Config], depth: int) -> Any:
    """The same spec where it has none. What cannot be read is left for resolving to report."""
    if isinstance(spec, list) and depth == 0:
        return [_without_flags(context, item, flags, 1) for item in spec]
    if not isinstance(spec, str | Mapping) or depth > 2:
        return spec
    try:
        table = as_table(context, spec, Report())
        found = len(flags)
        if keys := old_flags_in(table, ()):
            kind = expand(context, [(table, Origin("user"))], Report())[0].table["kind"]
            entry = context.catalog.kinds.get(kind) if isinstance(kind, str) else None
            flags.append(
                {key: table.pop(key) for key in old_flags_in(keys, entry.options if entry else ())}
            )
    except ConfigError:
        return spec
    if "host" in table:
        table["host"] = _without_flags(context, table["host"], flags, depth + 1)
    return table if flags[found:] else spec


def _joined(context: Context, role: str, written: Any, moved: Config) -> Config:
    table = {} if written is None else as_table(context, written, Report(), role)
    for key, value in moved.items():
        if table.get(key) is False or (key == "name" and table.get(key, value) != value):
            message = (
                f"its flags say {show(value)} for the {role}, and the build {show(table[key])}"
            )
            raise refusal("repeated-key", message, "Keep one.")
    return {**moved, **table}
