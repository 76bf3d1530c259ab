"""From any form of spec to tables: JSON, names and option strings read, and tags expanded."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from tvmreg.base.data import MAX_DEPTH, MAX_TEXT, Unread, refuse_wide, too_deep, with_text_keys
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.quotes import uncurled
from tvmreg.base.wording import fold, nearest, only_match, show
from tvmreg.bridge.tvm_targets import is_target, to_plain
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.unknown_names import not_in_release, unknown_name
from tvmreg.files import json_text
from tvmreg.model.value import ConfigValue, Origin
from tvmreg.resolving import option_strings
from tvmreg.resolving.context import Context

# A spec, and where it came from.
Given = tuple[object, Origin]


class Layer(NamedTuple):
    """One table of a spec. A later one overrides an earlier one's keys."""

    table: Unread
    origin: Origin


class BareTag(str):
    """A tag given as the whole spec. TVM leaves its name out of the target."""


def is_target_spec(spec: object) -> bool:
    """Whether this is a target's spec rather than a table that holds or changes one."""
    if not isinstance(spec, Mapping):
        return True
    return any(isinstance(key, str) and fold(key) in ("kind", "tag") for key in spec)


def as_table(context: Context, spec: object, report: Report, role: str = "kind") -> Unread:
    """The spec as a new table, with its values as they were written."""
    if not isinstance(spec, dict):
        spec = _as_mapping(context, spec, report, role)
    refuse_wide(spec, "options")
    table = with_text_keys(spec)
    table.pop("$schema", None)
    written = "".join(table).lower()
    deciding = ("kind", "tag", "host") if role == "kind" else ("name",)
    for key in deciding:
        if key not in table and key in written:
            _respell_key(table, key, report)
    return table


def _as_mapping(context: Context, spec: object, report: Report, role: str) -> Mapping[str, object]:
    if isinstance(spec, str):
        spec = _read_text(context, _text(spec), report, role)
    elif isinstance(spec, ConfigValue):
        spec = spec.export()
    elif is_target(spec):
        spec = to_plain(spec)
    if not isinstance(spec, Mapping):
        what = "a kind, a tag" if role == "kind" else "a name"
        raise refusal("wrong-type", f"expected {what} or a table, got {show(spec)}")
    return spec


def _text(text: str) -> str:
    return text.text() if isinstance(text, option_strings.Word) else str.__str__(text)


def _respell_key(table: Unread, key: str, report: Report) -> None:
    for written in table:
        if fold(written) == key:
            if report.respelt("repaired-name", (key,), written, key):
                table[key] = table.pop(written)
            return


def _read_text(context: Context, text: str, report: Report, role: str) -> object:
    if role == "kind" and text in context.catalog.kinds and not context.is_tag(text):
        return {"kind": text}  # The commonest text of all needs no parsing.
    if (clean := uncurled(text)) != text and report.respelt("repaired-value", (), text, clean):
        text = clean
    is_json = text.lstrip("\ufeff \t\r\n").startswith("{")
    if len(text) > MAX_TEXT and not is_json:
        raise refusal("over-limit", f"{show(text)} is longer than {MAX_TEXT:,} characters")
    if not text.strip():
        raise refusal("bad-syntax", f"the {'target' if role == 'kind' else role} is empty")
    if role == "kind" and len(listed := option_strings.entries(text)) > 1:
        hint = f'Write a build, which takes such a list: {{"target": {json.dumps(text[:200])}}}'
        raise refusal("needs-a-build", f"this is tvmc's list of {len(listed)} targets", hint)
    try:
        if is_json:
            return json_text.loads(_without_bom(text))
        name, options = option_strings.parse(text)
    except ConfigError as error:
        raise _pointing_into(text, error) from None
    if role != "kind":
        key = "name"
    else:
        roles = ("tag",) if "/" in name else ("kind", "tag")
        name = _known(context, roles, name, (), report)
        key = "tag" if context.is_tag(name) else "kind"
    if key in options:
        raise refusal("repeated-key", f"-{key} repeats the {key} that the first word gives")
    return {key: BareTag(name) if key == "tag" and not options else name, **options}


def _without_bom(text: str) -> str:
    """A space takes its place, so that columns stay."""
    return " " + text[1:] if text.startswith("\ufeff") else text


def _pointing_into(text: str, error: ConfigError) -> ConfigError:
    """Move a position into the message: a finding's own line and column are a file's."""
    (finding,) = error.findings
    if not finding.line or not finding.column:
        return error
    line = text.split("\n")[finding.line - 1]
    where = f"column {finding.column}"
    if "\n" in text.strip():
        where = f"line {finding.line}, {where}"
    rest = line[finding.column - 1 :][:30]
    message = f"{finding.message}, at {where}" + (f": {show(rest)}" if rest else "")
    return ConfigError([replace(finding, message=message, line=None, column=None)])


def _known(
    context: Context, roles: tuple[str, ...], name: object, path: Steps, report: Report
) -> str:
    """A name that one of these tables has, repaired if only its spelling is off."""
    if not isinstance(name, str):
        raise refusal("wrong-type", f"expected text, got {show(name)}", path=path)
    name = _text(name)
    if any(name in context.table(role) for role in roles):
        return name
    tables = {role: context.table(role) for role in roles}
    meant = only_match(name, (known for table in tables.values() for known in table))
    contested = context.catalog.rivals(roles[0], name)
    if meant and not contested and report.respelt("repaired-name", path, name, meant):
        return meant
    raise unknown_name(context.catalog, tables, name, path)


def find_entry(
    context: Context, role: str, name: object, path: Steps, report: Report
) -> Entry[OptionsDef]:
    entries = context.catalog.entries(role)
    if type(name) is not str or name not in entries:
        name = _known(context, (role,), name, path, report)
    entry = entries[name]
    if not entry.releases.has(context.release):
        what = f"{role} {entry.name}"
        raise not_in_release(context.catalog, what, entry.releases, context.release, path)
    return entry


def expand(context: Context, given: list[Given], report: Report) -> list[Layer]:
    """The layers of a target, from the one that has its kind upward.

    `given` are specs that override each other, the last on top. One without a kind or a tag
    only changes the one below it; any other replaces it.
    """
    layers: list[Layer] = []
    below = list(given)
    passed: list[str] = []
    while below:
        spec, origin = below.pop()
        table = as_table(context, spec, report)
        layers.insert(0, Layer(table, origin))
        if "kind" in table:
            return layers
        if "tag" in table:
            name = _known(context, ("tag",), table["tag"], ("tag",), report)
            if name in passed:
                circle = " -> ".join([*passed[passed.index(name) :], name])
                raise refusal("cycle", f"tags refer to each other in a circle: {circle}")
            if len(passed) >= MAX_DEPTH:
                raise too_deep()
            passed.append(name)
            if not isinstance(table.pop("tag"), BareTag):
                table["tag"] = name
            below = [(context.tags[name].definition.config, Origin("tag", name))]
    hint = 'Add one, as in {"kind": ...}. `tvmreg list-targets` shows the kinds.'
    if near := [key for key in layers[0].table if nearest(key, ["kind", "tag"])]:
        hint = f"Is {show(near[0])} meant to be one of them?"
    raise refusal("missing-option", "a target needs a kind or a tag", hint)
