"""A library's twin: what the build's pipeline makes of the model, compiled for this machine.

It is made by building's own code, so it shows a library's kernels but proves nothing of them.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from tvmreg.artifacts import elf
from tvmreg.artifacts.manifest import Manifest, Tuned
from tvmreg.base.data import thaw
from tvmreg.base.findings import ConfigError
from tvmreg.base.tuning_files import FORMS
from tvmreg.bridge import compiling, databases, modules
from tvmreg.bridge.running import remote
from tvmreg.catalog.catalog import Catalog
from tvmreg.codegen.choices import Picks, choosing
from tvmreg.codegen.reference import local, probes
from tvmreg.codegen.reference.local import Reference
from tvmreg.compiling import pipelines
from tvmreg.compiling.pipelines import DEFAULT, Pipeline
from tvmreg.model.build_config import BuildConfig
from tvmreg.running.jobs import Library, NotRun
from tvmreg.verifying import weights


class Recipe(NamedTuple):
    """How a library was made. Where that is not all known, `kernels` are the names of its own.

    `foreign` is its path if it has no manifest.
    """

    pipeline: Pipeline
    tuned: Tuned | None = None
    kernels: list[str] | None = None
    foreign: str | None = None
    picks: Mapping[str, Picks] | None = None

    def key(self) -> object:
        """Only a declared pipeline looks at the target."""
        pipeline = self.pipeline
        target = pipeline.target.fingerprint if pipeline.declared else None
        return pipeline.name, target, self.tuned, self.kernels, self.foreign, self.picks


class Twin(NamedTuple):
    """`probed` has the same kernels, and a probe after each of the model's values that it has.

    Unless it `keeps_names`, a value may be another than the model's of that name.
    """

    reference: Reference
    probed: probes.Probed
    keeps_names: bool


def recipe_of(catalog: Catalog, build: BuildConfig, library: Library) -> Recipe:
    """Raises NotRun if the library's pipeline is not here."""
    manifest = library.manifest
    if manifest is None:
        pipeline = pipelines.pipeline_of(catalog, build)
    elif name := manifest.get("pipeline"):
        pipeline = Pipeline(name, catalog.pipelines.get(name), build.target)
        _require_same(catalog, pipeline, manifest)
    else:  # Before pipelines were declared, each was TVM's.
        pipeline = Pipeline(build.pipeline or DEFAULT, None, build.target)
    is_recorded = manifest is not None and ("tuned" in manifest or not build.tuning)
    # TVM's pipeline for a GPU fuses operators, and cannot run for this machine.
    is_fused_by_tvm = library.code.accelerators and pipeline.name != "default_build"
    kernels = None
    if is_fused_by_tvm or not is_recorded:
        exports = filter(remote.is_function, elf.exports_of(library.path))
        kernels = sorted(name.removeprefix(remote.PREFIX) for name in exports)
    if manifest is None:
        return Recipe(pipeline, None, kernels, library.path)
    return Recipe(pipeline, manifest.get("tuned"), kernels, None, manifest.get("picks"))


def _require_same(catalog: Catalog, pipeline: Pipeline, manifest: Manifest) -> None:
    try:
        pipelines.refuse_unknown(catalog, pipeline)
    except ConfigError:
        message = f"it was built with the pipeline {pipeline.name}, which is not here"
        raise NotRun(message, "Install the plugin that has it.") from None
    if pipeline.declared:
        owner = pipeline.declared.plugin
        here = next(plugin.version for plugin in catalog.plugins if plugin.name == owner)
        if (then := manifest["versions"].get(owner, here)) != here:
            message = f"its kernels are those of {owner} {then}, and this is {here}"
            raise NotRun(message, "Build it again, or verify it with that version.")


def twin_of(mod: Any, build: BuildConfig, recipe: Recipe, known: dict[object, Twin]) -> Twin:
    """`mod` has been through `probes.named`. A tuned kernel keeps its plain loops here.

    CPUs with the same vector unit get the same kernels, so the module's twins are kept in `known`.
    """
    with compiling.pass_context(thaw(build.pass_context)):
        optimized = _optimized(mod, recipe, local.target())
    key = (
        recipe.pipeline.name,
        json.dumps(thaw(build.pass_context)),
        modules.structural_hash(optimized),
    )
    if key not in known:
        known[key] = _compiled(optimized, build, recipe.pipeline)
    return known[key]


def _compiled(optimized: Any, build: BuildConfig, pipeline: Pipeline) -> Twin:
    target = local.target()
    with compiling.pass_context(thaw(build.pass_context)):
        lowered = pipeline.lowered(optimized, target)
        # A module that its pipeline has lowered takes no more probes.
        probed, found = (None, []) if lowered is optimized else probes.probed(optimized)
        probed = pipeline.lowered(probed, target) if found else None
    reference = local.compiled(lowered)
    beside = local.compiled_beside(probed, lowered, reference) if found else reference
    is_foreign = pipeline.is_registered or (pipeline.declared and not pipeline.is_built_in)
    return Twin(reference, probes.Probed(beside, found), not is_foreign)


def _optimized(mod: Any, recipe: Recipe, target: Any) -> Any:
    pipeline, tuned, kernels, foreign, picks = recipe
    start = mod = pipeline.before_tuning(mod, target)
    if tuned:
        mod = databases.in_form(mod, target, tuned["form"], tuned["kernels"])
        mod = databases.as_settled(mod, tuned["kernels"])
    with choosing(picks):
        mod = pipeline.after_tuning(mod, target)
    if kernels is None or not compiling.has_relax(mod):
        return mod

    def distance(form: Any) -> int:
        return len(set(local.kernel_variables(form)) ^ set(kernels))

    def nearest_form(mod: Any) -> Any:
        return min((databases.in_form(mod, target, form) for form in FORMS), key=distance)

    made = mod if pipeline.is_built_in else nearest_form(mod)
    if mod is start:
        return made
    # Where no manifest says so, the build's pipeline may not have run first, or not at all.
    other = nearest_form(start)
    if foreign and distance(other) == distance(made):
        module = local.compiled(pipeline.lowered(other, target)).module
        return other if weights.has_executable_of(foreign, module) else made
    return min(made, other, key=distance)
