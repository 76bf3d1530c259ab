import json
import random
import re
from contextlib import nullcontext

import fastjsonschema
import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvmreg
from tvmreg.base.releases import NEWEST

from helpers import A100, PI, ROOT, committed, errors, run
from random_targets import CATALOG, KINDS, TAGS, random_target


def test_the_committed_schemas_are_fresh(tmp_path):
    def contents(folder):
        return {p.relative_to(folder): p.read_text() for p in folder.rglob("*.json")}

    assert run("schema", "--out", tmp_path).exit_code == 0
    stale = contents(tmp_path).items() ^ contents(ROOT / "schemas").items()
    assert not {name for name, _ in stale}, "run: TVMREG_PLUGINS= tvmreg schema --out schemas"


def test_the_schemas_are_draft_7_with_docs_and_defaults():
    for path in (ROOT / "schemas").rglob("*.json"):
        jsonschema.Draft7Validator.check_schema(json.loads(path.read_text()))
    threads = committed("targets/cuda").schema["properties"]["max_num_threads"]
    assert (threads["default"], bool(threads["description"])) == (1024, True)


def test_every_built_in_has_a_doc():
    for role in ("kind", "runtime", "executor"):
        for entry in CATALOG.entries(role).values():
            assert entry.definition.doc
            assert all(option.doc for option in entry.options.values())
    assert all(CATALOG.codes().values())


def test_every_code_of_the_core_is_explained():
    source = "".join(path.read_text() for path in (ROOT / "tvmreg").rglob("*.py"))
    used = re.findall(r'(?:refusal|\.error|\.repair|Finding)\(\s*"([a-z]+(?:-[a-z]+)*)"', source)
    assert len(used) > 30
    assert set(used) <= CATALOG.codes().keys()


def test_exports_and_tags_satisfy_the_schemas():
    rng = random.Random(1)
    any_target = committed("target")
    by_kind = {kind: committed(f"targets/{kind}") for kind in KINDS}
    for name in list(TAGS)[::5]:
        any_target.validate(name)
        any_target.validate({"tag": name, "model": "x"})
    for spec in (random_target(rng) for _ in range(200)):
        if not errors(tvmreg.check(spec, checks=False)):
            export = tvmreg.target(spec, checks=False).export()
            any_target.validate(export)
            by_kind[export["kind"]].validate(export)
    any_target.validate({"tag": "nvidia/jetson-orin-nano", "host": {"num-cores": 2}})
    any_target.validate({**A100, "$schema": "x", "l2_cache_size_bytes": "4 MiB", "host": "c -x=1"})


@pytest.mark.parametrize(
    "spec",
    [
        "cdua",
        {},
        {"kind": "cdua"},
        {"tag": "nvidia/a100"},
        {"tag": "nvidia/nvidia-a100", "num-cores": 2},
        {**A100, "max_num_threads": 0},
        {**A100, "l2_cache_size_bytes": "much"},
        {**A100, "host": {**PI, "jit": "orc"}},
        {**A100, "host": {"mcpu": "x"}},
        {"kind": "composite", "devices": [{"mcpu": "x"}]},
    ],
)
def test_editors_refuse_what_tvmreg_refuses(spec):
    assert errors(tvmreg.check(spec))
    assert not committed("target").is_valid(spec)
    assert not committed("targets/cuda").is_valid(spec)


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from([0, 1, 1.0, 3.5, 2**63, "hard", "sm_80", "gfx9\n", "4 KiB", "4 KiB\n"])
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner),
    max_leaves=3,
)


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.data())
def test_both_validators_give_one_verdict(data):
    shape = KINDS[data.draw(st.sampled_from(sorted(KINDS)))].shape(NEWEST)
    keys = st.sampled_from([*shape.options, "kind", "feature.x", "feature.", "feature.\n", "x"])
    config = {"kind": shape.name, **data.draw(st.dictionaries(keys, values, max_size=2))}
    verdict = jsonschema.Draft7Validator(shape.validator.schema).is_valid(config)
    assert shape.validator.accepts(config) == verdict
    assert verdict or not shape.is_sound(config, config)
    assert bool(shape.validator.errors(config)) != verdict
    with nullcontext() if verdict else pytest.raises(fastjsonschema.JsonSchemaValueException):
        shape.validator.compiled(config)
