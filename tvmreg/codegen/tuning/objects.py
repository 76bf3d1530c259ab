"""Compiling kernels by themselves, to be timed."""

from collections.abc import Mapping
from typing import Any

from tvmreg.bridge import exporting
from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.finishing import finished

tvm = load_tvm()


def write_kernels(
    kernels: Mapping[str, Any], like: Any | None, target: Any, folder: str
) -> list[str]:
    """The paths of their objects. They are finished as those of the module `like` would be."""
    named = {n: kernel.with_attr("global_symbol", n) for n, kernel in kernels.items()}
    mod = finished(tvm.IRModule(named, attrs=like.attrs)) if like else tvm.IRModule(named)
    return exporting.export(tvm.tirx.build(mod, target), target.host, folder, {})
