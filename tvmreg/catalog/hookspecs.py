"""The hooks that a plugin may implement. Each takes no arguments and yields definitions."""

from collections.abc import Iterable

import pluggy

from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.backends import BackendDef, LinkerDef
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

_hookspec = pluggy.HookspecMarker("tvmreg")


@_hookspec
def tvmreg_target_kinds() -> Iterable[TargetKindDef]:
    """New target kinds, and extensions of kinds that others own.

    This kind has a table of sizes, and lowers to an Arm CPU. A wrong `cpu` draws the finding that
    `llvm` has for a wrong `mcpu`:

    ```python
    import tvmreg


    class Board:
        @tvmreg.hookimpl
        def tvmreg_target_kinds(self):
            kind = tvmreg.TargetKindDef("board").set_default_device_type(tvmreg.DeviceType.EXT_DEV)
            kind.def_option("cpu", str, "cortex-a55")
            kind.def_option("caches", dict[str, int], {}, minimum=1, unit="bytes")
            arm = {"kind": "llvm", "mtriple": "aarch64-linux-gnu"}
            yield kind.set_lowering(lambda config: {**arm, "mcpu": config["cpu"]})


    registry = tvmreg.Registry(plugins=[Board()])
    board = registry.target({"kind": "board", "caches": {"l1": "4 KiB"}})
    assert board.attrs["caches"] == {"l1": 4096}
    (finding,) = registry.check("board -cpu=cortex-a67")
    assert (finding.code, finding.path) == ("unknown-cpu", "cpu")
    ```
    """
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
    """CPUs that a fork of LLVM has.

    ```python
    import tvmreg


    class Vendor:
        @tvmreg.hookimpl
        def tvmreg_cpus(self):
            yield tvmreg.CpuDef("c906fd", "riscv64", like="sifive-u74")


    registry = tvmreg.Registry(plugins=[Vendor()])
    spec = "llvm -mtriple=riscv64-linux-gnu -mcpu=c906fd -mabi=lp64d"
    assert registry.check(spec) == []
    assert "-mcpu=sifive-u74" in registry.flags(spec, "clang")
    ```
    """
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
    """Tools that `flags` can spell a target for.

    This plugin gives `cuda` an option for more architectures, and passes them on to nvcc:

    ```python
    import tvmreg


    def with_more_code(target, flags):
        for code in target.attrs["code"]:
            flags = [*flags, "-gencode", f"arch={code.replace('sm', 'compute')},code={code}"]
        return flags


    class FatBinaries:
        @tvmreg.hookimpl
        def tvmreg_target_kinds(self):
            yield tvmreg.TargetKindDef("cuda").def_option("code", list[str], pattern="^sm_")

        @tvmreg.hookimpl
        def tvmreg_toolchains(self):
            yield tvmreg.ToolchainDef("nvcc", with_more_code, extends=True, options=["code"])


    flags = tvmreg.Registry(plugins=[FatBinaries()]).flags("cuda -arch=sm_80 -code=sm_90a", "nvcc")
    assert flags[1::2] == ["arch=compute_80,code=sm_80", "arch=compute_90a,code=sm_90a"]
    ```
    """
    return ()


@_hookspec
def tvmreg_pipelines() -> Iterable[PipelineDef]:
    """Passes that optimize a model, which a build can name in `pipeline`."""
    return ()


@_hookspec
def tvmreg_backends() -> Iterable[BackendDef]:
    """How the code of a kind is shipped.

    This backend writes an accelerator's memory size into each manifest:

    ```python
    import tvmreg


    def plan(target):
        return tvmreg.Plan(needs={"npu_sram_kib": target.attrs["sram_kib"]})


    @tvmreg.hookimpl
    def tvmreg_backends():
        yield tvmreg.BackendDef("acme_npu", plan)
    ```
    """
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
    """Rules on whether a kind's code runs on a device.

    This rule compares an accelerator's memory:

    ```python
    import tvmreg


    def compare(context):
        if context.target is None:
            context.unknown("the file does not say how much memory it needs")
        elif context.target.attrs["sram_kib"] > context.device.attrs["sram_kib"]:
            context.no("the device has too little memory")


    @tvmreg.hookimpl
    def tvmreg_runs_on():
        yield tvmreg.RunsOnDef("acme_npu", compare)
    ```
    """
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
