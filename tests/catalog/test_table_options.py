import json
import pickle
from typing import Any

import jsonschema
import pytest

import tvmreg
from tvmreg import AttributeDef, RuntimeDef, Target, TargetKindDef, ToolchainDef
from tvmreg.resolving.context import Context
from tvmreg.resolving.shortest_form import option_string
from tvmreg.testing import check_plugin

from helpers import A100, PI, npu, plugin, refused, registry_with, succeeded, summary

TABLES = {
    "free": {"z": [1, {"b": 0.5, "a": 'it\'s \\ "é", x'}], "kind": "k", "tag": "t", "a": {}},
    "sizes": {"l2": 8, "l1": 4},
    "ports": {"in": ["a", "b"], "out": []},
    "stages": [{"op": "x", "n": 1}, {}],
}
FULL = {"kind": "npu", **TABLES}


def kind():
    return (
        npu()
        .def_option("free", dict, doc="Anything.")
        .def_option("sizes", dict[str, int], {"l1": 1}, minimum=1, unit="bytes", doc="Caches.")
        .def_option("ports", dict[str, list[str]], choices=["a", "b"], doc="Ports.")
        .def_option("gains", dict[str, float], doc="Gains.")
        .def_option("stages", list[dict], doc="Stages.")
        .set_lowering(lambda config: PI)
    )


@pytest.fixture(scope="module")
def registry():
    runtimes = [RuntimeDef("rt").def_option("heaps", dict[str, int])]
    attributes = [AttributeDef("npu.tiles", dict[str, int], "module")]
    return registry_with(kind(), runtimes=runtimes, attributes=attributes)


def test_tables_are_kept_frozen_and_canonical(registry):
    target = registry.target(FULL)
    assert {name: target.export()[name] for name in TABLES} == TABLES
    assert (target.findings, registry.check(target.export())) == ((), [])
    assert pickle.loads(pickle.dumps(target)).lower() == target.lower()
    for table in (target.attrs["sizes"], target.attrs["free"]["z"][1], target.attrs["stages"][0]):
        with pytest.raises(TypeError):
            table["a"] = 1
    registry.target("npu").export()["sizes"]["l1"] = 2
    assert registry.target("npu").attrs["sizes"] == {"l1": 1}


def test_the_order_of_keys_does_not_count_but_every_key_does(registry):
    target = registry.target(FULL)
    assert repr(registry.target(json.dumps(FULL, sort_keys=True))) == repr(target)
    assert registry.target({**FULL, "free": {**TABLES["free"], "tag": "other"}}) != target


def test_items_are_read_as_other_values_are(registry):
    target = registry.target({"kind": "npu", "sizes": {"l1": "1 KiB"}, "gains": {"a": 1}})
    assert repr((target.attrs["sizes"], target.attrs["gains"])) == "({'l1': 1024}, {'a': 1.0})"


@pytest.mark.parametrize(
    ("options", "severity", "code", "path"),
    [
        ({"sizes": {"l1": "8"}}, "warning", "repaired-value", "sizes.l1"),
        ({"ports": {"in": "a,b"}}, "warning", "repaired-value", "ports.in"),
        ({"free": '{"a": 1}'}, "warning", "repaired-value", "free"),
        ({"stages": {"a": 1}}, "warning", "repaired-value", "stages"),
        ({"sizes": {"l1": 0}}, "error", "out-of-range", "sizes.l1"),
        ({"sizes": {"l1": "1.3 KiB"}}, "error", "bad-value", "sizes.l1"),
        ({"gains": {"a": {"b": 1}}}, "error", "wrong-type", "gains.a"),
        ({"gains": {"a": None}}, "error", "wrong-type", "gains.a"),
        ({"ports": {"in": ["a", "c"]}}, "error", "bad-choice", "ports.in[1]"),
        ({"stages": [{}, 1]}, "error", "wrong-type", "stages[1]"),
        ({"stages": "x"}, "error", "wrong-type", "stages"),
        ({"sizes": 1}, "error", "wrong-type", "sizes"),
        ({"sizes": [1]}, "error", "wrong-type", "sizes"),
        ({"free": "{"}, "error", "wrong-type", "free"),
        ({"free": {1: 2}}, "error", "wrong-type", "free"),
        ({"free": {"a": [float("nan")]}}, "error", "bad-value", "free.a[0]"),
        ({"sizes": dict.fromkeys(map(str, range(1001)), 1)}, "error", "over-limit", "sizes"),
    ],
)
def test_a_finding_names_the_item(registry, options, severity, code, path):
    assert summary(registry.check({"kind": "npu", **options})) == [(severity, code, path)]


@pytest.mark.parametrize(
    ("type_", "traits"),
    [
        (dict[int, int], {}),
        (dict[str, Target], {}),
        (dict[str, dict[str, int]], {}),
        (list[dict[str, int]], {}),
        (dict, {"choices": [{}]}),
        (dict, {"minimum": 1}),
        (dict, {"default": [1]}),
        (dict[str, int], {"default": 1}),
        (dict[str, int], {"default": {"a": "x"}}),
    ],
)
def test_a_bad_declaration_is_refused(type_, traits):
    with pytest.raises(ValueError, match="option table: "):
        npu().def_option("table", type_, **traits)


