"""Arguments for a function: those that the user gave, and seeded ones for the rest."""

import math
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import describe_error, one_of, show
from tvmreg.bridge.running import tensors
from tvmreg.bridge.running.machines import Argument, ShapeArgument
from tvmreg.bridge.running.parameters import AxisSize, Parameter, PublicFunction

# Each is tried until the reference has a defined result. Integers narrow down to safe indices.
FLOATS = ("normal", "positive", "small")
# They start with all of their type's range.
INTEGERS = (None, (-100, 100), (1, 100), (1, 8), (0, 2), (1, 2), (0, 1))
# A lone integer is often a loop's length, which runs only if it is positive.
SCALARS = (19, 19, 19, 5, 2, 1, 0)
# For a size that comes first in a shape, as a batch does, and for any other. 19 leaves a remainder
# after any vector, and images often need a multiple of 32.
SIZES = ((2, 19), (1, 32), (1, 224), (1, 3), (1, 1))

_LARGEST = 2**32
# So few integers may be a shape or a count, and a large one would take all time or memory.
_FEW = 8


class Style(NamedTuple):
    """An index into each of the three tables, and a factor for the open sizes."""

    floats: int = 0
    integers: int = 0
    sizes: int = 0
    growth: int = 1


def as_array(name: str, given: object) -> Array:
    """An input is the path of a .npy file, a tensor of TVM's, or what NumPy makes an array of."""
    if isinstance(given, str | os.PathLike):
        return _read_array(os.fsdecode(given))
    if tensors.is_tensor(given):
        return next(tensors.arrays_in(given, name))[1]
    try:
        array = np.asarray(given)
    except Exception as error:  # Another library's tensor may raise anything.
        cause = describe_error(error)
    else:
        if array.dtype.kind not in "OSU":
            return array
        cause = f"it is {type(given).__name__}, and holds more than numbers"
    raise refusal("bad-input", f"the input {show(name)} is no array: {cause}")


def _read_array(path: str) -> Array:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        refused = refusal("unreadable-file", f"cannot read the file: {error.strerror}")
    except Exception as error:  # A damaged header raises many sorts.
        message = f"NumPy cannot read it: {describe_error(error)}"
        refused = refusal("bad-input", message, "Write one array with numpy.save.")
    raise ConfigError(replace(finding, file=path) for finding in refused.findings)


def _leaves(parameters: Sequence[Parameter]) -> Iterator[Parameter]:
    for parameter in parameters:
        yield from _leaves(parameter.fields) if parameter.sort == "tuple" else [parameter]


def assign(
    functions: Sequence[PublicFunction], given: Mapping[str, Array]
) -> dict[str, dict[str, Array]]:
    """The given arrays by function and parameter. A name is PARAMETER or FUNCTION.PARAMETER."""
    assigned: dict[str, dict[str, Array]] = {function.name: {} for function in functions}
    # A kernel's parameters often have the names of the model's.
    entries = [function for function in functions if not function.is_kernel] or functions
    places = [(f, leaf.name) for f in functions for leaf in _leaves(f.parameters)]
    for name in sorted(given, key=lambda name: "." in name):
        own = [
            (f, leaf)
            for f, leaf in places
            if name == f"{f.name}.{leaf}" or (name == leaf and f in entries)
        ]
        found = own or [
            (f, leaf) for f, leaf in places if f in entries and _is_respelled(name, leaf)
        ]
        if not found:
            known = list(dict.fromkeys(leaf for f, leaf in places if f in entries))
            hint = one_of(name, known, "It")
            raise refusal("bad-input", f"the model has no input {show(name)}", hint)
        for function, leaf in found:
            assigned[function.name][leaf] = given[name]
    return assigned


def _is_respelled(first: str, second: str) -> bool:
    """In TVM's own names, an ONNX name such as input.1 is input_1, and 0 is input_0."""
    plain = [
        re.sub(r"^input_(?=[^A-Za-z_])", "", re.sub(r"\W", "_", name)) for name in (first, second)
    ]
    return plain[0] == plain[1]


