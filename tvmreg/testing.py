"""For plugin authors: one call that checks what a plugin declares."""

from collections.abc import Iterable, Iterator, Mapping

import jsonschema

from tvmreg.base.data import Json, differences
from tvmreg.base.findings import ConfigError, Finding, first_error
from tvmreg.base.json_schema import Schema
from tvmreg.base.releases import NEWEST, OLDEST
from tvmreg.base.wording import show
from tvmreg.builds.assembling import Choices, build_from
from tvmreg.builds.functions import signature_of
from tvmreg.catalog.catalog import Catalog, D, Declared
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.defs.instructions import InstructionKindDef
from tvmreg.catalog.defs.kinds import Spec
from tvmreg.catalog.defs.options import Option
from tvmreg.catalog.discovery import is_named
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.schema.editor_schemas import shape_document
from tvmreg.model.target import Target
from tvmreg.model.value import Component, Executor, Runtime
from tvmreg.registry import Registry
from tvmreg.resolving import descriptions
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_component, resolve_target
from tvmreg.tuning.instruction_kinds import InstructionKind

__all__ = ["check_plugin"]

_FAULTS = ("plugin-error", "plugin-changed-input", "feature-collision", "cycle")
_REPEATS = 8

Resolved = Target | Component


def check_plugin(
    plugin: object, *, examples: Iterable[Spec] = (), requires: Iterable[object] = ()
) -> None:
    """Raise AssertionError with all that is wrong with a plugin.

    `plugin` is a module, an object, or the name of an installed plugin. For a module or an object,
    `requires` has the plugins that it builds on.

    The plugin's tags and the `examples` must resolve, its schemas must be valid, and its options
    must be documented. Its canonicalizers must be idempotent and deterministic, and its lowerings
    must resolve. Both are tried on the tags, on the examples, and on each option's choices and
    bounds.
    """
    if isinstance(plugin, str):
        catalog = Registry().catalog
        records = [record for record in catalog.plugins if is_named(record, plugin)]
    else:
        catalog = Registry(plugins=[*requires, plugin]).catalog
        records = catalog.plugins[-1:]
    if not records:
        raise AssertionError(f"no installed plugin is named {plugin}")
    name = records[0].name
    problems = [f"it did not load: {r.error or r.status}" for r in records if r.status != "ok"]
    if not problems:
        problems = list(dict.fromkeys(_problems(catalog, name, list(examples))))
    if problems:
        raise AssertionError("\n- ".join([f"problems of the plugin {name}:", *problems]))


def _problems(catalog: Catalog, name: str, examples: list[Spec]) -> Iterator[str]:
    for (role, extended), plugin in catalog.orphans.items():
        if plugin == name:
            yield f"it extends the {role} {extended}, which nobody owns"
    for (_, contested), rivals in catalog.clashes.items():
        if name in rivals:
            yield f"the name {contested} is claimed by {' and '.join(rivals)}"
    for extension in catalog.toolchain_extensions:
        if extension.plugin == name and extension.definition.name not in catalog.toolchains:
            yield f"it extends the toolchain {extension.definition.name}, which nobody owns"
    for attribute in _own(catalog.attributes, name):
        if not attribute.definition.doc.strip():
            yield f"the attribute {attribute.definition.name} has no doc"
    for function in _own(catalog.functions, name):
        try:
            signature_of(function)
        except ConfigError as error:
            yield error.findings[0].message
    for kind in _own(catalog.instructions, name):
        yield from _instruction_problems(kind)
    tags = [{"tag": tag} for tag, of in catalog.tags.items() if of.plugin == name]
    good: list[Resolved] = []
    for spec in (*tags, *examples):
        yield from _try(catalog, "kind", spec, good, must_resolve=True)
    for tag in _own(catalog.tags, name):
        if tag.definition.build:
            yield from _build_problems(catalog, tag.definition.name)
    definitions = descriptions.target_definitions(catalog, None)
    for entry in catalog.all_entries():
        if name in (entry.plugin, *entry.extended_by):
            yield from _entry_problems(catalog, name, entry, good, definitions)


def _own(table: Mapping[str, Declared[D]], plugin: str) -> list[Declared[D]]:
    return [declared for declared in table.values() if declared.plugin == plugin]


def _build_problems(catalog: Catalog, tag: str) -> Iterator[str]:
    """The defaults must make a build for some release, or the newest one says why they do not."""
    causes = []
    for release in range(NEWEST, OLDEST - 1, -1):
        try:
            build_from(Choices.of(catalog, tvm=f"0.{release}"), {"target": {"tag": tag}})
            return
        except ConfigError as error:
            causes.append(first_error(error))
    yield f"the tag {tag} makes no build: {causes[0].path}: {causes[0].message}"


