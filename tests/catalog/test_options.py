import pytest

import tvmreg
from tvmreg import ExecutorDef, RuntimeDef, TagDef, Target

from helpers import PI, npu, refused, registry_with, summary


def even(value):
    if value % 2:
        raise ValueError("must be even")


@pytest.fixture(scope="module")
def registry():
    kind = (
        npu()
        .set_default_keys(["npu"])
        .set_attr("is_external_codegen", True)
        .def_option("sram", int, default=256, minimum=1, maximum=1024, validator=even)
        .def_option("gain", float, 1, renamed_from="boost")
        .def_option("mode", str, choices=["fast", 'it\'s "{x}"\\'])
        .def_option("serial", str, pattern="^[A-Z$]+$", validator=lambda text: text != "BAD")
        .def_option("lanes", list[int], default_factory=lambda: [1, 2], minimum=1)
        .def_option("weights", list[float])
        .def_option("flags", list[bool])
        .def_option("helper", Target, "c")
        .def_option("peers", list[Target])
        .def_option("old", bool, until="0.19")
        .add_attr_option("new", int, 3, since="0.24")
    )
    return registry_with(
        kind,
        npu("strict").def_option("id", int, required=True),
        runtimes=[RuntimeDef("rt").add_attr_option("heap_kib", int, 64)],
        executors=[ExecutorDef("stream").add_attr_option("depth", int, 2)],
        tags=[
            TagDef("acme/kit", {"kind": "npu", "sram": 512}),
            TagDef("acme/kit-pro", {"tag": "acme/kit", "mode": "fast"}),
            TagDef("acme/a", {"tag": "acme/b"}),
            TagDef("acme/b", "acme/a"),
        ],
    )


def test_defaults(registry):
    target = registry.target("npu")
    assert target.export() == {
        "kind": "npu",
        "tag": "",
        "keys": ["npu"],
        "gain": 1.0,
        "helper": {"kind": "c", "tag": "", "keys": ["cpu"]},
        "lanes": [1, 2],
        "new": 3,
        "sram": 256,
    }
    assert (target.kind.default_device_type, target.kind.plugin) == (12, "acme")
    assert target.kind.attrs["is_external_codegen"] is True
    assert registry.runtime("rt").export() == {"name": "rt", "heap_kib": 64}
    assert registry.executor("stream", {"depth": 4}).attrs["depth"] == 4


def test_a_float_has_one_spelling(registry):
    specs = (
        {"kind": "npu", "gain": g, "weights": [w]} for g, w in [(2, 0), (2.0, -0.0), ("2", "0")]
    )
    assert len({registry.target(spec).fingerprint for spec in specs}) == 1


def test_targets_as_options(registry):
    target = registry.target({"kind": "npu", "peers": [PI, tvmreg.target("c")], "flags": [1, 0]})
    assert target.attrs["peers"] == (tvmreg.target(PI), tvmreg.target("c"))
    assert target.attrs["flags"] == (True, False)


@pytest.mark.parametrize(
    ("options", "code", "path"),
    [
        ({"sram": 0}, "out-of-range", "sram"),
        ({"sram": 2000}, "out-of-range", "sram"),
        ({"sram": 3}, "bad-value", "sram"),
        ({"mode": "slow"}, "bad-choice", "mode"),
        ({"serial": "A$\n"}, "bad-value", "serial"),
        ({"serial": "BAD"}, "bad-value", "serial"),
        ({"lanes": [1, 0]}, "out-of-range", "lanes[1]"),
        ({"gain": "1e999"}, "bad-value", "gain"),
        ({"helper": {**PI, "x": 1}}, "unknown-option", "helper.x"),
        ({"old": True}, "not-in-release", "old"),
        ({"kind": "strict"}, "missing-option", "id"),
        ({"kind": "strict", "id": "x"}, "wrong-type", "id"),
    ],
)
def test_each_trait_refuses(registry, options, code, path):
    assert summary(registry.check({"kind": "npu", **options})) == [("error", code, path)]


def test_releases_and_former_names(registry):
    old = registry.target({"kind": "npu", "old": True, "boost": 2, "serial": "A$"}, tvm="0.19")
    assert (old.attrs["old"], old.attrs["gain"], "new" in old.attrs) == (True, 2.0, False)
    assert summary(old.findings) == [("warning", "renamed-option", "boost")]


def test_tags_build_on_tags(registry):
    attrs = registry.target("acme/kit-pro").attrs
    assert (attrs["sram"], attrs["mode"]) == (512, "fast")
    assert "acme/a -> acme/b -> acme/a" in refused(registry.target, "acme/a")[0].message


def test_registries_are_separate(registry):
    assert registry.check("npu") == []
    assert summary(tvmreg.check("npu")) == [("error", "unknown-kind", "")]


@pytest.mark.parametrize("name", ["twice", "model", "kind", "feature.x", "", "a b"])
def test_a_taken_or_odd_name_is_refused(name):
    with pytest.raises(ValueError, match="option"):
        npu().def_option("twice", int).def_option(name, int)


@pytest.mark.parametrize(
    ("type_", "traits"),
    [
        (int, {"default": "1"}),
        (int, {"default": True}),
        (int, {"default": 2**63}),
        (int, {"default": 0, "minimum": 1}),
        (int, {"default": 3, "validator": even}),
        (str, {"default": "c", "choices": ["a", "b"]}),
        (str, {"default": "a\n", "pattern": "^a$"}),
        (list[int], {"default": 1}),
        (list[int], {"default": [9], "maximum": 3}),
        (float, {"default": float("nan")}),
        (int, {"default": 1, "required": True}),
        (int, {"minimum": 2, "maximum": 1}),
        (int, {"choices": ["a"]}),
        (str, {"choices": "abc"}),
        (str, {"minimum": 1}),
        (str, {"pattern": "("}),
        (str, {"unit": "bytes"}),
        (int, {"validator": 3}),
        (set, {}),
        (list, {}),
        (list[list[int]], {}),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused(type_, traits):
    with pytest.raises(ValueError, match="option x"):
        npu().def_option("x", type_, **traits)


def test_a_misspelt_trait_is_refused():
    with pytest.raises(TypeError, match="minumum"):
        npu().def_option("x", int, minumum=1)
