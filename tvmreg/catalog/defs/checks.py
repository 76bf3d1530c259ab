"""Declarations of rules, and the context that a rule receives."""

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tvmreg.base.data import Config
from tvmreg.base.findings import Finding, Severity
from tvmreg.base.guard import Undecidable
from tvmreg.base.paths import Steps, parse_path
from tvmreg.base.wording import printable
from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.catalog.defs.hardware import CpuDef, CpuFeatureDef
from tvmreg.llvm import Cpu, Triple
from tvmreg.model.kind import TargetKind
from tvmreg.model.target import Target

if TYPE_CHECKING:
    from tvmreg.base.kernel import Kernel
    from tvmreg.model.build_config import BuildConfig


class Remarks:
    """What rules have said through a context. Whoever runs them keeps it, and reads it after."""

    def __init__(self) -> None:
        # The name of the rule that is running.
        self.code = ""
        self.findings: list[Finding] = []
        self.changes: dict[str, object] = {}


class Reporter:
    """How a rule speaks. Its findings carry the rule's name as their code.

    A `path` is text such as `"mattr[0]"`, or a tuple of keys and indices such as `("mattr", 0)`.
    """

    def __init__(self, release: int, remarks: Remarks) -> None:
        self.tvm = f"0.{release}"
        self._remarks = remarks

    def error(self, message: str, *, path: str | Steps = "", hint: str = "") -> None:
        """Refuse the config."""
        self._add("error", message, path, hint)

    def warning(self, message: str, *, path: str | Steps = "", hint: str = "") -> None:
        """Point at something that is probably wrong."""
        self._add("warning", message, path, hint)

    def note(self, message: str, *, path: str | Steps = "", hint: str = "") -> None:
        """Mention something that needs no action."""
        self._add("note", message, path, hint)

    def reported(self, code: str) -> bool:
        """Whether an earlier rule has said something under this code, so that you need not."""
        return any(finding.code == code for finding in self._remarks.findings)

    def _add(
        self, severity: Severity, message: str, path: str | Steps, hint: str, repaired: bool = False
    ) -> None:
        message, hint = printable(str(message), 1000), printable(str(hint), 1000)
        finding = Finding(self._remarks.code, severity, message, hint, repaired=repaired)
        steps = path if isinstance(path, tuple) else parse_path(printable(str(path), 1000))
        self._remarks.findings.append(finding.at(steps))


class Hardware(NamedTuple):
    """What plugins know of hardware. `devices` takes a kind's name, and whether to add facts."""

    cpus: Mapping[str, CpuDef]
    cpu_features: Mapping[str, CpuFeatureDef]
    devices: Callable[[str, bool], list[Config] | None]


class CheckContext(Reporter):
    """What a rule on targets receives. `target` is canonical, with its host resolved.

    `tvm` is the release, such as "0.27". `llvm` has LLVM's triples, CPUs and features with those of
    plugins, whose definitions are in `cpus` and `cpu_features` by name.

    In any context, a finding's `path` is text such as `"mattr[0]"`, or a tuple of keys and indices
    such as `("mattr", 0)`. Use a tuple when a key may hold a dot.
    """

    def __init__(
        self,
        target: Target,
        refused: set[str],
        values: Mapping[str, object],
        hardware: Hardware,
        remarks: Remarks,
    ) -> None:
        super().__init__(target.release, remarks)
        self.target = target
        self.llvm = target.llvm
        self.cpus = hardware.cpus
        self.cpu_features = hardware.cpu_features
        self._refused = refused
        self._values = values
        self._devices = hardware.devices

    def get(self, option: str, default: Any = None) -> Any:
        """An option's value, `host` included. If it was refused already, the rule ends here."""
        if option in self._refused:
            raise Undecidable
        value = self._values.get(option)
        return default if value is None else value

    @cached_property
    def triple(self) -> Triple:
        """What LLVM makes of mtriple. Like `get`, it ends the rule if that was refused."""
        return self.llvm.triple(self.get("mtriple", ""))

    @cached_property
    def cpu(self) -> Cpu | None:
        """What LLVM makes of mtriple, mcpu and mattr. It ends the rule if one was refused."""
        return self.llvm.cpu(self.get("mtriple", ""), self.get("mcpu", ""), self.get("mattr", ()))

    def origin(self, option: str) -> str | None:
        """`"user"`, `"tag"`, `"default"`, `"derived"` or `"repair"`; None for an unset option."""
        origin = self.target.origins.get(option)
        return origin.source if origin else None

    def devices(self, *, facts: bool = False) -> list[Config] | None:
        """The options of each of this machine's devices of the kind; None without a detector.

        With `facts=True`, each table also has its `fact.` keys. Raises ConfigError.
        """
        return self._devices(self.target.kind.name, facts)

    def repair(
        self,
        changes: Mapping[str, Any],
        message: str,
        *,
        path: str | Steps = "",
        hint: str = "",
        note: bool = False,
    ) -> None:
        """Set options, or unset them with None. All rules then judge the repaired target anew.

        The finding is a warning, or with `note` a note: for what the user merely left out.
        """
        self._remarks.changes.update(changes)
        path = path or tuple(changes)[:1]
        self._add("note" if note else "warning", message, path, hint, repaired=True)


