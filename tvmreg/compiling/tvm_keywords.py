"""The keywords with which a user calls one of TVM's own build functions."""

from dataclasses import replace
from typing import Any

from tvmreg.base.findings import Finding, Report, announce, refusal
from tvmreg.bridge import compiling, modules
from tvmreg.codegen import handover
from tvmreg.codegen.relay import relay_builds
from tvmreg.compiling import components
from tvmreg.compiling.pipelines import catalog_of, pipeline_keyword
from tvmreg.model.build_config import BuildConfig


def keywords_of(build: BuildConfig) -> dict[str, Any]:
    """For `BuildConfig.tvm_kwargs`."""
    if relay_builds.is_for_relay(build.target):
        relay_builds.refuse_across_the_divide(build.target)
        _warn(relay_builds.vectors_in_c(build.targets, build.pass_context), build)
        if build.executor.name != relay_builds.VM:
            return relay_builds.build_keywords(build)
        keywords = relay_builds.vm_keywords(build)
        # relay.vm.compile takes no pipeline, so only one that the build names is given.
        return keywords | (pipeline_keyword(build, keywords["target"]) if build.pipeline else {})
    handover.refuse_for_relax(build.targets)
    compiler = components.executor_for(catalog_of(build), build, Report()).definition.compiler
    if compiler and compiler.standalone:
        message = f"relax.build has only the virtual machine, and no executor {build.executor.name}"
        hint = "Call the build's own compile."
        raise refusal("misfit-executor", message, hint, ("executor",))
    target = build.target.to_tvm()
    # The Relax beside Relay takes these keywords too, so this is no error.
    _warn(relay_builds.across_the_divide(build.target), build)
    _warn(_keep_architecture(target), build)
    keywords = modules.build_keywords({**build.runtime.attrs, **build.executor.attrs})
    return {"target": target, **keywords, **pipeline_keyword(build, target)}


def _warn(finding: Finding | None, build: BuildConfig) -> None:
    if finding and finding.code not in build.source.ignore:
        announce([replace(finding, severity="warning")])


def _keep_architecture(target: object) -> Finding | None:
    """Make TVM compile a real target's kernels for its own GPU, or warn that it will not."""
    if compiling.compile_for_own_target(target):
        return None
    message = "this TVM finds no GPU driver, so relax.build embeds source and ignores arch"
    hint = "BuildConfig.compile and `tvmreg build` make machine code without one."
    return Finding("embedded-source", "warning", message, hint, "target")
