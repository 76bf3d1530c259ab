"""A build's keys pipeline, pass_context, tuning and link, which need no TVM to be checked."""

import pytest

import tvmreg

from helpers import PI, committed, refused, run, run_json

ALL = {
    "pipeline": "zero",
    "pass_context": {"config": {"tirx.disable_vectorize": True}, "opt_level": 3},
    "tuning": "tuned",
    "link": {"flags": ["-s"], "glibc": "2.28", "linker": "gcc", "sysroot": "pi"},
}
FILE = """
[builds.base]
target = "arm/rasp3b"
pass_context = { opt_level = 3, config = { tirx.disable_vectorize = true } }
link = { glibc = "2.28" }
[builds.heir]
extends = "base"
pass_context.config = { "tirx.disable_vectorize" = false, tirx.disable_assert = true }
link.flags = ["-s"]
"""


def test_they_are_exported_only_where_they_are_set():
    bare, whole = tvmreg.build_config(PI), tvmreg.build_config({"target": PI, **ALL})
    assert not ALL.keys() & bare.export().keys()
    assert whole.export() == {**bare.export(), **ALL}
    assert tvmreg.build_config(whole.export()) == whole != bare
    assert tvmreg.build_config({"target": PI, "link": {}, "pass_context": {"config": {}}}) == bare
    committed("build").validate({"builds": {"a": {"target": PI, **ALL}}})


def test_they_merge_and_lock(folder):
    (folder / "tvmreg.toml").write_text(FILE)
    heir = tvmreg.load()["heir"].export()
    options = {"tirx.disable_assert": True, "tirx.disable_vectorize": False}
    assert heir["pass_context"] == {"config": options, "opt_level": 3}
    assert heir["link"] == {"flags": ["-s"], "glibc": "2.28"}
    run("lock")
    assert tvmreg.load("tvmreg.lock")["heir"].export() == heir
    assert [row["name"] for row in run_json("list-builds", "--json")] == ["base", "heir"]
    assert "armv7l" in run("list-builds", "tvmreg.lock").stdout


@pytest.mark.parametrize(
    ("keys", "code", "hint"),
    [
        ({"pipeline": "defualt"}, "unknown-pipeline", "default"),
        ({"pipeline": "static_shape_tuning"}, "unknown-pipeline", "tuning"),
        (
            {"pass_context": {"config": {"tir.disable_vectorize": True}}},
            "unknown-pass-option",
            "tirx.",
        ),
        ({"pass_context": {"config": {"disable_vectorize": True}}}, "unknown-pass-option", "tirx."),
        ({"pass_context": {"config": {"tirx.disable_vectorize": "maybe"}}}, "wrong-type", ""),
        ({"pass_context": {"opt_levl": 3}}, "unknown-option", "opt_level"),
        ({"link": {"linker": "zigg"}}, "unknown-linker", "zig"),
        ({"link": {"glibc": 2.30}}, "wrong-type", ""),
        ({"link": "gcc"}, "wrong-type", ""),
    ],
)
def test_a_mistake_is_named(keys, code, hint):
    (error,) = refused(tvmreg.build_config, {"target": PI, **keys})
    assert (error.code, hint in error.hint, error.steps[0]) == (code, True, next(iter(keys)))
