import json
import pickle
from itertools import permutations

import jsonschema
import pytest

import tvmreg
from tvmreg import (
    CheckDef,
    DetectorDef,
    DeviceType,
    HintDef,
    Registry,
    TagDef,
    TargetKindDef,
)
from tvmreg.builds.lock_writing import lock_of
from tvmreg.testing import check_plugin

from helpers import PI, npu, plugin, refused, registry_with, succeeded, summary

MI300 = {"kind": "hip", "mcpu": "gfx942"}
HIP = """
    @hookimpl
    def tvmreg_target_kinds():
        yield TargetKindDef("hip", like="rocm").def_option("waves", int, 2, doc="Waves.")
"""


def hip():
    return TargetKindDef("hip", like="rocm").def_option("waves", int, 2, doc="Waves.")


def errors_of(registry):
    return {p.name: p.error for p in registry.plugins if p.error}


def test_it_starts_from_the_other_kind():
    target = registry_with(hip()).target(MI300)
    rocm = tvmreg.target({**MI300, "kind": "rocm"})
    assert target.export() == {**rocm.export(), "kind": "hip", "waves": 2}
    kind = target.kind
    assert (kind.plugin, kind.ancestors, kind.is_stock) == ("acme", ("rocm",), False)
    assert (kind.is_like("rocm"), kind.is_like("hip"), kind.is_like("cuda")) == (True, True, False)
    assert target.device_type == DeviceType.ROCM
    assert target.lower().export() == {**rocm.export(), "feature.waves": 2}
    assert pickle.loads(pickle.dumps(target)).lower() == target.lower()


SPECS = {
    "llvm": [
        "",
        "-mtriple=aarch64-linux-gnu -mcpu=cortex-a76",
        "-mtriple=aarch64-linux-gnu -mcpu=cortex-a67",
        "-mtriple=aarch64-linux-gnu -mcpu=Cortex-A76+crypto",
        "-mtriple=armv7l-linux-gnueabihf -mcpu=cortex-a72",
        "-mtriple=riscv64-linux-gnu -mattr=+v -mabi=ilp32",
        "-mcpu=skylake -host='llvm -mcpu=skylake'",
        "-mcpu=skylake -host='llvm -mcpu=znver3'",
        "-mcpu=skylake -host=c",
        "-march=skylake",
    ],
    "c": ["", "-mcpu=cortex-m55", "-mcpu=cortex-m56", "-host=c"],
    "cuda": ["", "-arch=sm_80", "-arch=sm_81", "-mcpu=sm_80", "-arch=sm_80,sm_90", "-keys=cpu"],
    "nvptx": ["", "-mcpu=sm_80", "-mcpu=sm_81", "-mcpu=sm_80 -host=cuda"],
    "rocm": ["", "-mcpu=gfx94z", "-mcpu=GFX942", "-mcpu=gfx1100", "-arch=gfx942"],
    "hexagon": ["", "-mtriple=hexagon -mcpu=v73", "-mcpu=hexagonv68 -mattr=+hvxv73"],
    "opencl": ["", "-device=adreno", "-max_threads_per_block=1024", "-thread_warp_size=3"],
}


def flags_or_code(registry, target, tool):
    try:
        return registry.flags(target, tool)
    except tvmreg.ConfigError as error:
        return error.findings[0].code


@pytest.mark.filterwarnings("ignore::tvmreg.ConfigWarning")
@pytest.mark.parametrize("tvm", ["0.19", "0.27"])
@pytest.mark.parametrize("base", SPECS)
def test_the_rules_and_toolchains_take_it_for_the_other_kind(base, tvm):
    twin = TargetKindDef("twin", like=base).def_option("own", int, 1)
    registry = registry_with(twin, TargetKindDef("third", like="twin"))
    for options in SPECS[base]:
        expected = registry.check(f"{base} {options}", tvm=tvm)
        for kind in ("twin", "third"):
            found = registry.check(f"{kind} {options}", tvm=tvm)
            assert summary(found) == summary(expected), options
            assert [f.hint for f in found] == [f.hint for f in expected]
            if any(finding.severity == "error" for finding in found):
                continue
            ours, theirs = (registry.target(f"{k} {options}", tvm=tvm) for k in (kind, base))
            for tool in ("clang", "gcc", "cmake", "nvcc", "hipcc"):
                assert flags_or_code(registry, ours, tool) == flags_or_code(registry, theirs, tool)
            if tvm == "0.27":
                assert ours.lower().export() == {**theirs.export(), "feature.own": 1}


@pytest.mark.filterwarnings("ignore::tvmreg.ConfigWarning")
@pytest.mark.parametrize("base", ["llvm", "c", "hexagon", "cuda", "composite"])
@pytest.mark.parametrize("runtime", ["cpp", "crt"])
def test_as_a_host_it_is_judged_as_the_other_kind(base, runtime):
    registry = registry_with(TargetKindDef("twin", like=base))

    def findings(host):
        table = {"target": PI, "host": host, "runtime": runtime, "executor": "aot"}
        try:
            return summary(registry.build_config(table, tvm="0.19").findings)
        except tvmreg.ConfigError as error:
            return summary(error.findings)

    assert findings("twin") == findings(base)


