"""Whether a device has what code needs beside a processor: TVM, other libraries, and memory."""

from tvmreg.base.findings import Finding
from tvmreg.base.wording import series, show
from tvmreg.catalog.defs.running import NO, UNKNOWN
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.devices import system_loader
from tvmreg.devices.code import Code
from tvmreg.devices.device import Device
from tvmreg.devices.installed_tvm import installed_tvm, lack_of_runtime, release_in

# From this release on, libraries have other symbols and another way to call them.
_FIRST_WITH_TVM_FFI = (0, 22)


def other_tvm(code: Code, device: Device) -> list[Finding]:
    """An archive gets its runtime from the program that it is linked into."""
    findings = []
    if code.needs.python and not device.is_here:
        message = "it needs TVM's Python, which the device does not state"
        findings.append(Finding("not-stated", "note", message))
    if not (device.is_here and code.path) or code.path.endswith(".tar"):
        return findings
    needed, has = map(release_in, (code.needs.tvm, installed_tvm()))
    if not needed or not has or needed == has:
        return findings
    message = "it needs the runtime of TVM {}.{}, and TVM {}.{} is installed".format(*needed, *has)
    hint = "Install that release of TVM, or build it with this one."
    if has < needed or needed < _FIRST_WITH_TVM_FFI <= has:
        return [Finding(NO, "error", message, hint)]
    return [Finding(UNKNOWN, "warning", f"{message}, which may not load it", hint)]


def missing_libraries(code: Code, device: Device) -> list[Finding]:
    names = code.needs.libraries
    if not names or not code.path:
        return []
    if not device.is_here:
        message = f"it needs {series(map(show, names[:8]), 'and')}, which the device does not state"
        return [Finding("not-stated", "note", message)]
    if missing := system_loader.missing_library(code.path):
        message = f"it needs the library {show(missing)}, which the loader does not find"
        return [Finding(NO, "error", message, "Install it, or add its folder to LD_LIBRARY_PATH.")]
    return []


def missing_memory(code: Code, device: Device) -> list[Finding]:
    """A board's tag may state its memory, as the pools of its builds."""
    facts, findings = device.processors[0].facts if device.processors else {}, []
    for key, what in (("workspace_bytes", "workspace"), ("weight_bytes", "weights")):
        needed, has = code.needs.get(key), facts.get(key)
        if isinstance(needed, int) and isinstance(has, int) and needed > has:
            message = f"it needs {needed} bytes for its {what}, and the device has {has}"
            findings.append(Finding(NO, "error", message, "Build a smaller model."))
    return findings


def missing_runtimes(code: Code, device: Device) -> list[Finding]:
    """No error, since a program may bring another runtime than this Python's."""
    if not (device.is_here and code.path):
        return []
    findings = []
    for kind, _, rule in code.accelerators:
        lack = rule and rule.plugin == BUILTIN and lack_of_runtime(rule.definition.on)
        if lack:
            message = f"the installed TVM has no runtime for {kind}, so it could not run this"
            findings.append(Finding("missing-tool", "warning", message, lack))
    return findings
