"""The digest of all that an artifact is made from, by which an unchanged build is told."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec

from tvmreg.base.data import thaw
from tvmreg.base.findings import refusal
from tvmreg.base.tuning_files import RECORDS, WORKLOADS
from tvmreg.base.wording import show
from tvmreg.catalog.defs.pipelines import TVMS_PIPELINES
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.compiling.planning import Job

# The distributions that shape the code, by the module that each brings.
_COMPILERS = {"tvm": "apache-tvm", "tvm_ffi": "apache-tvm-ffi", "onnx": "onnx"}
# Flags of a linker that name no file.
_PLAIN_FLAG = r"-(s|g\w*|O\w|f[\w-]+|Wl,(-z,[\w=-]+|-s|--[\w-]+))"


def inputs_digest(job: Job, model_digest: str) -> str:
    """It changes with anything that the artifact is made from."""
    made_from = {
        "model": model_digest,
        "name": job.build.source.name,
        "build": thaw(job.entry),
        "pipeline": job.pipeline and job.pipeline.definition.name,
        "triple": job.link.triple,
        "flags": job.device.flags,
        "suffix": job.suffix,
        "versions": {**job.versions, **installed_compilers()},
        "files": [file_digest(path) for path in _tuning_files(job)],
    }
    return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()


def _tuning_files(job: Job) -> list[str]:
    if job.tuning_folder is None:
        return []
    paths = [os.path.join(job.tuning_folder, name) for name in (RECORDS, WORKLOADS)]
    return list(filter(os.path.exists, paths))


def file_digest(path: str) -> str:
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read {show(path)}: {error.strerror}") from None
    return digest.hexdigest()


@cache
def installed_compilers() -> dict[str, str | None]:
    return versions_of(_COMPILERS)


def versions_of(distributions: Mapping[str, str]) -> dict[str, str | None]:
    """By module, without importing them. None for one that no installed package brings."""
    versions: dict[str, str | None] = {}
    for module, name in distributions.items():
        spec = find_spec(module)
        site = os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
        found = glob.glob(os.path.join(glob.escape(site), f"{name.replace('-', '_')}-*.dist-info"))
        version = os.path.basename(found[0]).removesuffix(".dist-info") if site and found else None
        versions[name] = version and version.partition("-")[2]
    return versions


def digest_tells_all(job: Job) -> bool:
    """Otherwise only building again shows whether anything changed.

    A TVM from source can change under one version, and so can a pipeline, an executor or a runtime
    that is not ours. A file that the linker is told of may read others.
    """
    is_wheel = installed_compilers()[_COMPILERS["tvm"]] is not None
    names_files = job.link.sysroot or not all(re.fullmatch(_PLAIN_FLAG, f) for f in job.link.flags)
    is_tvms = job.pipeline is None and job.build.pipeline in (None, *TVMS_PIPELINES)
    is_ours = job.executor.plugin == job.runtime.plugin == BUILTIN
    return (
        is_wheel and is_ours and (is_tvms or job.built_in_pipeline is not None) and not names_files
    )
