"""What a start loads, and the values that skip the schema."""

import json
import subprocess
import sys

import jsonschema
import pytest

from tvmreg import builtin
from tvmreg.catalog.defs.options import UNSET, Option
from tvmreg.catalog.plugins import collect
from tvmreg.catalog.schema.shape import Shape


def test_one_good_target_needs_no_schema_library():
    script = """
import json, sys, tvmreg
tvmreg.target({"kind": "c", "mcpu": "cortex-m55"})
print(json.dumps(list(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], timeout=120)
    assert {"jsonschema", "fastjsonschema"}.isdisjoint(json.loads(output))


@pytest.mark.parametrize("role", builtin.LATE_NAMES)
def test_the_late_names_are_those_that_the_modules_declare(role):
    declared = {definition.name for definition in collect(builtin.modules(role))}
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
    needless = ("tvmreg.builds", "tvmreg.compiling", "tvmreg.model.build", "tvmreg.base.validator")
    assert [name for name in loaded if name.startswith(needless)] == []