class Inputs:
    """Raises ConfigError for an array that does not fit, and ValueError for an open type."""

    def __init__(self, function: PublicFunction, given: Mapping[str, Array]) -> None:
        self._function = function
        self._leaves = list(_leaves(function.parameters))
        self._given = {p.name: _typed(p, given[p.name]) for p in self._leaves if p.name in given}
        self._seeded = [leaf for leaf in self._leaves if leaf.name not in given]
        self._fixed: dict[str, int] = {}
        for leaf in self._leaves:
            for size, value in self._given_sizes(leaf):
                if size.is_variable:
                    self._fixed.setdefault(size.variables[0], value)
        for leaf in self._seeded:
            if (
                leaf.sort == "object"
                or not leaf.dtype
                or (leaf.sizes, leaf.sort) == (None, "tensor")
            ):
                raise ValueError(f"the type of {show(leaf.name)} leaves open what it holds")

    @property
    def is_all_given(self) -> bool:
        return not self._seeded

    @property
    def has_open_sizes(self) -> bool:
        is_named = self._sizes(Style()) != self._sizes(Style(sizes=1))
        return is_named or any(None in (leaf.sizes or ()) for leaf in self._seeded)

    def _given_sizes(self, leaf: Parameter) -> list[tuple[AxisSize, int]]:
        if leaf.name not in self._given or leaf.sizes is None:
            return []
        array = self._given[leaf.name]
        if leaf.sort == "number" and array.dtype.kind not in "iu":
            return []
        values = array.shape if leaf.sort == "tensor" else array.reshape(-1).tolist()
        if len(values) != len(leaf.sizes):
            raise _misfit(leaf, values)
        return [(size, value) for size, value in zip(leaf.sizes, values, strict=True) if size]

    def next_style(self, style: Style, fields: Sequence[str]) -> Style | None:
        """The next that changes these inputs, by the first of the fields that has one."""
        dtypes = [leaf.dtype or "" for leaf in self._seeded if leaf.sort != "shape"]
        counts = {
            "floats": len(FLOATS) if any("float" in dtype for dtype in dtypes) else 0,
            "integers": len(INTEGERS) if any("int" in dtype for dtype in dtypes) else 0,
            "sizes": len(SIZES) if self.has_open_sizes else 0,
        }
        for name in fields:
            if getattr(style, name) + 1 < counts[name]:
                return style._replace(**{name: getattr(style, name) + 1})
        return None

    def _sizes(self, style: Style) -> dict[str, int]:
        """A batch grows only if no other size is open."""
        first, other = SIZES[style.sizes]
        sizes = self._sizes_from(first, other * style.growth)
        if style.growth > 1 and sizes == self._sizes_from(first, other):
            return self._sizes_from(first * style.growth, other)
        return sizes

    def _sizes_from(self, first: int, other: int) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for leaf in self._leaves:
            if leaf.sort == "number" or not leaf.sizes:
                continue
            for index, size in enumerate(leaf.sizes):
                if not size:
                    continue
                is_batch = index == 0 and len(leaf.sizes) > 1
                for name in size.variables:
                    value = sizes.get(name, first) if is_batch else other
                    sizes[name] = min(value, self._function.bounds.get(name, value))
        return {**sizes, **self._fixed}

    def arguments(self, style: Style) -> list[Argument]:
        sizes = self._sizes(style)
        for leaf in self._leaves:
            pairs = self._given_sizes(leaf)
            if any(size.value(sizes) != value for size, value in pairs):
                raise _misfit(leaf, [value for _, value in pairs])
        return [self._argument(each, style, sizes) for each in self._function.parameters]

    def _argument(self, parameter: Parameter, style: Style, sizes: Mapping[str, int]) -> Argument:
        if parameter.sort == "tuple":
            return [self._argument(field, style, sizes) for field in parameter.fields]
        if parameter.name in self._given:
            array = self._given[parameter.name]
        elif parameter.sort == "number":
            array = self._seeded_array(parameter, (), style)
            array = np.array(sizes[parameter.name]) if parameter.name in sizes else array
        else:
            other = SIZES[style.sizes][1]
            shape = tuple(size.value(sizes) if size else other for size in parameter.sizes or ())
            is_shape = parameter.sort == "shape"
            array = (
                np.array(shape, int) if is_shape else self._seeded_array(parameter, shape, style)
            )
        if parameter.sort == "shape":
            return ShapeArgument(tuple(array.tolist()))
        return array.item() if parameter.sort == "number" else array

    def _seeded_array(self, parameter: Parameter, shape: tuple[int, ...], style: Style) -> Array:
        if min(shape, default=0) < 0 or np.prod(shape, dtype=float) > _LARGEST:
            raise ValueError(f"{show(parameter.name)} would have the shape {show(list(shape))}")
        random = np.random.default_rng(zlib.crc32(parameter.name.encode()))
        dtype = _dtype(parameter)
        values: Array
        if dtype.kind == "b":
            values = random.integers(0, 2, shape)
        elif "int" in dtype.name and math.prod(shape) == 1:
            values = np.full(shape, SCALARS[style.integers])
        elif dtype.kind in "iu" and not style.integers and math.prod(shape) > _FEW:
            values = _of_any_size(random, dtype, shape)
        elif "int" in dtype.name:
            low, high = INTEGERS[style.integers] or (-100, 100)
            values = random.integers(max(low, 1) if dtype.kind == "u" and low else low, high, shape)
            values = np.where(values == 0, 1, values) if low < 0 else values
        elif FLOATS[style.floats] == "normal":
            values = random.standard_normal(shape, np.float64 if dtype.itemsize > 4 else np.float32)
        else:
            values = random.uniform(0.05, 1, shape) * (4 if style.floats == 1 else 0.1)
        return np.asarray(values).astype(dtype)


