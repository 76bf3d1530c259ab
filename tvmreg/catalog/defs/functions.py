"""Declarations of the packed functions that a runtime or a library provides."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from tvmreg.catalog.defs.definition import Definition, function


class FunctionDef(Definition):
    """Declares a function. A build has it if it has one of `kinds` or `runtimes`, or none is given.

    `signature` is text, the JSON form or a FuncStructInfo, and is read on first use. With
    `calling_conv="dps"` the caller allocates the result, and passes it after the arguments.
    `derive` is the rule that the signature's `derive_func` names: from the infos of the arguments
    and of the ty_args to the result's.
    """

    _role = "function"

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
        self._signature = signature
        self._calling_conv = calling_conv
        self._providers = {
            role: (names,) if isinstance(names, str) else tuple(map(str, names))
            for role, names in (("kind", kinds), ("runtime", runtimes))
        }
        self._derive = None if derive is None else function(derive, "a derive function")

    def __getstate__(self) -> dict[str, Any]:
        """A pickled build checks calls without the plugin's code."""
        return {**vars(self), "_derive": None}
