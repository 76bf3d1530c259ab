"""The hooks that a plugin may implement. Each takes no arguments and yields definitions."""

from collections.abc import Iterable

import pluggy

from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.checks import CheckDef
from tvmreg.catalog.defs.components import ExecutorDef, RuntimeDef
from tvmreg.catalog.defs.definition import Definition
from tvmreg.catalog.defs.functions import FunctionDef
from tvmreg.catalog.defs.hardware import (
    ArchitectureDef,
    CpuDef,
    CpuFeatureDef,
    DetectorDef,
    ToolchainDef,
)
from tvmreg.catalog.defs.instructions import InstructionKindDef
from tvmreg.catalog.defs.kinds import HintDef, TagDef, TargetKindDef
from tvmreg.catalog.defs.pipelines import PipelineDef
from tvmreg.catalog.defs.running import EmulatorDef, RunsOnDef
from tvmreg.catalog.defs.shipping import BackendDef, LinkerDef

_hookspec = pluggy.HookspecMarker("tvmreg")


@_hookspec
def tvmreg_target_kinds() -> Iterable[TargetKindDef]:
    """New target kinds, and extensions of kinds that others own."""
    return ()


@_hookspec
def tvmreg_tags() -> Iterable[TagDef]:
    """Names for targets."""
    return ()


@_hookspec
def tvmreg_runtimes() -> Iterable[RuntimeDef]:
    """New runtimes, and extensions of others."""
    return ()


@_hookspec
def tvmreg_executors() -> Iterable[ExecutorDef]:
    """New executors, and extensions of others."""
    return ()


@_hookspec
def tvmreg_checks() -> Iterable[CheckDef]:
    """Rules that a schema cannot state."""
    return ()


@_hookspec
def tvmreg_attributes() -> Iterable[AttributeDef]:
    """Attributes of functions, modules and kinds."""
    return ()


@_hookspec
def tvmreg_functions() -> Iterable[FunctionDef]:
    """Packed functions that a runtime or a library provides."""
    return ()


@_hookspec
def tvmreg_instruction_kinds() -> Iterable[InstructionKindDef]:
    """Instructions that a schedule's trace may hold."""
    return ()


@_hookspec
def tvmreg_architectures() -> Iterable[ArchitectureDef]:
    """Architectures that a fork of LLVM has."""
    return ()


@_hookspec
def tvmreg_cpus() -> Iterable[CpuDef]:
    """CPUs that a fork of LLVM has."""
    return ()


@_hookspec
def tvmreg_cpu_features() -> Iterable[CpuFeatureDef]:
    """Features that a fork of LLVM has."""
    return ()


@_hookspec
def tvmreg_detectors() -> Iterable[DetectorDef]:
    """Ways to find this machine's devices."""
    return ()


@_hookspec
def tvmreg_toolchains() -> Iterable[ToolchainDef]:
    """Tools that `flags` can spell a target for."""
    return ()


@_hookspec
def tvmreg_pipelines() -> Iterable[PipelineDef]:
    """Passes that optimize a model, which a build can name in `pipeline`."""
    return ()


@_hookspec
def tvmreg_backends() -> Iterable[BackendDef]:
    """How the code of a kind is shipped."""
    return ()


@_hookspec
def tvmreg_linkers() -> Iterable[LinkerDef]:
    """Tools that a build can name in `link.linker`."""
    return ()


@_hookspec
def tvmreg_emulators() -> Iterable[EmulatorDef]:
    """Emulators, simulators and boards on which `verify` can run a library."""
    return ()


@_hookspec
def tvmreg_runs_on() -> Iterable[RunsOnDef]:
    """Rules on whether a kind's code runs on a device."""
    return ()


@_hookspec
def tvmreg_hints() -> Iterable[HintDef]:
    """Advice for names that users try, and for values that are refused."""
    return ()


# Each hook's name, and the type that its annotation says it yields.
YIELDS: dict[str, type[Definition]] = {
    name: hook.__annotations__["return"].__args__[0]
    for name, hook in list(globals().items())
    if name.startswith("tvmreg_")
}
