"""The declaration of a pipeline, which optimizes a model before TVM lowers it."""

from collections.abc import Callable, Iterable
from typing import Any

from tvmreg.catalog.defs.definition import Definition, function
from tvmreg.model.target import Target

# A build that names one of these always gets TVM's own.
TVMS_PIPELINES = ("default", "default_build", "static_shape_tuning", "zero")


class PipelineDef(Definition):
    """Declares a pipeline, which a build chooses with its key `pipeline`.

    `run(mod, target)` gets an IRModule and the build's canonical target, and returns an IRModule.
    TVM then lowers that, unless it is lowered already. `run` raises ValueError to refuse the model.

    While a build names no pipeline, it gets the one whose `default_for` lists its target's kind,
    or else the kind that its target is like or lowers to.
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
