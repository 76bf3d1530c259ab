"""Telling an old target string from other text, and writing it as Python source."""

import re

from tvmreg.base.data import Json, Table
from tvmreg.base.findings import ConfigError, Finding
from tvmreg.migration.constructors import CONSTRUCTORS
from tvmreg.resolving import option_strings
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_target
from tvmreg.resolving.shortest_form import shortest

# The code of a finding on an old target that is left for the user to rewrite.
LEFT = "old-target"

# Kinds that only plugins or tvmc have, but that stand in many old scripts.
_OTHER_FIRST_WORDS = ("cmsis-nn", "ethos-u", "ethos-n", "compute-library", "vitis-ai", "bnns")


class Converter:
    def __init__(self, context: Context) -> None:
        self._context = context._replace(checks=False)
        self._checking = context
        names = {*context.catalog.kinds, *_OTHER_FIRST_WORDS} - {"test"}
        self._kinds = names
        kind = rf"(?<![\w./-])(?:{'|'.join(map(re.escape, names))})"
        self.mention = re.compile(rf"{kind}\s+--?[a-z]")
        self.trace = re.compile(
            rf"(?i:target)\w{{0,40}}[\s=(\\\"']{{1,6}}{kind}\\?\s+(?:\$|--?[a-z]|\\$)"
            rf"|\btvm\.target\.(?:{'|'.join(CONSTRUCTORS)})\("
        )

    def is_old(self, text: str, complete: bool = True) -> bool:
        """Whether text is a target that TVM no longer takes, or else the start of one."""
        first, *rest = text.split(None, 1) or [""]
        if first in self._kinds or first in self._context.tags:
            if rest and rest[0].startswith("-"):
                return True
            return not complete and text != first
        if first.startswith("{"):
            return '"kind"' in text and bool(self.mention.search(text))
        names = [word for entry in option_strings.entries(text) for word in entry.split()[:1]]
        return len(names) > 1 and self._kinds.issuperset(names)

    def may_be_target(self, text: str) -> bool:
        """Whether text is a kind, or any name with options."""
        return text in self._kinds or bool(re.match(r"[\w/-]+\s+-", text))

    def is_current(self, text: str) -> bool:
        if text in self._context.tags or text.startswith("{"):
            return True
        entry = self._context.catalog.kinds.get(text)
        return entry is not None and entry.releases.has(self._context.release)

    def table(self, spec: object) -> tuple[Table, list[Finding]]:
        """The shortest equal table, and what the rules say of it. Raises ConfigError."""
        target = resolve_target(self._context, spec)
        table = shortest(self._context, target.lower(), from_tag=True)
        if device := re.search(r"""from[_-]device['":= ]+(\d+)""", str(spec)):
            # No export has it. Beside it, an option that repeats a default still counts.
            words = re.findall(r"[\w-]+", str(spec).replace(" -", " "))
            table |= {name: value for name, value in target.export().items() if name in words}
            return {**table, "from_device": int(device[1])}, []
        try:
            remarks = list(resolve_target(self._checking, table).findings)
        except ConfigError as error:
            remarks = error.findings
        return table, [f for f in remarks if f.severity != "note" or f.repaired]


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
