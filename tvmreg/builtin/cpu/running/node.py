"""Running a WebAssembly module in node."""

import shutil
from collections.abc import Iterator

from tvmreg import Emulation, EmulatorDef, RunJob, hookimpl


@hookimpl
def tvmreg_emulators() -> Iterator[EmulatorDef]:
    yield EmulatorDef("node", _prepare, doc="For a WebAssembly module of aot.")


def _prepare(job: RunJob) -> Emulation | None:
    if job.form != "wasm":
        return None
    if not (node := shutil.which("node")):
        raise FileNotFoundError("node is not installed. On Debian and Ubuntu, install nodejs.")
    return Emulation([node, job.source, job.library], "node")
