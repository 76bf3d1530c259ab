"""Write the pipelines and the pass options of the installed TVM, which builds are checked by."""

import json
from pathlib import Path

import tvm
from tvm import relax

OUT = Path(__file__).parent.parent / "tvmreg" / "builds" / "passes.json"


def text() -> str:
    options = tvm.transform.PassContext.list_configs()
    table = {
        "generator": "scripts/generate_passes.py",
        "tvm": ".".join(tvm.__version__.split(".")[:2]),
        "pipelines": sorted(relax.pipeline.PIPELINE_MAP),
        "options": {str(name): str(options[name]["type"]) for name in sorted(options)},
    }
    return json.dumps(table, indent=1) + "\n"


if __name__ == "__main__":
    OUT.write_text(text())
