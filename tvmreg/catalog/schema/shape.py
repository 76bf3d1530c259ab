"""The options that a kind, runtime or executor has in one release, and their schema."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tvmreg.base.json_schema import Schema, closed_table
from tvmreg.base.releases import FEATURE_KEYS_SINCE, NEWEST
from tvmreg.base.wording import fold
from tvmreg.catalog.defs.options import Option
from tvmreg.catalog.schema.soundness import soundness_test
from tvmreg.model.target import FEATURE, Target

if TYPE_CHECKING:
    from tvmreg.base.validator import Validator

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
        self.required = {name for name, option in self.options.items() if option.required}
        if key:
            self.required.add(key)
        # Each key's test of whether a value is sound.
        self.tests = {name: soundness_test(option) for name, option in self.options.items()}
        # Those of the options whose sound values need no other look.
        self.as_written = {
            name: self.tests[name]
            for name, option in self.options.items()
            if not (option.is_list or option.respell)
        }
        self.nested = [name for name, option in self.options.items() if option.type is Target]

    @cached_property
    def spellings(self) -> dict[str, Option | None]:
        """Each folded name and former name, with its option; None where two options share it."""
        found: dict[str, Option | None] = {}
        for option in self.options.values():
            for name in map(fold, (option.name, *option.renamed_from)):
                found[name] = option if found.get(name, option) is option else None
        return found

    def is_sound(self, config: Mapping[str, object], keys: Iterable[str]) -> bool:
        """Whether the schema is sure to take a config in which only these keys are in doubt."""
        for key in keys:
            if key in config:
                test, value = self.tests.get(key), config[key]
                if not (test and test(value)) and not self._needs_no_test(key, value):
                    return False
        return config.keys() >= self.required

    def _needs_no_test(self, key: str, value: object) -> bool:
        if option := self.options.get(key):  # A target is judged when it is resolved.
            return type(value) is option.type is Target and not option.is_list
        if self.key and key == self.key:
            return type(value) is str and value == self.name
        return self.takes_features and key.startswith(FEATURE) and key != FEATURE

    def schema(self, target: Schema) -> Schema:
        """For editors. `target` is the schema for values that are targets themselves."""
        from tvmreg.catalog.schema.option_schemas import option_schema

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
    def validator(self) -> "Validator":
        """For configs that are not sound."""
        from tvmreg.base.validator import Validator
        from tvmreg.catalog.schema.option_schemas import read_option_schema

        schema = self._table(read_option_schema, _ANY_SPEC)
        # The same rule as `const`, which fastjsonschema's lean mode fails to compile.
        if self.key:
            schema["properties"][self.key] = {"enum": [self.name]}
        return Validator(schema)
