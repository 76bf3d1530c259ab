"""The schema of build files, for editors."""

from tvmreg.base.json_schema import Schema, ref, when
from tvmreg.base.releases import INSTALLED, NEWEST, Span
from tvmreg.builds import attributes, keys, settings
from tvmreg.builds.pools import pool_schema
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.schema.option_schemas import option_schema
from tvmreg.catalog.schema.spellings import WRITTEN_OUT, or_null
from tvmreg.resolving import descriptions
from tvmreg.tvms.choice import Tvm


def build_document(catalog: Catalog, release: int | None) -> Schema:
    """With no release it takes what any has, since each build in a file may choose its own."""
    definitions = descriptions.target_definitions(catalog, release, in_a_build=True)
    # A file may declare tags of its own, so any name may be one.
    definitions["tags"] = {"anyOf": [definitions["tags"], {"type": "string"}]}
    for role in ("runtime", "executor"):
        definitions[role] = _component(catalog, role, release)
    for scope in ("module", "function"):
        entry = attributes.table_of(catalog, scope)
        properties = {
            name: option_schema(option, ref("override"), entry.added_by.get(name, ""))
            for name, option in entry.options.items()
        }
        definitions[scope] = {
            "type": "object",
            "properties": properties,
            "additionalProperties": True,
        }
    for name in attributes.signature_names(catalog):
        _allow_json_signature(definitions["function"]["properties"], name)
    definitions["pool"] = _pool(release)
    definitions |= settings.schemas(Tvm.of(catalog))
    definitions["build"] = _as_written(keys.build_schema(ref))
    # A model's file may register any other name with TVM, so these are only offered.
    build, pipelines = definitions["build"]["properties"], settings.pipeline_names(Tvm.of(catalog))
    build["pipeline"] = {**build["pipeline"], "examples": pipelines}
    return {
        "title": "tvmreg build file",
        **_as_written(keys.file_schema(ref)),
        "definitions": dict(sorted(definitions.items())),
    }


def _as_written(table: Schema) -> Schema:
    """The schema of a file's or a build's keys, with the other forms that reading them takes."""
    properties = dict(table["properties"])
    properties["ignore"] = {**properties["ignore"], "type": ["array", "string"]}
    release = {
        "type": "string",
        "pattern": r"^\s*v?0\.(0?[1-9][0-9]|[1-9][0-9]{2})(\.[0-9a-z.+]+)?\s*$",
    }
    profile = {"type": "string", "pattern": r"[/\\]|\.json$"}
    choices = {"anyOf": [{"enum": [*Span().names(), INSTALLED]}, release, profile]}
    properties["tvm"] = _with_doc_of(properties["tvm"], choices)
    for key in ("tvm", "target", "host", "runtime", "executor"):
        if key in properties:
            properties[key] = _nullable(properties[key])
    return {**table, "properties": properties}


def _with_doc_of(original: Schema, schema: Schema) -> Schema:
    return {"description": original["description"], **schema}


def _nullable(schema: Schema) -> Schema:
    rules = {keyword: value for keyword, value in schema.items() if keyword != "description"}
    return _with_doc_of(schema, or_null(rules))


def _allow_json_signature(properties: Schema, name: str) -> None:
    either = {"type": ["string", "object"], "additionalProperties": True}
    properties[name] = {**properties[name], **either}


def _pool(release: int | None) -> Schema:
    pool = pool_schema(release or NEWEST, ref("target"))
    properties = pool["properties"]
    one_or_more = {"if": {"type": "array"}, "then": {"items": ref("target")}, "else": ref("target")}
    properties["targets"] = _with_doc_of(properties["targets"], one_or_more)
    empty: Schema = {"enum": [None, False, 0, "", [], {}]}
    bursts = properties["target_burst_bytes"]
    properties["target_burst_bytes"] = _with_doc_of(bursts, {"if": empty, "else": bursts})
    properties["constant_info_array"] = {"description": "Always empty.", **empty}
    return pool


def _component(catalog: Catalog, role: str, release: int | None) -> Schema:
    entries = descriptions.current(catalog, role, release)
    names = {"enum": [entry.name for entry in entries]}
    tables = [
        {
            "if": when("name", {"const": entry.name}),
            "then": {**entry.shape(release).schema(ref("target")), "required": ["name"]},
        }
        for entry in entries
    ]
    return {
        "type": ["string", "object"],
        "if": {"type": "string"},
        "then": {"anyOf": [names, WRITTEN_OUT]},
        "else": {"properties": {"name": names}, "additionalProperties": True, "allOf": tables},
    }
