"""Metal's kernels are shipped as source, which the driver compiles."""

from collections.abc import Iterator

from tvmreg import BackendDef, hookimpl
from tvmreg.builtin.gpu_code import portable_backend


@hookimpl
def tvmreg_backends() -> Iterator[BackendDef]:
    yield portable_backend("metal", "source")
