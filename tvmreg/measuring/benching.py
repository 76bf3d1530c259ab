"""Timing one build's library, and its kernels."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from tvmreg.base.data import Table
from tvmreg.base.findings import ConfigError, Finding, first_error
from tvmreg.base.tuning_files import FORMS
from tvmreg.base.wording import series, show
from tvmreg.bridge.modules import functions_of
from tvmreg.codegen.tuning import origins
from tvmreg.compiling.tasks import Outcome, Task
from tvmreg.compiling.worker import HeldModel
from tvmreg.measuring import sampling
from tvmreg.measuring.conditions import Conditions
from tvmreg.measuring.connections import Connection
from tvmreg.measuring.subjects import Subject
from tvmreg.measuring.timers import (
    CallTime,
    CRunner,
    HostedRunner,
    ReplayRunner,
    Runner,
    Watched,
    by_kernel,
)
from tvmreg.measuring.watchdog import SECONDS_FOR_A_FIRST_RUN
from tvmreg.running.c_libraries import CLibrary
from tvmreg.running.hardware import Fit, fit_of
from tvmreg.running.jobs import Library, NotRun, library_at
from tvmreg.running.memory import DeviceMemory
from tvmreg.running.places import real_place
from tvmreg.running.replays import KernelReplay
from tvmreg.running.via import seconds_to_send

_SECONDS_FOR_KERNELS = 1.0


def benched(
    conditions: Conditions, against: str | None, held: HeldModel, task: Task, folder: str, log: str
) -> Outcome:
    """It belongs in a child process, whose errors go to `log`. Raises NotRun or ConfigError."""
    library = library_at(held.catalog, task.job.build, task.path, is_for_its_target=False)
    fit = fit_of(held.catalog, library.code, conditions.via)
    subject = Subject(held.catalog, task.job, held.mod, conditions.inputs, folder)
    threads = conditions.threads or fit.threads_for(library.host)
    with ExitStack() as stack:
        if library.of_aot or conditions.via or library.loader == "OWN":
            place = real_place(held.catalog, library, conditions.via, folder, is_timed=True)
            connection = Connection(library, place, log)
            stack.enter_context(connection.explaining())
            runner = _served(subject, library, connection, threads)
        else:
            runner = _in_tvm(subject, library, fit, threads, stack)
        peer = _peer(subject, held, threads, stack) if against else None
        runners = [each for each in (runner, peer) if each]
        peaks = list(map(_peak_of, runners))
        ours, *theirs = sampling.timed([each.times for each in runners])
        figures: Table = {**_figures(ours, peaks[0]), "threads": threads}
        calls = runner.calls(max(3, sampling.repeats_for(ours.seconds, _SECONDS_FOR_KERNELS)))
        if peer:
            figures["against"] = {"name": against, **_figures(theirs[0], peaks[1])}
    figures["kernels"] = list(_kernels(subject, calls))
    if task.job.build.executor.attrs.get("exec-mode") == "compiled" and not calls:
        message = "compiled code does not show its calls, so no kernel is timed"
        subject.findings.append(Finding("not-run", "note", message, "Leave exec-mode unset."))
    if not all(each.is_steady for each in (ours, *theirs)):
        message = "the times of the runs drift or scatter"
        hint = "Stop other programs there, and see that it does not overheat."
        subject.findings.append(Finding("unsteady-timing", "warning", message, hint))
    return Outcome(
        task.name, task.path, "timed", subject.findings, ran_on=fit.name, figures=figures
    )


def _served(subject: Subject, library: Library, connection: Connection, threads: int) -> Runner:
    trace = None if library.of_aot else subject.trace()
    if trace and (trace.foreign or library.code.needs.python):
        names = series(map(show, [*trace.foreign, *(library.code.needs.python or ())][:5]), "and")
        raise NotRun(f"only TVM's runtime can run {names}", 'Build it with executor = "aot".')
    memory = connection.start(threads)
    runner: Runner
    if trace:
        there = connection.path_there(os.path.abspath(library.path))
        with connection.watchdog.within(seconds_to_send(trace.size)):
            runner = ReplayRunner(KernelReplay(memory, trace, library.path, there), trace)
    else:
        with connection.watchdog.within(SECONDS_FOR_A_FIRST_RUN):
            runner = _of_aot(subject, library, memory, threads)
    return Watched(runner, connection.watchdog)


def _of_aot(subject: Subject, library: Library, memory: DeviceMemory, threads: int) -> Runner:
    assert library.of_aot
    own = CLibrary(memory, library.of_aot)
    if not own.set_threads(threads):
        raise NotRun(f"the library cannot start {threads} threads there")
    return subject.with_arguments(lambda arguments: CRunner(own, list(map(np.asarray, arguments))))


def _in_tvm(subject: Subject, library: Library, fit: Fit, threads: int, stack: ExitStack) -> Runner:
    last = (library.code.host, *library.code.accelerators)[-1].target or library.host
    env = {"TVM_NUM_THREADS": str(threads)}
    if not library.code.accelerators and not library.code.needs.python:
        env |= {"TVM_USE_RUNTIME_LIB": "1", "TVM_DEVICE_BACKEND_AUTOLOAD": "0"}
    settings = os.path.abspath(library.path), *subject.function[:2], (last.device_type, fit.number)
    runner = subject.with_arguments(lambda given: HostedRunner("tvm", [*settings, given], env))
    stack.callback(runner.end)
    return Watched(runner, runner.watchdog)


def _peer(subject: Subject, held: HeldModel, threads: int, stack: ExitStack) -> Runner | None:
    assert held.file
    names = (parameter.name for parameter in subject.function.parameters)
    feed = dict(zip(names, subject.arguments, strict=True))
    try:
        peer = HostedRunner("onnxruntime", [os.path.abspath(held.file.path), threads, feed], {})
        Watched(peer, peer.watchdog).times(1)
    except ConfigError as error:
        message = f"onnxruntime was not timed, since {first_error(error).message}"
        subject.findings.append(Finding("not-run", "warning", message))
        return None
    stack.callback(peer.end)
    return Watched(peer, peer.watchdog)


def _peak_of(runner: Runner) -> int:
    """Later, the list of times would count too."""
    runner.times(2)
    return runner.peak_bytes()


def _figures(timing: sampling.Timing, peak: int) -> Table:
    return {
        "median_ms": _rounded(1000 * timing.seconds),
        "spread": round(timing.spread, 4),
        "runs": timing.runs,
        "peak_bytes": peak,
    }


def _kernels(subject: Subject, calls: Sequence[CallTime]) -> list[Any]:
    grouped, optimized = by_kernel(calls), subject.optimized
    mod = optimized.mod
    if not subject.pipeline.declared:  # TVM's own pipelines make their kernels as they lower.
        forms = (mod, *map(subject.in_form, FORMS[: 2 if "gpu" in subject.target.keys else 1]))
        mod = max(forms, key=lambda form: len(grouped.keys() & functions_of(form).keys()))
    functions, nodes = functions_of(mod), origins.nodes_by_kernel(subject.model, mod)
    rows, total = [], sum(call.seconds for call in calls)
    for name, own in grouped.items():
        seconds, kernel = sum(call.seconds for call in own), functions.get(name)
        flops = sum(origins.flops_of(kernel, optimized.kernels, c.arguments) for c in own if kernel)
        row = {"name": name, "ms": _rounded(1000 * seconds), "calls": len(own)}
        row["share"] = round(seconds / total, 4) if total else 0
        row["gflops"] = _rounded(flops / seconds / 1e9) if flops and seconds else None
        rows.append({**row, "nodes": nodes.get(name, [])})
    return rows


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")
