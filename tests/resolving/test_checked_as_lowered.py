import pytest

import tvmreg
from tvmreg import TargetKindDef
from tvmreg.testing import check_plugin

from helpers import A100, PI, npu, plugin, refused, registry_with, summary

pytestmark = pytest.mark.filterwarnings("ignore::tvmreg.ConfigWarning")


def passing(*names, **fixed):
    return lambda config: {**fixed, **{name: config[name] for name in names if name in config}}


def board():
    kind = npu("board").def_option("mcpu", str, "cortex-a72", doc="The CPU.")
    kind.def_option("mattr", list[str], doc="Its features.").def_option("sram", int, doc="Memory.")
    return kind.set_lowering(passing("mcpu", "mattr", "host", **PI))


@pytest.fixture(scope="module")
def registry():
    return registry_with(
        board(),
        TargetKindDef("board2", like="board"),
        npu("chain")
        .def_option("cpu", str)
        .set_lowering(lambda c: {"kind": "board", "mcpu": c.get("cpu", "cortex-a53")}),
        npu("named")
        .def_option("core", str, required=True)
        .set_lowering(lambda c: f"llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-{c['core']}"),
        npu("more")
        .def_option("extras", list[str], [])
        .set_lowering(lambda c: {**PI, "mattr": ["+neon", *c["extras"]]}),
        npu("any_os").def_option("mtriple", str).set_lowering(passing("mtriple", **PI)),
        npu("gpu")
        .def_option("level", int, 80)
        .set_lowering(lambda c: {"kind": "cuda", "arch": f"sm_{c['level']}"}),
        npu("derived")
        .def_option("core", str, "a72")
        .def_option("mcpu", str)
        .set_canonicalizer(lambda c: {**c, "mcpu": f"cortex-{c['core']}"})
        .set_lowering(passing("mcpu", **PI)),
        npu("spread").def_option("llvm", dict, {}).set_lowering(lambda c: {**PI, **c["llvm"]}),
        npu("eager")
        .def_option("mcpu", str, "cortex-a72")
        .set_lowering(lambda c: tvmreg.target({**PI, "mcpu": c["mcpu"]})),
        npu("libs").set_lowering(passing("libs", kind="cuda")),
        npu("abi").def_option("mfloat-abi", str).set_lowering(passing("mfloat-abi", **PI)),
    )


@pytest.mark.parametrize(
    ("spec", "code", "path"),
    [
        ("board -mcpu=cortex-a67 -sram=1", "unknown-cpu", "mcpu"),
        ("board -mattr=+neon,+dotprdo", "unknown-feature", "mattr[1]"),
        ("board2 -mcpu=cortex-a67", "unknown-cpu", "mcpu"),
        ("chain -cpu=cortex-a67", "unknown-cpu", "cpu"),
        ("named -core=a67", "unknown-cpu", "core"),
        ("more -extras=+dotprdo", "unknown-feature", "extras[0]"),
        ("any_os -mtriple=x86_64-linux-gnu", "unknown-cpu", "mtriple"),
        ("gpu -level=81", "unknown-cuda-arch", "level"),
        ("derived -core=a67", "unknown-cpu", "core"),
        ({"kind": "spread", "llvm": {"mcpuu": "x"}}, "unknown-option", "llvm.mcpuu"),
        ("eager -mcpu=cortex-a67", "unknown-cpu", "mcpu"),
        ("abi -mfloat-abi=hrad", "bad-choice", "mfloat-abi"),
        ("cuda -arch=sm_80 -host='board -mcpu=cortex-a67'", "unknown-cpu", "host.mcpu"),
    ],
)
def test_a_users_mistake_stands_on_the_users_option(registry, spec, code, path):
    assert summary(registry.check(spec)) == [("error", code, path)]
    assert summary(refused(registry.target, spec)) == [("error", code, path)]


def test_it_is_the_rules_own_finding(registry):
    assert registry.check("board -mcpu=cortex-a67") == tvmreg.check({**PI, "mcpu": "cortex-a67"})


def test_without_the_checks_the_plugin_is_still_not_blamed(registry):
    target = registry.target("abi -mfloat-abi=hrad", checks=False)
    assert summary(refused(target.lower)) == [("error", "bad-choice", "mfloat-abi")]
    for choice in ({"checks": False}, {"ignore": ["unknown-cpu"]}):
        lowered = registry.target("board -mcpu=cortex-a67", **choice).lower()
        assert lowered.attrs["mcpu"] == "cortex-a67"


@pytest.mark.parametrize(
    ("spec", "clean", "code", "path"),
    [
        ("board -mcpu=Cortex-A76", "board -mcpu=cortex-a76", "cpu-spelling", "mcpu"),
        ("board2 -mcpu=Cortex-A76", "board2 -mcpu=cortex-a76", "cpu-spelling", "mcpu"),
        ("chain -cpu=Cortex-A76", "chain -cpu=cortex-a76", "cpu-spelling", "cpu"),
        ("board -mattr=dotprod", "board -mattr=+dotprod", "repaired-value", "mattr"),
        (
            "board -mcpu=cortex-a76+sve",
            "board -mcpu=cortex-a76 -mattr=+sve",
            "cpu-with-features",
            "mcpu",
        ),
    ],
)
def test_a_repair_is_made_on_the_users_option(registry, spec, clean, code, path):
    target = registry.target(spec)
    assert summary(target.findings) == [("warning", code, path)]
    assert (target, target.lower()) == (registry.target(clean), registry.target(clean).lower())
    assert registry.check(target.export()) == []


