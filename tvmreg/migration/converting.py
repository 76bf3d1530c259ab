"""Telling an old target string from other text, and writing it as Python source."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from tvmreg.base.data import Json, Table
from tvmreg.base.findings import ConfigError, Finding
from tvmreg.catalog.defs.options import Option
from tvmreg.resolving import option_strings
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_target
from tvmreg.resolving.shortest_form import shortest

# The code of a finding on an old target that is left for the user to rewrite.
LEFT = "old-target"

# Kinds that only plugins or tvmc have, but that stand in many old scripts.
_OTHER_FIRST_WORDS = ("cmsis-nn", "ethos-u", "ethos-n", "compute-library", "vitis-ai", "bnns")
# Options that old targets had, and that no kind has now.
_OTHER_OPTIONS = ("target", "runtime", "executor", "system-lib", "link-params", "unpacked-api")
# The rules on a triple and its float ABI, whose mistakes give wrong numbers with no error.
WRONG_NUMBERS = ("short-triple", "float-abi")
_SPACES_AND_FIELDS = re.compile(r"(?: |%s|\{[^{} ]*\})+")


class Converted(NamedTuple):
    """The shortest equal table, what the rules say of it, and the repairs that it has got."""

    table: Table
    remarks: list[Finding]
    repairs: Sequence[Finding] = ()


class SpecConverter:
    def __init__(self, context: Context) -> None:
        self._context = context._replace(checks=False)
        self._checking = context
        self._converted: dict[tuple[str, bool], Converted] = {}
        entries = context.catalog.kinds
        self._kinds = {*entries, *_OTHER_FIRST_WORDS} - {"test"}
        options = {name for entry in entries.values() for name in entry.options}
        options.update(_OTHER_OPTIONS)
        # Patterns for a kind's name, and for an option that some kind has.
        self.kind = rf"(?<![\w./-])(?:{'|'.join(map(re.escape, self._kinds))})"
        self.option = rf"(?<!\S)--?(?:{'|'.join(map(re.escape, options))})(?![\w-])"
        self._hint_of_a_target = re.compile(
            rf"{self.option}|{self.kind}(?:\s+--?[a-z]|,{self.kind}\b)|^[\w/-]+\s+--?[a-z]"
        )

    def is_suspect(self, text: str) -> bool:
        """Whether text may be an old target, hold one, or be a part of one."""
        if self._hint_of_a_target.search(text):
            return True
        return self.is_removed_kind(text) or self.is_old(text, complete=False)

    def is_old(self, text: str, complete: bool = True) -> bool:
        """Whether text is a target that TVM no longer takes, or else the start of one."""
        first, *rest = text.split(None, 1) or [""]
        if first in self._kinds or first in self._context.tags:
            if rest and rest[0].startswith("-"):
                return True
            return not complete and text != first
        if first.startswith("{"):
            return '"kind"' in text and bool(re.search(rf"{self.kind}\s+--?[a-z]", text))
        names = [word for entry in option_strings.entries(text) for word in entry.split()[:1]]
        return len(names) > 1 and self._kinds.issuperset(names)

    def is_removed_kind(self, text: str) -> bool:
        return text in self._kinds and not self.is_current(text)

    def is_current(self, text: str) -> bool:
        if text in self._context.tags or text.startswith("{"):
            return True
        entry = self._context.catalog.kinds.get(text)
        return entry is not None and entry.releases.has(self._context.release)

    def convert(self, spec: str, is_partial: bool = False) -> Converted:
        """`is_partial` says that options will be added to the table. Raises ConfigError."""
        if (spec, is_partial) not in self._converted:
            self._converted[spec, is_partial] = self._convert(spec, is_partial)
        return self._converted[spec, is_partial]

    def _convert(self, spec: str, is_partial: bool) -> Converted:
        target = resolve_target(self._context, spec)
        table = shortest(self._context, target.lower(), from_tag=True)
        table, repairs = self.with_the_right_abi(table)
        device = re.search(r"""from[_-]device['":= ]+(\d+)""", spec)
        if device or is_partial:
            # Beside options that are not known yet, one that repeats a default still counts.
            words = re.findall(r"[\w-]+", spec.replace(" --", " ").replace(" -", " "))
            table |= {
                name: value
                for name, value in target.export().items()
                if name in words and not (repairs and name in table)
            }
            if device:
                table["from_device"] = int(device[1])  # No export has it.
            return Converted(table, [], repairs)
        try:
            remarks = list(resolve_target(self._checking, table).findings)
        except ConfigError as error:
            remarks = error.findings
        return Converted(table, [f for f in remarks if f.severity != "note" or f.repaired], repairs)

    def with_the_right_abi(self, table: Table) -> tuple[Table, list[Finding]]:
        """The table with the repairs of WRONG_NUMBERS, in its host too, and their findings."""
        repairs: list[Finding] = []
        if isinstance(host := table.get("host"), dict):
            host, repairs = self.with_the_right_abi(host)
            table = {**table, "host": host}
        with suppress(ConfigError):
            checked = resolve_target(
                self._checking, {k: v for k, v in table.items() if k != "host"}
            )
            if found := [f for f in checked.findings if f.repaired and f.code in WRONG_NUMBERS]:
                keys = [key for key in ("mtriple", "mfloat-abi") if key in checked.attrs]
                return table | {key: checked.attrs[key] for key in keys}, repairs + found
        return table, repairs

    def option_of(self, spec: str, name: str) -> Option | None:
        """The option, under today's name, of the kind or tag that a valid spec starts with."""
        kind = resolve_target(self._context, spec.split()[0]).export()["kind"]
        for option in self._context.catalog.kinds[str(kind)].options.values():
            if name in (option.name, *option.renamed_from):
                return option if option.releases.has(self._context.release) else None
        return None


def is_joint(text: str) -> bool:
    """Whether a string only puts spaces between values, as `" "` and `"%s %s"` do."""
    return " " in text and bool(_SPACES_AND_FIELDS.fullmatch(text))


def source_of(value: Json, quote: str) -> str:
    """A Python literal in ASCII, which any file's encoding can hold."""
    if isinstance(value, dict):
        pairs = (f"{source_of(k, quote)}: {source_of(v, quote)}" for k, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(source_of(item, quote) for item in value) + "]"
    if isinstance(value, str):
        return quote + value.encode("unicode_escape").decode().replace(quote, "\\" + quote) + quote
    return repr(value)
