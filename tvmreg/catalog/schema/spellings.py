"""Schemas for the other forms that tvmreg reads without a remark, which editors must take too.

The patterns keep to what Python's, JavaScript's and Rust's regular expressions share.
"""

import re
from collections.abc import Iterable

from tvmreg.base.json_schema import Schema
from tvmreg.base.wording import fold

ANY_SIZE = r"^\s*[0-9]+(\.[0-9]+)?\s*([kKmMgGtT][iI])?[bB]\s*$"
WRITTEN_OUT = {
    "description": "JSON, or a name followed by options.",
    "pattern": "^\ufeff?[\\s{]|\\s-|\\s$",
}


def any_spelling(names: Iterable[str]) -> str:
    """A pattern for all that folds to one of these names."""
    words = ("".join(map(_either_case, fold(name))) for name in names)
    return rf"^\s*[-_]*({'|'.join(words)})\s*$"


def _either_case(character: str) -> str:
    if character == "-":
        return "[-_]"
    if character.isalpha():
        return f"[{character}{character.upper()}]"
    return re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", character)


def or_null(schema: Schema) -> Schema:
    """Unlike anyOf, this leaves an editor one branch to take its errors from."""
    return {"if": {"type": "null"}, "else": schema}
