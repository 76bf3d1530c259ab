"""One option of a kind, runtime or executor."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict, get_args, get_origin

from tvmreg.base.data import plain
from tvmreg.base.findings import ConfigError
from tvmreg.base.releases import Span
from tvmreg.base.wording import series, show
from tvmreg.model.target import FEATURE, Target

UNSET: Any = object()

_TYPE_NAMES = {bool: "bool", int: "int", float: "float", str: "str", Target: "target"}
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


class Traits(TypedDict, total=False):
    """What `def_option` takes by keyword. docs/hooks.md explains each."""

    default_factory: Callable[[], Any]
    required: bool
    choices: Iterable[Any]
    minimum: float
    maximum: float
    pattern: str
    unit: str
    validator: Callable[[Any], object]
    respell: Callable[[Any], Any]
    doc: str
    since: str
    until: str
    renamed_from: str | Iterable[str]


class Option:
    """A declared option. On a list, choices, bounds and pattern hold for each item."""

    def __init__(self, name: str, type_: Any, default: Any, traits: Traits) -> None:
        if not isinstance(name, str) or not _NAME.fullmatch(name) or name.startswith(FEATURE):
            raise ValueError(f"{name!r} is no name for an option")
        self.name = name
        self.is_list = get_origin(type_) is list and len(get_args(type_)) == 1
        self.type = get_args(type_)[0] if self.is_list else type_
        self.default_factory = traits.get("default_factory")
        self.required = traits.get("required", False)
        self.minimum = traits.get("minimum")
        self.maximum = traits.get("maximum")
        self.pattern = traits.get("pattern")
        self.unit = traits.get("unit")
        self.validator = traits.get("validator")
        self.respell = traits.get("respell")
        self.doc = traits.get("doc") or ""
        self.releases = Span.declared(traits.get("since"), traits.get("until"))
        old_names = traits.get("renamed_from") or ()
        self.renamed_from = (old_names,) if isinstance(old_names, str) else tuple(old_names)
        # Whether each item is one word, so that text with spaces must be several items.
        self.holds_words = False
        self.choices: list[Any] | None = None
        named = traits.get("choices")
        self.names: dict[str, Any] = dict(named) if isinstance(named, Mapping) else {}
        self.default = UNSET if default is None else default
        try:
            self._refuse_bad_traits(traits)
            if (choices := traits.get("choices")) is not None:
                choices = self.names.values() if self.names else choices
                choices = sorted(choices) if isinstance(choices, set | frozenset) else choices
                self.choices = list(dict.fromkeys(self._item(plain(c)) for c in choices))
            if self.default is not UNSET:
                self.default = self.checked(plain(default))
        except ConfigError as error:
            raise ValueError(f"option {name}: {error.findings[0].message}") from None
        except (ValueError, re.error) as error:
            raise ValueError(f"option {name}: {error}") from None

    @property
    def type_name(self) -> str:
        name = _TYPE_NAMES[self.type]
        return f"list[{name}]" if self.is_list else name

    @property
    def written_types(self) -> tuple[type, ...]:
        """The types of an item as plain data."""
        return (str, dict) if self.type is Target else (self.type,)

    @property
    def has_default(self) -> bool:
        return self.default is not UNSET or self.default_factory is not None

    def objection(self, value: Any) -> str | None:
        """Why the option's own validator refuses a value, if it does."""
        try:
            if self.validator and self.validator(value) is False:
                return f"{show(value)} is not a valid {self.name}"
        except ValueError as error:
            return str(error) or f"{show(value)} is not a valid {self.name}"
        return None

    def _refuse_bad_traits(self, traits: Traits) -> None:
        if unknown := traits.keys() - Traits.__optional_keys__:
            raise TypeError(f"option {self.name}: unknown trait {series(sorted(unknown))}")
        if not any(self.type is known for known in _TYPE_NAMES):
            raise ValueError("the type must be bool, int, float, str, Target or a list[] of one")
        if (self.default is not UNSET) + bool(self.default_factory) + bool(self.required) > 1:
            raise ValueError("give only one of default, default_factory and required")
        bounds = [bound for bound in (self.minimum, self.maximum) if bound is not None]
        if bounds and (
            self.type not in (int, float)
            or not all(type(plain(bound)) in (int, float) for bound in bounds)
            or bounds[0] > bounds[-1]
        ):
            raise ValueError("minimum and maximum must be numbers in order, on an int or a float")
        if self.pattern is not None:
            if self.type is not str or not isinstance(self.pattern, str):
                raise ValueError("a pattern must be text, on a str")
            re.compile(self.pattern)
        if self.unit is not None and (self.unit, self.type) != ("bytes", int):
            raise ValueError('the only unit is "bytes", on an int')
        choices = traits.get("choices")
        if choices is not None and (not choices or isinstance(choices, str) or self.type is Target):
            raise ValueError("choices must be a list of plain values")
        if self.names and (self.type is not int or not all(type(n) is str for n in self.names)):
            raise ValueError("choices with names go from text to numbers, on an int")
        functions = (self.default_factory, self.validator, self.respell)
        if not all(function is None or callable(function) for function in functions):
            raise ValueError("default_factory, validator and respell must be functions")
        if not all(isinstance(text, str) for text in (self.doc, *self.renamed_from)):
            raise ValueError("doc and renamed_from must be text")

    def checked(self, value: Any) -> Any:
        """A default in its canonical form, or a ValueError."""
        if self.is_list and not isinstance(value, list):
            raise ValueError(f"the default {show(value)} is no list")
        value = [self._item(item) for item in value] if self.is_list else self._item(value)
        if self.type is not Target and (objection := self.objection(value)):
            raise ValueError(f"its validator refuses the default: {objection}")
        return value

    def _item(self, value: Any) -> Any:
        """Judge a default or a choice. Users' values go to the schema, which costs a compile."""
        if self.type is float and type(value) is int:
            value = float(value)
        if type(value) not in self.written_types:
            raise ValueError(f"{show(value)} is no {_TYPE_NAMES[self.type]}")
        if (
            (self.choices is not None and value not in self.choices)
            or (self.minimum is not None and value < self.minimum)
            or (self.maximum is not None and value > self.maximum)
            or (self.pattern is not None and not re.search(strict_end(self.pattern), value))
        ):
            raise ValueError(f"its own choices, bounds or pattern refuse {show(value)}")
        return value


def strict_end(pattern: str) -> str:
    """Keep `$` from letting a final newline through, as Python's does and JSON Schema's doesn't."""

    def rewrite(found: re.Match[str]) -> str:
        if found[0][0] == "[":  # fastjsonschema takes any bare `$` for an anchor.
            return re.sub(r"\\.|\$", lambda m: r"\$" if m[0] == "$" else m[0], found[0])
        return r"$(?!\n)" if found[0][0] == "$" else found[0]

    return re.sub(r"\\.|\[(?:\\.|[^\]\\])+\]|\$(?:\(\?!\\n\))?", rewrite, pattern)
