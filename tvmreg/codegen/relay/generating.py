"""Compiling a module in Relay, and what a build for Relay cannot do with one in Relax."""

from typing import Any

from tvmreg.base.findings import Report, refusal
from tvmreg.base.paths import Steps
from tvmreg.base.wording import show
from tvmreg.bridge import compiling, relay
from tvmreg.codegen.relay import relay_builds
from tvmreg.codegen.relay.relay_builds import VM, is_for_relay
from tvmreg.model.build_config import BuildConfig


def from_relay(build: BuildConfig, mod: Any) -> relay.Built:
    """`mod` has been through `apply`."""
    _refuse_what_relay_ignores(build)
    if build.executor.name == VM:
        return relay.compile_for_vm(mod, relay_builds.real_target(build))
    return relay.build(mod, relay_builds.build_keywords(build))


def _refuse_what_relay_ignores(build: BuildConfig) -> None:
    settings: dict[Steps, object] = {("pipeline",): build.pipeline}
    if build.executor.name == VM:
        settings["executor", "exec-mode"] = build.executor.attrs.get("exec-mode") == "compiled"
        settings["runtime", "system-lib"] = build.runtime.attrs.get("system-lib")
    for path, is_set in settings.items():
        if is_set:
            message = f"the model is in Relay, but here {path[-1]} is only for Relax"
            raise refusal("misfit-model", message, "Remove it.", path)


def report_misfit_for_relax(build: BuildConfig, mod: Any, report: Report) -> None:
    """Beside Relay, a build may choose what only Relay has. The default executor is such."""
    if not is_for_relay(build.target) or not compiling.has_relax(mod):
        return
    executor, hint = build.executor.name, f"Write executor = {show(VM)}."
    if build.runtime.name == "crt":
        message = "the model is in Relax, which crt cannot run"
        raise refusal("misfit-model", message, 'Use the runtime "cpp".', ("runtime",))
    if executor == "graph":
        message = "the model is in Relax, so it is built for the virtual machine, not for graph"
        report.add("warning", "misfit-model", ("executor",), message, hint)
    elif executor != VM:
        message = f"the model is in Relax, which has no executor {executor}"
        raise refusal("misfit-model", message, hint, ("executor",))
