"""Plain data: making it from what callers pass, freezing it, and fingerprinting it."""

import json
import math
import operator
import os
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple, TypeAlias, TypeGuard, overload

from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.paths import Steps, path_text
from tvmreg.base.wording import show

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
MAX_ITEMS = 1000
MAX_TEXT = 100_000
INT_MIN, INT_MAX = -(2**63), 2**63 - 1
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

# Plain data, as JSON holds it. A value that is frozen has tuples and FrozenMaps.
Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"
Table: TypeAlias = dict[str, Json]
# A table as a user wrote it. Its keys are text, but its values may still be anything.
Unread: TypeAlias = dict[str, object]
# A table at the edge, as plugins, TVM and callers get or give it.
Config = dict[str, Any]


def packaged(module_file: str, *path: str) -> Config:
    """A JSON table that ships beside a module."""
    with open(os.path.join(os.path.dirname(module_file), *path), "rb") as file:
        table: Config = json.load(file)
    return table


def too_deep() -> ConfigError:
    return refusal("over-limit", f"{TOO_DEEP}, or in a circle")


def refuse_wide(items: Sized, what: str, path: Steps = ()) -> None:
    """Each unknown name costs a search for the nearest ones."""
    if len(items) > MAX_ITEMS:
        raise refusal("over-limit", f"more than {MAX_ITEMS:,} {what}", path=path)


Convert = Callable[[object], object]


@overload
def plain(value: Mapping[str, object], path: Steps = (), convert: None = None) -> Table: ...
@overload
def plain(value: object, path: Steps = (), convert: Convert | None = None) -> Json: ...
def plain(value: object, path: Steps = (), convert: Convert | None = None) -> Json:
    """A copy made of JSON's types alone, or a ConfigError for what JSON or TVM cannot hold.

    `convert` is first given each value that is no plain text or number.
    """
    return value if is_plain_scalar(value) else _Copier(convert).copy(value, path, 0)


def is_plain_scalar(value: object) -> TypeGuard[str | int]:
    """Most values are, and need neither a copy nor a path."""
    if type(value) is str:
        return value.isascii() and len(value) <= MAX_BYTES
    if type(value) is int:
        return INT_MIN <= value <= INT_MAX
    return type(value) is bool


class _Copier:
    def __init__(self, convert: Convert | None) -> None:
        self._convert = convert
        self._count = 0

    def copy(self, value: object, path: Steps, depth: int) -> Json:
        value = self._convert(value) if self._convert else value
        if not isinstance(value, list | tuple | dict | Mapping):
            return _scalar(value, path)
        self._count += len(value)
        if self._count > MAX_VALUES:
            raise refusal("over-limit", f"expands to more than {MAX_VALUES:,} values")
        if depth >= MAX_DEPTH and value:
            raise too_deep()
        if isinstance(value, list | tuple):
            return [
                part if is_plain_scalar(part) else self.copy(part, (*path, index), depth + 1)
                for index, part in enumerate(value)
            ]
        return {
            key: part if is_plain_scalar(part) else self.copy(part, (*path, key), depth + 1)
            for key, part in with_text_keys(value, path).items()
        }


def _scalar(value: object, path: Steps) -> Json:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        if len(value) > MAX_BYTES:
            raise refusal("over-limit", f"the text is longer than {MAX_BYTES >> 20} MiB", path=path)
        if not value.isascii() and value.encode(errors="ignore").decode() != value:
            raise refusal("bad-value", f"{show(value)} is not valid Unicode", path=path)
        return str.__str__(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise refusal("bad-value", f"{show(value)} is not a finite number", path=path)
        return float(value) + 0.0  # Adding zero turns -0.0 into 0.0.
    if isinstance(value, Exportable):
        return value.export()
    number = _whole_number(value)
    if number is None:
        hint = "Use text, numbers, true and false, lists and tables."
        raise refusal("wrong-type", f"{show(value)} has no place in a config", hint, path)
    if not INT_MIN <= number <= INT_MAX:
        raise refusal("out-of-range", f"{show(number)} does not fit in 64 bits", path=path)
    return int(number)


def _whole_number(value: object) -> int | None:
    """NumPy's integers count too."""
    try:
        return operator.index(value) if hasattr(value, "__index__") else None
    except TypeError:
        return None


def text_key(key: object, path: Steps = ()) -> str:
    if type(key) is str and key.isascii():
        return key
    if not isinstance(key, str):
        raise refusal("wrong-type", f"a key must be text, but one is {show(key)}", path=path)
    return str(_scalar(key, path))


def with_text_keys(table: Mapping[Any, object], path: Steps = ()) -> Unread:
    """A new table with the same values. Raises ConfigError for a key that is no text."""
    if set(map(type, table)) <= {str} and "".join(table).isascii():
        return dict(table)
    return {text_key(key, path): value for key, value in table.items()}


def undotted(
    table: Mapping[str, object], is_prefix: Callable[[str], bool], keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], object]]:
    """Each value with the parts of its name. TOML reads `a.b = 1` as a table inside a table."""
    for key, value in table.items():
        here = (*keys, text_key(key))
        if value and isinstance(value, dict) and len(here) < 8 and is_prefix(".".join(here)):
            yield from undotted(value, is_prefix, here)
        else:
            yield here, value


