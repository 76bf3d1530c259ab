"""Indices and sizes, as polynomials of axes, open sizes and other whole numbers."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any

from tvmreg.codegen.schedules.formulas.nodes import Node, replaced

INT = "int64"
# Where the rules must guess an open size.
USUAL_SIZE = 64

Factors = tuple[Node, ...]
Term = tuple[Factors, int]
_serials = itertools.count()


class Index(Node):
    """A sum of terms, each a whole number times some factors."""

    data: tuple[Term, ...]

    @staticmethod
    def of(value: "Node | int") -> "Index":
        if isinstance(value, Index):
            return value
        if isinstance(value, int):
            return _constant(value)
        return Index.make("Index", INT, (value,), (((value,), 1),))

    def with_args(self, args: Sequence[Node]) -> "Index":
        new, terms = dict(zip(self.args, args, strict=True)), []
        for factors, times in self.data:
            if all(new[factor] is factor for factor in factors):
                terms.append((factors, times))
            else:
                value = reduce(Index.__mul__, (Index.of(new[factor]) for factor in factors))
                terms += [(own, count * times) for own, count in value.data]
        return _sum(terms)

    @cached_property
    def rank(self) -> str:
        return "+".join(f"{times}*{_rank(factors)}" for factors, times in self.data)

    def __add__(self, other: "Index | int") -> "Index":
        return _sum(self.data + Index.of(other).data)

    def __sub__(self, other: "Index | int") -> "Index":
        return _sum([*self.data, *((factors, -n) for factors, n in Index.of(other).data)])

    def __mul__(self, other: "Index | int") -> "Index":
        if (count := Index.of(other).number) is not None:
            terms = tuple((factors, times * count) for factors, times in self.data)
            return Index.make("Index", INT, self.args, terms) if count else ZERO
        pairs = itertools.product(self.data, Index.of(other).data)
        return _sum((tuple(sorted(a + b, key=lambda f: f.rank)), i * j) for (a, i), (b, j) in pairs)

    def __floordiv__(self, other: "Index | int") -> "Index":
        return _quotient(self, Index.of(other))

    def __mod__(self, other: "Index | int") -> "Index":
        return _remainder(self, Index.of(other))

    def in_steps_of(self, step: "Index | int") -> "Index":
        """How many such steps it takes, where the last may be short."""
        return (self + step - 1) // step

    @cached_property
    def number(self) -> int | None:
        """None unless it is a constant."""
        return None if self.args else sum(times for _, times in self.data)

    @cached_property
    def usual(self) -> int:
        """A guess at a size or a stride."""
        return sum(times * math.prod(map(_usual, factors)) for factors, times in self.data)

    @property
    def only(self) -> Node | None:
        """The one factor that it consists of."""
        return self.args[0] if self.args and self.data == ((self.args[:1], 1),) else None

    def stride(self, axis: "Axis") -> "Index | None":
        """How much it grows with each step of the axis. None if that is not always the same."""
        terms = [term for term in self.data if any(axis in f.axes for f in term[0])]
        if any([f for f in factors if f.axes] != [axis] for factors, _ in terms):
            return None
        return _sum((tuple(f for f in factors if f is not axis), n) for factors, n in terms)

    @property
    def is_linear(self) -> bool:
        return all(self.stride(axis) is not None for axis in self.axes)

    @cached_property
    def bounds(self) -> "tuple[Index, Index] | None":
        """Its least and its greatest value over all axes, or values beyond those."""
        if not self.axes:
            return self, self
        lows: list[Term] = []
        highs: list[Term] = []
        for factors, times in self.data:
            low = high = product(Index.of(f) for f in factors if not f.axes)
            if varying := [_bounds(f) for f in factors if f.axes]:
                if not low.is_natural:
                    return None
                for ends in varying:
                    if ends is None or (len(varying) > 1 and not ends[0].is_natural):
                        return None
                    low, high = low * ends[0], high * ends[1]
            lows += ((low if times > 0 else high) * times).data
            highs += ((high if times > 0 else low) * times).data
        return _sum(lows), _sum(highs)

    @cached_property
    def is_natural(self) -> bool:
        """True only if it is never negative."""
        if self.axes:
            return self.bounds is not None and self.bounds[0].is_natural
        return all(times > 0 and all(map(_is_natural, factors)) for factors, times in self.data)

    def is_below(self, end: "Index | int") -> bool:
        """True only if it is always a valid index for that size."""
        return self.is_natural and (Index.of(end) - 1 - self).is_natural

    def divided_by(self, divisor: "Index") -> "Index | None":
        """None unless it is plain that nothing remains."""
        whole, rest = _split(self, divisor)
        return whole if rest is ZERO else None

    @property
    def recombined(self) -> "Index":
        """With `i // 7 * 7 + i % 7` as `i`, which a reshape leaves in an offset."""
        remainders = [f for f in self.args if isinstance(f, Division) and f.op == "FloorMod"]
        plain: dict[Node, Node] = {
            f: f.dividend - f.dividend // f.divisor * f.divisor for f in remainders
        }
        new = self.with_args([plain.get(f, f) for f in self.args]) if plain else self
        counts = [sum(isinstance(f, Division) for f in each.args) for each in (new, self)]
        return new if counts[0] < counts[1] else self


class Axis(Node):
    """A variable that counts from 0 up to below `extent`."""

    def __init__(self, extent: Index | int) -> None:
        super().__init__("Axis", INT, (), next(_serials))
        self.extent, self.axes = Index.of(extent), frozenset([self])
        self.rank = f"axis{self.data:012}"

    @cached_property
    def index(self) -> Index:
        return ZERO if self.extent is ONE else Index.of(self)


class OpenSize(Node):
    """One of TVM's variables. Unless it `is_extent` of some tensor, it may be negative."""

    def __init__(self, variable: Any, is_extent: bool) -> None:
        super().__init__("Size", INT, (), variable)
        self.is_extent = is_extent
        self.rank = f"size{next(_serials):012}"

    @property
    def variable(self) -> Any:
        return self.data.astype(INT)


