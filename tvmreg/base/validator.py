"""Validation: a compiled validator accepts, and jsonschema explains whatever it refuses."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tvmreg.base.findings import Finding
from tvmreg.base.json_schema import DRAFT, SIZE, Schema
from tvmreg.base.paths import Steps
from tvmreg.base.wording import did_you_mean, sentences, series, show

if TYPE_CHECKING:
    from jsonschema import Draft7Validator, ValidationError

CompiledCheck = Callable[[object], object]

_WORDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "object": "a table",
    "string": "text",
}


class Validator:
    """Judges plain data against one schema. Importing jsonschema is slow, so good data skips it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = {"$schema": DRAFT, **schema}

    @cached_property
    def compiled(self) -> CompiledCheck:
        """It raises ValueError for bad data."""
        import fastjsonschema

        compiled: CompiledCheck = fastjsonschema.compile(
            self.schema, use_default=False, detailed_exceptions=False
        )
        return compiled

    @cached_property
    def _explainer(self) -> "Draft7Validator":
        import jsonschema

        return jsonschema.Draft7Validator(self.schema)

    def accepts(self, data: object) -> bool:
        compiled = self.compiled
        try:
            compiled(data)
        except ValueError:
            return False
        return True

    def errors(self, data: object) -> list[Finding]:
        """The first mistake of each value."""
        if self.accepts(data):
            return []
        found: dict[Steps, Finding] = {}
        for error in self._explainer.iter_errors(data):
            for key, code, message, hint in _explain(error):
                steps = (*error.absolute_path, *key)
                found.setdefault(steps, Finding(code, "error", message, hint).at(steps))
        return list(found.values())


def _explain(error: "ValidationError") -> Iterator[tuple[list[str], str, str, str]]:
    """The key under the error's path if any, the code, the message and the hint."""
    value: Any = error.instance
    limit: Any = error.validator_value
    schema: Any = error.schema
    got = show(value)
    if error.validator == "required":
        for key in limit:
            if key not in value:
                doc = schema["properties"][key].get("description", "")
                yield [key], "missing-option", f"{key} is required", doc
    elif error.validator == "additionalProperties":
        for key in value:
            if key not in schema["properties"] and not _matches_pattern(key, schema):
                hint = did_you_mean(key, schema["properties"])
                yield [key], "unknown-option", f"unknown key {show(key)}", hint
    elif schema.get("pattern") == SIZE and error.validator in ("type", "pattern"):
        hint = 'Write a whole number, or a size such as "48 KiB". KB may mean 1000 or 1024 bytes.'
        yield [], "wrong-type", f"expected a number of bytes, got {got}", hint
    elif error.validator == "type":
        expected = series(_WORDS[name] for name in ([limit] if isinstance(limit, str) else limit))
        needs_quotes = limit == "string" and isinstance(value, int | float)
        hint = "Put it in quotes if you mean it as text." if needs_quotes else ""
        yield [], "wrong-type", f"expected {expected}, got {got}", hint or _doc(schema)
    elif error.validator == "enum":
        near = did_you_mean(str(value), (c for c in limit if isinstance(c, str)))
        hint = sentences(near, f"It must be {series(map(show, limit))}.")
        yield [], "bad-choice", f"{got} is not a valid choice", hint
    elif error.validator in ("minimum", "maximum"):
        side = "least" if error.validator == "minimum" else "most"
        yield [], "out-of-range", f"must be at {side} {limit}, but is {got}", _doc(schema)
    elif error.validator == "pattern":
        pattern = limit.replace(r"(?!\n)", "")
        yield [], "bad-value", f"{got} does not match {pattern}", _doc(schema)
    else:
        yield [], "bad-value", f"{got} is not allowed here", _doc(schema)


def _doc(schema: Schema) -> str:
    return str(schema.get("description", ""))


def _matches_pattern(key: str, schema: Schema) -> bool:
    return any(re.search(pattern, key) for pattern in schema.get("patternProperties", ()))
