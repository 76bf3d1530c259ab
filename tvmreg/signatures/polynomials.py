"""Integer arithmetic on symbolic dimensions, in a form where equal sums and products are equal."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

# A factor is a variable's name, or the text of a division or remainder that goes no further.
Monomial = tuple[str, ...]

_MAX_TERMS = 200


class Polynomial(NamedTuple):
    """Each product of factors with its coefficient, sorted, the constant last."""

    terms: tuple[tuple[Monomial, int], ...]

    @property
    def constant(self) -> int | None:
        """Its value, if it has no variables."""
        if not self.terms:
            return 0
        factors, coefficient = self.terms[0]
        return None if factors else coefficient

    def __str__(self) -> str:
        text = ""
        for factors, coefficient in self.terms:
            parts = list(factors)
            if abs(coefficient) != 1 or not factors:
                parts.append(str(abs(coefficient)))
            has_leading_minus = coefficient < 0 and not text
            if len(parts) > 1 or has_leading_minus:
                parts = [f"({part})" if " " in part else part for part in parts]
            if has_leading_minus:
                text = "-"
            elif text:
                text += " - " if coefficient < 0 else " + "
            text += " * ".join(parts)
        return text or "0"


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    total: Counter[Monomial] = Counter()
    for factors, coefficient in terms:
        total[tuple(sorted(factors))] += coefficient
    kept = [(factors, coefficient) for factors, coefficient in total.items() if coefficient]
    if len(kept) > _MAX_TERMS or any(map(_is_too_large, kept)):
        raise ValueError("the dimension is too large")
    return Polynomial(tuple(sorted(kept, key=_order)))


def _is_too_large(term: tuple[Monomial, int]) -> bool:
    factors, coefficient = term
    return abs(coefficient) >= 2**63 or len(" ".join(factors)) > 2000


def _order(term: tuple[Monomial, int]) -> tuple[bool, bool, Monomial]:
    """What is added comes first, then what is subtracted, then the constant."""
    factors, coefficient = term
    return not factors, coefficient < 0, factors


def leaf(value: int | str) -> Polynomial:
    return _sum([((), value) if isinstance(value, int) else ((value,), 1)])


def combine(operator: str, a: Polynomial, b: Polynomial) -> Polynomial:
    if operator in "+-":
        sign = 1 if operator == "+" else -1
        return _sum([*a.terms, *((factors, sign * c) for factors, c in b.terms)])
    if operator == "*":
        return _sum((f + g, c * d) for f, c in a.terms for g, d in b.terms)
    divisor = b.constant
    if divisor == 0:
        raise ValueError("it divides by zero")
    if divisor is None:
        return leaf(f"{_operand(a)} {operator} {_operand(b)}") if a.terms else a
    # Whole multiples of the divisor come out of a division, and drop out of a remainder.
    whole = _sum((f, c // divisor) for f, c in a.terms if c % divisor == 0 or not f)
    rest = _sum((f, c if f else c % divisor) for f, c in a.terms if c % divisor)
    if rest.constant is not None:
        return whole if operator == "//" else rest
    if operator == "%":
        return leaf(f"{_operand(rest)} % {divisor}")
    common = math.gcd(divisor, *(c for f, c in rest.terms if f))
    reduced = _sum((f, c // common) for f, c in rest.terms)
    return combine("+", whole, leaf(f"{_operand(reduced)} // {divisor // common}"))


def _operand(value: Polynomial) -> str:
    text = str(value)
    return text if text.isidentifier() or text.isdigit() else f"({text})"
