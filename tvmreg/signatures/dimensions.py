"""A dimension: an int, or an expression over variables. Python parses it, and never runs it."""

import ast
import random
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import TypeVar

from tvmreg.base.data import MAX_TEXT
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import show
from tvmreg.signatures.polynomials import Polynomial, combine, leaf

T = TypeVar("T")

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%"}


def bad(message: str, hint: str = "") -> ConfigError:
    return refusal("bad-signature", message, hint)


def syntax_tree(text: str) -> ast.expr:
    text = text.strip()
    too_much = "it is too long, too deep or not text"
    if len(text) > MAX_TEXT:
        raise bad(f"cannot read {show(text)}: {too_much}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text, mode="eval").body
    except SyntaxError as error:
        raise bad(f"cannot read {show(text)}: {error.msg}, at column {error.offset or 1}") from None
    except (RecursionError, MemoryError, ValueError):
        raise bad(f"cannot read {show(text)}: {too_much}") from None


def evaluate(node: ast.AST, atom: Callable[[int | str], T], join: Callable[[str, T, T], T]) -> T:
    """Fold an expression from its numbers and names upward."""
    if isinstance(node, ast.BinOp) and type(node.op) in _SYMBOLS:
        left, right = (evaluate(side, atom, join) for side in (node.left, node.right))
        return join(_SYMBOLS[type(node.op)], left, right)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return join("-", atom(0), evaluate(node.operand, atom, join))
    if isinstance(node, ast.Name):
        return atom(node.id)
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return atom(node.value)
    raise ValueError("it may hold only whole numbers, names and + - * // %")


@dataclass(frozen=True)
class Expression:
    """Compares by its value, so `n + n` equals `2 * n`."""

    text: str = field(compare=False)
    value: Polynomial
    variables: tuple[str, ...] = field(compare=False)

    def __str__(self) -> str:
        return ast.unparse(syntax_tree(self.text))

    def __repr__(self) -> str:
        return repr(self.text)


Dimension = int | Expression


def dimension(written: object) -> Dimension:
    if isinstance(written, Expression):
        return written
    if isinstance(written, Integral) and not isinstance(written, bool):
        return dimension_of(leaf(int(written)))
    if not isinstance(written, str):
        raise bad(f"a dimension is a whole number or an expression, but {show(written)} is not")
    tree = syntax_tree(written)
    names = tuple(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    value = _value(written, tree, {})
    return Expression(written, value, names) if names else dimension_of(value)


def dimension_of(value: Polynomial) -> Dimension:
    return dimension(str(value)) if value.constant is None else value.constant


def _value(text: str, tree: ast.AST, bound: Mapping[str, Dimension]) -> Polynomial:
    def atom(word: int | str) -> Polynomial:
        return value_of(bound[word]) if isinstance(word, str) and word in bound else leaf(word)

    try:
        return evaluate(tree, atom, combine)
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it is too deep"
        raise bad(f"{show(text)} is no dimension: {cause}") from None


def value_of(size: Dimension) -> Polynomial:
    return leaf(size) if isinstance(size, int) else size.value


def variable(size: Dimension) -> str | None:
    """Its name, if it is a bare variable."""
    if isinstance(size, Expression) and size.variables == (str(size.value),):
        return size.variables[0]
    return None


def variables(size: Dimension) -> tuple[str, ...]:
    return () if isinstance(size, int) else size.variables


def substituted(size: Dimension, bound: Mapping[str, Dimension]) -> Dimension | None:
    """None if one of its variables is not bound."""
    if isinstance(size, int):
        return size
    if not bound.keys() >= set(size.variables):
        return None
    return dimension_of(_value(size.text, syntax_tree(size.text), bound))


def difference(a: Dimension, b: Dimension) -> int | None:
    """`a - b`, if that is the same for all values of the variables."""
    return combine("-", value_of(a), value_of(b)).constant


def can_differ(a: Dimension, b: Dimension) -> bool:
    """Whether some values tell them apart. Divisions have many forms, so this tries values."""
    if a == b:
        return False
    rng = random.Random(0)
    for _ in range(100):
        values = {name: rng.randint(1, 1000) for name in (*variables(a), *variables(b))}
        with suppress(ConfigError):
            if substituted(a, values) != substituted(b, values):
                return True
    return False
