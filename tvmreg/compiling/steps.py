"""The steps from a planned job and a real module to a finished file in a scratch folder."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tvmreg.artifacts import manifest
from tvmreg.artifacts.manifest import Manifest, ModelStamp
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.bridge import (
    compiling,
)
from tvmreg.bridge.failures import describe_failure
from tvmreg.catalog.catalog import Catalog
from tvmreg.codegen.relay import relay_builds
from tvmreg.compiling import generating, linking, optimizing, preflight, remarks
from tvmreg.compiling.generating import Generated
from tvmreg.compiling.optimizing import Lowered
from tvmreg.compiling.planning import Job


class Provenance(NamedTuple):
    """The digest of all `inputs`, and the model if it came from a file."""

    inputs: str
    model: ModelStamp | None = None


def produce(
    catalog: Catalog, job: Job, mod: Any, provenance: Provenance, output: str
) -> list[Finding]:
    """Write `output`, in a folder of its own. Raises ConfigError with all findings if it fails."""
    report, folder = Report(job.build.source.ignore), os.path.dirname(output)
    with _blaming_the_disk(), report.gathering():
        os.makedirs(folder, exist_ok=True)
        with blaming_tvm():
            relay_builds.refuse_across_the_divide(job.build.target)
            preflight.report_lacks_of_tvm(catalog, job, report)
            preflight.refuse_misfit_kernels(catalog, job, mod, report)
            target = optimizing.real_target(job)
            with optimizing.pass_context_of(job.build):
                lowered = optimizing.lower(catalog, job, mod, target, folder, report)
                code = generating.generate(catalog, job, lowered, target, folder, report)
            content = _manifest(job, provenance, lowered, code)
        del lowered  # The linker needs the memory.
        remarks.report_slowness(job, content, report)
        linking.package(job, code, content, output, report)
        remarks.report_needs(job, content, output, report)
    return report.findings


@contextmanager
def _blaming_the_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "TMPDIR chooses another place for scratch files."
        message = f"cannot write in {tempfile.gettempdir()}: {error.strerror or error}"
        raise refusal("unwritable-file", message, hint) from error


@contextmanager
def blaming_tvm(*others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, (ConfigError, MemoryError, *others)):
            raise
        logging.getLogger("tvmreg").debug("TVM raised", exc_info=error)
        raise refusal("compile-failed", f"TVM failed: {describe_failure(error)}") from error


def _manifest(job: Job, provenance: Provenance, lowered: Lowered, code: Generated) -> Manifest:
    coverage, tuned = lowered.coverage, None
    if coverage and coverage.covered:
        tuned = manifest.Tuned(form=coverage.form, kernels=coverage.covered)
    versions = {**job.versions, "tvm": compiling.version()}
    if llvm := compiling.llvm_version():
        versions["llvm"] = llvm
    lock = thaw(job.entry)
    del lock["config"], lock["fingerprint"]
    content: Manifest = {
        "manifest_version": manifest.VERSION,
        "name": job.build.source.name,
        "fingerprint": job.build.fingerprint,
        "export": job.entry["config"],
        "versions": dict(sorted(versions.items())),
        "needs": thaw(code.needs),
        "inputs": provenance.inputs,
        "model": provenance.model,
        "checksum": None,
        "pipeline": lowered.pipeline,
        "tuning": lowered.tuning.counts() if lowered.tuning else None,
        "tuned": tuned,
        "untuned": lowered.tuning.untuned if lowered.tuning else [],
        "uncovered": list(lowered.uncovered),
        "functions": lowered.functions,
        "lock": lock,
    }
    if picks := {key: dict(each) for key, each in sorted(lowered.picks.items()) if each}:
        content["picks"] = picks
    if files := code.compiled.files:
        content["files"] = {suffix: hashlib.sha256(files[suffix]).hexdigest() for suffix in files}
    if interface := code.compiled.c_interface:
        weights, workspace = sum(interface["weights"]), sum(interface["workspaces"])
        content["c_interface"] = interface
        content["sizes"] = {"code": 0, "weights": weights, "workspace": workspace}
    return content
