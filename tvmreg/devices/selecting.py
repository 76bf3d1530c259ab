"""Choosing the best of a folder's artifacts for a device.

Only the headers of each are read, and only the chosen one is held to its checksum. A GPU's driver
is asked only if an artifact needs such a GPU.
"""

import os
from dataclasses import replace

from tvmreg.artifacts import model_versions
from tvmreg.artifacts.manifest import Manifest
from tvmreg.artifacts.reading import damage_in, paths_in, read_with_manifest
from tvmreg.base.findings import ConfigError, Finding
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.running import UNKNOWN
from tvmreg.devices import verdicts
from tvmreg.devices.code import code_in
from tvmreg.devices.device import read_device
from tvmreg.devices.installed_tvm import installed_tvm
from tvmreg.model.build_config import Artifact
from tvmreg.registry import default


def select(folder: str | os.PathLike[str], device: object = None) -> Artifact:
    """Return the most specialised artifact in a folder that runs on a device.

    By default the device is this machine. If no artifact runs on it, this raises ConfigError with
    the reason for each.
    """
    return best_in(default().catalog, os.fsdecode(folder), device)


def best_in(catalog: Catalog, folder: str, given: object) -> Artifact:
    artifacts, manifests, reasons = _artifacts_in(catalog, folder)
    if conflicts := list(model_versions.conflicts(folder, manifests, "error")):
        raise ConfigError(conflicts)
    codes = [code_in(catalog, artifact) for artifact in artifacts]
    kinds = {kind for code in codes for kind in code.kinds()}
    device = read_device(catalog, given, kinds)
    ranked = []
    for artifact, code in zip(artifacts, codes, strict=True):
        verdict = verdicts.compare(catalog, code, device)
        said = [finding for finding in verdict.findings if finding.severity != "note"]
        if verdict:
            # A program can load a library, but must link an archive first.
            is_library = not artifact.path.endswith((".tar", ".a"))
            lacks_tvm = bool(device.is_here and artifact.needs.tvm and not installed_tvm())
            is_tuned = bool(artifact.build and artifact.build.tuning)
            chosen = replace(artifact, findings=tuple(verdict.findings))
            ranked.append(((is_library, not lacks_tvm, *verdict.rank, is_tuned), chosen))
        reasons += [replace(finding, file=artifact.path) for finding in said]
    damaged: list[Finding] = []
    for _, chosen in sorted(ranked, key=lambda pair: pair[0], reverse=True):
        if not (damage := damage_in(chosen.path, manifests[chosen.path])):
            passed_over = (replace(finding, severity="warning") for finding in damaged)
            return replace(chosen, findings=(*passed_over, *chosen.findings))
        damaged += damage
    reasons += damaged
    message = "no artifact here runs on the device" if reasons else "there is no artifact here"
    hint = "" if reasons else "`tvmreg build` writes them."
    summary = Finding("no-artifact", "error", message, hint, file=folder)
    raise ConfigError([*sorted(reasons, key=lambda finding: finding.file or ""), summary])


def _artifacts_in(
    catalog: Catalog, folder: str
) -> tuple[list[Artifact], dict[str, Manifest], list[Finding]]:
    """In the order of their names. A library that cannot be used gives its reason instead."""
    artifacts, manifests, reasons = list[Artifact](), dict[str, Manifest](), list[Finding]()
    for path in paths_in(folder):
        try:
            artifact, manifest = read_with_manifest(catalog, path, skip_foreign=True, in_full=False)
            if manifest:
                artifacts.append(artifact)
                manifests[path] = manifest
            elif artifact.findings:
                reasons += artifact.findings
            else:
                message = "it has no manifest, so what it needs is not known"
                reasons.append(Finding(UNKNOWN, "warning", message, file=path))
        except ConfigError as error:
            reasons += error.findings
    return artifacts, manifests, reasons
