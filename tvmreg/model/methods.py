"""The way from a value's methods to the work that they stand for.

That work needs TVM, linkers and emulators, which lie far above the model. So the model only states
what it needs here, and the package's root provides `tvmreg/_methods.py` for it.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tvmreg.base.findings import Finding


class Methods(Protocol):
    """Each takes the value first, and is described at the value's method of the same name."""

    def to_tvm(self, value: Any) -> Any: ...

    def apply(self, build: Any, mod: Any) -> Any: ...

    def tvm_kwargs(self, build: Any) -> dict[str, Any]: ...

    def compile(self, build: Any, mod: Any, path: str, force: bool) -> Any: ...

    def verify(
        self,
        build: Any,
        mod: Any,
        path: str,
        on: object,
        inputs: Mapping[str, Any],
        rtol: float | None,
        atol: float | None,
    ) -> list[Finding]: ...

    def load(self, path: str, threads: int | None) -> Callable[..., Any]: ...


provided: Methods


def provide(methods: Methods) -> None:
    global provided
    provided = methods
