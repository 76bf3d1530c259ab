"""Giving a build for TVM 0.19 or earlier to its Relay, or to the Relax beside that."""

from collections.abc import Mapping, Sequence
from typing import Any

from tvmreg.base.findings import ConfigError, Finding
from tvmreg.base.releases import LAST_WITH_RELAY
from tvmreg.bridge import compiling, modules, relay
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.pools import POOLS, MemoryPool
from tvmreg.model.target import Target

VM = "vm"


def is_for_relay(target: Target) -> bool:
    return target.release <= LAST_WITH_RELAY


def real_pool(pool: MemoryPool) -> Any:
    relay.require("a real memory pool")
    targets = {target.kind.name: target.to_tvm() for target in pool.targets}
    properties = pool.export()
    del properties["pool_name"], properties["targets"], properties["is_internal"]
    bursts = pool.target_burst_bytes.items()
    properties["target_burst_bytes"] = {targets[kind]: size for kind, size in bursts}
    return relay.pool(pool.pool_name, list(targets.values()), properties, pool.is_constant)


def real_target(build: BuildConfig) -> Any:
    """A list only for several, since Relax takes no list."""
    targets = [target.to_tvm() for target in build.targets]
    return targets if len(targets) > 1 else targets[0]


def _real_components(build: BuildConfig) -> dict[str, Any]:
    """By the names that they have both as a module's attributes and in `relay.build`."""
    if build.executor.name == VM:
        return {"runtime": build.runtime.to_tvm()}
    return {"runtime": build.runtime.to_tvm(), "executor": build.executor.to_tvm()}


def recorded_parts(build: BuildConfig) -> dict[str, Any]:
    """What `apply` records on a module. Real pools there would break `relay.build`."""
    export = build.export()
    if not is_for_relay(build.target):
        usual = {"runtime": "cpp", "executor": VM}
        return {role: export[role] for role in usual if export[role]["name"] != usual[role]}
    pools = {key: export[key] for key in POOLS if export[key]}
    if relay.is_installed():
        return {**_real_components(build), **pools}
    return {"runtime": export["runtime"], "executor": export["executor"], **pools}


def build_keywords(build: BuildConfig) -> dict[str, Any]:
    """For `relay.build`, which offers the function main under mod_name."""
    keywords = {"target": real_target(build), **_real_components(build)}
    for key, is_constant in zip(POOLS, (False, True), strict=True):
        if pools := list(map(real_pool, getattr(build, key))):
            keywords[key] = relay.pool_list(pools, is_constant=is_constant)
    if name := build.functions.get(relay.ENTRY, {}).get(modules.SYMBOL):
        keywords["mod_name"] = name
    return keywords


def vm_keywords(build: BuildConfig) -> dict[str, Any]:
    """`relay.vm.compile` takes only the target, so Relax's others are given only if chosen."""
    options = {**build.runtime.attrs, **build.executor.attrs}
    chosen = {key: value for key, value in options.items() if value not in (False, "bytecode")}
    return {"target": real_target(build), **modules.build_keywords(chosen)}


def across_the_divide(target: Target) -> Finding | None:
    """An error if, of the target's release and the installed TVM, only one has Relay."""
    if is_for_relay(target) == relay.is_installed():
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