class Division(Node):
    """FloorDiv or FloorMod of two indices. The divisor is positive."""

    @property
    def dividend(self) -> Index:
        return Index.of(self.args[0])

    @property
    def divisor(self) -> Index:
        return Index.of(self.args[1])

    def with_args(self, args: Sequence[Node]) -> Index:
        return (_quotient if self.op == "FloorDiv" else _remainder)(*map(Index.of, args))


class Least(Node):
    """The lesser of two indices."""

    def with_args(self, args: Sequence[Node]) -> Index:
        return least(*map(Index.of, args))


def least(first: Index | int, second: Index | int) -> Index:
    a, b = Index.of(first), Index.of(second)
    if (b - a).is_natural:
        return a
    return b if (a - b).is_natural else Index.of(Least.make("Min", INT, (a, b)))


def product(indices: Iterable[Index]) -> Index:
    return math.prod(indices, start=ONE)


def flattened(indices: Sequence[Index], extents: Sequence[Index]) -> Index:
    """The place in a dense array."""
    offset = ZERO
    for index, extent in zip(indices, extents, strict=True):
        offset = offset * extent + index
    return offset


def unflattened(offset: Index, axes: Sequence[Axis]) -> dict[Axis, Index]:
    """The point of the axes at a valid place of their dense array."""
    point = {}
    for axis in reversed(axes[1:]):
        point[axis], offset = offset % axis.extent, offset // axis.extent
    return {**point, **dict.fromkeys(axes[:1], offset)}


def volume(axes: Iterable[Axis]) -> Index:
    return product(axis.extent for axis in axes)


def with_sizes(index: Index, sizes: Mapping[OpenSize, int]) -> Index:
    return Index.of(replaced(index, {size: Index.of(value) for size, value in sizes.items()}))


def _rank(factors: Factors) -> tuple[int, list[str]]:
    return -len(factors), [factor.rank for factor in factors]


