"""A fictional accelerator that uses every hook. No such chip exists: its kernels run on a CPU."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tvmreg import (
    ArchitectureDef,
    AttributeDef,
    BackendDef,
    BuildContext,
    CheckContext,
    CheckDef,
    Compiled,
    CompileJob,
    CpuDef,
    CpuFeatureDef,
    DetectorDef,
    DeviceType,
    Emulation,
    EmulatorDef,
    ExecutorDef,
    FunctionDef,
    HintDef,
    InstructionKindDef,
    LinkerDef,
    LinkJob,
    ModelContext,
    PipelineDef,
    Plan,
    RunJob,
    RunsOnContext,
    RunsOnDef,
    RuntimeDef,
    TagDef,
    Target,
    TargetKindDef,
    ToolchainDef,
    hookimpl,
    pipeline,
    run_program,
)

KIND = "example_npu"
_C = Path(__file__).with_name("c")


def canonicalize(config: dict[str, Any]) -> dict[str, Any]:
    if config["mode"] == "exact" and config["lanes"] > 8:
        raise ValueError("exact mode has at most 8 lanes")
    return {**config, "feature.can_double_buffer": config["sram_kib"] >= 512}


def lower(config: dict[str, Any]) -> dict[str, Any]:
    """The CPU stands in for the chip: the host's if there is one, else the build machine's."""
    host = config.get("host", {})
    cpu = {name: host[name] for name in ("mtriple", "mcpu", "mattr") if name in host}
    return {"kind": "llvm", **cpu, "fast-math-contract": config["mode"] == "fast"}


def mark_for_npu(mod: Any) -> Any:
    """The kind's pass: it writes the target's lanes on each function of the module."""
    import tvm  # Not at the top: every tvmreg command imports this module.

    lanes = tvm.target.Target.current().features.lanes
    for name, function in mod.functions_items():
        mod[name] = function.with_attr("example_npu.lanes", lanes)
    return mod


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    yield (
        TargetKindDef(KIND, doc="A fictional accelerator, simulated on the CPU.")
        .set_default_device_type(DeviceType.EXT_DEV)
        .set_default_keys([KIND])
        .def_option("sram_kib", int, default=256, minimum=1, doc="On-chip memory, in KiB.")
        .def_option("lanes", int, default=4, choices=[2, 4, 8, 16], doc="Values computed at once.")
        .def_option(
            "mode", str, "exact", choices=["fast", "exact"], doc="Fast fuses multiply-adds."
        )
        .set_target_canonicalizer(canonicalize)
        .set_lowering(lower)
        .set_attr("RelayToTIR", mark_for_npu)
    )
    # With no device type, this extends the built-in kind.
    yield TargetKindDef("llvm").def_option(
        "example-npu-count", int, minimum=1, doc="How many example NPUs this CPU drives."
    )


@hookimpl
def tvmreg_tags() -> Iterator[TagDef]:
    yield TagDef("example/npu-simulator", {"kind": KIND, "lanes": 8}, doc="Runs on this machine.")
    host = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": "cortex-a55", "num-cores": 4}
    devkit = {"kind": KIND, "sram_kib": 512, "host": host}
    yield TagDef("example/npu-devkit", devkit, doc="A fictional board.")


@hookimpl
def tvmreg_runtimes() -> Iterator[RuntimeDef]:
    yield (
        RuntimeDef("example_rt", doc="The fictional chip's firmware.")
        .add_attr_option(
            "heap_kib", int, 64, minimum=1, doc="On-chip memory kept for the heap, in KiB."
        )
        .set_sources(firmware_sources)
    )


def firmware_sources(job: CompileJob) -> list[str]:
    """What the executor needs of TVM's own runtime, and a heap of the chosen size."""
    usual = job.sources_of("crt" if job.build.executor.name == "aot" else "cpp", job)
    size = job.build.runtime.attrs["heap_kib"] * 1024
    return [*usual, _write_source(job, "example_rt.c", f"#define HEAP_BYTES {size}\n")]


@hookimpl
def tvmreg_executors() -> Iterator[ExecutorDef]:
    yield (
        ExecutorDef("example_stream", doc="Keeps several inputs in flight.")
        .add_attr_option("depth", int, 2, minimum=1, doc="How many inputs.")
        .set_compiler(compile_stream)
    )