@pytest.mark.parametrize(
    ("spec", "code", "path"),
    [
        ("named -core=A76", "cpu-spelling", "core"),
        ("libs -libs=cudn", "library-spelling", "libs[0]"),
    ],
)
def test_a_warning_shows_once_and_the_export_draws_no_other(registry, spec, code, path):
    target = registry.target(spec)
    assert summary(target.findings) == [("warning", code, path)]
    assert registry.check(target.export()) == list(target.findings)
    codes = [finding.code for finding in registry.build_config(spec).findings]
    assert codes.count(code) == 1


def test_what_the_user_cannot_act_on_is_not_shown(registry):
    assert registry.check("libs -libs=cudnn -model=x") == []
    noisy = npu().def_option("mcpu", str, "Cortex-A76").def_option("sram", int)
    other = registry_with(noisy.set_lowering(passing("mcpu", **PI)))
    assert other.check("npu -sram=1") == other.check(other.target("npu").export()) == []


def test_the_hosts_findings_are_not_repeated(registry):
    found = registry.check("board", {**PI, "libs": ["cudn"]})
    assert summary(found) == [("warning", "library-spelling", "host.libs[0]")]


@pytest.mark.parametrize(
    "lowering",
    [
        lambda c: {**PI, "mcpu": "cortex-a67"},
        lambda c: {**PI, "mcpuu": c.get("mcpu", "")},
        lambda c: {**PI, "num-cores": c.get("mcpu", 1)},
        lambda c: {**PI, "mcpu": "cortex-a67" if c.get("fast") else "cortex-a72"},
        lambda c: {**PI, "mattr": [*c.get("mattr", ()), "+neonn"]},
        lambda c: {**PI, "opt-level": 4},
        lambda c: {"kind": "llmv"},
        lambda c: c["nosuch"],
        lambda c: None,
    ],
)
def test_a_faulty_lowering_stays_the_plugins_fault(lowering):
    kind = npu().def_option("mcpu", str).def_option("mattr", list[str]).def_option("fast", bool)
    registry = registry_with(kind.def_option("lanes", int).set_lowering(lowering))
    target = registry.target("npu -mcpu=cortex-a6 -mattr=+neon -fast -lanes=4")
    assert (target.findings, refused(target.lower)[0].code) == ((), "plugin-error")


def test_check_plugin_takes_a_kind_that_passes_its_cpu_on():
    check_plugin(plugin(target_kinds=[board()]))
    with pytest.raises(AssertionError, match="knows no CPU"):
        check_plugin(plugin(target_kinds=[board()]), examples=["board -mcpu=cortex-a67"])


@pytest.mark.parametrize(
    "host", ["llvm", "c -mcpu=my-core", PI, "llvm -mtriple=armv7l-linux-gnueabihf -mfloat-abi=hard"]
)
def test_a_lowering_that_reads_the_host_adds_nothing_to_its_findings(host):
    example = pytest.importorskip("tvmreg_example_npu")
    found = tvmreg.Registry([example]).check("example_npu -sram_kib=512 -mode=fast", host)
    assert summary(found) == summary(tvmreg.check("ext_dev", host))


def test_a_repair_with_a_note_is_made_too(registry):
    target = registry.target("any_os -mtriple=armv8l-linux-gnueabihf")
    assert summary(target.findings) == [("note", "short-triple", "mtriple")]
    assert target.attrs["mtriple"] == "armv8l-unknown-linux-gnueabihf"
    assert "mtriple" not in target.lower().features


def test_completing_a_lowering_leaves_the_users_option_alone():
    kind = npu().def_option("max_threads_per_block", int)
    registry = registry_with(kind.set_lowering(passing("max_threads_per_block", **A100)))
    target = registry.target("npu -max_threads_per_block=256", complete=True)
    assert target.attrs["max_threads_per_block"] == 256


@pytest.mark.parametrize("kind", ["board", "board2"])
def test_a_host_of_the_same_kind_is_no_circle(registry, kind):
    lowered = registry.target(kind, f"{kind} -mcpu=cortex-a53").lower()
    assert (lowered.host.kind.name, lowered.host.attrs["mcpu"]) == ("llvm", "cortex-a53")


def test_a_kind_with_a_canonicalizer_and_a_host_is_repaired_quietly():
    registry = registry_with(board().set_canonicalizer(lambda config: {**config, "sram": 1}))
    target = registry.target({"kind": "board", "mcpu": "Cortex_A72", "host": PI})
    assert (target.attrs["mcpu"], target.host) == ("cortex-a72", tvmreg.target(PI))
    assert {finding.code for finding in target.findings} == {"cpu-spelling"}
