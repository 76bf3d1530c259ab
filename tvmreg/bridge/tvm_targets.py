"""Real TVM targets."""

from collections.abc import Sequence
from typing import Any

from tvmreg.base.data import Config, plain
from tvmreg.base.findings import refusal
from tvmreg.base.releases import release_of
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.loading import load_tvm


def options_of(kind: str) -> set[str] | None:
    """The options that the installed TVM has for a kind, or None if it lacks the kind."""
    target = load_tvm().target
    if kind not in target.Target.list_kinds():
        return None
    return set(target.TargetKind.options_from_name(kind))


def make_target(config: Config) -> Any:
    tvm = load_tvm()
    try:
        return tvm.target.Target(config)
    except Exception as error:
        message = f"the installed TVM {tvm.__version__} refuses it: {describe_failure(error)}"
        hint = 'To check targets against this TVM, set tvm to "installed".'
        raise refusal("refused-by-tvm", message, hint) from error


def register_tag(name: str, config: Config) -> None:
    # One tag that fails to register makes TVM's list_tags() raise for good, so try it first.
    make_target(config)
    load_tvm().target.register_tag(name, config, True)


def installed_release() -> int:
    from tvmreg.bridge.reflection.finding import has_relay

    tvm = load_tvm()
    return release_of(str(tvm.__version__), has_relay(tvm))


def is_target(value: object) -> bool:
    """Whether this is a real `tvm.target.Target`. Asking imports nothing."""
    return type(value).__name__ == "Target" and type(value).__module__.endswith(".target.target")


def constant(value: Any) -> Any:
    """Python's own number or text for one of TVM's."""
    if type(value).__name__ not in ("IntImm", "FloatImm", "StringImm"):
        return value
    typed = value if hasattr(value, "dtype") else getattr(value, "ty", None)
    return bool(value.value) if str(getattr(typed, "dtype", "")) == "bool" else value.value


def _unwrapped(value: Any) -> Any:
    """TVM may be installed under another name, so its values are told by their classes' names."""
    if is_target(value):
        value = value.export()
    # Up to 0.19, its containers are neither Mappings nor Sequences.
    if type(value).__name__ == "Map" and hasattr(value, "same_as"):
        return dict(value.items())
    if type(value).__name__ == "Array" and hasattr(value, "same_as"):
        return list(value)
    is_tvms = type(value).__module__.startswith("tvm")
    is_array = is_tvms and isinstance(value, Sequence) and not isinstance(value, str)
    return list(value) if is_array else constant(value)


def to_plain(value: Any) -> Any:
    """Plain data for TVM's containers, constants and targets. Raises ConfigError for others."""
    return plain(value, convert=_unwrapped)
