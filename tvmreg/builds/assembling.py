"""The way of a build: its parts one by one, then the rules on the whole."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tvmreg.base.data import Config, freeze, text_key
from tvmreg.base.findings import Report
from tvmreg.base.wording import fold, show
from tvmreg.builds import attributes, keys
from tvmreg.builds.hosts import resolve_targets
from tvmreg.builds.old_forms import modernized
from tvmreg.builds.pools import resolve_pool
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.checks import BuildContext, Remarks
from tvmreg.catalog.unknown_names import key_meant_as_name
from tvmreg.model.build_config import POOLS, BuildConfig
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime
from tvmreg.resolving.context import Context
from tvmreg.resolving.resolver import resolve_component
from tvmreg.resolving.rules import run_check
from tvmreg.resolving.specs import is_target_spec


class Choices(NamedTuple):
    """The caller's keywords. They override a build's own, but `ignore` adds to it."""

    context: Context
    tvm: str | None = None
    host: Any = None

    @classmethod
    def of(cls, catalog: Catalog, host: Any = None, tvm: Any = None, **more: Any) -> "Choices":
        return cls(Context.of(catalog, tvm, **more), tvm, host)

    def under(self, table: Config) -> "Choices":
        """With what a file's or a build's table chooses."""
        release = int(table["tvm"][2:]) if "tvm" in table and self.tvm is None else None
        context = self.context._replace(
            release=release or self.context.release,
            ignore=self.context.ignore.union(table.get("ignore", ())),
        )
        return self._replace(context=context)


def build_from(choices: Choices, spec: Any) -> BuildConfig:
    """From a build's table, a BuildConfig or a bare target spec."""
    if isinstance(spec, BuildConfig):
        spec = spec.export()
    report = choices.context.report()
    with report.gathering():
        table = keys.read_keys(
            {"target": spec} if is_target_spec(spec) else spec, keys.BUILD, report
        )
        if "extends" in table:
            report.error("unknown-build", ("extends",), "only a build in a file can extend another")
        choices.under(table).context.warn_of_unknown_codes(report)
        build = None if refuses_release(report) else resolve_build(choices, table, report)
    assert build
    return replace(build, findings=tuple(report.findings))


def refuses_release(report: Report) -> bool:
    """Under a release that the user did not mean, further findings would mislead."""
    return any(finding.code == "unknown-release" for finding in report.findings)


def resolve_build(choices: Choices, table: Config, report: Report) -> BuildConfig | None:
    """From a table that `read_keys` has read. None if the report then has an error."""
    context = choices.under(table).context
    report.ignore = context.ignore
    report.findings[:] = [
        f for f in report.findings if f.severity == "error" or f.code not in context.ignore
    ]
    parts: dict[str, Any] = {}
    targets: list[Target] = []
    with report.part() as part:
        table = modernized(context, table, part)
        host = table.get("host") if choices.host is None else choices.host
        targets = resolve_targets(context, table.get("target"), host, part)
    for sort in (Runtime, Executor):
        role = sort.__name__.lower()
        with report.part((role,)) as part:
            spec = _named(context, role, table.get(role))
            parts[role] = resolve_component(context, sort, spec)
            part.findings += parts[role].findings
    for name in POOLS:
        parts[name] = _pools(context, name, table.get(name, ()), targets, report)
    _refuse_repeated_pools(parts, report)
    with report.part(("attrs",)) as part:
        attrs = attributes.resolve_attributes(context, "module", table.get("attrs", {}), part)
    functions = {}
    for name, spec in table.get("functions", {}).items():
        with report.part(("functions", name) if isinstance(name, str) else ("functions",)) as part:
            functions[text_key(name)] = attributes.resolve_attributes(
                context, "function", spec, part
            )
    if functions:
        attributes.report_repeats(context.catalog, functions, report)
    if not targets or not targets[0].host or not {"runtime", "executor"} <= parts.keys():
        return None
    # With its targets, runtime and executor, the whole can be judged although a part is refused.
    build = BuildConfig(
        f"0.{context.release}",
        tuple(targets),
        targets[0].host,
        attrs=freeze({} if report.failed else attrs),
        check_calls=attributes.CallChecker.of(context).check,
        functions=freeze(dict(sorted(functions.items()))),
        **{**parts, **{name: tuple(filter(None, parts[name])) for name in POOLS}},
    )
    _apply_rules(context, build, table, report)
    return None if report.failed else build


def _named(context: Context, role: str, spec: object) -> object:
    """The spec of a runtime or an executor. Without a name, it is the default one's."""
    if spec is None:
        return context.default(role)
    if not isinstance(spec, Mapping):
        return spec
    written = [text_key(key) for key in spec]
    if "name" in map(fold, written):
        return spec
    default = context.catalog.entries(role)[context.default(role)]
    if key_meant_as_name(key for key in written if key not in default.options):
        return spec
    return {"name": default.name, **spec}


def _pools(context: Context, name: str, specs: Any, targets: list[Target], report: Report) -> Any:
    if specs:
        attributes.warn_if_ignored(context, name, report)
    known = [*targets, *(target.host for target in targets[:1] if target.host)]
    pools: list[Any] = [None] * len(specs)
    for index, spec in enumerate(specs):
        with report.part((name, index)) as part:
            pools[index] = resolve_pool(context, spec, known, part)
    return pools


def _refuse_repeated_pools(parts: Config, report: Report) -> None:
    first: dict[str, str] = {}
    for name in POOLS:
        for index, pool in enumerate(parts[name]):
            path = f"{name}[{index}]"
            if pool and (other := first.setdefault(pool.pool_name, path)) != path:
                message = f"{other} is named {show(pool.pool_name)} too"
                report.error("repeated-value", (name, index, "pool_name"), message, "Rename one.")


def _apply_rules(context: Context, build: BuildConfig, table: Config, report: Report) -> None:
    catalog = context.catalog
    involved = {target.kind.plugin for target in (*build.targets, build.host)}
    involved.add(catalog.runtimes[build.runtime.name].plugin)
    involved.add(catalog.executors[build.executor.name].plugin)
    remarks = Remarks()
    view = BuildContext(build, table, remarks)
    for check in catalog.checks:
        if check.definition.scope == "build" and context.runs(check):
            run_check(check, view, remarks, involved)
    report.findings += remarks.findings
