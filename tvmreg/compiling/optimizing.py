"""From the model to the module that is compiled: attributes, tuning records and the pipeline."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tvmreg.base.data import FrozenMap, Table, thaw
from tvmreg.base.findings import Report, refusal
from tvmreg.base.tuning_files import FORMS, WORKLOADS
from tvmreg.bridge import (
    compiling,
    databases,
    modules,
    relay,
)
from tvmreg.bridge.databases import Coverage
from tvmreg.bridge.interfaces import Interface, interfaces_of
from tvmreg.bridge.kernels import is_kernel
from tvmreg.bridge.tvm_targets import make_target
from tvmreg.catalog.catalog import Catalog
from tvmreg.codegen import choices, handover, names
from tvmreg.codegen.choices import Picks, RuleKernel
from tvmreg.codegen.finishing import finished
from tvmreg.codegen.relay import relay_builds
from tvmreg.codegen.relay.generating import report_misfit_for_relax
from tvmreg.codegen.support import UNCOVERED
from tvmreg.compiling import preflight, remarks
from tvmreg.compiling.pipelines import pipeline_of
from tvmreg.compiling.planning import Job
from tvmreg.model.build_config import BuildConfig
from tvmreg.tvms.installed_targets import for_installed_tvm

if TYPE_CHECKING:
    from tvmreg.compiling.tuning_records import OwnRecords


class Lowered(NamedTuple):
    """`mod` is ready for a code generator. For a module in Relay, the other fields are empty.

    `coverage` is of the records that TVM applied, and `picks` are those that the rules took.
    `tuning` counts both.
    """

    mod: Any
    pipeline: str | None = None
    coverage: Coverage | None = None
    picks: Mapping[str, Picks] = FrozenMap({})
    tuning: Coverage | None = None
    uncovered: tuple[str, ...] = ()
    functions: dict[str, Interface] | None = None


class Optimized(NamedTuple):
    """The module after the records and the pipeline, with the rules' `kernels` by their keys."""

    mod: Any
    kernels: Mapping[str, RuleKernel]
    coverage: Coverage | None
    records: "OwnRecords | None"


def lower(
    catalog: Catalog, job: Job, mod: Any, target: Any, folder: str, report: Report
) -> Lowered:
    """`target` is the real one, and `folder` is for scratch files."""
    build = job.build
    _refuse_unusable_tuning(build)
    mod = build.apply(mod)
    if relay.holds_relay(mod):
        preflight.refuse_misfit_module(job, mod)
        return Lowered(mod)
    handover.refuse_for_relax(build.targets)
    report_misfit_for_relax(build, mod, report)
    pipeline, functions = pipeline_of(catalog, build), interfaces_of(mod)
    mod, kernels, coverage, records = optimize(catalog, job, mod, target, folder)
    picks = {
        key: each
        for key, each in (records.best_picks() if records else {}).items()
        if key in kernels
    }
    tuning = _with_picks(coverage, picks, mod) if picks else coverage
    if tuning and records:
        remarks.report_coverage(tuning.counts(), tuning.untuned, report, records.left_out)
    del kernels  # They hold each weight in its first form too.
    preflight.refuse_misfit_module(job, mod)
    uncovered = tuple(map(str, modules.attributes(mod)[0].get(UNCOVERED, ())))
    mod = finished(pipeline.lowered(mod, target), "gpu" in target.keys)
    preflight.refuse_misfit_kernels(catalog, job, mod, report)
    if "gpu" in target.keys or not job.host.plan.triple:
        mod = names.fit_for_source(mod)
    return Lowered(mod, pipeline.name, coverage, picks, tuning, uncovered, functions)


def optimize(
    catalog: Catalog, job: Job, mod: Any, target: Any, folder: str, is_observed: bool = False
) -> Optimized:
    """`mod` has been through `apply`. `kernels` needs records, or that it `is_observed`."""
    pipeline, coverage = pipeline_of(catalog, job.build), None
    mod, records = (
        pipeline.before_tuning(mod, target),
        _records(catalog, job, pipeline.name, folder),
    )
    picks = records.best_picks() if records else {}
    if records and (records.copied or not picks):
        mod, coverage = databases.tuned(mod, target, records_in(folder), bool(pipeline.declared))
    with choices.choosing(picks if picks or is_observed else None) as kernels:
        mod = pipeline.after_tuning(mod, target)
    if picks and not coverage:
        coverage = Coverage(FORMS[0], [], _kernel_names(mod))
    return Optimized(mod, kernels, coverage, records)


def _kernel_names(mod: Any) -> list[str]:
    return [name for name, each in modules.functions_of(mod).items() if is_kernel(each)]


def _with_picks(coverage: Coverage | None, picks: Mapping[str, Picks], mod: Any) -> Coverage:
    assert coverage
    functions, names = modules.functions_of(mod), _kernel_names(mod)
    covered = [n for n in names if n in coverage.covered or choices.key_in(functions[n]) in picks]
    return coverage._replace(covered=covered, untuned=[n for n in names if n not in covered])


def real_target(job: Job) -> Any:
    config = for_installed_tvm(job.build.target).export()
    if job.host.plan.stand_in:
        config["host"] = thaw(job.host.plan.stand_in)
    return make_target(config)


def pass_context_of(build: BuildConfig) -> Any:
    """For the kind c, TVM's older releases write vector types that C does not have."""
    arguments: Table = thaw(build.pass_context)
    if relay_builds.writes_c(build.targets) and relay.NO_VECTORS in compiling.pass_options():
        config = build.pass_context.get("config", {})
        arguments["config"] = {relay.NO_VECTORS: True, **thaw(config)}
    return compiling.pass_context(arguments)


def _refuse_unusable_tuning(build: BuildConfig) -> None:
    if build.tuning and not databases.are_readable():
        message = f"tvmreg cannot apply a tuning database with TVM {compiling.version()}"
        hint = "Remove tuning, and apply the records in a script of your own."
        raise refusal("not-in-release", message, hint, ("tuning",))


def records_in(folder: str) -> str:
    """Where `optimize` has put the database that TVM applies."""
    return os.path.join(folder, "tuning")


def _records(catalog: Catalog, job: Job, pipeline: str, folder: str) -> "OwnRecords | None":
    if job.tuning_folder is None or not os.path.exists(os.path.join(job.tuning_folder, WORKLOADS)):
        return None
    from tvmreg.compiling.tuning_records import copy_own_records

    os.mkdir(records_in(folder))
    targets = [job.build.target, job.device.target, for_installed_tvm(job.build.target)]
    return copy_own_records(catalog, targets, pipeline, job.tuning_folder, records_in(folder))
