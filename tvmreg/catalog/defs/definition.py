"""What all definitions share, and the option mechanism of kinds, runtimes and executors."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from tvmreg.base.data import Config
from tvmreg.base.releases import Span
from tvmreg.catalog.defs.options import UNSET, Option, Traits

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# It takes a config, and if it asks for that the keyword `llvm`.
Canonicalizer = Callable[..., Config]


class Definition:
    """Something with a name that a hook yields."""

    # What users call it, in messages.
    role: ClassVar[str]
    name_pattern: ClassVar = re.compile(r"\w[\w.+-]*", re.ASCII)

    def __init__(self, name: str, doc: str = "") -> None:
        if not isinstance(name, str) or not self.name_pattern.fullmatch(name):
            raise ValueError(f"{name!r} is no name for a {self.role}")
        if not isinstance(doc, str):
            raise ValueError(f"the doc of {name} must be text")
        self.name = name
        self.doc = doc

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


def function(value: Any, what: str) -> Any:
    if not callable(value):
        raise ValueError(f"{what} must be a function, but is {value!r}")
    return value


class OptionsDef(Definition):
    """A definition with options and a canonicalizer. Its methods chain."""

    # The key that names it in a config, and the options that all of its sort have.
    name_key: ClassVar[str]
    common_options: ClassVar[dict[str, Option]] = {}

    def __init__(self, name: str, doc: str, since: str | None, until: str | None) -> None:
        super().__init__(name, doc)
        self.releases = Span.declared(since, until)
        self.options: dict[str, Option] = {}
        # The options' names, former ones included.
        self._names = {self.name_key, *self.common_options}
        self.canonicalizers: dict[int, Canonicalizer] = {}
        self.wanting_llvm: list[Canonicalizer] = []
        # Values of the definition itself. Only a kind has any.
        self.attrs: dict[str, Any] = {}

    @property
    def extends(self) -> bool:
        raise NotImplementedError

    def def_option(
        self, key: str, type: Any, default: Any = UNSET, **traits: "Unpack[Traits]"
    ) -> "Self":
        """Declare an option. Raises ValueError if the name is taken or the traits conflict."""
        option = Option(key, type, default, traits)
        if option.once_on_target and self.name_key != "name":
            raise ValueError(f"option {key}: once_on_target is for runtimes and executors")
        taken = set(self._names)
        for name in (key, *option.renamed_from):
            if name in taken:
                raise ValueError(f"{self.role} {self.name} already has an option {name}")
            taken.add(name)
        self._names = taken
        self.options[key] = option
        return self

    add_attr_option = def_option

    def set_canonicalizer(
        self, canonicalizer: Canonicalizer, *, since: str | None = None, with_llvm: bool = False
    ) -> "Self":
        """Set the function that derives values from the options, or puts them in a standard form.

        It gets a copy of the valid config with its defaults, and returns a new dict, which is
        validated again. As in TVM, the config has `keys` only if they were given, and none of the
        user's `feature.*` values. A derived feature wins over the user's. The function raises
        ValueError to refuse the config, or a ConfigError whose `Finding` has an option's path.

        With `since`, it replaces an earlier canonicalizer from that release on. With `with_llvm`,
        it also gets the keyword `llvm`, which is the chosen TVM's LLVM without the plugins' CPUs.
        """
        checked = function(canonicalizer, "a canonicalizer")
        self.canonicalizers[Span.declared(since, None).since] = checked
        if with_llvm:
            self.wanting_llvm.append(checked)
        return self


class TableDef(OptionsDef):
    """A table of options that no key names, such as a memory pool."""

    role = "table"
    name_key = ""

    def __init__(self, name: str, doc: str) -> None:
        super().__init__(name, doc, None, None)