def test_a_typo_gets_the_other_kinds_finding_once():
    (finding,) = registry_with(hip()).check("hip -mcpu=gfx94z")
    assert [finding] == tvmreg.check("rocm -mcpu=gfx94z")


def test_declaring_an_option_again_changes_only_what_is_given():
    kind = hip().def_option("max_num_threads", int, 512).def_option("mcpu", str, "gfx942")
    registry = registry_with(kind.def_option("max_threads_per_block", int, maximum=512))
    attrs = registry.target("hip").lower().attrs
    assert (attrs["mcpu"], attrs["max_num_threads"]) == ("gfx942", 512)
    assert attrs["max_threads_per_block"] == 256
    assert summary(registry.check("hip -max_num_threads=0 -max_threads_per_block=1024")) == [
        ("error", "out-of-range", "max_num_threads"),
        ("error", "out-of-range", "max_threads_per_block"),
    ]
    assert registry.check("hip -mcpu=GFX90A")[0].repaired
    assert registry.target("rocm -mcpu=gfx942").attrs["max_num_threads"] == 256


def test_it_may_have_its_own_device_keys_attributes_and_lowering():
    base = npu().set_default_keys(["npu"]).set_attr("a", 1).set_attr("b", 1)
    base.def_option("size", int, required=True)
    own = TargetKindDef("npu2", like="npu").set_default_device_type(DeviceType.VPI)
    own.set_default_keys(["new"], since="0.20").set_attr("b", 2).def_option("size", int, 4)
    registry = registry_with(own.set_lowering(lambda config: "c"), base)
    target = registry.target("npu2")
    assert (target.device_type, target.keys) == (DeviceType.VPI, ("new",))
    assert dict(target.kind.attrs) == {"a": 1, "b": 2}
    assert (target.lower().kind.name, target.lower().features.size) == ("c", 4)
    assert registry.target("npu2", tvm="0.19").keys == ("npu",)


def test_a_stock_one_is_not_lowered_and_releases_are_inherited():
    registry = registry_with(
        TargetKindDef("hip", like="rocm", stock=True), TargetKindDef("vm", like="stackvm")
    )
    assert registry.target(MI300).lower() == registry.target(MI300)
    assert refused(registry.target, "vm")[0].code == "not-in-release"
    assert ("vm" in registry.kinds(), "vm" in registry.kinds(tvm="0.19")) == (False, True)


def test_plugins_build_on_each_other_in_any_order():
    def step(name):
        return lambda config: {**config, "feature.steps": config.get("feature.steps", "") + name}

    def too_large(context):
        if context.get("size") > 8:
            context.warning("too large", path="size")

    base = npu().def_option("size", int, 1).set_canonicalizer(step("a"))
    plugins = [
        plugin(
            "a",
            target_kinds=[base.set_lowering(lambda config: "c")],
            checks=[CheckDef("too-large", too_large, kinds=["npu"])],
            hints=[HintDef("bulk", "Write size.", kind="npu")],
        ),
        plugin("b", target_kinds=[TargetKindDef("npu2", like="npu").set_canonicalizer(step("b"))]),
        plugin("c", target_kinds=[TargetKindDef("npu").def_option("added", int)]),
        plugin("d", target_kinds=[TargetKindDef("npu2").def_option("later", int)]),
    ]
    for order in permutations(plugins):
        registry = Registry(order)
        assert errors_of(registry) == {}
        target = registry.target("npu2 -added=2 -later=3")
        assert target.features.steps == "ab"
        assert dict(target.lower().features) == {"size": 1, "added": 2, "later": 3, "steps": "ab"}
        assert summary(registry.check("npu2 -size=9")) == [("warning", "too-large", "size")]
        assert registry.check("npu2 -bulk=1")[0].hint == "Write size."
        assert registry.check("npu -later=3")[0].code == "unknown-option"


def test_a_canonicalizer_may_choose_the_cpu():
    board = TargetKindDef("board", like="llvm").set_canonicalizer(
        lambda config: {**config, "mtriple": PI["mtriple"], "mcpu": "cortex-a76"}
    )
    lowered = registry_with(board).target("board").lower()
    assert lowered.features == tvmreg.target({**PI, "mcpu": "cortex-a76"}).features


