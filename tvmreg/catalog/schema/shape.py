"""The options that a kind, runtime or executor has in one release, and their schema."""

from collections.abc import Callable, Mapping
from functools import cached_property

from tvmreg.base.json_schema import Schema, closed_table
from tvmreg.base.releases import FEATURE_KEYS_SINCE, NEWEST
from tvmreg.base.validator import Validator
from tvmreg.base.wording import fold
from tvmreg.catalog.defs.options import Option
from tvmreg.catalog.schema.option_schemas import option_schema, read_option_schema
from tvmreg.model.target import Target

# A nested target goes the whole way on its own, against the schema of its own kind.
_ANY_SPEC = {"type": ["string", "object"]}


class Shape:
    """`key` is the field that holds `name` in a config, if any. `added_by` credits extensions.

    Without a release, it has the options of all.
    """

    def __init__(
        self,
        key: str,
        name: str,
        doc: str,
        options: Mapping[str, Option],
        added_by: Mapping[str, str],
        release: int | None,
    ) -> None:
        self.key = key
        self.name = name
        self.doc = doc
        self.added_by = added_by
        self.options = {k: o for k, o in options.items() if not release or o.releases.has(release)}
        self.takes_features = key == "kind" and (release or NEWEST) >= FEATURE_KEYS_SINCE
        self.with_default = [o for o in self.options.values() if o.has_default]
        self.with_validator = [o for o in self.options.values() if o.validator]
        # The options that need no reading when given a value of their own type, with that type.
        self.as_written = {
            name: o.type
            for name, o in self.options.items()
            if not (o.is_list or o.is_table or o.choices or o.respell)
        }
        self.nested = [o for o in self.options.values() if o.type is Target]

    @cached_property
    def spellings(self) -> dict[str, Option | None]:
        """Each folded name and former name, with its option; None where two options share it."""
        found: dict[str, Option | None] = {}
        for option in self.options.values():
            for name in map(fold, (option.name, *option.renamed_from)):
                found[name] = option if found.get(name, option) is option else None
        return found

    def schema(self, target: Schema) -> Schema:
        """For editors. `target` is the schema for values that are targets themselves."""
        return self._table(option_schema, target)

    def _table(self, of_option: Callable[[Option, Schema, str], Schema], target: Schema) -> Schema:
        named = {self.key: {"const": self.name}} if self.key else {}
        properties: dict[str, Schema] = {"$schema": {"type": "string"}, **named}
        for name, option in self.options.items():
            properties[name] = of_option(option, target, self.added_by.get(name, ""))
        required = [*named, *(name for name, option in self.options.items() if option.required)]
        schema = {"title": self.name, "description": self.doc, **closed_table(properties, required)}
        if self.takes_features:
            doc = "A value that TVM carries to its passes, in target.features."
            schema["patternProperties"] = {r"^feature\.[\s\S]": {"description": doc}}
        return schema

    @cached_property
    def validator(self) -> Validator:
        schema = self._table(read_option_schema, _ANY_SPEC)
        # The same rule as `const`, which fastjsonschema's lean mode fails to compile.
        if self.key:
            schema["properties"][self.key] = {"enum": [self.name]}
        return Validator(schema)
