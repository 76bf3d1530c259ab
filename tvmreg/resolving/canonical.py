"""Running canonicalizers, and holding them to their contract."""

from collections.abc import Mapping

from tvmreg.base import guard
from tvmreg.base.data import Config, plain, thaw
from tvmreg.base.findings import ConfigError, Finding, Report
from tvmreg.base.wording import show
from tvmreg.catalog.defs.definition import Canonicalizer
from tvmreg.model.target import FEATURE
from tvmreg.model.value import Origin
from tvmreg.resolving.coercion import exact
from tvmreg.resolving.draft import Draft

_UNSET = object()


def canonicalize(draft: Draft, report: Report) -> tuple[Config, dict[str, Origin]]:
    """The draft after the owner's canonicalizer and each extension's.

    The config is a new table, whose values may be the draft's own. Raises ConfigError if a
    canonicalizer refuses or fails.
    """
    config: Config = dict(draft.config)
    origins = dict(draft.origins)
    if not (canonicalizers := draft.entry.canonicalizers(draft.context.release)):
        return config, origins
    # As in TVM, given features pass by the canonicalizers, and what those derive wins.
    given = {key: config.pop(key) for key in draft.config if key.startswith(FEATURE)}
    for name in draft.shape.nested:
        if name in config:
            config[name] = thaw(config[name])
    for plugin, canonicalizer, wakers in canonicalizers:
        if wakers is None or not wakers.isdisjoint(config):
            config, changed = _run(draft, plugin, canonicalizer, config, report)
            if changed:
                origins.update(dict.fromkeys(changed, Origin("derived", plugin)))
    for key, value in given.items():
        if config.setdefault(key, value) != value:
            message = f"the other options make it {show(config[key])}, not {show(value)}"
            report.add("note", "feature-overridden", (key,), message)
    return config, origins


def _run(
    draft: Draft, plugin: str, canonicalizer: Canonicalizer, config: Config, report: Report
) -> tuple[Config, list[str]]:
    """The next config, and the keys whose values it has changed."""
    what = f"the canonicalizer of {draft.entry.name}"
    argument = thaw(config)
    handed = dict(argument)
    returned = guard.call(plugin, what, canonicalizer, argument, may_refuse=True)
    if type(returned) is not dict and not isinstance(returned, Mapping):
        raise guard.fault(plugin, f"{what} must return a dict, but returned {show(returned)}")
    if argument != config:
        message = f"plugin {plugin}: {what} changed its input"
        report.add("note", "plugin-changed-input", (), message, "It should return a new dict.")
        handed = {}
    # A value that it only passes on is known to be good.
    new = {key: value for key, value in returned.items() if handed.get(key, _UNSET) is not value}
    if not new and len(returned) == len(config):
        return config, []
    try:
        new = plain(new)
    except ConfigError as error:
        raise _invalid(plugin, what, error.findings[0]) from None
    result = {key: value for key, value in config.items() if key in returned} | new
    judged = {key: value for key, value in result.items() if not key.startswith(FEATURE)}
    if objections := draft.objections(judged, new):
        raise _invalid(plugin, what, objections[0])
    for key in new.keys() & draft.shape.options.keys():
        if not draft.shape.tests[key](new[key]):
            result[key] = exact(draft.shape.options[key], new[key])
    return result, [key for key in new if key not in config or config[key] != result[key]]


def _invalid(plugin: str, what: str, cause: Finding) -> ConfigError:
    where = f"{cause.path}: " if cause.path else ""
    return guard.fault(plugin, f"{what} returned an invalid config ({where}{cause.message})")
