"""Which declared pipeline a build gets, as far as that can be told without TVM."""

from collections.abc import Iterator

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import series
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.pipelines import PipelineDef
from tvmreg.catalog.entries import Declared
from tvmreg.model.build_config import BuildConfig
from tvmreg.model.target import Target


def declared_pipeline(catalog: Catalog, build: BuildConfig) -> Declared[PipelineDef] | None:
    """None for one of TVM's. Raises ConfigError where two are the default."""
    if build.pipeline is not None:
        return catalog.pipelines.get(build.pipeline)
    for kind in _kinds_of(build.target):
        found = defaults_for(catalog, kind)
        if len(found) > 1:
            names = series((f"{each.definition.name} of {each.plugin}" for each in found), "and")
            message = f"the pipelines {names} each claim to be the default for {kind}"
            hint = "Name one under pipeline, or name a plugin in TVMREG_DISABLE_PLUGINS."
            raise refusal("name-clash", message, hint, ("pipeline",))
        if found:
            return found[0]
    return None


def defaults_for(catalog: Catalog, kind: str) -> list[Declared[PipelineDef]]:
    return [each for each in catalog.pipelines.values() if kind in each.definition.default_for]


def _kinds_of(target: Target) -> Iterator[str]:
    """The nearest first. A lowering says what is really built, so it replaces the likeness."""
    yield target.kind.name
    try:
        lowered = target.lowering() if target.lowering and not target.kind.is_stock else None
    except ConfigError:  # Building says what is wrong with it.
        lowered = None
    below = list(_kinds_of(lowered)) if lowered else []
    ancestors = target.kind.ancestors
    if not below or (ancestors and ancestors[-1] in below):
        yield from ancestors
    yield from below
