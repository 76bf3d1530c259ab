"""A rule's triple and CPU. Like `context.get`, these end the rule if an option was refused."""

from tvmreg import CheckContext
from tvmreg.llvm import Cpu, Triple


def triple_of(context: CheckContext) -> Triple:
    return context.llvm.triple(context.get("mtriple", ""))


def cpu_of(context: CheckContext) -> Cpu | None:
    get = context.get
    return context.llvm.cpu(get("mtriple", ""), get("mcpu", ""), get("mattr", ()))
