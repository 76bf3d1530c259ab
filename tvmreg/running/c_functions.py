"""A library of aot in this process, with one function that takes and gives arrays."""

import ctypes
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmreg.artifacts.manifest import Manifest
from tvmreg.base.arrays import Array
from tvmreg.base.findings import refusal
from tvmreg.base.input_faults import InputFault
from tvmreg.processes.loading import unused_spelling


class CFunction:
    """Each calling thread has workspaces of its own, so calls may run at once."""

    def __init__(self, path: str, manifest: Manifest, threads: int | None) -> None:
        interface = manifest["c_interface"]
        function = (manifest["functions"] or {})[interface["function"]]
        if not all(
            _is_numpys(each["dtype"]) for each in (*function["inputs"], *function["outputs"])
        ):
            import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16 and the like.
        self._outputs, self._sizes = function["outputs"], interface["workspaces"]
        library = ctypes.CDLL(unused_spelling(path))
        self._run, self._error, self._set_threads = (
            library[f"{interface['name']}_{each}"] for each in ("run", "error", "set_threads")
        )
        self._error.restype = ctypes.c_char_p
        self._threads, self._own = threads or 0, threading.local()

    def call(self, arguments: Sequence[Array]) -> Any:
        if not hasattr(self._own, "workspaces"):
            self._own.workspaces = [np.empty(size, np.uint8) for size in self._sizes]
        inputs = [np.require(each, requirements=["C", "A"]) for each in arguments]
        outputs = [np.empty(each["shape"], each["dtype"]) for each in self._outputs]
        arrays = (*inputs, *outputs, *self._own.workspaces)
        # Each load of one file shares its pool. Fewer threads than wanted still give the result.
        self._set_threads(self._threads)
        self._require_success(self._run(*(ctypes.c_void_p(each.ctypes.data) for each in arrays)))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _require_success(self, status: int) -> None:
        if status:
            code = "bad-input" if status in list(InputFault) else "run-failed"
            raise refusal(code, self._error(status).decode())


def _is_numpys(dtype: str) -> bool:
    return dtype in np.sctypeDict
