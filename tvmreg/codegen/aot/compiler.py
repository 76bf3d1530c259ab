"""From a lowered module to the objects, the sources and the header of a C library."""

import os
import shutil
from pathlib import Path
from typing import Any

from tvmreg.base.wording import series, show
from tvmreg.bridge import exporting, imports, modules
from tvmreg.catalog.defs.compilers import Compiled, CompileJob
from tvmreg.codegen.aot import RUNTIME_HEADER, layout, sources, weights
from tvmreg.codegen.aot.kernels import compile_kernels
from tvmreg.codegen.aot.program import Block, Invoke, View, in_order, program_of, unfit
from tvmreg.codegen.names import identifier
from tvmreg.model.c_interface import CInterface

_MAIN = "main"
_DEFAULT_NAME = "model"
# In bytes: a line of the cache, and where there is no system what TVM always took.
_ALIGNMENT, _BARE_ALIGNMENT = 64, 16
# Scratch memory holds elements of any type.
_WIDEST_ELEMENT = 8


def compile_model(job: CompileJob) -> Compiled:
    build, triple = job.build, job.build.host.llvm.triple(job.triple)
    has_system = bool(triple.system or triple.is_android) and job.form != "wasm"
    usual = _ALIGNMENT if has_system else _BARE_ALIGNMENT
    alignment = build.executor.attrs.get("workspace-byte-alignment", usual)
    of_weights = build.executor.attrs.get("constant-byte-alignment", usual)
    name = build.functions.get(_MAIN, {}).get(modules.SYMBOL, _DEFAULT_NAME)
    if identifier(name) != name:  # The rule aot-name does not see an executor that wraps this one.
        raise unfit(f"{show(name)} is no name in C", "Change the main function's global_symbol.")
    symbol, function = _entry(job)

    program = program_of(job.mod, function, job.functions[symbol])
    calls = [step for step in in_order(program.steps) if isinstance(step, Invoke)]
    of_scratch = max(alignment, _WIDEST_ELEMENT)
    kernels = compile_kernels(calls, job.target, sources.inner_prefix(name), of_scratch)
    needs = {kernel.call.form: kernel.scratch for kernel in kernels.built}
    scratch = {
        id(call): Block(f"the scratch of {show(call.name)}", needs[call.form], _WIDEST_ELEMENT)
        for call in calls
    }
    lives = layout.lifetimes(program.steps, scratch)
    workspaces = layout.workspaces(lives, build.workspace_memory_pools, alignment, of_scratch - 1)
    constants = layout.constants(lives, build.constant_memory_pools, of_weights)
    model = sources.Model(
        name, program, kernels, scratch, workspaces, constants, of_scratch, has_system
    )

    objects = [os.path.join(job.folder, "tvmreg_kernels.o")]
    exporting.write_module(kernels.ir, objects[0])
    for number, pool in enumerate(constants):
        objects.append(os.path.join(job.folder, f"tvmreg_weights{number}.o"))
        own, order = sources.weights_symbol(name, number), job.needs.byte_order or "little"
        weights.write_pool(pool, own, of_weights, triple, order, str(job.target.host), objects[-1])
    for file, text in sources.generated(model).items():
        Path(job.folder, file).write_text(text)
    shutil.copy(RUNTIME_HEADER, job.folder)
    intrinsics = imports.intrinsics_in(kernels.ir)
    stated: dict[str, object] = {"intrinsics": intrinsics}
    if not has_system:
        stated["workspace_bytes"] = sum(pool.size for pool in workspaces)
        stated["weight_bytes"] = sum(pool.size for pool in constants)
        _warn_of_large_tensors(job, model)
    return Compiled(
        objects,
        sources=[os.path.join(job.folder, "tvmreg_model.c")],
        files={".h": sources.header(model).encode()},
        exports=[f"{name}_{each}" for each in ("run", "error", "set_threads")],
        needs={key: value for key, value in stated.items() if value},
        c_interface=_interface(model, symbol, layout.most_live(lives)),
    )


def _warn_of_large_tensors(job: CompileJob, model: sources.Model) -> None:
    limits = [pool.size_hint_bytes for pool in job.build.workspace_memory_pools]
    left = sum(limits) - sum(pool.size for pool in model.workspaces)
    size = sum(view.block.size for view in model.tensors)
    if limits and min(limits) > 0 and size > left:
        message = f"its inputs and outputs have {size} bytes, and the pools have {left} left"
        job.warn("pool-too-small", message, "They must lie in another memory.")


def _entry(job: CompileJob) -> tuple[str, Any]:
    """The symbol and the function that the header's stands for."""
    symbol = job.build.functions.get(_MAIN, {}).get(modules.SYMBOL, _MAIN)
    if symbol not in job.functions and len(job.functions) == 1:
        (symbol,) = job.functions
    if symbol not in job.functions:
        advice = "Name a Relax function main. It can run a kernel with R.call_tir."
        raise unfit("the model has no Relax function main", advice)
    if others := sorted(job.functions.keys() - {symbol}):
        message = (
            f"aot offers only {show(symbol)}, and leaves out {series(map(show, others), 'and')}"
        )
        job.warn("misfit-executor", message, "Build each function as the main one of a module.")
    functions = modules.functions_of(job.mod).values()
    return symbol, next(f for f in functions if (f.attrs or {}).get(modules.SYMBOL) == symbol)


def _interface(model: sources.Model, symbol: str, most_live: int) -> CInterface:
    return {
        "name": model.name,
        "function": symbol,
        "workspaces": [pool.size for pool in model.workspaces],
        "weights": [pool.size for pool in model.constants],
        "most_live": most_live,
        "kernels": [
            {
                "name": kernel.call.name,
                "arguments": [
                    list(a.shape) if isinstance(a, View) else a for a in kernel.call.arguments
                ],
                "scratch": kernel.scratch + model.alignment - 1,
            }
            for kernel in model.kernels.built
        ],
    }
