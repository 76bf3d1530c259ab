"""Comparisons of a string with literals, whose answers can be worked out without running them."""

from typing import NamedTuple

import libcst as cst

from tvmreg.migration.python_module import literal


class Comparison(NamedTuple):
    """`other in string` if it is a search, or else `string == other`."""

    node: cst.CSTNode
    other: str
    is_search: bool

    def answer(self, string: str) -> bool:
        return self.other in string if self.is_search else self.other == string


def comparisons_in(whole: cst.Comparison, string: cst.CSTNode) -> list[Comparison] | None:
    """What an expression asks of its operand `string`, or None if that is not known."""
    if len(whole.comparisons) > 1:
        return None
    operator = whole.comparisons[0].operator
    other = whole.comparisons[0].comparator if string is whole.left else whole.left
    if isinstance(other, cst.Name) and other.value == "None":
        return []
    is_in = isinstance(operator, cst.In | cst.NotIn)
    is_search = is_in and other is whole.left
    if is_search or isinstance(operator, cst.Equal | cst.NotEqual):
        texts = [literal(other)]
    elif is_in and isinstance(other, cst.List | cst.Tuple | cst.Set):
        texts = [literal(element.value) for element in other.elements]
    else:
        return None
    if None in texts:
        return None
    return [Comparison(whole, str(text), is_search) for text in texts]
