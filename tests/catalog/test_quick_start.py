"""The short ways that a start takes give what the long ways give."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvmreg import builtin
from tvmreg.base.plainly_valid import is_plainly_valid
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.catalog.plugins import collect, collect_own
from tvmreg.catalog.schema.shape import Shape

PROFILE = Path(__file__).parents[1] / "tvms/profiles/tirx.json"

keys = st.sampled_from(["a", "b", "ab"])
values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2, 1.0, 1.5, "a", "b", "", ("a",)]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=3,
)
types = st.sampled_from(["string", "integer", "number", "boolean", "array", "object", "null"])


def one_keyword(**strategies):
    return st.one_of(st.fixed_dictionaries({name: s}) for name, s in strategies.items())


simple = one_keyword(
    type=types | st.lists(types, min_size=1, max_size=2, unique=True),
    enum=st.sampled_from([[1], [True], ["a", None], [[1]], [{"a": False}]]),
    minimum=st.just(1),
    maximum=st.just(1),
    pattern=st.just("^a"),
    required=st.just(["a"]),
    minItems=st.just(1),
    **{"$ref": st.just("#/definitions/text")},
)


def nested(inner):
    keyword = simple | one_keyword(
        items=inner,
        anyOf=st.lists(inner, min_size=1, max_size=2),
        allOf=st.lists(inner, min_size=1, max_size=2),
        properties=st.dictionaries(keys, inner, max_size=2),
        patternProperties=st.fixed_dictionaries({"^a": inner}),
        additionalProperties=inner,
    )
    branching = st.fixed_dictionaries({"if": inner}, optional={"then": inner, "else": inner})
    return st.builds(dict.__or__, keyword, keyword | branching)


@settings(max_examples=300)
@given(nested(nested(simple) | simple | st.booleans()), st.lists(values, min_size=10, max_size=10))
def test_what_is_plainly_valid_is_valid(schema, some_values):
    schema = {**schema, "definitions": {"text": {"type": "string"}}}
    for value in some_values:
        if is_plainly_valid(value, schema, schema):
            jsonschema.Draft7Validator(schema).validate(value)


@pytest.mark.parametrize("tvm", [None, str(PROFILE)])
def test_one_good_target_needs_no_schema_library(tvm):
    script = f"""
import json, sys, tvmreg
tvmreg.target({{"kind": "c", "mcpu": "cortex-m55"}}, tvm={tvm!r})
print(json.dumps(list(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], timeout=120)
    assert {"jsonschema", "fastjsonschema"}.isdisjoint(json.loads(output))


def names_by_role(definitions):
    return sorted(((d.role, d.name) for d in definitions), key=lambda pair: pair[0])


@pytest.mark.parametrize("role", [None, *builtin.LATE])
def test_the_built_ins_load_as_any_plugin_would(role):
    modules = builtin.modules(role)
    ours, pluggys = collect_own(modules), collect(modules)
    assert names_by_role(ours) == names_by_role(pluggys)


@pytest.mark.parametrize("role", builtin.LATE_NAMES)
def test_the_late_names_are_those_that_the_modules_declare(role):
    declared = {definition.name for definition in collect_own(builtin.modules(role))}
    assert set(builtin.LATE_NAMES[role].split()) == declared


EDGES = [None, True, False, -1, 0, 1, 2, 3, 4, 2.0, 2**63, -(2**63) - 1, "", "a", "a\n", "b", "é"]


@pytest.mark.parametrize(
    ("type_", "traits", "sound"),
    [
        (bool, {}, [True, False]),
        (bool, {"choices": [True]}, [True]),
        (int, {}, [-1, 0, 1, 2, 3, 4]),
        (int, {"minimum": 0.5, "maximum": 3}, [1, 2, 3]),
        (int, {"minimum": 3, "unit": "bytes"}, [3, 4]),
        (int, {"choices": {"a": 1, "b": 2}}, [1, 2]),
        (float, {}, []),
        (str, {}, ["", "a", "a\n", "b"]),
        (str, {"pattern": "^a$"}, ["a"]),
        (str, {"choices": ["b", "é"]}, ["b", "é"]),
    ],
)
@pytest.mark.parametrize("wrap", [lambda item: item, lambda item: [item], lambda item: {"k": item}])
def test_a_sound_value_meets_the_schema(type_, traits, sound, wrap):
    whole = {list: list[type_], dict: dict[str, type_]}.get(type(wrap(0)), type_)
    option = Option("x", whole, UNSET, traits)
    shape = Shape("kind", "npu", "", {"x": option}, {}, None)
    configs = [{"kind": "npu", "x": wrap(value)} for value in EDGES]
    taken = [config for config in configs if shape.is_sound(config, config)]
    for config in taken:
        jsonschema.Draft7Validator(shape.validator.schema).validate(config)
    expected = [] if option.is_table else [wrap(value) for value in sound]
    assert repr([config["x"] for config in taken]) == repr(expected)


def test_every_public_name_is_listed_and_loads():
    script = "import tvmreg; assert set(tvmreg.__all__) <= set(dir(tvmreg)); from tvmreg import *"
    assert subprocess.run([sys.executable, "-c", script], timeout=120, check=False).returncode == 0


def test_one_target_loads_nothing_that_only_builds_need():
    script = "import sys, tvmreg; tvmreg.Registry([]).target('c'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], timeout=120, text=True).split()
    assert "tvmreg.resolving.rules" in loaded
    needless = ("tvmreg.builds", "tvmreg.shipping", "tvmreg.model.build", "tvmreg.base.validator")
    assert [name for name in loaded if name.startswith(needless)] == []
