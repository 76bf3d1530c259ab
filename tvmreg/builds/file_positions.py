"""Where in a build file a value was written: in a build, in one that it extends, or in a tag."""

from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.paths import Steps, value_at
from tvmreg.builds.inheritance import Sourced, written_at
from tvmreg.files.documents import follow
from tvmreg.resolving.context import Context
from tvmreg.resolving.specs import as_table

# Resolving refuses a longer chain of tags.
_LONGEST_CHAIN = 64


def where(
    path: Steps, table: object, place: Steps, tags: Sourced, context: Context | None
) -> Steps:
    """The place in the file for a path into a table that itself stands at `place`.

    With a context, what the table lacks is looked for in the file's `tags` that it names.
    """
    steps, rest = follow(table, path)
    if context and rest and tags:
        for depth in range(len(steps), 0, -1):
            spec = value_at(table, steps[:depth])
            if found := _in_tags(spec, steps[depth:] + rest, len(steps) - depth, tags, context):
                return found
    return written_at(table, steps, place)


def _in_tags(spec: object, path: Steps, beat: int, tags: Sourced, context: Context) -> Steps | None:
    """The place of a path in the tags below a spec, if more than `beat` steps of it match."""
    best = None
    for _ in range(min(len(tags), _LONGEST_CHAIN)):
        name = _tag_below(spec, context)
        if name is None or name not in tags:
            break
        spec = tags[name]
        steps, rest = follow(spec, path)
        is_option_string = isinstance(spec, str) and spec not in context.tags
        if len(steps) > beat or (is_option_string and not best):
            best, beat = (*tags.places[name], *steps), len(steps)
        if not rest:
            break
    return best


def _tag_below(spec: object, context: Context) -> str | None:
    try:
        table = as_table(context, spec, Report())
    except ConfigError:
        return None
    name = table.get("tag")
    return name if isinstance(name, str) and "kind" not in table else None