def compile_stream(job: CompileJob) -> Compiled:
    """The library of vm, with a queue of slots for the inputs in flight, and its header."""
    compiled = job.compile_as("vm", job)
    depth = job.build.executor.attrs["depth"]
    header = f"#define EXAMPLE_STREAM_DEPTH {depth}\n{(_C / 'example_stream.h').read_text()}"
    return compiled._replace(
        sources=[*compiled.sources, _write_source(job, "example_stream.c", header)],
        files={**compiled.files, ".h": header.encode()},
        needs={**compiled.needs, "stream_depth": depth},
    )


def _write_source(job: CompileJob, name: str, start: str) -> str:
    """Copy one of this package's C files into the job's folder, after the text `start`."""
    path = Path(job.folder, name)
    path.write_text(start + (_C / name).read_text())
    return str(path)


@hookimpl
def tvmreg_attributes() -> Iterator[AttributeDef]:
    yield AttributeDef("example_npu.lanes", int, "function", doc="The lanes that it runs on.")


def _like_first(args: Sequence[Any], ty_args: Sequence[Any]) -> Any:
    if not args:
        raise ValueError("it takes at least one argument")
    return args[0]


@hookimpl
def tvmreg_functions() -> Iterator[FunctionDef]:
    yield FunctionDef(
        "example_npu.matmul",
        '(Tensor((n, k), "float32"), Tensor((k, m), "float32")) -> Tensor((n, m), "float32")',
        calling_conv="dps",
        kinds=[KIND],
        doc="The chip's matrix product.",
    )
    yield FunctionDef(
        "example_npu.echo",
        'Callable(derive_func="example_npu.like_first")',
        runtimes=["example_rt"],
        derive=_like_first,
        doc="Logs its first argument, and returns it.",
    )


def start_simulator() -> None:
    """Give TVM the functions that the real chip's runtime would bring."""
    import tvm

    def matmul(a: Any, b: Any, result: Any) -> None:
        result.copyfrom(a.numpy() @ b.numpy())

    def echo(first: Any, *_: Any) -> Any:
        print(first)
        return first

    for function in (matmul, echo):
        tvm.register_global_func(f"example_npu.{function.__name__}", function, override=True)


class Lanes(NamedTuple):
    """The attrs of the instruction SpreadOverLanes. Their JSON is one text, such as "8xvector"."""

    number: int
    vector: bool


def lanes_from_json(attrs: Any) -> Lanes:
    count, _, how = str(attrs[0]).partition("x") if attrs else ("", "", "")
    if len(attrs) != 1 or count not in ("2", "4", "8", "16") or how not in ("vector", "scalar"):
        raise ValueError('its one attr looks like "8xvector" or "4xscalar"')
    return Lanes(int(count), how == "vector")


def lanes_as_json(lanes: Lanes) -> list[str]:
    return [f"{lanes.number}x{'vector' if lanes.vector else 'scalar'}"]


def spread_over_lanes(sch: Any, loop: Any, count: int, vector: bool) -> list[Any]:
    """Split a loop so that its inner part has one step for each lane."""
    outer, inner = sch.split(loop, [None, count])
    (sch.vectorize if vector else sch.unroll)(inner)
    return [outer, inner]


def _lanes_as_python(inputs: list[Any], lanes: Lanes, decision: None, outputs: list[str]) -> str:
    call = f"spread_over_lanes(sch, {inputs[0]}, count={lanes.number}, vector={lanes.vector})"
    return f"{', '.join(outputs)} = {call}"


def _check_lanes(inputs: list[Any], lanes: Lanes, decision: Any, outputs: list[str]) -> None:
    if (len(inputs), len(outputs), decision) != (1, 2, None):
        raise ValueError("it takes one loop, makes two, and has no decision")


@hookimpl
def tvmreg_instruction_kinds() -> Iterator[InstructionKindDef]:
    yield (
        InstructionKindDef("SpreadOverLanes", doc="Spreads a loop over the chip's lanes.")
        .set_is_pure(False)
        .set_attrs_from_json(lanes_from_json)
        .set_attrs_as_json(lanes_as_json)
        .set_check(_check_lanes)
        .set_apply_to_schedule(
            lambda sch, inputs, lanes, _: spread_over_lanes(sch, *inputs, *lanes)
        )
        .set_as_python(_lanes_as_python)
    )


@hookimpl
def tvmreg_hints() -> Iterator[HintDef]:
    yield HintDef("memory", "On-chip memory is sram_kib, in KiB.", kind=KIND)


@hookimpl
def tvmreg_architectures() -> Iterator[ArchitectureDef]:
    yield ArchitectureDef("example32", 32, doc="The small core that steers the NPU.")


@hookimpl
def tvmreg_cpu_features() -> Iterator[CpuFeatureDef]:
    yield CpuFeatureDef("example-link", "aarch64", doc="Instructions that talk to the NPU.")


