"""The way of a build: its parts one by one, then the rules on the whole."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tvmreg.base.data import FrozenMap, Unread, freeze, text_key
from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.releases import in_force
from tvmreg.base.wording import fold
from tvmreg.builds import attributes, keys
from tvmreg.builds.hosts import resolve_targets
from tvmreg.builds.module_checks import Signatures
from tvmreg.builds.old_forms import modernized
from tvmreg.builds.pipelines import declared_pipeline
from tvmreg.builds.pools import resolve_pools
from tvmreg.builds.settings import resolve_settings
from tvmreg.builds.tag_defaults import traced_to_tag, with_tag_defaults
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.checks import BuildContext, Remarks
from tvmreg.catalog.defs.components import ComponentDef
from tvmreg.catalog.unknown_names import key_meant_as_name
from tvmreg.model.build_config import BuildConfig, BuildSource
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Origin, Runtime
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import C, resolve_component
from tvmreg.resolving.rules import run_checks
from tvmreg.resolving.specs import as_table, find_entry, is_target_spec
from tvmreg.tvms.choice import Tvm

_OTHER_ROLE = {"runtime": "executor", "executor": "runtime"}
_NO_TVM = ("unknown-release", "bad-profile", "cannot-learn")


class Choices(NamedTuple):
    """The caller's keywords. They override a build's own, but `ignore` adds to it.

    A profile's path in a table starts at `folder`. `stand_in` is a learned TVM that takes the place
    of its own release.
    """

    context: Context
    tvm: object = None
    host: object = None
    folder: str = ""
    stand_in: Tvm | None = None

    @classmethod
    def of(
        cls,
        catalog: Catalog,
        host: object = None,
        tvm: object = None,
        *,
        checks: bool = True,
        ignore: Iterable[str] = (),
        complete: bool = False,
        tuning: bool = False,
    ) -> "Choices":
        return cls(Context.of(catalog, tvm, checks, ignore, complete, tuning), tvm, host)

    def under(self, table: Unread, report: Report) -> "Choices":
        """With what a file's or a build's table chooses. A TVM that is refused is reported."""
        context = self.context._replace(ignore=self.context.ignore | keys.ignored(table))
        if "tvm" in table and self.tvm is None:
            try:
                context = context._replace(tvm=Tvm.of(context.catalog, table["tvm"], self.folder))
            except ConfigError as error:
                report.findings += [f for f in error.findings if f not in report.findings]
        tvm = context.tvm
        if self.stand_in and not tvm.is_learned and tvm.release == self.stand_in.release:
            context = context._replace(tvm=self.stand_in)
        return self._replace(context=context)

    def built_by(self, tvm: Tvm) -> "Choices":
        """With this TVM for the builds that name none, or its release."""
        context = self.context if self.tvm else self.context._replace(tvm=tvm)
        return self._replace(context=context, stand_in=tvm)


def build_from(choices: Choices, spec: object) -> BuildConfig:
    """From a build's table, a BuildConfig or a bare target spec."""
    if isinstance(spec, BuildConfig):
        if (own := own_catalog(spec)) and own.tvm_name:
            choices = choices._replace(stand_in=Tvm.of(own))
        again = build_from(choices, spec.export())
        return replace(
            again, source=again.source._replace(name=spec.source.name, folder=spec.source.folder)
        )
    report = choices.context.report()
    with report.gathering():
        if not isinstance(spec, Mapping) or is_target_spec(spec):
            spec = {"target": spec}
        table = keys.read_keys(spec, keys.BUILD, report)
        if "extends" in table:
            report.error("unknown-build", ("extends",), "only a build in a file can extend another")
        choices.under(table, report).context.warn_of_unknown_codes(report)
        build = None if refuses_release(report) else resolve_build(choices, table, report)
    assert build
    return replace(build, findings=tuple(report.findings))


def own_catalog(build: BuildConfig) -> Catalog | None:
    """The catalog that resolved a build, which its profile may have changed. A pickle has none."""
    own = build.source.catalog
    return own if isinstance(own, Catalog) else None


def refuses_release(report: Report) -> bool:
    """Under a release that the user did not mean, further findings would mislead."""
    return any(finding.code in _NO_TVM for finding in report.findings)


def resolve_build(choices: Choices, table: Unread, report: Report) -> BuildConfig | None:
    """From a table that `read_keys` has read. None if the report then has an error."""
    context = choices.under(table, report).context
    if refuses_release(report):
        return None
    report.ignore = context.ignore
    context.tvm.warn_if_unknown(report)
    report.findings[:] = [
        f for f in report.findings if f.severity == "error" or f.code not in context.ignore
    ]
    origins: dict[str, Origin] = {}
    earlier = len(report.findings)
    build = _assembled(context, table, choices.host, origins, report)
    report.findings[earlier:] = [
        traced_to_tag(context, origins, f) for f in report.findings[earlier:]
    ]
    return build