def _instruction_problems(declared: Declared[InstructionKindDef]) -> Iterator[str]:
    try:
        kind = InstructionKind(declared)
    except ConfigError as error:
        yield error.findings[0].message
        return
    for function in ("as_python", "apply_to_schedule"):
        if not kind.call and function not in kind.functions:
            yield f"the instruction {kind.name} has neither {function} nor a call"
    if ("attrs_as_json" in kind.functions) != ("attrs_from_json" in kind.functions):
        yield f"the instruction {kind.name} has only one of attrs_as_json and attrs_from_json"


def _entry_problems(
    catalog: Catalog, name: str, entry: Entry[OptionsDef], good: list[Resolved], definitions: Schema
) -> Iterator[str]:
    own = [option for option in entry.options.values() if entry.owner_of(option.name) == name]
    for option in own:
        if not option.doc.strip():
            yield f"the option {option.name} of {entry.name} has no doc"
    try:
        shape = entry.shape(entry.releases.nearest(NEWEST))
        jsonschema.Draft7Validator.check_schema(shape_document(shape, definitions))
    except jsonschema.SchemaError as error:
        yield f"the schema of {entry.name} is invalid: {error.message}"
    key = entry.definition.name_key
    bases = [value.export() for value in good if value.export().get(key) == entry.name]
    required = [option for option in entry.options.values() if option.required]
    bare = {key: entry.name, **{o.name: _samples(catalog, o)[0] for o in required}}
    resolved: list[Resolved] = []
    for base in (bare, *bases[:1]):
        changed = (
            {**base, option.name: value} for option in own for value in _samples(catalog, option)
        )
        for spec in (base, *changed):
            yield from _try(catalog, entry.role, spec, resolved, must_resolve=False)
    if not resolved:
        yield f"no config of {entry.name} was accepted; pass one in examples"


def _samples(catalog: Catalog, option: Option) -> list[Json]:
    target = {"kind": Context.of(catalog).tvm.default("kind")}
    by_type: dict[type, list[Json]] = {
        bool: [True, False],
        str: ["Sample"],
        dict: [{}, {"sample": 1}],
        Target: [target],
    }
    bounds = [bound for bound in (option.minimum, option.maximum) if bound is not None]
    values = option.choices or by_type.get(option.type) or [*bounds, 1, 64]
    samples: list[Json] = [[value] for value in values] if option.is_list else list(values)
    return [{"sample": value} for value in samples] if option.is_table else samples


def _try(
    catalog: Catalog, role: str, spec: object, resolved: list[Resolved], must_resolve: bool
) -> Iterator[str]:
    """Judge a spec in the newest release that has all of it. A good one joins `resolved`."""

    def resolve(given: object) -> Resolved:
        if role == "kind":
            return resolve_target(context, given)
        return resolve_component(context, Runtime if role == "runtime" else Executor, given)

    def blamed(findings: Iterable[Finding], errors_too: bool) -> Iterator[str]:
        for finding in findings:
            if finding.code in _FAULTS or (errors_too and finding.severity == "error"):
                where = f"{finding.path}: " if finding.path else ""
                yield f"{show(spec)}: {where}{finding.message}"

    for release in range(NEWEST, OLDEST - 1, -1):
        context = Context.of(catalog, f"0.{release}")
        try:
            value = resolve(spec)
            break
        except ConfigError as error:
            if release == OLDEST or all(f.code != "not-in-release" for f in error.findings):
                yield from blamed(error.findings, must_resolve)
                return
    resolved.append(value)
    yield from blamed(value.findings, False)
    try:
        if any(resolve(spec) != value for _ in range(_REPEATS)):
            yield f"{show(spec)}: not deterministic: it resolves to different configs"
        elif changes := differences(value.export(), resolve(value.export()).export()):
            yield f"{show(spec)}: not idempotent: resolving again changes {changes[0].path}"
    except ConfigError as error:
        cause = first_error(error)
        yield f"{show(spec)}: not idempotent: its export is refused ({cause.message})"
    try:
        if isinstance(value, Target):
            value.lower()
    except ConfigError as error:
        if error.findings[0].code not in ("no-lowering", "not-in-release"):
            yield from blamed(error.findings, must_resolve or error.findings[0].code in _FAULTS)