@hookimpl
def tvmreg_cpus() -> Iterator[CpuDef]:
    # Only a fork of LLVM would have it. Declared here, it is no longer refused as unknown.
    yield CpuDef("example-core", "aarch64", like="cortex-a55", features=["example-link"])


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef(KIND, find_devices)


def find_devices() -> list[dict[str, Any]]:
    """A real plugin would ask its driver. Here a variable lists each device's memory in KiB."""
    return [{"sram_kib": int(size)} for size in os.environ.get("EXAMPLE_NPUS", "").split()]


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("example-cc", compiler_flags)


def compiler_flags(target: Target) -> list[str]:
    if not target.kind.is_like(KIND):
        raise ValueError(f"it builds only for {KIND}")
    return [f"--lanes={target.attrs['lanes']}", f"--sram={target.attrs['sram_kib']}K"]


@hookimpl
def tvmreg_pipelines() -> Iterator[PipelineDef]:
    doc = "Computes repeated expressions once, and leaves the kernels to the pipeline cpu."
    yield PipelineDef("example-passes", optimize, default_for=[KIND], doc=doc)


def optimize(mod: Any, target: Target) -> Any:
    """The vendor's own pass, and then the built-in rules for the CPU that the kind lowers to."""
    from tvm import relax

    return pipeline("cpu").run(relax.transform.EliminateCommonSubexpr()(mod), target)


@hookimpl
def tvmreg_backends() -> Iterator[BackendDef]:
    """Each artifact's manifest then says how much on-chip memory it was built for."""
    yield BackendDef(KIND, lambda target: Plan(needs={"npu_sram_kib": target.attrs["sram_kib"]}))


@hookimpl
def tvmreg_linkers() -> Iterator[LinkerDef]:
    yield LinkerDef("example-ld", link, lambda job: run_program(["cc", "-dumpversion"]).strip())


def link(job: LinkJob) -> None:
    """The system's compiler stands in for the vendor's linker, and its ar for bare metal."""
    if job.form == "static":
        command = ["ar", "rcsD", job.output, *job.objects]
    elif job.form == "shared":
        command = ["cc", "-shared", *job.objects, "-lm", *job.flags, "-o", job.output]
    else:
        raise ValueError(f"it cannot link the form {job.form}. Remove link.linker.")
    run_program(command, folder=job.folder)


@hookimpl
def tvmreg_emulators() -> Iterator[EmulatorDef]:
    yield EmulatorDef("example-board", on_the_board)


def on_the_board(job: RunJob) -> Emulation | None:
    """EXAMPLE_BOARD is a command that runs a program on a board that sees this machine's files."""
    if not (runner := os.environ.get("EXAMPLE_BOARD")):
        return None
    return Emulation([*shlex.split(runner), job.compile(), job.library], "the example board")


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef(KIND, fits_the_chip)


def fits_the_chip(context: RunsOnContext) -> float:
    """Of the builds that fit, `select` takes the one for the most memory."""
    needed: int = context.target.attrs["sram_kib"] if context.target else 0
    if needed > (has := context.device.attrs["sram_kib"]):
        context.no(f"it is built for {needed} KiB on the chip, and the device has {has}")
    return needed


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("example-sram-unit", sram_unit, kinds=[KIND])
    yield CheckDef("example-heap-size", heap_size, scope="build")
    yield CheckDef("example-no-doubles", no_doubles, scope="model", kinds=[KIND])


def sram_unit(context: CheckContext) -> None:
    """sram_kib counts KiB, and this looks like a number of bytes. Divide it by 1024."""
    if (size := context.get("sram_kib")) >= 65536:
        context.warning(f"{size} KiB is a lot", path="sram_kib", hint=f"Try {size // 1024}.")


def heap_size(context: BuildContext) -> None:
    """The runtime's heap must fit in the on-chip memory. Lower heap_kib, or raise sram_kib."""
    heap = context.build.runtime.attrs.get("heap_kib", 0)
    for target in context.build.targets:
        if target.kind.is_like(KIND) and heap > target.attrs["sram_kib"]:
            message = f"a heap of {heap} KiB does not fit in {target.attrs['sram_kib']} KiB"
            context.error(message, path="runtime.heap_kib")


def no_doubles(context: ModelContext) -> None:
    """The chip has no float64. Cast the model to float32."""
    for kernel in context.kernels:
        if "float64" in kernel.dtypes:
            context.error(f"{kernel.name} has float64", hint="Cast it to float32.")
