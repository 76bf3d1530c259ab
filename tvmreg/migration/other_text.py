"""Old targets in shell scripts, and in Python that does not parse. They are only reported."""

import json
import re
from collections.abc import Iterator

from tvmreg.base.findings import ConfigError, Finding
from tvmreg.base.wording import show
from tvmreg.migration.converting import LEFT, Converter


def old_targets_in(converter: Converter, text: str) -> Iterator[Finding]:
    """An old target in a shell script stands in quotes, whose rules we cannot be sure of."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith("#"):
            continue
        quoted = [q for q in re.finditer(r"""(["'])(.*?)\1""", line) if converter.is_old(q[2])]
        trace = converter.trace.search(line.rstrip())
        # In `--target llvm -o out`, the shell ends the target at the space.
        if trace and not quoted and re.search(r"""["'(\\]""", trace[0]):
            message, hint = "an old target starts here", 'Write it as {"kind": ..., "mcpu": ...}.'
            yield Finding(LEFT, "error", message, hint, line=number, column=trace.start() + 1)
        for found in quoted:
            message, hint = f"{show(found[2])} is an old target string", _hint(converter, found[2])
            yield Finding(LEFT, "error", message, hint, line=number, column=found.start() + 1)


def _hint(converter: Converter, old: str) -> str:
    if "$" in old:
        return 'Write it as JSON, as in {"kind": "llvm", "mcpu": ...}.'
    try:
        table, _ = converter.table(old)
    except ConfigError as error:
        return error.findings[0].hint or error.findings[0].message
    return f"Write it as JSON: {json.dumps(table)}"
