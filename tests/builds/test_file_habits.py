"""What people write in YAML and TOML out of habit."""

import json

import jsonschema
import pytest

import tvmreg
from tvmreg.files import documents

from helpers import ROOT, refused

QUOTED = """tvm: "0.19"
ignore: ["pools-incomplete"]
builds:
  base:
    target: "c -mcpu=cortex-m55"
    runtime: "crt"
    executor: {name: "aot"}
  child:
    extends: "base"
    target: {model: "pi"}
    workspace_memory_pools: [{pool_name: "sram", targets: ["c"]}]
    functions:
      main:
        global_symbol: "run"
        signature: "() -> Object"
"""


def load(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return tvmreg.load(name)


@pytest.mark.parametrize("number", range(QUOTED.count('"') // 2))
def test_curly_quotes_around_any_value_are_repaired_with_a_warning(folder, number):
    pieces = QUOTED.split('"')
    before, value, after = (
        pieces[: 2 * number + 1],
        pieces[2 * number + 1],
        pieces[2 * number + 2 :],
    )
    text = '"'.join(before) + f"\u201c{value}\u201d" + '"'.join(after)
    with pytest.warns(tvmreg.ConfigWarning, match="curly quotes") as caught:
        builds = load(folder, "a.yaml", text)
    assert dict(builds) == dict(load(folder, "b.yaml", QUOTED))
    assert [w.message.finding.line for w in caught] == ["".join(before).count("\n") + 1]


def test_a_build_whose_name_has_curly_quotes_can_still_be_extended(folder):
    text = "builds:\n  \u201ca\u201d: {target: c}\n  b: {extends: \u201ca\u201d}\n"
    assert load(folder, "a.yaml", text)["b"].findings == ()


@pytest.mark.parametrize("key", ["x-base", ".base", "defaults"])
@pytest.mark.parametrize("use", ["*b", "{<<: *b}"])
def test_a_key_may_hold_only_anchors(folder, key, use):
    build = load(folder, "a.yaml", f"{key}: &b {{target: c}}\nbuilds:\n  a: {use}\n")["a"]
    assert (build.target.kind.name, build.findings) == ("c", ())


@pytest.mark.parametrize("key", ["x-base", ".base"])
def test_the_editor_schema_takes_a_key_for_anchors(folder, key):
    assert list(load(folder, "a.yaml", f"{key}: &b 1\nbuilds: {{a: {{target: c}}}}")) == ["a"]
    schema = json.loads((ROOT / "schemas/build.json").read_text())
    assert jsonschema.Draft7Validator(schema).is_valid(documents.read("a.yaml").data)


@pytest.mark.parametrize(("top", "target"), [("defaults: &b c", "c"), ("tagss: {t: &b c}", "*b")])
def test_an_unused_anchor_or_a_typo_does_not_excuse_a_key(folder, top, target):
    (error,) = refused(load, folder, "a.yaml", f"{top}\nbuilds: {{a: {{target: {target}}}}}")
    assert (error.code, error.line) == ("unknown-option", 1)


@pytest.mark.parametrize(
    ("text", "parted"),
    [
        ('[builds.cuda-12.4]\ntarget = "c"', "builds.cuda-12.4"),
        ('[builds.v1.2.3.target]\nkind = "c"', "builds.v1.2.3"),
        ('[builds.a.b]\ntarget = "c"\n[builds.c]\nextends = "a.b"', "builds.a.b"),
        ('[builds.a]\ntarget = "c"\n[builds.a.b]\nextends = "a"', "builds.a.b"),
        ('[tags.pi-4.1]\nkind = "c"\n[builds.a]\ntarget = "pi-4.1"', "tags.pi-4.1"),
        ('tags.pi-4.1 = "c"', "tags.pi-4.1"),
        (
            '[builds.a]\ntarget = "c"\n[builds.a.functions.run.v1]\nglobal_symbol = "run"',
            "builds.a.functions.run.v1",
        ),
        (
            '[builds.a]\ntarget = "c"\n[builds.a.functions.run.fast]\ntarget = "c"',
            "builds.a.functions.run.fast",
        ),
    ],
)
def test_a_toml_name_with_a_dot_is_told_to_be_quoted(folder, text, parted):
    try:
        findings = [f for build in load(folder, "a.toml", text).values() for f in build.findings]
    except tvmreg.ConfigError as error:
        findings = error.findings
    (hint,) = {finding.hint for finding in findings}
    cause, _, quoted = hint.partition(" Quote the name: ")
    assert cause == "In TOML a dot starts a new table."
    builds = load(folder, "a.toml", text.replace(parted, quoted))
    assert [build.findings for build in builds.values() if build.findings] == []


def test_a_misspelt_key_is_not_taken_for_the_rest_of_a_name(folder):
    text = '[builds.a]\ntarget = "c"\n[builds.a.function.main]\ntarget = "c"'
    (error,) = refused(load, folder, "a.toml", text)
    assert error.hint == 'Did you mean "functions"?'