def _sum(terms: Iterable[Term]) -> Index:
    totals: dict[Factors, int] = defaultdict(int)
    for factors, times in terms:
        totals[factors] += times
    kept = tuple(sorted((t for t in totals.items() if t[1]), key=lambda term: _rank(term[0])))
    distinct = dict.fromkeys(factor for factors, _ in kept for factor in factors)
    return Index.make("Index", INT, tuple(distinct), kept)


@lru_cache(4096)
def _constant(value: int) -> Index:
    return _sum([((), value)])


ZERO, ONE = Index.of(0), Index.of(1)


def _usual(factor: Node) -> int:
    if isinstance(factor, Division):
        divisor = max(factor.divisor.usual, 1)
        return factor.dividend.usual // divisor if factor.op == "FloorDiv" else divisor - 1
    return USUAL_SIZE


def _is_natural(factor: Node) -> bool:
    if isinstance(factor, Division):
        return factor.op == "FloorMod" or factor.dividend.is_natural
    if isinstance(factor, Least):
        return all(Index.of(each).is_natural for each in factor.args)
    return isinstance(factor, OpenSize) and factor.is_extent


def _bounds(factor: Node) -> tuple[Index, Index] | None:
    if isinstance(factor, Axis):
        # An extent that depends on other axes has bounds of its own.
        ends = factor.extent.bounds
        return ends and (ZERO, ends[1] - 1)
    if not isinstance(factor, Division) or factor.divisor.axes:
        return None
    if factor.op == "FloorMod":
        return ZERO, factor.divisor - 1
    ends = factor.dividend.bounds
    return ends and (ends[0] // factor.divisor, ends[1] // factor.divisor)


def _split(dividend: Index, divisor: Index) -> tuple[Index, Index]:
    """`whole` and `rest`, so that the dividend is `whole * divisor + rest`."""
    lead, step = divisor.data[0]
    if not lead:
        whole = _sum((f, n // step) for f, n in dividend.data if n % step == 0 or not f)
        return whole, dividend - whole * step
    whole = ZERO
    for factors, _ in dividend.data:
        times, left = dict((dividend - whole * divisor).data).get(factors, 0), list(factors)
        if all(left.count(factor) >= lead.count(factor) for factor in lead):
            for factor in lead:
                left.remove(factor)
            if times % step == 0:
                whole += _sum([(tuple(left), times // step)])
    return whole, dividend - whole * divisor


def _coarser(rest: Index, divisor: Index) -> tuple[int, Index, Index] | None:
    """A factor of the divisor, and the multiples of it in `rest` beside a part that is below it."""
    if divisor.number is None:
        return None
    steps = {math.gcd(times, divisor.number) for factors, times in rest.data if factors}
    for step in sorted(steps - {1}, reverse=True):
        coarse, fine = _split(rest, Index.of(step))
        if fine.is_below(step):
            return step, coarse, fine
    return None


def _quotient(dividend: Index, divisor: Index) -> Index:
    whole, rest = _split(dividend, divisor)
    if rest is ZERO or rest.is_below(divisor):
        return whole
    if found := _coarser(rest, divisor):
        return whole + found[1] // (divisor // found[0])
    if isinstance(inner := rest.only, Division):
        if inner.op == "FloorDiv":
            return whole + inner.dividend // (inner.divisor * divisor)
        if times := inner.divisor.divided_by(divisor):
            return whole + inner.dividend // divisor % times
    return whole + Index.of(Division.make("FloorDiv", INT, (rest, divisor)))


def _remainder(dividend: Index, divisor: Index) -> Index:
    rest = _split(dividend, divisor)[1]
    if rest is ZERO or rest.is_below(divisor):
        return rest
    if found := _coarser(rest, divisor):
        step, coarse, fine = found
        return coarse % (divisor // step) * step + fine
    inner = rest.only
    if isinstance(inner, Division) and inner.op == "FloorMod" and inner.divisor.divided_by(divisor):
        return inner.dividend % divisor
    return Index.of(Division.make("FloorMod", INT, (rest, divisor)))