def test_a_table_of_any_is_a_dict():
    registry = registry_with(
        npu().def_option("a", dict[str, Any]).def_option("b", list[dict[str, Any]])
    )
    assert registry.check({"kind": "npu", "a": {"x": [1]}, "b": [{"y": None}]}) == []


def test_an_option_string_holds_json(registry):
    assert registry.target("""npu -sizes={"a":1,"b":2}""").attrs["sizes"] == {"a": 1, "b": 2}
    for spec in (FULL, {"kind": "composite", "devices": [FULL]}):
        target = registry.target(spec)
        assert registry.target(option_string(Context.of(registry.catalog), target)) == target
    for text in ("npu -sizes=a:1", "npu -sizes"):
        (finding,) = registry.check(text)
        assert (finding.code, finding.path) == ("bad-syntax", "sizes")
        assert "-sizes='{...}'" in finding.hint


BUILDS = """
[builds.base]
target.kind = "npu"
target.sizes.l1 = 4
target.sizes.a_b = 1
target.free.deep.x = 1
target.free.kind = "k"
runtime = { name = "rt", heaps = { a = 1 } }
attrs.npu.tiles.a_b = 1

[builds.more]
extends = "base"
target.sizes.a-b = 2
target.sizes."x.y" = 3
target.free.deep.X = 2
runtime.heaps.A = 2
attrs.npu.tiles.a-b = 2
"""


def test_extends_merges_tables_by_their_exact_keys(registry, folder):
    (folder / "tvmreg.toml").write_text(BUILDS)
    build = registry.load()["more"]
    assert build.target.attrs["sizes"] == {"l1": 4, "a_b": 1, "a-b": 2, "x.y": 3}
    assert build.target.export()["free"] == {"deep": {"x": 1, "X": 2}, "kind": "k"}
    assert build.runtime.attrs["heaps"] == {"a": 1, "A": 2}
    assert build.attrs["npu.tiles"] == {"a_b": 1, "a-b": 2}


def test_a_finding_in_a_file_points_at_the_item(registry, folder):
    (folder / "tvmreg.toml").write_text(BUILDS.replace('"x.y" = 3', '"x.y" = 0'))
    (finding,) = refused(registry.load)
    assert BUILDS.splitlines()[finding.line - 1].startswith('target.sizes."x.y"')


def test_real_tvm_gets_tables_as_features(tvm, registry):
    spec = {**FULL, "free": {**TABLES["free"], "none": None}}
    target = registry.target(spec)
    assert target.lower().export()["feature.free"] == spec["free"]
    real = target.to_tvm()
    assert (real.features.sizes["l2"], list(real.features.ports["in"])) == (8, ["a", "b"])
    assert tvmreg.target(real) == target.lower()


def test_check_plugin_tries_tables():
    check_plugin(plugin(target_kinds=[kind()]), examples=[FULL])
    growing = kind().set_canonicalizer(
        lambda c: {**c, "sizes": {key: size + 1 for key, size in c["sizes"].items()}}
    )
    with pytest.raises(AssertionError, match=r"changes sizes\.sample"):
        check_plugin(plugin(target_kinds=[growing]))


def test_the_commands_take_tables(site, folder, registry):
    source = """
        @hookimpl
        def tvmreg_target_kinds():
            kind = TargetKindDef("npu").set_default_device_type(12).set_lowering(lambda _: "c")
            kind.def_option("free", dict).def_option("stages", list[dict])
            yield kind.def_option("sizes", dict[str, int]).def_option("ports", dict[str, list[str]])
    """
    site.install("acme-npu", source)
    assert "dict[str, list[str]]" in succeeded(site.run("describe", "npu"))
    validator = jsonschema.Draft7Validator(json.loads(succeeded(site.run("schema", "npu"))))
    assert validator.is_valid(FULL)
    (error,) = validator.iter_errors({**FULL, "ports": {"in": [1]}})
    assert list(error.absolute_path) == ["ports", "in", 0]
    (folder / "tvmreg.json").write_text(json.dumps({"builds": {"b": {"target": FULL}}}))
    succeeded(site.run("lock", "tvmreg.json"))
    target = tvmreg.load("tvmreg.lock")["b"].target
    assert {name: target.export()[name] for name in TABLES} == TABLES
    assert target.lower().features.sizes == TABLES["sizes"]


def fat_binary(target, flags):
    more = []
    for code in target.attrs["code"]:
        more += ["-gencode", f"arch={code.replace('sm', 'compute')},code={code}"]
    return [*flags, *more]


def test_a_plugins_option_reaches_a_toolchain():
    registry = registry_with(
        TargetKindDef("cuda").def_option("code", list[str], pattern="^sm_"),
        TargetKindDef("cu", like="cuda"),
        toolchains=[ToolchainDef("nvcc", fat_binary, extends=True, options=["code"])],
    )
    for name in ("cuda", "cu"):
        flags = registry.flags({**A100, "kind": name, "code": ["sm_90a", "sm_100"]}, "nvcc")
        assert flags[1::2] == [
            "arch=compute_80,code=sm_80",
            "arch=compute_90a,code=sm_90a",
            "arch=compute_100,code=sm_100",
        ]
    assert registry.flags(A100, "nvcc") == tvmreg.flags(A100, "nvcc")
    assert registry.flags({**A100, "code": ["sm_90a"]}, "cmake") == tvmreg.flags(A100, "cmake")