def _of_any_size(random: np.random.Generator, dtype: Any, shape: tuple[int, ...]) -> Array:
    """Integers with any number of bits. The lowest is left out, as it has no negative."""
    limits = np.iinfo(dtype)
    whole = random.integers(limits.min + 1, limits.max, shape, dtype, endpoint=True)
    shifts = random.integers(0, limits.bits - 4, shape) * (random.random(shape) < 0.75)
    shifted: Array = whole >> shifts.astype(dtype)
    return np.where(shifted == 0, whole, shifted)


def _dtype(parameter: Parameter) -> np.dtype[np.generic]:
    try:
        return np.dtype(parameter.dtype)
    except TypeError:
        raise ValueError(f"NumPy has no {parameter.dtype} for {show(parameter.name)}") from None


def _typed(parameter: Parameter, array: Array) -> Array:
    """In this machine's byte order. numpy.save writes a type that it lacks as plain bytes."""
    array = array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
    if parameter.sort == "object" or not parameter.dtype:
        return array
    dtype = _dtype(parameter)
    if array.dtype.kind == "V" and array.dtype.itemsize == dtype.itemsize and dtype.kind == "V":
        return array.view(dtype)
    is_loose = parameter.sort != "tensor" and np.can_cast(array.dtype, dtype, "same_kind")
    if array.dtype != dtype and not is_loose:
        message = f"the input {show(parameter.name)} takes {dtype}, not {array.dtype}"
        raise refusal("bad-input", message, f'Save it after astype("{dtype}").')
    if parameter.sort == "number" and array.size != 1:
        raise _misfit(parameter, array.shape)
    return array


def _misfit(parameter: Parameter, values: Sequence[int]) -> ConfigError:
    sizes = ", ".join(str(size.expression) if size else "?" for size in parameter.sizes or ())
    message = f"the shape {show(list(values))} does not fit the input {show(parameter.name)}"
    hint = "It is one number." if parameter.sort == "number" else f"Its shape is [{sizes}]."
    return refusal("bad-input", message, hint)