def test_from_device_takes_the_nearest_detector():
    kinds = [npu().def_option("size", int), TargetKindDef("npu2", like="npu")]
    kinds.append(TargetKindDef("npu3", like="npu2"))
    detectors = [
        DetectorDef("npu", lambda: [{"size": 1}]),
        DetectorDef("npu3", lambda: [{"size": 3}]),
    ]
    registry = registry_with(*kinds, detectors=detectors)
    assert registry.target("npu2 -from_device=0").attrs["size"] == 1
    assert registry.target("npu3 -from_device=0").attrs["size"] == 3


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        (TargetKindDef("hip", like="rcom"), 'which no plugin owns. Did you mean "rocm"?'),
        (TargetKindDef("hip", like="hip"), "in a circle: hip -> hip"),
        (TargetKindDef("rocm", like="cuda"), "To add options to it, leave out like."),
        (TargetKindDef("vm", like="stackvm", since="0.25"), "only in TVM 0.10 to 0.19"),
        (hip().def_option("mcpu", int), "has the type str, not int"),
        (hip().def_option("max_num_threads", int, 0), "bounds or pattern refuse 0"),
        (hip().def_option("max-num-threads", int), "has an option max_num_threads from tvmreg"),
    ],
)
def test_a_bad_declaration_costs_only_its_plugin(kind, error):
    good = plugin("good", target_kinds=[TargetKindDef("cu", like="cuda")])
    registry = Registry([plugin("bad", target_kinds=[kind]), good])
    assert list(errors_of(registry)) == ["bad"]
    assert error in errors_of(registry)["bad"]
    assert registry.check("cu -arch=sm_80") == []


def test_a_circle_of_plugins_costs_only_those():
    names = {"a": "b", "b": "a", "c": "rocm"}
    plugins = [
        plugin(n, target_kinds=[TargetKindDef(f"k{n}", like=f"k{o}" if o != "rocm" else o)])
        for n, o in names.items()
    ]
    errors = errors_of(Registry(plugins))
    assert (list(errors), "ka -> kb -> ka" in errors["b"]) == (["a", "b"], True)


@pytest.mark.parametrize("like", ["", 1, ["rocm"]])
def test_like_is_a_name(like):
    with pytest.raises(ValueError, match="like must be the name of a kind"):
        TargetKindDef("hip", like=like)


def test_check_plugin_takes_it():
    kinds = [hip().def_option("max_num_threads", int, 512).def_option("mcpu", str, "gfx942")]
    check_plugin(plugin(target_kinds=kinds, tags=[TagDef("acme/mi300", MI300)]))
    with pytest.raises(AssertionError, match="the option bare of hip has no doc"):
        check_plugin(plugin(target_kinds=[hip().def_option("bare", int)]))


def test_real_tvm_gets_the_other_kind(tvm):
    real = registry_with(hip()).target(MI300).to_tvm()
    assert (real.kind.name, real.attrs["mcpu"], real.features.waves) == ("rocm", "gfx942", 2)


def test_describe_and_the_schema_show_it(site):
    site.install("acme-hip", HIP)
    text = succeeded(site.run("describe", "hip"))
    assert ("Like: rocm" in text, "max_num_threads" in text, "Added by" in text) == (
        True,
        True,
        False,
    )
    facts = json.loads(succeeded(site.run("describe", "hip", "--json")))
    assert (facts["like"], facts["has_lowering"], facts["device"]) == ("rocm", True, "ROCM")
    validator = jsonschema.Draft7Validator(json.loads(succeeded(site.run("schema", "hip"))))
    assert validator.is_valid({**MI300, "waves": 1})
    assert not validator.is_valid({**MI300, "max_num_threads": 0})


def test_a_lock_gives_the_same_flags_without_the_plugin(site, folder):
    site.install("acme-hip", HIP)
    (folder / "tvmreg.toml").write_text('[builds.gpu]\ntarget = "hip -mcpu=gfx942"\n')
    succeeded(site.run("lock"))
    succeeded(site.run("lock", "--check"))
    target = tvmreg.load("tvmreg.lock")["gpu"].target
    assert tvmreg.flags(target, "hipcc") == ["--offload-arch=gfx942"]
    assert 'set(CMAKE_HIP_ARCHITECTURES "gfx942")' in tvmreg.flags(target, "cmake")
    assert target.lower() == registry_with(hip()).target(MI300, target.host).lower()
    assert registry_with(hip()).load("tvmreg.lock")["gpu"].target.kind.is_like("rocm")


@pytest.mark.parametrize("base", ["llvm", "c", "hexagon", "cuda", "nvptx", "opencl"])
def test_a_build_of_it_is_one_of_the_other_kind(tvm, folder, base):
    registry = registry_with(TargetKindDef("twin", like=base))
    options = {"llvm": "-mcpu=skylake", "cuda": "-arch=sm_80", "nvptx": "-mcpu=sm_80"}.get(base, "")
    ours, theirs = (registry.build_config(f"{kind} {options}") for kind in ("twin", base))
    assert summary(ours.findings) == summary(theirs.findings)
    assert str(ours.tvm_kwargs()) == str(theirs.tvm_kwargs())
    (folder / "tvmreg.lock").write_text(json.dumps(lock_of(registry.catalog, {"b": ours})))
    assert tvmreg.load("tvmreg.lock")["b"].target.lower() == theirs.target