class BuildContext(Reporter):
    """What a rule on whole builds receives: the canonical `build`, and its release in `tvm`."""

    def __init__(self, build: "BuildConfig", written: Container[str], remarks: Remarks) -> None:
        super().__init__(build.host.release, remarks)
        self.build = build
        self._written = written

    def origin(self, key: str) -> str:
        """`"user"` if the build's table has this key, such as `host`; else `"default"`."""
        return "user" if key in self._written else "default"


class ModelContext(Reporter):
    """What a rule on models receives: the `kernels` that are about to be compiled for `target`."""

    def __init__(self, target: Target, kernels: Sequence["Kernel"], remarks: Remarks) -> None:
        super().__init__(target.release, remarks)
        self.target = target
        self.kernels = kernels


class CheckDef(Definition):
    """Declares a rule on targets, builds or models. Its name is the code of its findings.

    `check` is a function that gets a context, and reports through it. `doc` defaults to the
    function's docstring, and should say what is wrong and how to fix it.

    The `scope` decides the context: a `CheckContext` for "target", a `BuildContext` for "build",
    and a `ModelContext` for "model". A rule on models runs twice in a build, before TVM's passes
    and after them. Three keywords narrow down when a rule runs:

    - With `kinds`, it runs only on those kinds, and on the kinds that are like them.
    - With `options`, it runs only when one of them is set. `host` counts as an option.
    - With the `purpose` "complete" it runs only under `complete=True`, and with "tuning" only in
      `tvmreg validate --for tuning`.

    Base a rule on the values, and not on how the user wrote them. Otherwise, resolving a target's
    export could give a finding that the target itself did not get.

    A crash in a plugin's function is the finding `plugin-error`. For a rule that is only a warning,
    unless the config uses something from the rule's plugin.
    """

    role = "check"
    name_pattern = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")

    def __init__(
        self,
        name: str,
        check: Callable[[CheckContext], None]
        | Callable[[BuildContext], None]
        | Callable[[ModelContext], None],
        *,
        scope: Literal["target", "build", "model"] = "target",
        kinds: Iterable[str] | None = None,
        options: Iterable[str] | None = None,
        purpose: Literal["complete", "tuning"] | None = None,
        doc: str = "",
    ) -> None:
        self.check = function(check, "a check")
        super().__init__(name, doc or " ".join((check.__doc__ or "").split()))
        if scope not in ("target", "build", "model"):
            raise ValueError(f'check {name}: the scope is "target", "build" or "model"')
        if (scope == "build" and kinds is not None) or (scope != "target" and options is not None):
            raise ValueError(f"check {name}: kinds and options are for the scope target")
        if purpose not in (None, "complete", "tuning"):
            raise ValueError(f'check {name}: the purpose is "complete" or "tuning"')
        self.scope = scope
        self.purpose = purpose
        self.kinds, self.options = _names(kinds), _names(options)

    def judges(self, kind: str) -> bool:
        """Whether this is a rule on targets of a kind."""
        return self.scope == "target" and (not self.kinds or kind in self.kinds)

    def judges_models_for(self, kind: TargetKind) -> bool:
        return self.scope == "model" and (not self.kinds or any(map(kind.is_like, self.kinds)))


def _names(given: Iterable[str] | None) -> frozenset[str] | None:
    return None if given is None else frozenset([given] if isinstance(given, str) else given)
