"""Declarations of rules, and the context that a rule receives."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from tvmreg.base.data import Config
from tvmreg.base.findings import Finding, Severity
from tvmreg.base.guard import Undecidable
from tvmreg.base.wording import printable
from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.catalog.defs.hardware import CpuDef, CpuFeatureDef
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.target import Target


class Reporter:
    """How a rule speaks. Its findings carry the rule's name as their code."""

    def __init__(self, release: int) -> None:
        self.tvm = f"0.{release}"
        self._code = ""
        self._findings: list[Finding] = []

    def error(self, message: str, *, path: str = "", hint: str = "") -> None:
        """Refuse the config."""
        self._add("error", message, path, hint)

    def warning(self, message: str, *, path: str = "", hint: str = "") -> None:
        """Point at something that is probably wrong."""
        self._add("warning", message, path, hint)

    def note(self, message: str, *, path: str = "", hint: str = "") -> None:
        """Mention something that needs no action."""
        self._add("note", message, path, hint)

    def _add(
        self, severity: Severity, message: str, path: str, hint: str, repaired: bool = False
    ) -> None:
        message, path, hint = (printable(str(text), 1000) for text in (message, path, hint))
        self._findings.append(Finding(self._code, severity, message, hint, path, repaired))


class Hardware(NamedTuple):
    """What plugins know of hardware. `devices` takes a kind's name."""

    cpus: Mapping[str, CpuDef]
    cpu_features: Mapping[str, CpuFeatureDef]
    devices: Callable[[str], list[Config] | None]


class CheckContext(Reporter):
    """What a rule on targets receives. `target` is canonical, with its host resolved."""

    def __init__(
        self, target: Target, refused: set[str], given: Mapping[str, Any], hardware: Hardware
    ) -> None:
        super().__init__(target._release)
        self.target = target
        self._refused = refused
        self._values = dict(target.attrs.items())
        if target.host:
            self._values["host"] = target.host
        if "from_device" in given:  # A request, which TVM keeps out of the target.
            self._values["from_device"] = given["from_device"]
        self.cpus = hardware.cpus
        self.cpu_features = hardware.cpu_features
        self._devices = hardware.devices
        self._changes: dict[str, Any] = {}

    def get(self, option: str, default: Any = None) -> Any:
        """An option's value, `host` included. If it was refused already, the rule ends here."""
        if option in self._refused:
            raise Undecidable
        value = self._values.get(option)
        return default if value is None else value

    def origin(self, option: str) -> str | None:
        """`"user"`, `"tag"`, `"default"`, `"derived"` or `"repair"`; None for an unset option."""
        origin = self.target._origins.get(option)
        return origin.source if origin else None

    def devices(self) -> list[Config] | None:
        """This machine's devices of the kind; None without a detector. Raises ConfigError."""
        return self._devices(self.target.kind.name)

    def repair(
        self,
        changes: Mapping[str, Any],
        message: str,
        *,
        path: str = "",
        hint: str = "",
        note: bool = False,
    ) -> None:
        """Set options, or unset them with None. All rules then judge the repaired target anew.

        The finding is a warning, or with `note` a note: for what the user merely left out.
        """
        self._changes.update(changes)
        path = path or next(iter(changes), "")
        self._add("note" if note else "warning", message, path, hint, repaired=True)


class BuildContext(Reporter):
    """What a rule on whole builds receives."""

    def __init__(self, build: BuildConfig, written: Mapping[str, Any]) -> None:
        super().__init__(build.host._release)
        self.build = build
        self._written = written

    def origin(self, key: str) -> str:
        """`"user"` if the build's table has this key, such as `host`; else `"default"`."""
        return "user" if key in self._written else "default"


class CheckDef(Definition):
    """Declares a rule on builds, or on targets of `kinds`. Its name is its findings' code.

    One with `options` runs only when one of them is set, and one with a `purpose` only when the
    user asks for that.
    `doc` defaults to the function's docstring, and should say what is wrong and how to fix it.
    """

    _role = "check"
    _name_pattern = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")

    def __init__(
        self,
        name: str,
        check: Callable[[CheckContext], None] | Callable[[BuildContext], None],
        *,
        scope: Literal["target", "build"] = "target",
        kinds: Iterable[str] | None = None,
        options: Iterable[str] | None = None,
        purpose: Literal["complete", "tuning"] | None = None,
        doc: str = "",
    ) -> None:
        self._check = function(check, "a check")
        super().__init__(name, doc or " ".join((check.__doc__ or "").split()))
        if scope not in ("target", "build"):
            raise ValueError(f'check {name}: the scope is "target" or "build"')
        if scope == "build" and (kinds, options) != (None, None):
            raise ValueError(f"check {name}: kinds and options are for the scope target")
        if purpose not in (None, "complete", "tuning"):
            raise ValueError(f'check {name}: the purpose is "complete" or "tuning"')
        self._scope = scope
        self._purpose = purpose
        self._kinds, self._options = _names(kinds), _names(options)


def _names(given: Iterable[str] | None) -> frozenset[str] | None:
    return None if given is None else frozenset([given] if isinstance(given, str) else given)
