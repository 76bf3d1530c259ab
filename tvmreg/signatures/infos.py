"""What a value is known to be. These are immutable, and compare by content."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from tvmreg.base.data import Config
from tvmreg.base.wording import did_you_mean, show
from tvmreg.signatures.dimensions import Dimension, bad, dimension, variables

_SMALL_FLOATS = (
    "8_e3m4 8_e4m3 8_e4m3b11fnuz 8_e4m3fn 8_e4m3fnuz 8_e5m2 8_e5m2fnuz 8_e8m0fnu "
    "6_e2m3fn 6_e3m2fn 4_e2m1fn"
)
DTYPE = re.compile(
    rf"void|handle|(bool|(u?int|b?float)[1-9][0-9]{{0,2}}|float({_SMALL_FLOATS.replace(' ', '|')}))"
    r"(x(vscalex)?[1-9][0-9]{0,3})?"
)
_COMMON = ["bool", "bfloat16", *(f"{t}{b}" for t in ("float", "int", "uint") for b in (16, 32, 64))]


class StructInfo:
    """The base of all infos. `str` gives the text that `parse` reads."""

    _kind: ClassVar[str]

    def to_json(self) -> Config:
        """The JSON form, which leaves out what is unknown."""
        known = {key: _as_json(value) for key, value in self._parts().items() if value is not None}
        return {"kind": self._kind, **known}

    def to_tvm(self) -> Any:
        """The installed TVM's own class for it."""
        from tvmreg.signatures.real import to_tvm

        return to_tvm(self)

    def _parts(self) -> Config:
        return {}

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    def __repr__(self) -> str:
        return str(self)


def _as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_as_json, value))
    return value.to_json() if isinstance(value, StructInfo) else getattr(value, "_text", value)


def _bracketed(items: Sequence[object]) -> str:
    return f"({', '.join(map(str, items))}{',' * (len(items) == 1)})"


def _checked_dtype(dtype: object) -> None:
    if not isinstance(dtype, str) or not DTYPE.fullmatch(dtype):
        raise bad(f"{show(dtype)} is no data type", did_you_mean(str(dtype), _COMMON))


def _listed(items: Any, what: str) -> tuple[Any, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise bad(f"{what} must be a list, not {show(items)}", "A list of one looks like (x,).")
    return tuple(items)


def _infos(items: Any, what: str) -> tuple[StructInfo, ...]:
    infos = _listed(items, what)
    if not all(isinstance(info, StructInfo) for info in infos):
        raise bad(f"{what} must be infos such as Tensor(...)")
    return infos


def _sizes(written: Any, ndim: Any) -> tuple[tuple[Dimension, ...] | None, int]:
    if type(ndim) is not int or not -1 <= ndim < 2**31:
        raise bad(f"ndim is a count, or -1 for unknown, but {show(ndim)} is neither")
    if written is None:
        return None, ndim
    try:
        sizes = tuple(map(dimension, _listed(written, "dimensions")))
    except ValueError as error:
        raise (error if hasattr(error, "findings") else bad(str(error))) from None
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
        _checked_dtype(self.dtype)

    def _parts(self) -> Config:
        return {"dtype": self.dtype}

    def __str__(self) -> str:
        return f'Prim("{self.dtype}")'


@dataclass(frozen=True, repr=False)
class ShapeStructInfo(StructInfo):
    """A shape. Its `values` are ints, or expressions given as text; `ndim` is -1 if unknown."""

    _kind = "shape"
    values: Sequence[Any] | None = None
    ndim: int = -1

    def __post_init__(self) -> None:
        values, ndim = _sizes(self.values, self.ndim)
        self._set(values=values, ndim=ndim)

    def _parts(self) -> Config:
        return {"values": self.values, "ndim": _rank_alone(self.values, self.ndim)}

    def __str__(self) -> str:
        if self.values is not None:
            return f"Shape([{', '.join(map(str, self.values))}])"
        return f"Shape(ndim={self.ndim})" if self.ndim >= 0 else "Shape"


def _rank_alone(sizes: object, ndim: int) -> int | None:
    return ndim if sizes is None and ndim >= 0 else None


@dataclass(frozen=True, repr=False)
class TensorStructInfo(StructInfo):
    """A tensor. None and -1 stand for unknown."""

    _kind = "tensor"
    shape: Sequence[Any] | None = None
    dtype: str | None = None
    ndim: int = -1

    def __post_init__(self) -> None:
        shape, ndim = _sizes(self.shape, self.ndim)
        self._set(shape=shape, ndim=ndim, dtype=None if self.dtype in ("", "void") else self.dtype)
        if self.dtype is not None:
            _checked_dtype(self.dtype)

    def _parts(self) -> Config:
        return {
            "shape": self.shape,
            "ndim": _rank_alone(self.shape, self.ndim),
            "dtype": self.dtype,
        }

    def __str__(self) -> str:
        if self.shape is not None:
            parts = [_bracketed(self.shape), self.dtype and f'"{self.dtype}"']
        else:
            parts = [self.dtype and f'dtype="{self.dtype}"', f"ndim={self.ndim}" * (self.ndim >= 0)]
        return f"Tensor({', '.join(filter(None, parts))})" if any(parts) else "Tensor"


@dataclass(frozen=True, repr=False)
class TupleStructInfo(StructInfo):
    """Several values."""

    _kind = "tuple"
    fields: Sequence[StructInfo] = ()

    def __post_init__(self) -> None:
        self._set(fields=_infos(self.fields, "a tuple's fields"))

    def _parts(self) -> Config:
        return {"fields": self.fields}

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
    # A plugin's own rule of that name, from the arguments and the ty_args to the result.
    _rule: Callable[..., StructInfo] | None = field(compare=False)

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
        self._set(
            params=None if params is None else _infos(params, "params"),
            ret=ObjectStructInfo() if ret is None else _infos([ret], "results")[0],
            derive_func=derive_func,
            purity=params is not None if purity is None else purity,
            _rule=None,
        )

    def __getstate__(self) -> dict[str, Any]:
        """A plugin's code stays behind."""
        return {**vars(self), "_rule": None}

    @property
    def is_opaque(self) -> bool:
        return self.params is None

    def _declared_ret(self) -> StructInfo | None:
        return None if self.is_opaque and self.ret == ObjectStructInfo() else self.ret

    def _parts(self) -> Config:
        ret = self._declared_ret()
        return {"params": self.params, "ret": ret, "derive": self.derive_func, "pure": self.purity}

    def __format__(self, _: str) -> str:
        """As a part of another info, where an arrow would be unclear."""
        if self.params is not None:
            parts = [_bracketed([*map(format, self.params)]), format(self.ret)]
        else:
            ret, rule = self._declared_ret(), self.derive_func
            parts = [f"ret={ret}" if ret else "", f"derive_func={json.dumps(rule)}" if rule else ""]
        parts.append(f"purity={self.purity}" * (self.purity == self.is_opaque))
        return f"Callable({', '.join(filter(None, parts))})"

    def __str__(self) -> str:
        if self.params is None or not self.purity:
            return format(self)
        return f"({', '.join(map(format, self.params))}) -> {self.ret}"


def sizes_of(info: StructInfo) -> Sequence[Dimension] | None:
    return getattr(info, "shape", getattr(info, "values", None))


def variables_in(infos: Iterable[StructInfo]) -> Iterator[str]:
    for info in infos:
        yield from variables_in(getattr(info, "fields", ()))
        yield from (name for size in sizes_of(info) or () for name in variables(size))
