"""Tags for current hardware that TVM lacks or gets wrong. They are data, in tags.json."""

import json
from collections.abc import Iterator
from pathlib import Path

from tvmreg import TagDef, hookimpl


@hookimpl
def tvmreg_tags() -> Iterator[TagDef]:
    tags = json.loads(Path(__file__).with_name("tags.json").read_bytes())
    for name, tag in tags.items():
        sources = " ".join(tag["source"])
        doc = f"{tag['doc']} Source: {sources}"
        yield TagDef(name, tag["spec"], build=tag.get("build"), doc=doc)
