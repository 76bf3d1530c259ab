"""A library of aot, as a trial calls it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tvmreg.bridge.running import machines, tensors
from tvmreg.bridge.running.machines import Argument, Results, Watcher
from tvmreg.running.c_libraries import CLibrary

# They split most loops unevenly, which shows more faults than two or four.
_THREADS = 3


class CMachine:
    """`results` are the names under which the reference gives the function's results."""

    def __init__(self, library: CLibrary, results: Sequence[str]) -> None:
        self._library, self._results, self.device = (
            library,
            results,
            machines.on_this_cpu(None).device,
        )
        self._kernels: dict[str, dict[str, int]] = {}
        for number, kernel in enumerate(library.interface["kernels"]):
            self._kernels.setdefault(kernel["name"], {})[repr(kernel["arguments"])] = number
        library.set_threads(_THREADS)

    def shows_calls(self, name: str) -> bool:
        return False

    def function(self, name: str) -> Callable[..., Any] | None:
        return partial(self._call_in_place, name) if name in self._kernels else None

    def _call_in_place(self, name: str, *args: Any) -> None:
        arguments = [tensors.view(each) if tensors.is_tensor(each) else each for each in args]
        results = self.call_kernel(name, arguments).values()
        for tensor, result in zip(filter(tensors.is_tensor, args), results, strict=True):
            tensors.view(tensor)[...] = result

    def call_kernel(self, name: str, args: Sequence[Argument]) -> Results:
        form = [list(each.shape) if isinstance(each, np.ndarray) else each for each in args]
        if (number := self._kernels[name].get(repr(form))) is None:
            raise LookupError(f"the library lacks it for the arguments {form}")
        arrays = {index: each for index, each in enumerate(args) if isinstance(each, np.ndarray)}
        after = self._library.run_kernel(number, list(arrays.values()))
        return {
            f"argument[{index}]": data.view(array.dtype).reshape(array.shape)
            for (index, array), data in zip(arrays.items(), after, strict=True)
        }

    def call(self, name: str, args: Sequence[Argument], watcher: Watcher | None = None) -> Results:
        outputs = self._library.run([np.asarray(each) for each in args])
        return dict(zip(self._results, outputs, strict=True))
