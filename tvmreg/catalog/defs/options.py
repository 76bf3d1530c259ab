"""One option of a kind, runtime or executor."""

import re
from collections.abc import Callable, Iterable, Mapping
from types import GenericAlias
from typing import Any, TypedDict, get_args, get_origin

from tvmreg.base.data import Json, in_key_order, plain
from tvmreg.base.findings import ConfigError
from tvmreg.base.releases import Span
from tvmreg.base.wording import series, show
from tvmreg.model.target import FEATURE, Target

UNSET: Any = object()

_TYPE_NAMES = {bool: "bool", int: "int", float: "float", str: "str", dict: "dict", Target: "target"}
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


class Traits(TypedDict, total=False):
    """What `def_option` takes, beside the option's name.

    The type is `bool`, `int` of 64 bits, `float`, `str`, `tvmreg.Target` for any target spec, or
    `dict` for any table that JSON can hold. It may also be `list[T]` of one of those, or `dict[str,
    T]` of any of these but targets. The keywords are called traits:

    - `default`, `default_factory` and `required`: give at most one of them.
    - `choices`, `minimum`, `maximum` and `pattern` work as in JSON Schema. On a list or a table
      they hold for each item. On an int, `choices={"name": 0}` lets users write the names.
    - `unit="bytes"` on an int lets users write sizes such as `"48 KiB"`.
    - `validator` gets the valid value, and raises `ValueError` or returns `False` to refuse it.
    - `respell` repairs misspellings. It gets the value as written, and returns its clean spelling
      or `None`. It does not run with `checks=False`.
    - `renamed_from` lists former names. A value under one is carried over, with a warning.
    - `once_on_target=True` says that old target strings had this option of a runtime or executor as
      a flag. If a build's target still has the flag, it is moved.
    - `doc` is what `tvmreg describe` and editors show.
    - `since` and `until` are the first and the last TVM release that have the option.

    A table of the type `dict[str, T]` is read-only in a target, and its keys are sorted, so their
    order does not change a fingerprint. In an option string it is JSON text. A given table replaces
    a default's or a tag's whole, but a build with `extends` changes it key by key.
    """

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
    once_on_target: bool