class Exportable:
    """A resolved value, which stands for its export wherever plain data is wanted."""

    def export(self) -> Config:
        raise NotImplementedError


class FrozenMap(Mapping[str, Any]):
    """A mapping that cannot be changed, and that pickles."""

    __slots__ = ("_items",)

    def __init__(self, items: Mapping[str, Any]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def get(self, key: str, default: Any = None) -> Any:
        return self._items.get(key, default)

    def items(self) -> ItemsView[str, Any]:
        return self._items.items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._items,)

    def __repr__(self) -> str:
        return repr(self._items)


_SCALARS = frozenset({str, int, bool, float, type(None)})


@overload
def freeze(value: Mapping[str, object]) -> FrozenMap: ...
@overload
def freeze(value: object) -> object: ...
def freeze(value: object) -> object:
    if isinstance(value, list):
        return tuple(value if _SCALARS.issuperset(map(type, value)) else map(freeze, value))
    if isinstance(value, dict):
        return FrozenMap({k: v if type(v) in _SCALARS else freeze(v) for k, v in value.items()})
    return value


@overload
def thaw(value: Mapping[str, object]) -> Table: ...
@overload
def thaw(value: list[Json]) -> list[Json]: ...
@overload
def thaw(value: object) -> Json: ...
def thaw(value: Any) -> Any:
    """A fresh plain copy of data that is known to be good."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list | tuple):
        return list(value if _SCALARS.issuperset(map(type, value)) else map(thaw, value))
    if type(value) is not dict and isinstance(value, FrozenMap):
        value = value._items  # noqa: SLF001  This module's own class, on the hottest path.
    if isinstance(value, dict):
        return {k: v if type(v) in _SCALARS else thaw(v) for k, v in value.items()}
    return value.export() if isinstance(value, Exportable) else value


def in_key_order(value: object) -> Json:
    """A copy of plain data with the keys of each table sorted."""
    if isinstance(value, dict):
        return {key: in_key_order(value[key]) for key in sorted(value)}
    return [in_key_order(item) for item in value] if isinstance(value, list) else thaw(value)


def without_tags(value: Json) -> Json:
    if isinstance(value, dict):
        # A function, an attribute or an item of an option's table may be named "tag" too.
        label = "tag" if "kind" in value and "keys" in value else None
        return {key: without_tags(item) for key, item in value.items() if key != label}
    return [without_tags(item) for item in value] if isinstance(value, list) else value


def fingerprint(export: Table) -> str:
    import hashlib

    bare = without_tags(export)
    text = json.dumps(bare, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def leaves(value: Json, path: Steps = ()) -> Iterator[tuple[Steps, Json]]:
    """Each path in an export with its value. A list without tables counts as one value."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


class Difference(NamedTuple):
    """A value that two exports disagree on. None stands for an unset one."""

    steps: Steps
    old: Json
    new: Json

    @property
    def path(self) -> str:
        return path_text(self.steps)

    def as_json(self) -> Table:
        return {"path": self.path, "old": self.old, "new": self.new}


def differences(old: Json, new: Json) -> list[Difference]:
    before, after = dict(leaves(without_tags(old))), dict(leaves(without_tags(new)))
    return [
        Difference(steps, before.get(steps), after.get(steps))
        for steps in {**before, **after}
        # Comparing the spelling tells 1 from true.
        if repr(before.get(steps, ...)) != repr(after.get(steps, ...))
    ]
