"""The digest of all that an artifact is made from, by which an unchanged build is told."""

import glob
import hashlib
import json
import os
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec

from tvmreg.base.data import thaw
from tvmreg.base.findings import refusal
from tvmreg.base.wording import show
from tvmreg.shipping.planning import Job

# The distributions that shape the code, by the module that each brings.
_COMPILERS = {"tvm": "apache-tvm", "tvm_ffi": "apache-tvm-ffi", "onnx": "onnx"}
# Where a sysroot may have its libraries.
_LIBRARY_FOLDERS = (("lib*",), ("lib*", "*"), ("usr", "lib*"), ("usr", "lib*", "*"))


def inputs_digest(job: Job, model_digest: str) -> str:
    """It changes with anything that the artifact is made from."""
    made_from = {
        "model": model_digest,
        "name": job.build.source.name,
        "build": thaw(job.entry),
        "triple": job.link.triple,
        "flags": job.device.flags,
        "suffix": job.suffix,
        "versions": {**job.versions, **installed_compilers()},
        "files": [file_digest(path) for path in _files_read(job)],
    }
    return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()


def _files_read(job: Job) -> Iterator[str]:
    """The tuning database, and the libraries and other files that linking is told of."""
    link = job.link
    patterns = (
        [os.path.join(glob.escape(job.tuning_folder), "database_*.json")]
        if job.tuning_folder
        else []
    )
    words = [word for flag in link.flags for word in flag.replace("=", ",").split(",")]
    named = [os.path.join(link.folder, word.removeprefix("-L")) for word in words if word]
    patterns += map(glob.escape, named)
    folders = [glob.escape(path) for path in named]
    if link.sysroot:
        folders += [os.path.join(glob.escape(link.sysroot), *sub, "") for sub in _LIBRARY_FOLDERS]
    libraries = ["c", "m", *(word[2:] for word in words if word.startswith("-l"))]
    patterns += [
        os.path.join(f, f"lib{glob.escape(name)}.*") for f in folders for name in libraries
    ]
    for pattern in patterns:
        yield from filter(os.path.isfile, sorted(glob.glob(pattern)))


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
    """Their versions, without importing them. None for one that no installed package brings."""
    versions: dict[str, str | None] = {}
    for module, name in _COMPILERS.items():
        spec = find_spec(module)
        site = os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
        found = glob.glob(os.path.join(glob.escape(site), f"{name.replace('-', '_')}-*.dist-info"))
        version = os.path.basename(found[0]).removesuffix(".dist-info") if site and found else None
        versions[name] = version and version.partition("-")[2]
    return versions


def can_tell_tvm() -> bool:
    """Not for a TVM that was built from source, which can change under one version."""
    return installed_compilers()[_COMPILERS["tvm"]] is not None
