"""Registering plugins' tags with TVM, so that plain `tvm.target.Target(tag)` works."""

import warnings
from dataclasses import replace

from tvmreg.base.findings import ConfigError, ConfigWarning, first_error
from tvmreg.bridge import tvm_targets as bridge
from tvmreg.catalog.discovery import opted_in
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_target
from tvmreg.tvms.installed_targets import for_installed_tvm


def register_opted_in(context: Context) -> None:
    """A tag that fails draws a warning, and costs nothing else."""
    plugins = opted_in("tvm.backends", "tvmreg:register_tags")
    context = context.for_release(bridge.installed_release())
    for name, tag in context.tags.items():
        if tag.plugin not in plugins:
            continue
        try:
            config = for_installed_tvm(resolve_target(context, name)).export()
            del config["tag"]
            bridge.register_tag(name, config)
        except ConfigError as error:
            cause = first_error(error)
            if cause.code != "not-in-release":
                message = f"TVM did not get the tag {name} of {tag.plugin}: {cause.message}"
                warnings.warn(ConfigWarning(replace(cause, message=message)), stacklevel=2)
