"""What a build of TVM takes as a target, but has no means to generate code for."""

from collections.abc import Iterator
from typing import NamedTuple

from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.model.target import Target
from tvmreg.tvms.profile import Profile


class Lack(NamedTuple):
    option: str
    what: str


def lacks_in(profile: Profile, target: Target) -> Iterator[Lack]:
    """Only built-in kinds are judged: another's code generator may have any name."""
    kind, llvm = target.kind, profile["llvm"]
    # A kind without keys, such as composite, has no code generator in any TVM.
    if kind.plugin != BUILTIN or not kind.default_keys:
        return
    # A fork may put a prefix of its own before the kind.
    if not any(f"_{name}".endswith(f"_{kind.name}") for name in profile["codegens"] or ()):
        yield Lack("kind", f"code generator for {kind.name}")
    elif llvm and (family := _family_of(target)) and family not in llvm["backends"]:
        option = "mtriple" if "mtriple" in target.attrs else "kind"
        yield Lack(option, f"LLVM backend for {family}")


def _family_of(target: Target) -> str | None:
    """The backend that builds it. Without a triple, a kind such as hexagon names its own."""
    if "mtriple" not in target.kind.options and "mtriple" not in target.attrs:
        return None
    architecture = target.llvm.triple(target.attrs.get("mtriple") or target.kind.name).architecture
    return architecture.family if architecture else None


def missing_codegen_rule(profile: Profile, tvm_name: str) -> CheckDef:
    def check(context: CheckContext) -> None:
        for option, what in lacks_in(profile, context.target):
            hint = "Use a build of TVM that has it, or choose another target."
            context.error(f"{tvm_name} has no {what}", path=option, hint=hint)

    return CheckDef("missing-codegen", check)
