"""The declaration of a pipeline, which optimizes a model before TVM lowers it."""

from collections.abc import Callable, Iterable
from typing import Any

from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.model.target import Target

# A build that names one of these always gets TVM's own.
TVMS_PIPELINES = ("default", "default_build", "static_shape_tuning", "zero")


class PipelineDef(Definition):
    """Declares a pipeline, which a build chooses with its key `pipeline`.

    `run` gets a copy of the IRModule and the build's canonical target, and returns an IRModule. TVM
    then lowers that, unless it is lowered already. `run` raises ValueError to refuse the model. It
    runs within the build's `pass_context` and TVM's own target, and after the tuning records, whose
    kernels have the attribute `tirx.is_scheduled`.

    `verify` runs the pipeline again, so it must give the same kernels each time. If it keeps the
    names of the model's variables, `verify` can name a faulty kernel.

    While a build names no pipeline, it gets the one whose `default_for` lists its target's kind, or
    else the nearest kind that its target is like or lowers to. If two pipelines claim one kind, a
    build must name one. `default_for` may not list `llvm`, since installing the plugin would then
    change every build for a CPU.

    The name may not be `cpu` or one of TVM's, such as `zero`. The built-in `cpu` takes each target
    that is `llvm`, is like it or lowers to it. With a TVM before 0.27 it changes nothing.
    """

    role = "pipeline"

    def __init__(
        self,
        name: str,
        run: Callable[[Any, Target], Any],
        *,
        default_for: Iterable[str] = (),
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        if name in TVMS_PIPELINES:
            raise ValueError(f"{name} is one of TVM's own pipelines, so choose another name")
        self.run: Callable[[Any, Target], Any] = function(run, "a pipeline")
        self.default_for = (default_for,) if isinstance(default_for, str) else tuple(default_for)
        if not all(isinstance(kind, str) for kind in self.default_for):
            raise ValueError(f"pipeline {name}: default_for must list the names of kinds")
