import pickle

import pytest

import tvmreg
from tvmreg import TagDef, TargetKindDef
from tvmreg.bridge import tvm_targets as bridge
from tvmreg.codegen import handover

from helpers import A100, PI, npu, refused, registry_with


@pytest.fixture(scope="module")
def registry():
    return registry_with(
        npu()
        .set_default_keys(["npu"])
        .def_option("sram", int, 256)
        .def_option("modes", list[str])
        .def_option("has_sve", bool)
        .def_option("helper", tvmreg.Target)
        .set_canonicalizer(lambda config: {**config, "feature.big": config["sram"] > 256})
        .set_attr("RelayToTIR", lambda mod: mod)
        .set_lowering(lambda config: PI),
        npu("stacked").def_option("layers", int, 2).set_lowering(lambda config: "npu"),
        npu("cpu2").set_lowering(lambda config: "c"),
        TargetKindDef("bare").set_default_device_type(tvmreg.DeviceType.CPU),
        npu("circle").set_lowering(lambda config: "circle"),
        npu("crash").set_lowering(lambda config: config["nosuch"]),
        npu("typo").set_lowering(lambda config: {"kind": "llvm", "mcpuu": "x"}),
        TargetKindDef("cuda").def_option("code", list[str]),
        tags=[TagDef("acme/fat", {**A100, "code": ["sm_80"]})],
    )


def test_a_kind_becomes_its_lowering_with_its_options_as_features(registry):
    target = registry.target({"kind": "npu", "modes": ["a"], "model": "m", "feature.own": 1})
    assert target.lower().export() == {
        **tvmreg.target(PI).export(),
        "keys": ["npu", "arm_cpu", "cpu"],
        "model": "m",
        "feature.sram": 256,
        "feature.modes": ["a"],
        "feature.big": False,
        "feature.own": 1,
    }


def test_a_lowered_target_is_stock_and_canonical(registry):
    specs = ["npu -helper=cpu2", "stacked", {"tag": "acme/fat", "host": "cpu2"}]
    for spec in [*specs, {"kind": "composite", "devices": specs}]:
        lowered = registry.target(spec).lower()
        assert tvmreg.target(lowered.export()) == lowered == lowered.lower()
    assert registry.check(registry.target({"tag": "acme/fat"}).lower()) == []


def test_extensions_hosts_and_chains(registry):
    lowered = registry.target("acme/fat", "cpu2").lower()
    assert (lowered.features.code, "code" in lowered.attrs) == (("sm_80",), False)
    assert lowered.host.kind.name == "c"
    features = registry.target("stacked").lower().features
    assert (features.layers, features.sram) == (2, 256)


@pytest.mark.parametrize(
    ("spec", "code", "path"),
    [
        ("bare", "no-lowering", "kind"),
        ({"kind": "npu", "host": "bare"}, "no-lowering", "host.kind"),
        ("circle", "cycle", ""),
        ("crash", "plugin-error", ""),
        ("typo", "plugin-error", ""),
        ("npu -has_sve=0", "feature-collision", "has_sve"),
        ({"kind": "npu", "feature.sram": 1}, "feature-collision", "sram"),
        ({"kind": "npu", "feature.has_sve": True}, "feature-collision", "feature.has_sve"),
        ({"tag": "acme/fat", "feature.code": 1}, "feature-collision", "code"),
    ],
)
def test_what_cannot_be_lowered_still_resolves(registry, spec, code, path):
    error = refused(registry.target(spec).lower)[0]
    assert (error.code, error.path) == (code, path)


def test_releases_without_features_cannot_carry_options(registry):
    assert refused(registry.target("npu", tvm="0.19").lower)[0].code == "not-in-release"
    assert registry.target("cpu2", tvm="0.19").lower().kind.name == "c"


def test_a_pickled_target_lowers_without_its_plugin(registry):
    target = registry.target("stacked", "npu")
    again = pickle.loads(pickle.dumps(target))
    assert again.lower() == target.lower()
    assert refused(again.host.kind.attrs["RelayToTIR"], None)[0].code == "missing-plugin"
    assert refused(pickle.loads(pickle.dumps(registry.target("crash"))).lower)


def test_real_tvm_gets_the_options_as_features(tvm, registry):
    assert registry.target("npu -sram=512").to_tvm().features.sram == 512
    assert list(registry.target("acme/fat").to_tvm().features.code) == ["sm_80"]
    assert refused(registry.target("bare").to_tvm)[0].code == "no-lowering"
    assert refused(tvmreg.target("stackvm", tvm="0.19").to_tvm)[0].code == "refused-by-tvm"


def test_a_fork_gets_what_it_knows_unchanged(registry, monkeypatch):
    fork = {"npu": {"sram"}, "cuda": {"code", *tvmreg.target(A100).attrs}, "c": set()}
    monkeypatch.setattr(bridge, "installed_release", lambda: 27)
    monkeypatch.setattr(bridge, "options_of", fork.get)
    monkeypatch.setattr(handover, "make_target", lambda config: config)
    for spec in ("npu", "acme/fat"):
        assert registry.target(spec).to_tvm() == registry.target(spec).export()
    partly = registry.target("npu -modes=a -host=cpu2").to_tvm()
    assert (partly["kind"], partly["feature.modes"], partly["host"]["kind"]) == ("npu", ["a"], "c")


def test_the_users_libs_join_the_lowerings():
    registry = registry_with(npu().set_lowering(lambda config: "c -libs=a -model=theirs"))
    attrs = registry.target("npu -libs=b -model=mine").lower().attrs
    assert (attrs["libs"], attrs["model"]) == (("b", "a"), "mine")


def test_a_pickle_opens_where_a_pass_cannot_be_imported():
    target = registry_with(npu().set_attr("RelayToTIR", refused)).target("npu")
    again = pickle.loads(pickle.dumps(target).replace(b"helpers", b"nowhere"))
    assert refused(again.kind.attrs["RelayToTIR"], None)[0].code == "missing-plugin"
