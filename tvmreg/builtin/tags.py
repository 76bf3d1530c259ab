"""TVM's own tags, as scripts/generate_tags.py recorded them."""

from collections.abc import Iterator

from tvmreg import TagDef, hookimpl
from tvmreg.builtin.tables import table_beside


@hookimpl
def tvmreg_tags() -> Iterator[TagDef]:
    tags = table_beside(__file__, "tags")["tags"]
    return (TagDef(name, config) for name, config in tags.items())
