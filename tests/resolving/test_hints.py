"""Advice names the cause, and following it gives a config without findings."""

import json

import pytest

import tvmreg
from tvmreg import CheckDef, TagDef

from helpers import A100, PI, npu, refused, registry_with, summary

RASPBERRY = "raspberry-pi/4b-aarch64"


def curly(text):
    return f"\u201c{text}\u201d"


def test_a_tag_whose_host_was_removed_is_not_idle():
    target = tvmreg.target({"tag": RASPBERRY, "mcpu": "cortex-a76", "host": None})
    assert (target.host, target.findings) == (None, ())
    assert tvmreg.check(target.export()) == []


def _unset_sram(context):
    if context.get("banks") == 0:
        context.repair({"sram": None}, "no banks, no sram", note=True)


@pytest.mark.parametrize(
    ("tag", "changes", "lost"),
    [
        ({"scratch": 1}, {}, "scratch"),
        ({"sram": 1}, {"banks": 0}, "sram"),
        ({"old-sram": 1}, {}, "old-sram"),
        ({"feature": {"x": 1}}, {}, "feature"),
        ({"helpers": ["c"]}, {"helpers": None}, "helpers"),
        ({"system-lib": False}, {}, "system-lib"),
    ],
)
def test_an_option_that_resolving_drops_does_not_make_the_tag_idle(tag, changes, lost):
    kind = npu().def_option("scratch", int).def_option("banks", int)
    kind.def_option("sram", int, renamed_from="old-sram").def_option("helpers", list[tvmreg.Target])
    kind.set_canonicalizer(lambda config: {k: v for k, v in config.items() if k != "scratch"})
    registry = registry_with(
        kind,
        tags=[TagDef("lab/npu", {"kind": "npu", **tag})],
        checks=[CheckDef("no-sram", _unset_sram, options=["sram"])],
    )
    target = registry.target({"tag": "lab/npu", **changes})
    assert lost not in target.export()
    assert "kind-beside-tag" not in [finding.code for finding in target.findings]
    assert registry.check(target.export()) == []


def test_removing_kind_beside_a_tag_brings_what_was_missing():
    spec = {**PI, "tag": RASPBERRY}
    (finding,) = tvmreg.check(spec)
    assert (finding.code, "num-cores" in finding.message) == ("kind-beside-tag", True)
    del spec["kind"]
    assert (tvmreg.check(spec), tvmreg.target(spec).attrs["num-cores"]) == ([], 4)


@pytest.mark.parametrize(
    ("base", "option", "written", "meant"),
    [
        (A100, "libs", "cudnn cublas", ["cudnn", "cublas"]),
        (A100, "libs", ["cudnn cublas", "thrust"], ["cudnn", "cublas", "thrust"]),
        (A100, "libs", ["cudnn,cublas"], ["cudnn", "cublas"]),
        (A100, "keys", "cuda  gpu", ["cuda", "gpu"]),
        (A100, "keys", ["cuda\tgpu"], ["cuda", "gpu"]),
        (PI, "mattr", "neon,crc", ["+neon", "+crc"]),
        (PI, "model", curly("pi"), "pi"),
        (PI, "model", "\u2018my pi\u2019", "my pi"),
        (PI, "model", '\u201cpi"', "pi"),
        (PI, "mcpu", curly("cortex-a72"), "cortex-a72"),
        (PI, "num-cores", curly("4"), 4),
        (PI, "jit", curly("mcjit"), "mcjit"),
        (PI, "mattr", [curly("+neon"), curly("+crc")], ["+neon", "+crc"]),
        (PI, "mattr", curly("+neon,+crc"), ["+neon", "+crc"]),
        (PI, "feature.mine", curly("x"), "x"),
        (PI, "kind", curly("llvm"), "llvm"),
        ({}, "tag", curly(RASPBERRY), RASPBERRY),
        (A100, "host", curly("c"), "c"),
        (A100, "arch", curly("sm_8.0"), "sm_80"),
        (A100, "libs", f"{curly('cudnn')}, {curly('cublas')}", ["cudnn", "cublas"]),
        (A100, "libs", [curly("cudnn cublas")], ["cudnn", "cublas"]),
    ],
)
def test_a_repair_has_one_hint_which_spells_the_right_value(base, option, written, meant):
    target = tvmreg.target({**base, option: written})
    (finding,) = target.findings
    assert (finding.severity, finding.path, finding.repaired) == ("warning", option, True)
    assert ("curly quotes" in finding.message) is (not str(written).isascii())
    advised = json.loads(finding.hint.removeprefix("Write ").removesuffix("."))
    followed = tvmreg.target({**base, option: advised})
    assert (advised, followed, followed.findings) == (meant, target, ())


@pytest.mark.parametrize(
    "spec",
    [
        {**PI, "model": f"the {curly('big')} one"},
        {**PI, "model": f"{curly('a')} or {curly('b')}"},
        {**PI, "device": "my board"},
    ],
)
def test_spaces_and_quotes_that_may_be_meant_are_let_be(spec):
    target = tvmreg.target(spec)
    assert (target.findings, tvmreg.check(target.export())) == ((), [])
    assert spec.items() <= target.export().items()


def test_only_lists_of_words_are_parted_at_spaces():
    registry = registry_with(npu().def_option("notes", list[str]))
    assert registry.target({"kind": "npu", "notes": ["a b"]}).attrs["notes"] == ("a b",)
    assert registry.target({"kind": "npu", "notes": "a b"}).attrs["notes"] == ("a b",)


def test_without_checks_what_tvm_takes_stays_as_written():
    spec = {**A100, "libs": ["a b"], "model": curly("x")}
    assert spec.items() <= tvmreg.target(spec, checks=False).export().items()
    assert tvmreg.target({**A100, "libs": "a b"}, checks=False).attrs["libs"] == ("a", "b")


def test_curly_quotes_in_an_option_string():
    target = tvmreg.target(f"cuda -arch={curly('sm_80')}")
    assert target == tvmreg.target(A100)
    assert summary(target.findings) == [("warning", "repaired-value", "arch")]
    (error,) = refused(tvmreg.target, f"c -model={curly('my pi')}")
    assert "Curly quotes" in error.hint


@pytest.mark.parametrize("dash", ["\u2013", "\u2014", "\u2212"])
@pytest.mark.parametrize("before", ["", "-fast-math "])
def test_a_typographic_dash_before_an_option_is_named(dash, before):
    start = f"llvm -mtriple=x86_64-linux-gnu {before}"
    (error,) = refused(tvmreg.target, f"{start}{dash}mcpu=skylake")
    assert "typographic dash" in error.message
    followed = tvmreg.target(start + error.hint.removeprefix("Write ").removesuffix("."))
    assert (followed.attrs["mcpu"], followed.findings) == ("skylake", ())


@pytest.mark.parametrize("key", ["kind", "type"])
@pytest.mark.parametrize(
    ("role", "name", "options"),
    [("runtime", "crt", {}), ("executor", "aot", {"link-params": True})],
)
def test_a_runtime_or_executor_with_a_kind_is_told_of_name(key, role, name, options):
    build = {"tvm": "0.19", "target": "c"}
    (error,) = refused(tvmreg.build_config, {**build, role: {key: name, **options}})
    assert error.path == f"{role}.{key}"
    assert f'Write "name" in place of "{key}"' in error.hint
    followed = tvmreg.build_config({**build, role: {"name": name, **options}})
    assert (getattr(followed, role).name, followed.findings) == (name, ())
    (error,) = refused(tvmreg.build_config, {**build, role: {"name": name, key: name}})
    assert '"name"' in error.hint
