import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvmreg
from tvmreg.base.data import differences

from helpers import errors
from random_targets import KINDS, TAGS, random_target

NAMES = sorted({"kind", "name", "feature.x", *(o for e in KINDS.values() for o in e.options)})
texts = st.sampled_from([*KINDS, *list(TAGS)[::20], "sm_80", "true", "8", "arm"]) | st.text()
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts
keys = st.sampled_from(NAMES) | st.text(max_size=8)
any_json = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(keys, v), max_leaves=12)
near_targets = st.builds(
    lambda kind, more: {**more, "kind": kind},
    st.sampled_from(list(KINDS)),
    st.dictionaries(keys, any_json, max_size=3),
)
option_strings = st.builds(
    lambda kind, words: " ".join([kind, *words]),
    st.sampled_from(list(KINDS)),
    st.lists(st.builds("-{}={}".format, keys, st.text("ab1,'\"\\ =-{", max_size=8)), max_size=3),
)


def assert_canonical(target, **choices):
    again = tvmreg.target(json.dumps(target.export()), **choices)
    assert json.dumps(again.export()) == json.dumps(target.export())
    had = {(finding.code, finding.path) for finding in target.findings}
    assert {(finding.code, finding.path) for finding in again.findings} <= had


@pytest.mark.heavy
@settings(max_examples=2000)
@given(any_json | near_targets | option_strings, st.booleans())
def test_any_json_gives_a_target_or_a_config_error(spec, checks):
    findings = tvmreg.check(spec, checks=checks)
    assert all(str(finding).replace("\n  hint", "").isprintable() for finding in findings)
    assert "plugin-error" not in [finding.code for finding in findings]
    if not errors(findings):
        assert_canonical(tvmreg.target(spec, checks=checks), checks=checks)


@given(any_json, any_json)
def test_any_json_gives_a_runtime_or_a_config_error(name, options):
    for first in (name, "cpp"):
        try:
            assert tvmreg.runtime(first, options).name == "cpp"
        except tvmreg.ConfigError as error:
            assert errors(error.findings)  # noqa: PT017


def resolvable(count, checks):
    rng = random.Random(count)
    specs = (random_target(rng) for _ in range(count))
    found = [spec for spec in specs if not errors(tvmreg.check(spec, checks=checks))]
    assert len(found) > count / 8
    return found


def test_resolving_is_idempotent():
    for checks in (True, False):
        for spec in [*TAGS, *resolvable(1500, checks)]:
            assert_canonical(tvmreg.target(spec, checks=checks), checks=checks)


def respelled(rng, spec):
    if not isinstance(spec, dict):
        return spec
    pairs = []
    for key, value in spec.items():
        if key == "host":
            value = rng.choice([respelled(rng, value), json.dumps(value) if value else value])
            value = spec["host"] if isinstance(spec["host"], str) else value
        elif key.startswith("feature."):
            pairs.append((key, value))
            continue
        elif isinstance(value, bool):
            value = rng.choice([int(value), str(value), str(value).lower()])
        elif isinstance(value, int):
            value = rng.choice([str(value), f" {value} ", value])
        elif key == "mattr" and value and all(value):
            value = (
                rng.choice([",".join(value), tuple(value)]) if "," not in "".join(value) else value
            )
        pairs.append(
            (rng.choice([key.replace("-", "_"), key.replace("_", "-"), key.upper()]), value)
        )
    rng.shuffle(pairs)
    return dict(pairs)


def test_key_order_and_spelling_never_change_the_fingerprint():
    rng = random.Random(0)
    for spec in resolvable(800, checks=False):
        clean, other = (tvmreg.target(s, checks=False) for s in (spec, respelled(rng, spec)))
        assert differences(clean.export(), other.export()) == []
        assert (clean.fingerprint, hash(clean)) == (other.fingerprint, hash(other))
        assert clean == other
