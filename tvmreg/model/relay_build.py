"""Giving a build for TVM 0.19 or earlier to its Relay, or to the Relax beside that."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tvmreg.base.findings import ConfigError, Finding
from tvmreg.bridge import compiling, modules, relay
from tvmreg.model import handover
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime

VM = "vm"


class Pool(Protocol):
    def to_tvm(self) -> Any: ...


class RelayBuild(NamedTuple):
    """The parts of a build that Relay is given. `functions` are the attributes of each."""

    targets: Sequence[Target]
    runtime: Runtime
    executor: Executor
    workspace_pools: Sequence[Pool]
    constant_pools: Sequence[Pool]
    functions: Mapping[str, Mapping[str, Any]]

    def real_target(self) -> Any:
        """A list only for several, since Relax takes no list."""
        targets = [target.to_tvm() for target in self.targets]
        return targets if len(targets) > 1 else targets[0]

    def real_components(self) -> dict[str, Any]:
        """By the names that they have both as a module's attributes and in `relay.build`."""
        if self.executor.name == VM:
            return {"runtime": self.runtime.to_tvm()}
        return {"runtime": self.runtime.to_tvm(), "executor": self.executor.to_tvm()}

    def build_keywords(self) -> dict[str, Any]:
        """For `relay.build`, which offers the function main under mod_name."""
        keywords = {"target": self.real_target(), **self.real_components()}
        if pools := [pool.to_tvm() for pool in self.workspace_pools]:
            keywords["workspace_memory_pools"] = relay.pool_list(pools, is_constant=False)
        if pools := [pool.to_tvm() for pool in self.constant_pools]:
            keywords["constant_memory_pools"] = relay.pool_list(pools, is_constant=True)
        if name := self.functions.get(relay.ENTRY, {}).get(modules.SYMBOL):
            keywords["mod_name"] = name
        return keywords

    def vm_keywords(self) -> dict[str, Any]:
        """`relay.vm.compile` takes only the target, so Relax's others are given only if chosen."""
        options = {**self.runtime.attrs, **self.executor.attrs}
        chosen = {key: value for key, value in options.items() if value not in (False, "bytecode")}
        return {"target": self.real_target(), **handover.build_keywords(chosen)}


def across_the_divide(target: Target) -> Finding | None:
    """An error if, of the target's release and the installed TVM, only one has Relay."""
    if handover.is_for_relay(target) == relay.is_installed():
        return None
    message = f"this build is for TVM 0.{target.release}, but {compiling.version()} is installed"
    if relay.is_installed():
        message += ", which still has Relay"
        hint = 'Name the installed release in the build, as in tvm = "0.19".'
    else:
        message += ", which has no Relay"
        hint = "Install that release, or change the build's tvm. Its export() needs no TVM."
    return Finding("not-in-release", "error", message, hint, "tvm")


def refuse_across_the_divide(target: Target) -> None:
    if finding := across_the_divide(target):
        raise ConfigError([finding])


def writes_c(targets: Sequence[Target]) -> bool:
    parts = [part for target in targets for part in (target, target.host) if part]
    return any(part.kind.is_like("c") for part in parts)


def vectors_in_c(targets: Sequence[Target], pass_context: Mapping[str, Any]) -> Finding | None:
    """A warning if neither the build nor the current PassContext turns vectorizing off."""
    is_chosen = relay.NO_VECTORS in pass_context.get("config", {})
    if not writes_c(targets) or is_chosen or not relay.vectorizes_now():
        return None
    message = "TVM will write vector types such as float4, which C does not have"
    hint = f'Build in a PassContext with "{relay.NO_VECTORS}", as BuildConfig.compile does.'
    return Finding("vectors-in-c", "warning", message, hint, "pass_context")
