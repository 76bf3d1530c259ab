"""TVM's own tags, as scripts/generate_tags.py recorded them."""

from collections.abc import Iterator

from tvmreg.base.data import packaged
from tvmreg.catalog.defs.kinds import TagDef
from tvmreg.catalog.hookspecs import hookimpl


@hookimpl
def tvmreg_tags() -> Iterator[TagDef]:
    tags = packaged(__file__, "data", "tags.json")["tags"]
    return (TagDef(name, config) for name, config in tags.items())
