"""Whole schema documents for editors."""

from collections.abc import Mapping, Sequence

from tvmreg.base.data import Json
from tvmreg.base.json_schema import DRAFT, Schema, ref, when
from tvmreg.catalog.defs.kinds import TargetKindDef
from tvmreg.catalog.schema.option_schemas import option_schema
from tvmreg.catalog.schema.shape import Shape
from tvmreg.catalog.schema.spellings import WRITTEN_OUT, or_null

# The runtime's and executor's flags that stood on the target up to TVM 0.9. A target drops those
# that are off, and a build moves each to its place.
_OLD_OPTIONS = ("system-lib", "link-params", "unpacked-api", "interface-api")
_OLD_FLAGS = (*_OLD_OPTIONS, "runtime", "executor")

_IDS = "https://tvmreg.invalid/schemas/"
# Version 0.1 wrote no ids. These are the titles of its documents, with a definition that each had.
_DEFINED_UNDER_TITLE = {"tvmreg build file": "build", "target": "override", "signature": "info"}


def _with_dashes_or_underscores(names: Sequence[str]) -> str:
    """Tombi quotes this for every unknown key, so it stays short and knows one case only."""
    return f"^({'|'.join(names).replace('-', '[-_]')})$"


OLD_FLAGS_OFF = {_with_dashes_or_underscores(_OLD_OPTIONS): {"enum": [False, 0]}}
OLD_FLAGS = {_with_dashes_or_underscores(_OLD_FLAGS): {"type": ["boolean", "integer", "string"]}}


def named(name: str, schema: Schema) -> Schema:
    """A document that stands alone, so no tool has a reason to fetch its id.

    validate-pyproject and Taplo need a URL here. No host can ever have a name in `.invalid`.
    """
    return {"$schema": DRAFT, "$id": f"{_IDS}{name}.json", **schema}


def target_definitions(
    kinds: Sequence[Shape], tags: Mapping[str, Sequence[str]], old_flags: Schema
) -> Schema:
    """`target`, and `override`: a target that may leave out what it inherits. `tags` is by kind."""
    definitions: Schema = {}
    branches = []
    for shape in kinds:
        table = _table(shape, ref("target"), old_flags)
        table["properties"]["host"] = option_schema(shape.options["host"], ref("override"))
        # Required options may come from a tag, so they are asked for only beside `kind`.
        if required := table.pop("required")[1:]:
            table["dependencies"] = {"kind": required}
        for name in TargetKindDef.common_options.keys() & table["properties"].keys():
            definitions[f"option.{name}"] = table["properties"][name]
            table["properties"][name] = ref(f"option.{name}")
        definitions[f"kind.{shape.name}"] = table
        selects = [when("kind", {"const": shape.name})]
        if tags.get(shape.name):
            definitions[f"tags.{shape.name}"] = {"enum": list(tags[shape.name])}
            selects.append({**when("tag", ref(f"tags.{shape.name}")), "not": when("kind", {})})
        branches.append({"if": {"anyOf": selects}, "then": ref(f"kind.{shape.name}")})
    definitions["kinds"] = {"enum": [shape.name for shape in kinds]}
    definitions["tags"] = {"anyOf": [ref(n) for n in definitions if n.startswith("tags.")]}
    definitions["override"] = {
        "type": ["string", "object"],
        "if": {"type": "string"},
        "then": {"anyOf": [ref("kinds"), ref("tags"), WRITTEN_OUT]},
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
    whole_parts = {"host": or_null(ref("target"))}  # Only a tag has a host to override in part.
    definitions["target"] = {
        "allOf": [ref("override")],
        "additionalProperties": True,
        "if": when("tag", {}),
        "else": {"required": ["kind"], "additionalProperties": True},
        "dependencies": {"kind": {"properties": whole_parts, "additionalProperties": True}},
    }
    return dict(sorted(definitions.items()))


def _table(shape: Shape, target: Schema, old_flags: Schema) -> Schema:
    table = shape.schema(target)
    if shape.takes_features:  # TOML reads `feature.x = 1` as a table inside a table.
        table["properties"]["feature"] = {"type": "object", "additionalProperties": True}
    if shape.key == "kind":
        # A pattern would also bind an option of the kind's own that has such a name.
        is_free = shape.spellings.keys().isdisjoint(_OLD_FLAGS)
        flags = old_flags if is_free else {pattern: {} for pattern in old_flags}
        table["patternProperties"] = {**table.get("patternProperties", {}), **flags}
    return table


def target_document(definitions: Schema) -> Schema:
    return {
        "title": "target",
        "description": "Any target: a kind's name, a tag, an option string or a table.",
        "allOf": [ref("target")],
        "definitions": definitions,
    }


def shape_document(shape: Shape, definitions: Schema) -> Schema:
    """With its own copy of the definitions, if an option holds a target."""
    document = _table(shape, ref("target"), OLD_FLAGS_OFF)
    return {**document, "definitions": definitions} if shape.nested else document


def sharing_document(shape: Shape, target_file: str) -> Schema:
    """Takes nested targets from the file at this relative path.

    It has no id, since tools would then look for that path under the id and not in the folder.
    """
    target = {"$ref": f"{target_file}#/definitions/target"}
    return {"$schema": DRAFT, **_table(shape, target, OLD_FLAGS_OFF)}


def is_generated(data: Json) -> bool:
    """Whether it is one of these documents, from this version or an earlier one."""
    if not isinstance(data, dict) or data.get("$schema") != DRAFT:
        return False
    match data:
        case {"$id": str(id_)}:
            return id_.startswith(_IDS)
        case {"title": str(title), "definitions": dict(names)} if title in _DEFINED_UNDER_TITLE:
            return _DEFINED_UNDER_TITLE[title] in names
        case {"title": str(title), "properties": dict(keys), "additionalProperties": False}:
            # That of a kind, a runtime or an executor, which has no id where it shares definitions.
            return "$schema" in keys and {"const": title} in (keys.get("kind"), keys.get("name"))
    return False
