"""What a value is known to be. These are immutable, and compare by content."""

import copy
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from tvmreg.base.data import Config, Table
from tvmreg.base.findings import ConfigError, Report
from tvmreg.base.paths import Steps
from tvmreg.base.wording import did_you_mean, show
from tvmreg.bridge import relax_types
from tvmreg.signatures.dimensions import Dimension, bad, dimension, variables
from tvmreg.signatures.json_form import InfoJson, checked
from tvmreg.signatures.tvm_types import tvm_type

_SMALL_FLOATS = (
    "8_e3m4 8_e4m3 8_e4m3b11fnuz 8_e4m3fn 8_e4m3fnuz 8_e5m2 8_e5m2fnuz 8_e8m0fnu "
    "6_e2m3fn 6_e3m2fn 4_e2m1fn"
)
DTYPE = re.compile(
    rf"void|handle|(bool|(u?int|b?float)[1-9][0-9]{{0,2}}|float({_SMALL_FLOATS.replace(' ', '|')}))"
    r"(x(vscalex)?[1-9][0-9]{0,3})?"
)
_COMMON = ["bool", "bfloat16", *(f"{t}{b}" for t in ("float", "int", "uint") for b in (16, 32, 64))]

Sizes = tuple[Dimension, ...]
# A plugin's derive function, from the arguments and the ty_args to the result.
Rule = Callable[[Sequence["StructInfo"], Sequence["StructInfo"]], "StructInfo"]


class StructInfo:
    """The base of all infos. `str` gives the text that `parse` reads."""

    _kind: ClassVar[str]

    def to_json(self) -> Config:
        """The JSON form, which leaves out what is unknown."""
        known = {key: value for key, value in self._parts().items() if value is not None}
        return {"kind": self._kind, **known}

    def to_tvm(self) -> Any:
        """The installed TVM's own class for it, such as `FuncType` from 0.26 on."""
        _register_rules(self)
        return tvm_type(self.to_json(), format(self))

    def _parts(self) -> Table:
        return {}

    def __repr__(self) -> str:
        return str(self)


def _set(info: StructInfo, **values: object) -> None:
    """Fill in a frozen info that is still being made."""
    vars(info).update(values)


def _sizes_as_json(sizes: Sizes | None) -> list[int | str] | None:
    if sizes is None:
        return None
    return [size if isinstance(size, int) else size.text for size in sizes]


def _bracketed(items: Sequence[object]) -> str:
    if len(items) == 1:
        return f"({items[0]},)"
    return f"({', '.join(map(format, items))})"


def _check_dtype(dtype: object) -> None:
    if not isinstance(dtype, str) or not DTYPE.fullmatch(dtype):
        raise bad(f"{show(dtype)} is no data type", did_you_mean(str(dtype), _COMMON))


