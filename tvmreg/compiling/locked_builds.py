"""Holding a locked build against today's rules. The lock's values are built all the same."""

from dataclasses import replace

from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.wording import sentences
from tvmreg.builds.assembling import Choices, build_from
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.plugins import PROFILE
from tvmreg.model.build_config import BuildConfig

_RELOCK = "The lock pins it as it is. Run `tvmreg lock` to take the correction."


def recheck(catalog: Catalog, build: BuildConfig, report: Report) -> None:
    if PROFILE in (build.source.locked_plugins or ()):
        message = "without its profile, the locked build is checked only against the installed TVM"
        report.add("note", "missing-plugin", (), message)
        return
    try:
        findings = list(build_from(Choices.of(catalog), build).findings)
    except ConfigError as error:
        findings = error.findings
    installed = {plugin.name for plugin in catalog.plugins if plugin.status == "ok"}
    if absent := sorted(set(build.source.locked_plugins or ()) - installed):
        message = f"without the plugin {absent[0]}, the locked build is not checked again in full"
        report.add("note", "missing-plugin", (), message)
        findings = [finding for finding in findings if not finding.code.startswith("unknown-")]
    said = set()
    for finding in findings:
        # A lock has the host twice: in each target, and on its own.
        remark = finding.code, finding.message
        if remark in said or (finding.severity == "note" and not finding.repaired):
            continue
        said.add(remark)
        if finding.repaired:
            message = f"this is now known to be wrong; the correction: {finding.message}"
            finding = replace(finding, message=message, hint=sentences(finding.hint, _RELOCK))
        report.findings.append(replace(finding, severity="warning", repaired=False))
