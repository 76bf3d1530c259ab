"""Declarations of the packed functions that a runtime or a library provides."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from tvmreg.catalog.defs.definition import Definition, function


class FunctionDef(Definition):
    """Declares a function that a runtime or a library provides, so that calls of it are checked.

    A build provides the function if the build has one of `kinds` or `runtimes`. If neither is
    given, every build does. `signature` is text, the JSON form or a FuncStructInfo, and is read on
    first use. With `calling_conv="dps"` the caller allocates the result, and passes it after the
    arguments. `derive` is the rule that the signature's `derive_func` names. It gets the infos of
    the arguments and of the ty_args, and returns the result's info.

    `derive` raises ValueError to refuse a call. A pickled signature does not have it.
    """

    role = "function"

    def __init__(
        self,
        name: str,
        signature: Any,
        *,
        calling_conv: Literal["packed", "dps"] = "packed",
        kinds: Iterable[str] = (),
        runtimes: Iterable[str] = (),
        derive: Callable[..., Any] | None = None,
        doc: str = "",
    ) -> None:
        super().__init__(name, doc)
        if calling_conv not in ("packed", "dps"):
            raise ValueError(f'function {name}: the calling convention is "packed" or "dps"')
        self.signature = signature
        self.calling_conv = calling_conv
        self.kinds = _names(kinds)
        self.runtimes = _names(runtimes)
        self.derive = None if derive is None else function(derive, "a derive function")

    @property
    def providers(self) -> dict[str, tuple[str, ...]]:
        """The names of those that bring the function, by their role."""
        return {"kind": self.kinds, "runtime": self.runtimes}

    def __getstate__(self) -> dict[str, object]:
        """A pickled build checks calls without the plugin's code."""
        return {**vars(self), "derive": None}


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))