def _assembled(
    context: Context, table: Unread, given_host: object, origins: dict[str, Origin], report: Report
) -> BuildConfig | None:
    """It fills in `origins`, also for a build that is refused."""
    targets: list[Target] = []
    with report.part() as part:
        table = modernized(context, table, part)
        table, found = with_tag_defaults(context, table)
        origins.update(found)
        host = table.get("host") if given_host is None else given_host
        targets = resolve_targets(context, table.get("target"), host, part)
    written = {role: table.get(role) for role in _OTHER_ROLE}
    runtime = _component(context, Runtime, written, origins, report)
    executor = _component(context, Executor, written, origins, report)
    workspace_pools, constant_pools = resolve_pools(context, table, targets, report)
    attrs: Unread = {}
    with report.part(("attrs",)) as part:
        attrs = attributes.resolve_attributes(context, "module", table.get("attrs", {}), part)
    functions = _functions(context, keys.table_at(table, "functions"), report)
    settings = resolve_settings(context, table, report)
    host = targets[0].host if targets else None
    if host is None or runtime is None or executor is None:
        return None
    # With its targets, runtime and executor, the whole can be judged although a part is refused.
    build = BuildConfig(
        tvm=f"0.{context.release}",
        targets=tuple(targets),
        host=host,
        runtime=runtime,
        executor=executor,
        workspace_memory_pools=workspace_pools,
        constant_memory_pools=constant_pools,
        attrs=freeze({} if report.failed else attrs),
        functions=freeze(functions),
        signature_checker=Signatures.of(context),
        source=BuildSource(
            ignore=context.ignore, catalog=context.catalog, origins=FrozenMap(origins)
        ),
        **settings._asdict(),
    )
    with report.part():
        declared_pipeline(context.catalog, build)
    _apply_rules(context, build, table, report)
    return None if report.failed else build


def _component(
    context: Context, sort: type[C], written: Unread, origins: dict[str, Origin], report: Report
) -> C | None:
    """`written` has the specs of both the runtime and the executor."""
    role, default = sort.__name__.lower(), context.tvm.default(sort.__name__.lower())
    if implied := _partner_of(context, _OTHER_ROLE[role], written[_OTHER_ROLE[role]]):
        default, by = implied
        origins.setdefault(role, Origin("derived", by))
    with report.part((role,)) as part:
        component = resolve_component(context, sort, _named(context, role, written[role], default))
        part.findings += component.findings
        return component
    return None


def _partner_of(context: Context, role: str, spec: object) -> tuple[str, str] | None:
    """The partner's name, and that of the runtime or the executor that `spec` chooses."""
    with suppress(ConfigError):
        name = as_table(context, spec, Report(), role).get("name")
        entry = find_entry(context, role, name, (), Report())
        assert isinstance(entry.definition, ComponentDef)
        if partner := in_force(entry.definition.partners, context.release):
            return partner, entry.name
    return None


def _named(context: Context, role: str, spec: object, default: str) -> object:
    """The spec of a runtime or an executor. Without a name, it is the default one's."""
    if spec is None:
        return default
    if not isinstance(spec, Mapping):
        return spec
    written = [text_key(key) for key in spec]
    if "name" in map(fold, written):
        return spec
    entry = context.catalog.entries(role).get(default)
    if key_meant_as_name(key for key in written if not entry or key not in entry.options):
        return spec
    return {"name": default, **spec}


def _functions(context: Context, specs: Unread, report: Report) -> dict[str, Unread]:
    functions = {}
    for name, spec in specs.items():
        with report.part(("functions", name) if isinstance(name, str) else ("functions",)) as part:
            resolved = attributes.resolve_attributes(context, "function", spec, part)
            functions[text_key(name)] = resolved
    if functions:
        attributes.report_repeats(context.catalog, functions, report)
    return dict(sorted(functions.items()))


def _apply_rules(context: Context, build: BuildConfig, table: Unread, report: Report) -> None:
    catalog = context.catalog
    involved = {target.kind.plugin for target in (*build.targets, build.host)}
    involved.add(catalog.runtimes[build.runtime.name].plugin)
    involved.add(catalog.executors[build.executor.name].plugin)
    remarks = Remarks()
    by_tags = {key for key, origin in build.source.origins.items() if origin.source == "tag"}
    view = BuildContext(build, table.keys() - by_tags, remarks)
    checks = [c for c in catalog.checks if c.definition.scope == "build" and context.runs(c)]
    run_checks(checks, view, remarks, involved)
    report.findings += remarks.findings
