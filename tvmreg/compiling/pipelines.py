"""The pipeline that a build gets with the installed TVM, and running it."""

import logging
from typing import Any, NamedTuple

from tvmreg.base import guard
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import one_of, printable, show
from tvmreg.bridge import compiling, modules
from tvmreg.bridge.failures import describe_failure
from tvmreg.builds.assembling import own_catalog
from tvmreg.builds.pipelines import declared_pipeline
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.pipelines import TVMS_PIPELINES, PipelineDef
from tvmreg.catalog.entries import Declared
from tvmreg.catalog.plugins import BUILTIN
from tvmreg.codegen import support
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.target import Target
from tvmreg.registry import default
from tvmreg.tvms.installed_targets import for_installed_tvm

# TVM's own choice for the target.
DEFAULT = "default"


class Pipeline(NamedTuple):
    """`declared` is None for one that TVM has. `target` is the build's."""

    name: str
    declared: Declared[PipelineDef] | None
    target: Target

    @property
    def is_built_in(self) -> bool:
        return self.declared is not None and self.declared.plugin == BUILTIN

    @property
    def is_registered(self) -> bool:
        """Whether a user gave it to TVM. People tune what comes out of such a one."""
        return self.declared is None and self.name not in TVMS_PIPELINES

    def before_tuning(self, mod: Any, real_target: Any) -> Any:
        return compiling.after_pipeline(mod, real_target, self.name) if self.is_registered else mod

    def after_tuning(self, mod: Any, real_target: Any) -> Any:
        """The records came first, so the pipeline finds their kernels scheduled."""
        if self.declared:
            with self.target.to_tvm():
                return _run(self.declared, modules.copy(mod), self.target)
        return mod if self.is_registered else compiling.after_pipeline(mod, real_target, self.name)

    def lowered(self, mod: Any, real_target: Any) -> Any:
        return compiling.lowered(mod, real_target, self.name)


def catalog_of(build: BuildConfig) -> Catalog:
    return own_catalog(build) or default().catalog


def pipeline_of(catalog: Catalog, build: BuildConfig) -> Pipeline:
    """Raises ConfigError."""
    declared, target = declared_pipeline(catalog, build), build.target
    if declared and declared.plugin == BUILTIN and (obstacle := _obstacle(declared, target)):
        if build.pipeline:
            hint = "Remove the key, and the build gets TVM's own pipeline."
            message = f"the pipeline {build.pipeline} {obstacle}"
            raise refusal("misfit-pipeline", message, hint, ("pipeline",))
        declared = None
    if declared:
        return Pipeline(declared.definition.name, declared, target)
    return Pipeline(build.pipeline or DEFAULT, None, target)


def _obstacle(built_in: Declared[PipelineDef], target: Target) -> str:
    if target.release < support.SINCE:
        return f"needs TVM 0.{support.SINCE} or later, and the build is for 0.{target.release}"
    if not support.is_supported():
        return f"needs TVM 0.{support.SINCE} or later, and {compiling.version()} is installed"
    # A fork may have a kind of its own that stock TVM gets lowered.
    kind = for_installed_tvm(target).kind
    return (
        "" if any(map(kind.is_like, built_in.definition.default_for)) else f"is not for {kind.name}"
    )


def refuse_unknown(catalog: Catalog, pipeline: Pipeline) -> None:
    """A model's file may register one with TVM, so this is asked once that has run."""
    if pipeline.declared or pipeline.name == DEFAULT:
        return
    if pipeline.name not in (known := compiling.pipelines()):
        message = (
            f"neither a plugin nor the installed TVM {compiling.version()} "
            f"has a pipeline {show(pipeline.name)}"
        )
        hint = one_of(pipeline.name, sorted({*known, *catalog.pipelines}), "This installation")
        raise refusal("unknown-pipeline", message, hint, ("pipeline",))


def pipeline_keyword(build: BuildConfig, real_target: Any) -> dict[str, object]:
    """For `relax.build`, which takes only a pipeline that ends in a lowered module."""
    pipeline = pipeline_of(catalog_of(build), build)
    if pipeline.declared is None and build.pipeline is None:
        return {}
    is_whole = compiling.is_whole_pipeline(pipeline.name)
    whole = pipeline.name if is_whole else _Whole(pipeline, real_target)
    return {compiling.pipeline_keyword(): whole}


class _Whole(NamedTuple):
    pipeline: Pipeline
    real_target: Any

    def __call__(self, mod: Any) -> Any:
        pipeline, target = self
        mod = pipeline.after_tuning(pipeline.before_tuning(mod, target), target)
        return pipeline.lowered(mod, target)

    def __repr__(self) -> str:
        return f"<the pipeline {self.pipeline.name}, and TVM's lowering>"


def _run(declared: Declared[PipelineDef], mod: Any, target: Target) -> Any:
    plugin, what = declared.plugin, f"the pipeline {declared.definition.name}"
    try:
        result = declared.definition.run(mod, target)
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:
        raise _blamed(plugin, what, error) from error
    if not modules.is_module(result):
        raise guard.fault(plugin, f"{what} must return an IRModule, but returned {show(result)}")
    return result


def _blamed(plugin: str, what: str, error: BaseException) -> ConfigError:
    hint = f"To build without it, write pipeline = {show(DEFAULT)}."
    if plugin == BUILTIN:  # The cause may as well lie in the model, or in TVM.
        logging.getLogger("tvmreg").debug("%s raised", what, exc_info=error)
        return refusal("compile-failed", f"{what} failed: {describe_failure(error)}", hint)
    if isinstance(error, ValueError):
        message = f"{what} of {plugin} refuses the model: {printable(str(error), 1000)}"
        return refusal("compile-failed", message, hint)
    return guard.crash(plugin, what, error)
