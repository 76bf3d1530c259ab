"""Whole schema documents for editors. Each stands alone, with no reference to another file."""

from collections.abc import Mapping, Sequence

from tvmreg.base.json_schema import DRAFT, Schema, ref, when
from tvmreg.catalog.defs.kinds import TargetKindDef
from tvmreg.catalog.schema.shape import Shape


def target_definitions(kinds: Sequence[Shape], tags: Mapping[str, Sequence[str]]) -> Schema:
    """`target`, and `override`: a target that may leave out what it inherits. `tags` is by kind."""
    definitions: Schema = {}
    branches = []
    for shape in kinds:
        table = shape.schema(ref("target"))
        table["properties"]["host"]["allOf"] = [ref("override")]
        # Required options may come from a tag, so they are asked for only beside `kind`.
        if required := table.pop("required")[1:]:
            table["dependencies"] = {"kind": required}
        for name in TargetKindDef.common_options.keys() & table["properties"].keys():
            definitions[f"option.{name}"] = table["properties"][name]
            table["properties"][name] = ref(f"option.{name}")
        if shape.takes_features:  # TOML reads `feature.x = 1` as a table inside a table.
            table["properties"]["feature"] = {"type": "object", "additionalProperties": True}
        definitions[f"kind.{shape.name}"] = table
        selects = [when("kind", {"const": shape.name})]
        if tags.get(shape.name):
            definitions[f"tags.{shape.name}"] = {"enum": list(tags[shape.name])}
            selects.append({**when("tag", ref(f"tags.{shape.name}")), "not": when("kind", {})})
        branches.append({"if": {"anyOf": selects}, "then": ref(f"kind.{shape.name}")})
    definitions["kinds"] = {"enum": [shape.name for shape in kinds]}
    definitions["tags"] = {"anyOf": [ref(n) for n in definitions if n.startswith("tags.")]}
    written_out = {"description": "JSON, or a name followed by options.", "pattern": r"^\s*\{|\s-"}
    definitions["override"] = {
        "type": ["string", "object"],
        "if": {"type": "string"},
        "then": {"anyOf": [ref("kinds"), ref("tags"), written_out]},
        "else": {
            "properties": {"kind": ref("kinds")},
            "additionalProperties": True,
            "allOf": [
                {
                    "if": when("kind", {}),
                    "else": {"properties": {"tag": ref("tags")}, "additionalProperties": True},
                },
                *branches,
            ],
        },
    }
    whole_parts = {"host": ref("target")}  # Only a tag has a host to override in part.
    definitions["target"] = {
        "allOf": [ref("override")],
        "additionalProperties": True,
        "if": when("tag", {}),
        "else": {"required": ["kind"], "additionalProperties": True},
        "dependencies": {"kind": {"properties": whole_parts, "additionalProperties": True}},
    }
    return dict(sorted(definitions.items()))


def target_document(definitions: Schema) -> Schema:
    return {
        "$schema": DRAFT,
        "title": "target",
        "description": "Any target: a kind's name, a tag, an option string or a table.",
        "allOf": [ref("target")],
        "definitions": definitions,
    }


def shape_document(shape: Shape, definitions: Schema) -> Schema:
    document = {"$schema": DRAFT, **shape.schema(ref("target"))}
    return {**document, "definitions": definitions} if shape.nested else document
