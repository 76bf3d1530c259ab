"""Warning of a tag that stands beside `kind`, where it is only a label and sets nothing."""

from collections.abc import Callable

from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.wording import fold, series, show
from tvmreg.model.target import FEATURE, Target
from tvmreg.model.value import Origin
from tvmreg.resolving.context import Context
from tvmreg.resolving.draft import Draft
from tvmreg.resolving.specs import Layer, expand

CODE = "kind-beside-tag"

Resolve = Callable[[Context, object], Target]


def warn_of_idle_tag(draft: Draft, layers: list[Layer], target: Target, resolve: Resolve) -> None:
    """An export has both `kind` and `tag`, so only options that are really lost draw a warning."""
    context = draft.context
    if CODE in context.ignore or not target.tag or target.tag not in context.tags:
        return
    base, *above = layers
    if base.origin.source == "default" or any("tag" in layer.table for layer in above):
        return  # A plugin's lowering passed the label on, or the spec did start from the tag.
    missing = _unset_options(draft, target)
    if missing:
        missing = _gained_from_tag(context, target, missing, resolve)
    if missing:
        message = f"the target lacks {series(missing[:5], 'and')}, which {show(target.tag)} sets"
        hint = "Beside kind, a tag is only a label. Remove kind to start from the tag."
        draft.report.add("warning", CODE, ("tag",), message, hint)


def _unset_options(draft: Draft, target: Target) -> list[str]:
    """What the tag's own tables write, and the target lacks."""
    try:
        layers = expand(draft.context, [({"tag": target.tag}, Origin("tag"))], Report())
    except ConfigError:
        return []
    settled = {"kind", "tag", "keys", "from_device", *draft.refused, *target.attrs}
    # `null` removes a host or another target on purpose, and an export keeps no trace of that.
    settled.update(draft.shape.nested)
    settled.update(draft.entry.options.keys() - draft.shape.options.keys())
    bare = set(map(_bare, settled))
    tagged = {key: value for layer in layers for key, value in layer.table.items()}
    return [key for key, value in tagged.items() if value is not None and _bare(key) not in bare]


def _gained_from_tag(
    context: Context, target: Target, missing: list[str], resolve: Resolve
) -> list[str]:
    """What removing `kind` would bring: a canonicalizer or a repair may drop or rename options."""
    spec = target.export()
    del spec["kind"]
    try:
        started = resolve(context._replace(ignore=context.ignore | {CODE}), spec)
    except ConfigError:
        return missing
    present = set(map(_bare, target.attrs))
    gained = [name for name in started.attrs if _bare(name) not in present]
    return [name for name in missing if name in gained] or gained


def _bare(name: str) -> str:
    """Lowering moves options to features, and they still count."""
    return fold(name.removeprefix(FEATURE))
