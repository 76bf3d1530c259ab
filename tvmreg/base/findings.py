"""What tvmreg has to say about a config, and the exception and warning that carry it."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from tvmreg.base.paths import Steps, parse_path, path_text
from tvmreg.base.quotes import has_curly_quotes
from tvmreg.base.wording import printable, show

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """An error, a warning or a note. `path` is empty if it is about the whole config.

    `code` names the sort of finding, and `repaired` says whether tvmreg mended the input. `path` is
    text such as `host.mattr[1]`. One that is about a file also has `file`, `line` and `column`,
    counted from 1.
    """

    code: str
    severity: Severity
    message: str
    hint: str = ""
    path: str = ""
    repaired: bool = False
    file: str | None = None
    line: int | None = None
    column: int | None = None
    # The line's text, where the file could not be parsed and so cannot be asked for it.
    _source: str = field(default="", repr=False, compare=False)
    # The keys and indices that `path` spells.
    steps: Steps = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        # A plugin gives only the text.
        if (self.path or self.steps) and self.path != path_text(self.steps):
            object.__setattr__(self, "steps", parse_path(str(self.path or "")))

    @property
    def source_line(self) -> str:
        return self._source

    def at(self, steps: Steps) -> "Finding":
        """The same remark, on the value that these steps lead to."""
        moved = object.__new__(type(self))  # `replace` is slow, and every finding comes here.
        vars(moved).update(vars(self), path=path_text(steps), steps=steps)
        return moved

    def __str__(self) -> str:
        file = self.file and printable(self.file, 4096)
        place = ":".join(str(part) for part in (file, self.line, self.column) if part)
        parts = (place, f"{self.severity}[{self.code}]", self.path, self.message)
        return ": ".join(filter(None, parts)) + (f"\n  hint: {self.hint}" if self.hint else "")


class ConfigError(ValueError):
    """A config was refused. `findings` has every error, and the warnings and notes beside them."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__("\n".join(map(str, self.findings)))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.findings,), vars(self)


class ConfigWarning(UserWarning):
    """A warning among a config's findings, as Python's `warnings` delivers it."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


def announce(findings: Iterable[Finding]) -> None:
    """Raise each warning as Python's, at the line that called into tvmreg."""
    level, frame = 1, sys._getframe()  # noqa: SLF001  Documented, despite its name.
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tvmreg."):
        level, frame = level + 1, frame.f_back
    for finding in findings:
        if finding.severity == "warning":
            warnings.warn(ConfigWarning(finding), stacklevel=level)


def refusal(code: str, message: str, hint: str = "", path: Steps = ()) -> ConfigError:
    return ConfigError([Finding(code, "error", message, hint).at(path)])


def first_error(error: ConfigError) -> Finding:
    return next(finding for finding in error.findings if finding.severity == "error")


class Report:
    """Gathers the findings on one value. Errors can't be ignored here: no value would be left."""

    def __init__(self, ignore: frozenset[str] = frozenset()) -> None:
        self.ignore = ignore
        self.findings: list[Finding] = []

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def add(self, severity: Severity, code: str, path: Steps, message: str, hint: str = "") -> None:
        if severity == "error" or code not in self.ignore:
            self.findings.append(Finding(code, severity, message, hint).at(path))

    def error(self, code: str, path: Steps, message: str, hint: str = "") -> None:
        self.add("error", code, path, message, hint)

    def repair(self, code: str, path: Steps, message: str, hint: str = "") -> bool:
        """Record a repair, and say whether to make it."""
        if code in self.ignore:
            return False
        self.findings.append(Finding(code, "warning", message, hint, repaired=True).at(path))
        return True

    def respelt(self, code: str, path: Steps, written: object, clean: object) -> bool:
        """Record that a slip is read as its clean spelling, and say whether to do so."""
        message = f"read {show(written)} as {show(clean)}"
        if has_curly_quotes(show(written)) and not has_curly_quotes(show(clean)):
            message += ": curly quotes do not quote, but count as part of the text"
        return self.repair(code, path, message, f"Write {show(clean)}.")

    def adopt(self, findings: Iterable[Finding], under: Steps = ()) -> None:
        """Take over the findings on a part of the value."""
        for finding in findings:
            self.findings.append(finding.at(under + finding.steps) if under else finding)

    @contextmanager
    def part(self, path: Steps = ()) -> Iterator["Report"]:
        """A report on a part. A ConfigError ends only the block, and its findings are kept."""
        inner = Report(self.ignore)
        try:
            yield inner
        except ConfigError as error:
            inner.findings += error.findings
        self.adopt(inner.findings, path)

    def gathering(self) -> "Report":
        """For `with`: raise all findings together at the end of the block, if any is an error."""
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, ConfigError):
            self.findings += error.findings
            raise ConfigError(self.findings) from None
        if error is None and self.findings and self.failed:
            raise ConfigError(self.findings) from None
