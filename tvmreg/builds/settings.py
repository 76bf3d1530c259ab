"""The keys of a build that say how to compile and link: pipeline, pass_context, tuning and link."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tvmreg.base.data import FrozenMap, Unread, freeze, plain, refuse_wide, undotted
from tvmreg.base.findings import Report, refusal
from tvmreg.base.json_schema import Schema
from tvmreg.base.releases import NEWEST
from tvmreg.base.wording import did_you_mean, sentences, show, typo_of
from tvmreg.catalog.defs.definition import TableDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.catalog.unknown_names import absent_plugins, unknown_name
from tvmreg.resolving.coercion import without_curly_quotes
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_table
from tvmreg.tvms.choice import Tvm, record_of

if TYPE_CHECKING:
    from tvmreg.tvms.profile import Profile

_CONFIG = "config"
_SCALARS = {"bool": bool, "int": int}
# A pipeline that tunes. It needs arguments, which a build cannot give.
_TUNING_PIPELINE = "static_shape_tuning"


class Settings(NamedTuple):
    pipeline: str | None
    pass_context: Mapping[str, object]
    tuning: str | None
    link: Mapping[str, object]


@cache
def _link() -> Entry[TableDef]:
    link = TableDef("link", "How the library is linked.")
    link.def_option("linker", str, doc="The linker's name. Unset, it is zig.")
    doc = 'The oldest glibc that the library must load with, in quotes, as in "2.28".'
    link.def_option("glibc", str, pattern=r"^2\.[0-9]{1,2}(\.[0-9]{1,2})?$", doc=doc)
    doc = "A copy of the device's root folder, relative to the build file."
    link.def_option("sysroot", str, pattern=r"\S", doc=doc)
    link.def_option("flags", list[str], doc="Further arguments for the linker, one an item.")
    return Entry(BUILTIN, link)


@cache
def _pass_context() -> Entry[TableDef]:
    table = TableDef("pass_context", "The arguments of TVM's PassContext.")
    table.def_option(
        "opt_level", int, minimum=0, maximum=4, doc="Passes of a higher level are off."
    )
    table.def_option("required_pass", list[str], doc="Passes that run whatever their level.")
    table.def_option("disabled_pass", list[str], doc="Passes that do not run.")
    table.def_option(_CONFIG, str, doc="The options of passes.")  # `_pass_options` reads it.
    return Entry(BUILTIN, table)


@lru_cache(16)
def _scalars_among(options: tuple[tuple[str, str], ...]) -> Entry[TableDef]:
    table = TableDef(_CONFIG, "The options of passes.")
    for name, type_name in options:
        if type_name in _SCALARS:
            with suppress(ValueError):  # One with an odd name is passed on unchecked.
                table.def_option(name, _SCALARS[type_name])
    return Entry(BUILTIN, table)


def _options_in(profile: "Profile") -> dict[str, str]:
    """Each pass option with TVM's name for its type."""
    return profile["pass_options"] or {}


def _scalar_pass_options(profile: "Profile") -> Entry[TableDef]:
    return _scalars_among(tuple(_options_in(profile).items()))


def schemas(tvm: Tvm) -> Schema:
    """For editors: the tables `link` and `pass_context`, by their keys."""
    context = _pass_context().shape(NEWEST).schema({})
    options = _scalar_pass_options(tvm.facts).shape(NEWEST).schema({})
    context["properties"][_CONFIG] = {**options, "additionalProperties": True}
    return {"link": _link().shape(NEWEST).schema({}), "pass_context": context}


def resolve_settings(context: Context, table: Unread, report: Report) -> Settings:
    """From a table that `read_keys` has read, so that each value has its key's type."""
    pipeline, tuning = (_text(table, key, report) for key in ("pipeline", "tuning"))
    if pipeline is not None:
        with report.part(("pipeline",)) as part:
            _judge_pipeline(context.tvm, pipeline, part)
    pass_context: Unread = {}
    if isinstance(written := table.get("pass_context"), dict):
        with report.part(("pass_context",)) as part:
            pass_context = _resolve_pass_context(context, written, part)
    link: Unread = {}
    if isinstance(written := table.get("link"), dict):
        with report.part(("link",)) as part:
            link = _resolve_link(context, written, part)
    return Settings(pipeline, _sorted(pass_context), tuning, _sorted(link))


