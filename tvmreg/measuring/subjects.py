"""A build's model, as far as timing and tuning need it: its kernels, and inputs for it."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from tvmreg.base.arrays import Array
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.wording import series, show
from tvmreg.bridge import databases, modules
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.interfaces import interfaces_of
from tvmreg.bridge.kernels import hollowed
from tvmreg.bridge.running import parameters, traces
from tvmreg.bridge.running.machines import Argument
from tvmreg.bridge.running.traces import RunTrace
from tvmreg.catalog.catalog import Catalog
from tvmreg.codegen.finishing import finished
from tvmreg.codegen.reference import probes
from tvmreg.codegen.support import is_supported
from tvmreg.compiling import generating, optimizing
from tvmreg.compiling.pipelines import pipeline_of
from tvmreg.compiling.planning import Job
from tvmreg.processes.children import in_new_thread
from tvmreg.running.jobs import NotRun
from tvmreg.verifying import inputs
from tvmreg.verifying.inputs import INTEGERS, SIZES, Inputs, Style

T = TypeVar("T")

_MAIN = "main"
# Zeros and ones are safe as indices and as masks, and ones as divisors.
_BITS, _ONES = INTEGERS.index((0, 2)), INTEGERS.index((1, 2))
# Open sizes start with a batch of 1.
_SIZES = [*range(1, len(SIZES)), 0]


class Subject:
    """`folder` is an empty one for scratch files. Raises NotRun or ConfigError."""

    def __init__(
        self, catalog: Catalog, job: Job, mod: Any, given: Mapping[str, Any], folder: str
    ) -> None:
        self.catalog, self.job, self.folder = catalog, job, folder
        self.pipeline, self.target = pipeline_of(catalog, job.build), optimizing.real_target(job)
        with self.passes():
            self.model = probes.named(job.build.apply(mod))
        functions = parameters.public_functions(self.model)
        name = job.build.functions.get(_MAIN, {}).get(modules.SYMBOL, _MAIN)
        entries = [each for each in functions if not each.is_kernel] or functions
        chosen = [each for each in functions if each.name == name] or entries
        if len(chosen) != 1:
            raise NotRun(
                f"the model has no function {show(name)}", "Give the one to time that name."
            )
        (self.function,) = chosen
        arrays = {name: inputs.as_array(name, each) for name, each in given.items()}
        self._given: Mapping[str, Array] = inputs.assign(chosen, arrays)[self.function.name]
        self.arguments: Sequence[Argument] = ()
        self._forms: dict[str, Any] = {}
        self.findings: list[Finding] = []

    def passes(self) -> Any:
        return optimizing.pass_context_of(self.job.build)

    @cached_property
    def optimized(self) -> optimizing.Optimized:
        with self.passes():
            given = self.catalog, self.job, self.model, self.target, self.folder
            return optimizing.optimize(*given, is_observed=True)

    @cached_property
    def unfinished(self) -> Any:
        """The lowered module, whose plain kernels are still those that a record can fit."""
        with self.passes():
            return self.pipeline.lowered(self.optimized.mod, self.target)

    @cached_property
    def lowered(self) -> Any:
        return finished(self.unfinished)

    def in_form(self, form: str) -> Any:
        if form not in self._forms:
            with self.passes():
                start = self.pipeline.before_tuning(self.model, self.target)
                self._forms[form] = databases.in_form(start, self.target, form)
        return self._forms[form]

    def trace(self) -> RunTrace:
        mod = self.lowered

        def traced(arguments: Sequence[Argument]) -> RunTrace:
            try:
                return in_new_thread(lambda: traces.trace_of(mod, self.function.name, arguments))
            except Exception as error:
                raise refusal("run-failed", f"it fails: {describe_failure(error)}") from error

        return self.with_arguments(traced)

    def _may_divide_by_an_input(self) -> bool:
        dtypes = (each.dtype or "" for each in self.function.parameters)
        if not any("int" in dtype for dtype in dtypes) or not is_supported():
            return False
        from tvmreg.codegen.input_checks import divides_by_data

        return divides_by_data(self.unfinished)

    def require_a_fit_executor(self) -> None:
        """One that needs no TVM cannot hold every model. Without kernels, it tells so quickly."""
        if self.job.is_standalone:
            lowered = optimizing.Lowered(
                hollowed(self.lowered), functions=interfaces_of(self.model)
            )
            with self.passes():
                folder = tempfile.mkdtemp(dir=self.folder)
                generating.generate(self.catalog, self.job, lowered, self.target, folder, Report())

    def with_arguments(self, start: Callable[[Sequence[Argument]], T]) -> T:
        """`start` raises ConfigError for open sizes that the model refuses, and gets others."""
        try:
            maker = Inputs(self.function, self._given)
            integers = _ONES if self._may_divide_by_an_input() else _BITS
            sizes = _SIZES if maker.has_open_sizes else _SIZES[:1]
            *earlier, last = (Style(0, integers, each) for each in sizes)
            for style in (*earlier, last):
                self.arguments = maker.arguments(style)
                try:
                    started = start(self.arguments)
                    break
                except ConfigError as error:
                    if style is last or error.findings[0].code != "run-failed":
                        raise
        except ValueError as error:
            if isinstance(error, ConfigError):
                raise
            raise NotRun(f"there are no inputs: {error}", "Give them with --input.") from None
        if maker.has_open_sizes:
            pairs = zip(self.function.parameters, self.arguments, strict=True)
            shapes = (f"{p.name}={list(a.shape)}" for p, a in pairs if hasattr(a, "shape"))
            message = f"the model has open sizes, and ran with {series(shapes, 'and')}"
            hint = "Give the sizes that you deploy, with --shape or --input."
            self.findings.append(Finding("guessed-sizes", "warning", message, hint))
        return started
