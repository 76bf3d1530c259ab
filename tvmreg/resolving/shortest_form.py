"""Writing a Target as briefly as it can be said: as a table, or as an option string."""

import json
import re

from tvmreg.base.data import Json, Table, differences
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.model.target import Target
from tvmreg.resolving.context import Context
from tvmreg.resolving.option_strings import quoted
from tvmreg.resolving.resolver import resolve_target


def _read(context: Context, spec: object) -> Table:
    return resolve_target(context._replace(checks=False, purposes=frozenset()), spec).export()


def _reads_as(context: Context, spec: object) -> Table | None:
    try:
        return _read(context, spec)
    except ConfigError:
        return None


def shortest(context: Context, target: Target, from_tag: bool = False) -> Table:
    """The export, less each key that resolving would put back. `from_tag` may use its tag."""
    export = target.export()
    table = dict(export)
    for name, value in {**target.attrs, "host": target.host}.items():
        parts = value if isinstance(value, tuple) else (value,)
        if name in table and parts and isinstance(parts[0], Target):
            written = [shortest(context, part, from_tag) for part in parts]
            table[name] = written if isinstance(value, tuple) else written[0]
    candidates = [key for key in reversed(table) if key != "kind"]
    if from_tag:
        candidates.insert(0, "kind")
    for key in candidates:
        without = {name: value for name, value in table.items() if name != key}
        if repr(_reads_as(context, without)) == repr(export):
            table = without
    return table


def option_string(context: Context, target: Target) -> str:
    """Raises ConfigError, with the cause, if no string reads back to the same config."""
    text = _string(context, shortest(context, target))
    again = _reads_as(context, text) if text.isprintable() else None
    lost = differences(target.export(), again) if again else []
    if again is None or lost:
        _refuse_unknown_names(context, target)
        path = lost[0].steps if lost else ()
        message = "an option string cannot hold this value"
        hint = "It holds only printable text without padding, and no types of features. Use JSON."
        raise refusal("not-expressible", message, hint, path)
    return text


def _refuse_unknown_names(context: Context, target: Target) -> None:
    """A target from a lock may have the kinds and options of a profile or plugin that is absent."""
    try:
        _read(context, target.export())
    except ConfigError as error:
        first = next(finding for finding in error.findings if finding.severity == "error")
        message = f"an option string for this target would not be read: {first.message}"
        hint = "Give its profile to --tvm, or install its plugin. Or use JSON."
        raise refusal("not-expressible", message, hint, first.steps) from None


def _string(context: Context, table: Table) -> str:
    kind = str(table["kind"])
    entry = context.catalog.kinds.get(kind)
    words = [kind]
    for key, value in table.items():
        option = entry.options.get(key) if entry else None
        if option and option.holds_tables:
            words.append(f"-{key}={quoted(json.dumps(value, separators=(',', ':')))}")
        elif key != "kind":
            words.append(f"-{key}={_word(context, value)}")
    return " ".join(words)


def _word(context: Context, value: Json) -> str:
    if isinstance(value, list):
        joined = ",".join(_word(context, item) for item in value) or ","
        return quoted(joined) if "'" in joined else joined
    if isinstance(value, dict) and "kind" in value:
        value = _string(context, value)
    text = str(int(value) if isinstance(value, bool) else value)
    return text if re.fullmatch(r"""[^\s'"\\,]+""", text) else quoted(text)
