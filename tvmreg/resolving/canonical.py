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


def canonicalize(draft: Draft, report: Report) -> tuple[Config, dict[str, Origin]]:
    """The draft after the owner's canonicalizer and each extension's, as plain data.

    Raises ConfigError if one refuses or fails.
    """
    config: Config = thaw(draft.config)
    origins = dict(draft.origins)
    if not (canonicalizers := draft.entry.canonicalizers(draft.context.release)):
        return config, origins
    # As in TVM, given features pass by the canonicalizers, and what those derive wins.
    given = {key: config.pop(key) for key in list(config) if key.startswith(FEATURE)}
    for plugin, canonicalizer, wakers in canonicalizers:
        if wakers is None or not wakers.isdisjoint(config):
            result = _run(draft, plugin, canonicalizer, config, report)
            changed = [key for key in result if key not in config or config[key] != result[key]]
            origins.update(dict.fromkeys(changed, Origin("derived", plugin)))
            config = result
    for key, value in given.items():
        if config.setdefault(key, value) != value:
            message = f"the other options make it {show(config[key])}, not {show(value)}"
            report.add("note", "feature-overridden", (key,), message)
    return config, origins


def _run(
    draft: Draft, plugin: str, canonicalizer: Canonicalizer, config: Config, report: Report
) -> Config:
    what = f"the canonicalizer of {draft.entry.name}"
    argument = thaw(config)
    returned = guard.call(plugin, what, canonicalizer, argument, may_refuse=True)
    if not isinstance(returned, dict | Mapping):
        raise guard.fault(plugin, f"{what} must return a dict, but returned {show(returned)}")
    if argument != config:
        message = f"plugin {plugin}: {what} changed its input"
        report.add("note", "plugin-changed-input", (), message, "It should return a new dict.")
    elif returned is argument and repr(argument) == repr(config):
        return config
    try:
        result: Config = plain(returned)
    except ConfigError as error:
        raise _invalid(plugin, what, error.findings[0]) from None
    judged = {key: value for key, value in result.items() if not key.startswith(FEATURE)}
    if objections := draft.objections(judged):
        raise _invalid(plugin, what, objections[0])
    for key, value in judged.items():
        if type(value) not in (str, bool) and (option := draft.shape.options.get(key)):
            result[key] = exact(option, value)
    return result


def _invalid(plugin: str, what: str, cause: Finding) -> ConfigError:
    where = f"{cause.path}: " if cause.path else ""
    return guard.fault(plugin, f"{what} returned an invalid config ({where}{cause.message})")