class Option:
    """A declared option. On a list or a table, choices, bounds and pattern hold for each item.

    `type` is that of an item. `is_table` is for `dict[str, T]`, where T may itself be a list.
    """

    def __init__(self, name: str, type_: Any, default: Any, traits: Traits) -> None:
        if not isinstance(name, str) or not _NAME.fullmatch(name) or name.startswith(FEATURE):
            raise ValueError(f"{name!r} is no name for an option")
        self.name = name
        self._traits = traits
        self.is_table, self.is_list, self.type = _parts(type_)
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
        self.once_on_target = bool(traits.get("once_on_target"))
        self.choices: list[Json] | None = None
        named = traits.get("choices")
        self.names: dict[str, int] = dict(named) if isinstance(named, Mapping) else {}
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
        name = f"list[{name}]" if self.is_list else name
        return f"dict[str, {name}]" if self.is_table else name

    @property
    def holds_tables(self) -> bool:
        return self.is_table or self.type is dict

    def changed_by(self, other: "Option") -> "Option":
        """This option with the default and the traits that `other` gives. Raises ValueError."""
        if other.type_name != self.type_name:
            message = f"option {self.name} has the type {self.type_name}, not {other.type_name}"
            raise ValueError(message)
        traits, default = self.traits(), self.default
        if other.has_default or other.required:
            traits.pop("default_factory", None)
            traits.pop("required", None)
            default = other.default
        type_ = GenericAlias(list, (self.type,)) if self.is_list else self.type
        type_ = GenericAlias(dict, (str, type_)) if self.is_table else type_
        return Option(self.name, type_, default, traits | other.traits())

    def traits(self) -> Traits:
        """Those that were given. What was given as an iterator is spent, and comes as read."""
        traits = self._traits.copy()
        if self.choices is not None:
            traits["choices"] = self.names or self.choices
        if self.renamed_from:
            traits["renamed_from"] = self.renamed_from
        return traits

    @property
    def written_types(self) -> tuple[type, ...]:
        """The types of an item as plain data."""
        return (str, dict) if self.type is Target else (self.type,)

    @property
    def has_default(self) -> bool:
        return self.default is not UNSET or self.default_factory is not None

    def objection(self, value: object) -> str | None:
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
        if type(self.type) is not type or self.type not in _TYPE_NAMES:
            raise ValueError(
                "the type must be bool, int, float, str, dict, Target, a list[] of one, "
                "or dict[str, T] of any of those"
            )
        if self.is_table and self.type is Target:
            raise ValueError("a table cannot hold targets")
        ways = [self.default is not UNSET, bool(self.default_factory), bool(self.required)]
        if ways.count(True) > 1:
            raise ValueError("give only one of default, default_factory and required")
        self._refuse_bad_bounds()
        if self.pattern is not None:
            if self.type is not str or not isinstance(self.pattern, str):
                raise ValueError("a pattern must be text, on a str")
            re.compile(self.pattern)
        if self.unit is not None and (self.unit, self.type) != ("bytes", int):
            raise ValueError('the only unit is "bytes", on an int')
        choices = traits.get("choices")
        is_plain = self.type not in (Target, dict)
        if choices is not None and (not choices or isinstance(choices, str) or not is_plain):
            raise ValueError("choices must be a list of plain values")
        if self.names and (self.type is not int or not all(type(n) is str for n in self.names)):
            raise ValueError("choices with names go from text to numbers, on an int")
        functions = (self.default_factory, self.validator, self.respell)
        if not all(function is None or callable(function) for function in functions):
            raise ValueError("default_factory, validator and respell must be functions")
        if not all(isinstance(text, str) for text in (self.doc, *self.renamed_from)):
            raise ValueError("doc and renamed_from must be text")

    def _refuse_bad_bounds(self) -> None:
        bounds = [bound for bound in (self.minimum, self.maximum) if bound is not None]
        if not bounds:
            return
        types = {self.type, *(type(plain(bound)) for bound in bounds)}
        if not types <= {int, float} or bounds[0] > bounds[-1]:
            raise ValueError("minimum and maximum must be numbers in order, on an int or a float")

    def checked(self, value: Json) -> Json:
        """A default in its canonical form, or a ValueError."""
        if not self.is_table:
            value = self._items(value)
        elif isinstance(value, dict):
            value = {key: self._items(item) for key, item in value.items()}
        else:
            raise ValueError(f"the default {show(value)} is no table")
        if self.holds_tables:
            value = in_key_order(value)
        if self.type is not Target and (objection := self.objection(value)):
            raise ValueError(f"its validator refuses the default: {objection}")
        return value

    def _items(self, value: Json) -> Json:
        if not self.is_list:
            return self._item(value)
        if not isinstance(value, list):
            raise ValueError(f"the default {show(value)} is no list")
        return [self._item(item) for item in value]

    def _item(self, value: Json) -> Json:
        """Judge a default or a choice. Users' values go to the schema, which costs a compile."""
        if self.type is float and type(value) is int:
            value = float(value)
        if type(value) not in self.written_types:
            raise ValueError(f"{show(value)} is no {_TYPE_NAMES[self.type]}")
        if not self._allows(value):
            raise ValueError(f"its own choices, bounds or pattern refuse {show(value)}")
        return value

    def _allows(self, value: Json) -> bool:
        if self.choices is not None and value not in self.choices:
            return False
        if isinstance(value, str):
            return self.pattern is None or bool(re.search(strict_end(self.pattern), value))
        if not isinstance(value, int | float):
            return True
        if self.minimum is not None and value < self.minimum:
            return False
        return self.maximum is None or value <= self.maximum


def _parts(type_: Any) -> tuple[bool, bool, Any]:
    """Whether it is a table, whether it or each value of that is a list, and an item's type."""
    if type(type_) is type:
        return False, False, type_
    is_table = get_origin(type_) is dict and get_args(type_)[:-1] == (str,)
    is_table = is_table and not _is_any_table(type_)
    value = get_args(type_)[1] if is_table else type_
    is_list = get_origin(value) is list and len(get_args(value)) == 1
    item = get_args(value)[0] if is_list else value
    return is_table, is_list, dict if _is_any_table(item) else item


def _is_any_table(type_: object) -> bool:
    return get_origin(type_) is dict and get_args(type_) in ((str, Any), (str, object))


def strict_end(pattern: str) -> str:
    """Keep `$` from letting a final newline through, as Python's does and JSON Schema's doesn't."""

    def rewrite(found: re.Match[str]) -> str:
        if found[0][0] == "[":  # fastjsonschema takes any bare `$` for an anchor.
            return re.sub(r"\\.|\$", lambda m: r"\$" if m[0] == "$" else m[0], found[0])
        return r"$(?!\n)" if found[0][0] == "$" else found[0]

    return re.sub(r"\\.|\[(?:\\.|[^\]\\])+\]|\$(?:\(\?!\\n\))?", rewrite, pattern)
