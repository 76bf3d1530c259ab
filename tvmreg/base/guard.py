"""Calling plugins' functions, so that a crash becomes a finding that names the plugin."""

from collections.abc import Callable
from typing import TypeVar

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import describe_error, printable

R = TypeVar("R")


class Undecidable(BaseException):
    """A rule read an option that was refused already, so its verdict would only mislead."""


def fault(plugin: str, what: str, path: Steps = ()) -> ConfigError:
    hint = f"This is a fault in {plugin}. To do without it, name it in TVMREG_DISABLE_PLUGINS."
    return refusal("plugin-error", f"plugin {plugin}: {what}", hint, path)


def call(
    plugin: str,
    what: str,
    function: Callable[..., R],
    *arguments: object,
    path: Steps = (),
    may_refuse: bool = False,
) -> R:
    """With `may_refuse`, a ValueError is the function's verdict on the config, not a crash."""
    try:
        return function(*arguments)
    except (KeyboardInterrupt, Undecidable):
        raise
    except BaseException as error:
        if may_refuse and isinstance(error, ConfigError) and _is_refusal(error):
            raise
        crashed = crash(plugin, what, error, path)
        if may_refuse and isinstance(error, ValueError):
            message = printable(str(error), 1000) or "this config is refused"
            raise refusal("refused-config", message, f"Said by {what} in {plugin}.", path) from None
        raise crashed from error


def crash(plugin: str, what: str, error: BaseException, path: Steps = ()) -> ConfigError:
    """It is logged too, which is how --debug shows the traceback."""
    import logging

    logging.getLogger("tvmreg").debug("plugin %s: %s raised", plugin, what, exc_info=error)
    return fault(plugin, f"{what} raised {describe_error(error)}", path)


def _is_refusal(error: ConfigError) -> bool:
    return any(getattr(finding, "severity", None) == "error" for finding in error.findings)
