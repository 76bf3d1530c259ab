"""Declarations of the attributes of functions, modules and kinds."""

from typing import TYPE_CHECKING, Any, Literal

from tvmreg.catalog.defs.definition import Definition
from tvmreg.catalog.defs.options import UNSET, Option, Traits

if TYPE_CHECKING:
    from typing_extensions import Unpack

Scope = Literal["function", "module", "kind"]


class AttributeDef(Definition):
    """Declares an attribute, with the types and traits of an option but no default.

    A `type` of `object` takes any value. `refused` gives the reason why a build may not set the
    attribute. With `unique`, no two functions may have the same value. With `is_signature`, the
    value is the function's signature, which is checked against the module and not set on it.

    `scope` says whether it stands on a function, on the module or on a kind. An attribute with
    `is_signature` must be a `str` on a function.
    """

    role = "attribute"

    def __init__(
        self,
        name: str,
        type: Any,
        scope: Scope,
        *,
        refused: str = "",
        unique: bool = False,
        is_signature: bool = False,
        **traits: "Unpack[Traits]",
    ) -> None:
        super().__init__(name, traits.get("doc", ""))
        if scope not in ("function", "module", "kind"):
            raise ValueError(f"attribute {name}: the scope must be function, module or kind")
        if traits.get("default_factory") or traits.get("required"):
            raise ValueError(f"attribute {name}: it can have no default, nor be required")
        if is_signature and (type, scope, refused) != (str, "function", ""):
            raise ValueError(f"attribute {name}: a signature is a str on a function, never refused")
        self.type = type
        self.scope = scope
        self.is_signature = is_signature
        self.is_typed = type is not object
        self.option = Option(name, type if self.is_typed else str, UNSET, traits)
        self.refused = refused
        self.unique = unique