def _listed(items: object, what: str) -> tuple[object, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise bad(f"{what} must be a list, not {show(items)}", "A list of one looks like (x,).")
    return tuple(items)


def _infos(items: object, what: str) -> tuple[StructInfo, ...]:
    infos = []
    for item in _listed(items, what):
        if not isinstance(item, StructInfo):
            raise bad(f"{what} must be infos such as Tensor(...)")
        infos.append(item)
    return tuple(infos)


def _sizes(written: object, ndim: object) -> tuple[Sizes | None, int]:
    if type(ndim) is not int or not -1 <= ndim < 2**31:
        raise bad(f"ndim is a count, or -1 for unknown, but {show(ndim)} is neither")
    if written is None:
        return None, ndim
    try:
        sizes = tuple(map(dimension, _listed(written, "dimensions")))
    except ConfigError:
        raise
    except ValueError as error:
        raise bad(str(error)) from None
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise bad("a dimension cannot be negative", "For an unknown one, write a name such as n.")
    if ndim not in (-1, len(sizes)):
        raise bad(f"ndim is {ndim}, but there are {len(sizes)} dimensions")
    return sizes, len(sizes)


@dataclass(frozen=True, repr=False)
class ObjectStructInfo(StructInfo):
    """Any value."""

    _kind = "object"

    def __str__(self) -> str:
        return "Object"


@dataclass(frozen=True, repr=False)
class PrimStructInfo(StructInfo):
    """A scalar."""

    _kind = "prim"
    dtype: str

    def __post_init__(self) -> None:
        _check_dtype(self.dtype)

    def _parts(self) -> Table:
        return {"dtype": self.dtype}

    def __str__(self) -> str:
        return f'Prim("{self.dtype}")'


@dataclass(frozen=True, repr=False, init=False)
class ShapeStructInfo(StructInfo):
    """A shape. Its `values` are ints, or expressions given as text; `ndim` is -1 if unknown."""

    _kind = "shape"
    values: Sizes | None = None
    ndim: int = -1

    def __init__(self, values: Iterable[object] | None = None, ndim: int = -1) -> None:
        sizes, ndim = _sizes(values, ndim)
        _set(self, values=sizes, ndim=ndim)

    def _parts(self) -> Table:
        return {"values": _sizes_as_json(self.values), "ndim": _rank_alone(self.values, self.ndim)}

    def __str__(self) -> str:
        if self.values is not None:
            return f"Shape([{', '.join(map(str, self.values))}])"
        return f"Shape(ndim={self.ndim})" if self.ndim >= 0 else "Shape"


def _rank_alone(sizes: Sizes | None, ndim: int) -> int | None:
    return ndim if sizes is None and ndim >= 0 else None


@dataclass(frozen=True, repr=False, init=False)
class TensorStructInfo(StructInfo):
    """A tensor. None and -1 stand for unknown."""

    _kind = "tensor"
    shape: Sizes | None = None
    dtype: str | None = None
    ndim: int = -1

    def __init__(
        self, shape: Iterable[object] | None = None, dtype: str | None = None, ndim: int = -1
    ) -> None:
        sizes, ndim = _sizes(shape, ndim)
        if dtype in ("", "void"):
            dtype = None
        if dtype is not None:
            _check_dtype(dtype)
        _set(self, shape=sizes, dtype=dtype, ndim=ndim)

    def _parts(self) -> Table:
        return {
            "shape": _sizes_as_json(self.shape),
            "ndim": _rank_alone(self.shape, self.ndim),
            "dtype": self.dtype,
        }

    def __str__(self) -> str:
        parts = []
        if self.shape is not None:
            parts.append(_bracketed(self.shape))
            if self.dtype:
                parts.append(f'"{self.dtype}"')
        else:
            if self.dtype:
                parts.append(f'dtype="{self.dtype}"')
            if self.ndim >= 0:
                parts.append(f"ndim={self.ndim}")
        return f"Tensor({', '.join(parts)})" if parts else "Tensor"


@dataclass(frozen=True, repr=False)
class TupleStructInfo(StructInfo):
    """Several values."""

    _kind = "tuple"
    fields: Sequence[StructInfo] = ()

    def __post_init__(self) -> None:
        _set(self, fields=_infos(self.fields, "a tuple's fields"))

    def _parts(self) -> Table:
        return {"fields": [info.to_json() for info in self.fields]}

    def __str__(self) -> str:
        return f"Tuple({', '.join(map(format, self.fields))})"


@dataclass(frozen=True, repr=False, init=False)
class FuncStructInfo(StructInfo):
    """A function. Without `params` it is opaque, and by default impure.

    `derive_func` names a rule that gives an opaque function's result, in place of `ret`.
    """

    _kind = "func"
    params: tuple[StructInfo, ...] | None
    ret: StructInfo
    derive_func: str | None
    purity: bool
    # The plugin's function that `derive_func` names. It is no part of the public API.
    plugin_rule: Rule | None = field(compare=False)

    def __init__(
        self,
        params: Iterable[StructInfo] | None = None,
        ret: StructInfo | None = None,
        purity: bool | None = None,
        derive_func: str | None = None,
    ) -> None:
        if derive_func is not None:
            if not isinstance(derive_func, str) or not re.fullmatch(r"[\w.]+", derive_func):
                raise bad(f"{show(derive_func)} is no name for a derive function")
            if params is not None or ret is not None:
                raise bad("a derive function excludes both params and a declared result")
        if purity is not None and type(purity) is not bool:
            raise bad(f"purity is true or false, not {show(purity)}")
        _set(
            self,
            params=None if params is None else _infos(params, "params"),
            ret=ObjectStructInfo() if ret is None else _infos([ret], "results")[0],
            derive_func=derive_func,
            purity=params is not None if purity is None else purity,
            plugin_rule=None,
        )

    def __getstate__(self) -> dict[str, object]:
        """A plugin's code stays behind."""
        return {**vars(self), "plugin_rule": None}

    @property
    def is_opaque(self) -> bool:
        return self.params is None

    def _declared_ret(self) -> StructInfo | None:
        return None if self.is_opaque and self.ret == ObjectStructInfo() else self.ret

    def _parts(self) -> Table:
        ret = self._declared_ret()
        return {
            "params": None if self.params is None else [info.to_json() for info in self.params],
            "ret": None if ret is None else ret.to_json(),
            "derive": self.derive_func,
            "pure": self.purity,
        }

    def __format__(self, _: str) -> str:
        """As a part of another info, where an arrow would be unclear."""
        parts = []
        if self.params is not None:
            parts += [_bracketed(self.params), format(self.ret)]
        elif self.derive_func:
            parts.append(f"derive_func={json.dumps(self.derive_func)}")
        elif ret := self._declared_ret():
            parts.append(f"ret={ret}")
        is_pure_by_default = not self.is_opaque
        if self.purity != is_pure_by_default:
            parts.append(f"purity={self.purity}")
        return f"Callable({', '.join(parts)})"

    def __str__(self) -> str:
        if self.params is None or not self.purity:
            return format(self)
        return f"({', '.join(map(format, self.params))}) -> {self.ret}"


def from_json(obj: object) -> StructInfo:
    """Read the JSON form that `to_json` gives. Raises ConfigError."""
    return _from_json(checked(obj), ())


def _from_json(data: InfoJson, path: Steps) -> StructInfo:
    report = Report()
    with report.gathering(), report.part(path):
        kind = data["kind"]
        if kind == "object":
            return ObjectStructInfo()
        if kind == "prim":
            return PrimStructInfo(data["dtype"])
        if kind == "shape":
            return ShapeStructInfo(data.get("values"), data.get("ndim", -1))
        if kind == "tensor":
            return TensorStructInfo(data.get("shape"), data.get("dtype"), data.get("ndim", -1))
        if kind == "tuple":
            return TupleStructInfo(_each_from_json(data.get("fields", []), "fields"))
        params = _each_from_json(data["params"], "params") if "params" in data else None
        ret = _from_json(data["ret"], ("ret",)) if "ret" in data else None
        return FuncStructInfo(params, ret, data.get("pure"), data.get("derive"))


def _each_from_json(items: list[InfoJson], key: str) -> list[StructInfo]:
    return [_from_json(item, (key, index)) for index, item in enumerate(items)]


def sizes_of(info: StructInfo) -> Sizes | None:
    if isinstance(info, TensorStructInfo):
        return info.shape
    if isinstance(info, ShapeStructInfo):
        return info.values
    return None


def with_sizes(info: StructInfo, sizes: Sizes | None) -> StructInfo:
    """A tensor or a shape of the same rank. Unlike its constructor, this takes negative sizes."""
    result = copy.copy(info)
    if isinstance(info, TensorStructInfo):
        _set(result, shape=sizes)
    else:
        _set(result, values=sizes)
    return result


def variables_in(infos: Iterable[StructInfo]) -> Iterator[str]:
    for info in infos:
        if isinstance(info, TupleStructInfo):
            yield from variables_in(info.fields)
        for size in sizes_of(info) or ():
            yield from variables(size)


def with_rule(function: FuncStructInfo, rule: Rule | None) -> FuncStructInfo:
    result = copy.copy(function)
    _set(result, plugin_rule=rule)
    return result


def _register_rules(info: StructInfo) -> None:
    """TVM looks a derive function up by its name."""
    if isinstance(info, TupleStructInfo):
        for part in info.fields:
            _register_rules(part)
    elif isinstance(info, FuncStructInfo):
        if info.plugin_rule:
            _register_rule(str(info.derive_func), info.plugin_rule)
        for part in (*(info.params or ()), info.ret):
            _register_rules(part)


def _register_rule(name: str, rule: Rule) -> None:
    def derive(args: list[Table], ty_args: list[Table]) -> object:
        return rule(list(map(from_json, args)), list(map(from_json, ty_args))).to_tvm()

    relax_types.register_rule(name, derive)
