"""A target as the installed TVM takes it."""

from dataclasses import replace

from tvmreg.base.data import FrozenMap
from tvmreg.bridge import compiling
from tvmreg.bridge import tvm_targets as bridge
from tvmreg.llvm import flags_in
from tvmreg.model.target import Deferred, Target, each_target, lowered


def for_installed_tvm(target: Target) -> Target:
    fitted = _fitted(target, bridge.installed_release())
    return lowered(fitted, lambda kind: bridge.options_of(kind.name))


def _fitted(target: Target, release: int) -> Target:
    """In the installed release's shape, less the stock options that it lacks and nobody wrote."""
    installed = bridge.options_of(target.kind.name) or ()
    lacking = set(target.kind.stock_options or ()).difference(installed)
    unwritten = {name for name, by in target.origins.items() if by.source in ("default", "tag")}
    attrs = {
        name: each_target(value, lambda part, _: _fitted(part, release), (name,))
        for name, value in target.attrs.items()
        if name not in lacking & unwritten
    }
    attrs |= _in_place_of_added_cpu(target)
    lowering = target.lowering
    return replace(
        target,
        host=target.host and _fitted(target.host, release),
        attrs=FrozenMap(attrs),
        release=release,
        lowering=lowering and Deferred(lambda: _fitted(lowering(), release)),
    )


def _in_place_of_added_cpu(target: Target) -> dict[str, object]:
    """A plugin's CPU as the one that it is like, unless the installed LLVM has it."""
    added, cpu = target.llvm.additions, target.cpu
    if cpu is None or cpu.stock_name in ("", cpu.name):
        return {}
    if compiling.llvm_has(cpu.triple.text or cpu.architecture.base, cpu.name):
        return {}
    flags = [f"+{name}" for name in added.cpus[cpu.name].features]
    mattr = []
    for flag in [*flags, *flags_in(target.attrs.get("mattr", ()))]:
        if flag[1:] not in added.features:
            mattr.append(flag)
        elif flag[0] == "+":  # Of a plugin's feature, this LLVM has only what that implies.
            implied = target.llvm.implied(cpu.architecture.family, flag[1:])
            mattr += [f"+{name}" for name in sorted(implied.difference(added.features))]
    has_mattr = mattr or "mattr" in target.attrs
    return {"mcpu": cpu.stock_name, **({"mattr": tuple(mattr)} if has_mattr else {})}
