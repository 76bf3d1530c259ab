"""What `build` says of a library's speed. The manifest has it for an unchanged file."""

from tvmreg.base.findings import Report
from tvmreg.base.wording import counted, series, show
from tvmreg.shipping.manifest import Manifest
from tvmreg.shipping.planning import Job


def report_coverage(coverage: dict[str, int], report: Report, hint: str = "") -> None:
    covered, kernels = coverage["covered"], counted(coverage["kernels"], "kernel")
    message = f"this target's records cover {covered} of {kernels}"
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
