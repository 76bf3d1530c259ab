"""What `build` says of a library's speed and needs. The manifest has it for an unchanged file."""

from collections.abc import Sequence

from tvmreg.artifacts.manifest import Manifest
from tvmreg.artifacts.reading import needs_at
from tvmreg.base.findings import Report
from tvmreg.base.wording import counted, series, show
from tvmreg.compiling.pipelines import catalog_of
from tvmreg.compiling.planning import Job
from tvmreg.devices import verdicts


def report_coverage(
    coverage: dict[str, int], untuned: Sequence[str], report: Report, hint: str = ""
) -> None:
    covered, kernels = coverage["covered"], counted(coverage["kernels"], "kernel")
    message = f"this target's records cover {covered} of {kernels}"
    if untuned:
        more = [f"{len(untuned) - 8} more"] if untuned[8:] else []
        message += f", and not {series([*map(show, untuned[:8]), *more])}"
    report.add("note" if covered else "warning", "tuning-coverage", ("tuning",), message, hint)


def report_slowness(job: Job, manifest: Manifest, report: Report) -> None:
    if names := manifest.get("uncovered"):
        listed = series(map(show, names[:5]), "and")
        message = (
            f"much of the work is in {counted(len(names), 'kernel')} with plain loops: {listed}"
        )
        hint = "The pipeline has no rule for their operators or types. Tuning can schedule them."
        report.add("note", "slow-kernel", (), message, hint)
    is_ours = job.built_in_pipeline and manifest.get("pipeline") == job.built_in_pipeline
    host = job.host.target
    is_named = host.attrs.get("mcpu", "generic") not in ("", "generic") or host.attrs.get("mattr")
    if is_ours and job.host.plan.triple and not is_named:
        message = "it names no CPU, so the library is portable, and slower than it could be"
        hint = 'Name the device\'s CPU in mcpu. For this machine, that is "native".'
        report.add("note", "generic-cpu", ("target",), message, hint)


def report_needs(job: Job, manifest: Manifest, path: str, report: Report) -> None:
    """What the file at `path` needs, and its target does not promise."""
    needs = needs_at(path, manifest)
    if names := needs.python:
        listed = series(map(show, names), "and")
        message = f"it calls {listed}, which only TVM's Python has, so it aborts in a C++ program"
        hint = "Run it from Python, or take that operator out. An ONNX model never needs Python."
        report.add("warning", "needs-python", (), message, hint)
    sizes, pools = manifest.get("sizes"), job.build.constant_memory_pools
    if sizes and job.suffix == ".a" and not needs.system and len(pools) == 1:
        (pool,), total = pools, sizes["code"] + sizes["weights"]
        if 0 < pool.size_hint_bytes < total:
            message = (
                f"its code and weights have {total} bytes, and {show(pool.pool_name)} has "
                f"{pool.size_hint_bytes}"
            )
            hint = "The weights alone fit, so the code must lie in another memory."
            report.add("warning", "pool-too-small", ("constant_memory_pools",), message, hint)
    if needs.attributes or needs.intrinsics or needs.gpu:
        for finding in verdicts.shortfalls(catalog_of(job.build), job.build, needs):
            message = f"it may not run on its own target: {finding.message}"
            report.add("warning", finding.code, (), message, finding.hint)
