"""The defaults that a target's tags give the other keys of its build."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from tvmreg.base import guard
from tvmreg.base.data import Unread
from tvmreg.base.findings import ConfigError, Finding, Report
from tvmreg.base.paths import Steps, path_text
from tvmreg.base.releases import in_force
from tvmreg.base.wording import fold
from tvmreg.builds import keys
from tvmreg.model.pools import POOLS
from tvmreg.model.target import Target
from tvmreg.model.value import Origin
from tvmreg.resolving.context import Context
from tvmreg.resolving.specs import as_table, expand

_COMPONENTS = ("runtime", "executor")
# In these tables the user's keys join the tag's. Any other value replaces the tag's whole.
_MERGED = (*_COMPONENTS, "link", "attrs", "pass_context")


def with_tag_defaults(context: Context, table: Unread) -> tuple[Unread, dict[str, Origin]]:
    """The table with the defaults under it, and where each of its keys came from.

    What a tag adds to a table that is there already has an origin of its own, by its path.
    """
    table, origins = dict(table), dict.fromkeys(table, Origin("user"))
    for name in tags_with_defaults(context, table.get("target")):
        declared, faults = context.tags[name], Report()
        defaults = keys.read_keys(declared.definition.build, keys.BUILD, faults)
        if faults.failed:
            cause = next(finding for finding in faults.findings if finding.severity == "error")
            what = f"the tag {name} has invalid build defaults ({cause.path}: {cause.message})"
            raise guard.fault(declared.plugin, what, ("target",))
        if _has_other_executor(context, table, defaults):
            defaults = {k: v for k, v in defaults.items() if k not in (*_COMPONENTS, *POOLS)}
        for key, value in defaults.items():
            if key not in table:
                table[key], origins[key] = value, Origin("tag", name)
            elif key in _MERGED:
                table[key], added = _merged(context, key, value, table[key])
                origins |= {path_text((key, inner)): Origin("tag", name) for inner in added}
    return table, origins


def origin_at(origins: Mapping[str, Origin], steps: Steps) -> Origin | None:
    return origins.get(path_text(steps[:2])) or origins.get(path_text(steps[:1]))


def traced_to_tag(context: Context, origins: Mapping[str, Origin], finding: Finding) -> Finding:
    """A finding on a value that the user never wrote says who did."""
    origin = origin_at(origins, finding.steps)
    if origin is None or origin.source != "tag":
        return finding
    source = f"the tag {origin.name} of the plugin {context.tags[origin.name].plugin}"
    hint = f"This comes from {source}, and your own {finding.steps[0]} overrides it."
    return replace(finding, hint=f"{finding.hint} {hint}".lstrip())


def tags_with_defaults(context: Context, spec: object) -> list[str]:
    """Those that a build's first target starts from, the nearest first."""
    spec = spec[0] if isinstance(spec, list) and spec else spec
    origins = list(spec.origins.values()) if isinstance(spec, Target) else []
    if not isinstance(spec, Target):
        with suppress(ConfigError):  # Resolving the target says what is wrong with it.
            origins = [
                layer.origin for layer in expand(context, [(spec, Origin("user"))], Report())
            ]
    names = dict.fromkeys(origin.name for origin in reversed(origins) if origin.source == "tag")
    return [name for name in names if name in context.tags and context.tags[name].definition.build]


def _has_other_executor(context: Context, table: Unread, defaults: Unread) -> bool:
    """A tag's runtime and pools go with its executor, or with another that is standalone."""
    usual = _name(context, "executor", defaults)
    if usual is None and (
        runtime := context.catalog.runtimes.get(_name(context, "runtime", defaults) or "")
    ):
        usual = in_force(runtime.definition.partners, context.release)
    chosen = _name(context, "executor", table)
    if usual is None or chosen is None or fold(usual) == fold(chosen):
        return False
    entry = context.catalog.executors.get(chosen)
    return not (entry and entry.definition.compiler and entry.definition.compiler.standalone)


def _name(context: Context, role: str, table: Unread) -> str | None:
    with suppress(ConfigError):
        name = as_table(context, table.get(role), Report(), role).get("name")
        return name if isinstance(name, str) else None
    return None


def _merged(context: Context, key: str, default: object, own: object) -> tuple[object, list[str]]:
    """The value, and the keys that `default` added to it."""
    tables = [default, own]
    if key in _COMPONENTS:
        names = {fold(name) for each in tables if (name := _name(context, key, {key: each}))}
        if len(names) > 1:
            return own, []
        with suppress(ConfigError):
            tables = [as_table(context, each, Report(), key) for each in tables]
    under, over = tables
    if not isinstance(under, Mapping) or not isinstance(over, Mapping):
        return own, []
    written = {fold(str(inner)) for inner in over}
    added = {inner: value for inner, value in under.items() if fold(str(inner)) not in written}
    return ({**added, **over} if added else own), list(added)
