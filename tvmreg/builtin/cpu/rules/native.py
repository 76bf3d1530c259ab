"""The rule that puts this machine's CPU in the place of `native`."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.builtin.general import local_device
from tvmreg.wording import show


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("native-cpu", _native_cpu, kinds=["llvm"], options=["mcpu"])


def _native_cpu(context: CheckContext) -> None:
    """To TVM, native is an unknown CPU. tvmreg puts in this machine's CPU and triple."""
    if context.get("mcpu").lower() != "native" or not (cpu := local_device(context, 0, "mcpu")):
        return
    triple = context.get("mtriple") or cpu["mtriple"]
    given, own = (context.llvm.triple(text).architecture for text in (triple, cpu["mtriple"]))
    if given and own and given.family != own.family:
        message = f"native is this machine's CPU, but {show(triple)} is not for {own.family}"
        context.error(message, path="mcpu", hint="Name the CPU that you build for.")
        return
    mattr = [*cpu.get("mattr", ()), *context.get("mattr", ())] or None
    changes = {"mcpu": cpu.get("mcpu"), "mtriple": triple, "mattr": mattr}
    message = f"read as this machine's {show(cpu.get('mcpu', 'generic'))} on {show(triple)}"
    context.repair(changes, message, note=True)
