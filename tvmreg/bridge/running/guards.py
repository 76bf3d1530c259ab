"""Guards in the reference's kernels, which tell when an input makes a result undefined.

An index out of range reads whatever lies there, and each CPU has its own answer to a cast or a
shift that does not fit. Comparing such results would blame a build for its input.
"""

from collections.abc import Iterable
from typing import Any

from tvmreg.bridge.loading import load_tvm

INDEX = "an index out of range"
DIVISOR = "a division by zero"
SHIFT = "a shift beyond the number's bits"
CAST = "a cast of a number that the integer cannot hold"

_REPORT = "tvmreg.undefined"
_CAUSES = (INDEX, DIVISOR, SHIFT, CAST)


class Undefined(Exception):
    pass


def watch(stopping: bool) -> list[tuple[str, str]]:
    """A list that gets the first cause and its kernel. With `stopping`, that also ends the run."""
    seen: list[tuple[str, str]] = []

    def report(number: int, kernel: str) -> int:
        cause = _CAUSES[number]
        if not seen or (seen[0][0] == CAST and cause != CAST):
            seen[:] = [(cause, str(kernel))]
        if stopping:
            raise Undefined(cause)
        return int(cause == DIVISOR)

    load_tvm().register_global_func(_REPORT, report, override=True)
    return seen


def guarded(name: str, function: Any, dtypes: Iterable[str]) -> Any:
    """Before 0.27, TVM cannot rewrite expressions from Python, so its kernels stay as they are."""
    has_integers = any("int" in dtype for dtype in dtypes)
    if not has_integers or not hasattr(load_tvm().ir, "TensorLoad"):
        return function
    return _Guards(name).placed_in(function)


class _Guards:
    """Only a value that comes from a tensor gets a guard."""

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self._tvm = load_tvm()
        self._tirx = self._tvm.tirx
        self._loaded: list[Any] = []

    def placed_in(self, function: Any) -> Any:
        from tvm_ffi import structural_map, structural_walk

        tirx, ir = self._tirx, self._tvm.ir
        structural_walk(function.body, ((tirx.Bind, tirx.Let), self._note_variable), order="pre")
        callbacks = [
            (ir.TensorLoad, self._load),
            (tirx.BufferStore, self._store),
            (tirx.Cast, self._cast),
            ((tirx.Div, tirx.Mod, tirx.FloorDiv, tirx.FloorMod), self._division),
            ((tirx.LShift, tirx.RShift), self._shift),
        ]
        return function.with_body(structural_map(function.body, callbacks))

    def _note_variable(self, binding: Any) -> None:
        if self._is_data(binding.value):
            self._loaded.append(binding.var)

    def _is_data(self, value: Any) -> bool:
        from tvm_ffi import structural_walk

        ir = self._tvm.ir
        if isinstance(value, ir.Var):
            return any(map(value.same_as, self._loaded))
        if isinstance(value, self._tirx.IntImm):
            return False
        leaves: list[Any] = []
        structural_walk(value, ((ir.TensorLoad, ir.Var), leaves.append))
        return any(isinstance(leaf, ir.TensorLoad) or self._is_data(leaf) for leaf in leaves)

    def _is_integer_data(self, value: Any) -> bool:
        dtype = value.ty.dtype
        return bool(dtype.is_integer and dtype.lanes == 1 and self._is_data(value))

    def _unless(self, is_fine: Any, value: Any, cause: str) -> Any:
        """The value; or else, after a report, one that does no harm."""
        report = self._tirx.call_packed(_REPORT, _CAUSES.index(cause), self._kernel)
        return self._tirx.if_then_else(is_fine, value, report.astype(value.ty.dtype))

    def _below(self, value: Any, end: Any, cause: str) -> Any:
        wide = value.astype("int64")
        return self._unless(self._tirx.all(wide >= 0, wide < end), value, cause)

    def _indices(self, buffer: Any, indices: Any) -> list[Any] | None:
        """None if they need no guard."""
        if not any(map(self._is_integer_data, indices)):
            return None
        return [
            self._below(index, size, INDEX) if self._is_integer_data(index) else index
            for index, size in zip(indices, buffer.ty.shape, strict=True)
        ]

    def _load(self, load: Any) -> Any:
        indices = self._indices(load.source, load.indices)
        return self._tirx.BufferLoad(load.source, indices) if indices else load

    def _store(self, store: Any) -> Any:
        indices = self._indices(store.buffer, store.indices)
        return self._tirx.BufferStore(store.buffer, store.value, indices) if indices else store

    def _cast(self, cast: Any) -> Any:
        source, result = cast.value.ty.dtype, cast.ty.dtype
        is_to_integer = "float" in source and result.is_integer and result.lanes == 1
        if not is_to_integer or result.bits < 8 or not self._is_data(cast.value):
            return cast
        is_signed = result.startswith("int")
        end = 2.0 ** (result.bits - is_signed)
        wide = cast.value.astype("float64" if source.bits == 64 else "float32")
        fits = self._tirx.all(wide >= -end if is_signed else wide > -1.0, wide < end)
        return cast + self._unless(fits, self._tirx.const(0, result), CAST)

    def _division(self, division: Any) -> Any:
        if not self._is_integer_data(division.b):
            return division
        return type(division)(division.a, self._unless(division.b != 0, division.b, DIVISOR))

    def _shift(self, shift: Any) -> Any:
        if not self._is_integer_data(shift.b):
            return shift
        return type(shift)(shift.a, self._below(shift.b, shift.a.ty.dtype.bits, SHIFT))