def _text(table: Unread, key: str, report: Report) -> str | None:
    value = without_curly_quotes(table.get(key), (key,), report)
    with report.part():
        return str(plain(value, (key,))) if value else None
    return None


def _sorted(table: Unread) -> FrozenMap:
    """An empty list or table is the same as none."""
    return freeze({key: table[key] for key in sorted(table) if table[key] not in ([], {})})


def pipeline_names(tvm: Tvm) -> list[str]:
    """The declared ones, and those of that TVM which a build can name."""
    return sorted({*tvm.catalog.pipelines, *tvm.facts["pipelines"]} - {_TUNING_PIPELINE})


def _judge_pipeline(tvm: Tvm, name: str, report: Report) -> None:
    known = pipeline_names(tvm)
    if tvm.catalog.rivals("pipeline", name):
        raise unknown_name(tvm.catalog, {"pipeline": known}, name, ())
    if name == _TUNING_PIPELINE:
        hint = "Tune in a script of your own, and name its database under tuning."
        raise refusal("unknown-pipeline", f"{name} tunes, which a build does not", hint)
    if name in known:
        return
    message = f"neither a plugin nor TVM has a pipeline {show(name)}"
    if typo_of(name, known):
        raise refusal("unknown-pipeline", message, did_you_mean(name, known))
    hint = f"There are {show(known)}. Your model's file or your TVM must register any other."
    report.add(
        "warning", "unknown-pipeline", (), message, sentences(hint, absent_plugins(tvm.catalog))
    )


def _resolve_pass_context(context: Context, written: Unread, report: Report) -> Unread:
    rest = {key: value for key, value in written.items() if key != _CONFIG}
    resolved = resolve_table(context, _pass_context(), rest, report)
    with report.part((_CONFIG,)) as part:
        resolved[_CONFIG] = _pass_options(context, written.get(_CONFIG, {}), part)
    return resolved


def _pass_options(context: Context, written: object, report: Report) -> Unread:
    if not isinstance(written, Mapping):
        raise refusal("wrong-type", f"expected a table of pass options, got {show(written)}")
    tvm = context.tvm
    known, scalars = _options_in(tvm.facts), _scalar_pass_options(tvm.facts)
    named = list(undotted(written, starts_a_pass_option))
    refuse_wide(named, "pass options")
    typed: Unread = {}
    others: Unread = {}
    for keys, value in named:
        name = ".".join(keys)
        with report.part():
            if name in typed or name in others:
                raise refusal("repeated-key", f"{show(name)} is given twice", path=keys)
            if name in scalars.options:
                typed[name] = value
                continue
            # Other releases have other options, which only a build with that release can check.
            if known and name not in known and tvm.facts["release"] == f"0.{tvm.release}":
                _judge_unknown_option(tvm, name, keys, report)
            others[name] = plain(value, keys)
    return dict(sorted({**resolve_table(context, scalars, typed, report), **others}.items()))


def starts_a_pass_option(name: str) -> bool:
    """TOML reads `tirx.noalias = true` as a table in a table, and some options are tables."""
    options = _options_in(record_of(NEWEST))
    return "." not in name or any(option.startswith(f"{name}.") for option in options)


def _judge_unknown_option(tvm: Tvm, name: str, path: tuple[str, ...], report: Report) -> None:
    options = _options_in(tvm.facts)
    message = f"{tvm.catalog.tvm_name or 'TVM'} has no pass option {show(name)}"
    meant = typo_of(name, options) or next((o for o in options if o.endswith(f".{name}")), None)
    if meant:
        raise refusal("unknown-pass-option", message, f"Did you mean {show(meant)}?", path)
    if tvm.is_learned:
        raise refusal("unknown-pass-option", message, did_you_mean(name, options), path)
    hint = did_you_mean(name, options) or "Only a fork of TVM that has it can build this."
    report.add("warning", "unknown-pass-option", path, message, hint)


def _resolve_link(context: Context, written: Unread, report: Report) -> Unread:
    link = resolve_table(context, _link(), written, report)
    if "linker" in link and link["linker"] not in (linkers := context.catalog.linkers):
        raise unknown_name(context.catalog, {"linker": linkers}, link["linker"], ("linker",))
    return link
