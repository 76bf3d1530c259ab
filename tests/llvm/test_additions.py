import json
import pickle

import pytest

import tvmreg
from tvmreg import ArchitectureDef, CpuDef, CpuFeatureDef, Registry
from tvmreg.builds.lock_drift import drift
from tvmreg.builds.lock_writing import lock_of
from tvmreg.cli import commands
from tvmreg.llvm import STOCK, Architecture, flags_in

from helpers import plugin, process, refused, run_json, succeeded, summary

U74 = {"kind": "llvm", "mtriple": "riscv64-linux-gnu", "mcpu": "sifive-u74", "mabi": "lp64d"}
C906 = {**U74, "mcpu": "c906fd"}
DSP = {"kind": "llvm", "mtriple": "dsp32-unknown-elf", "mcpu": "dsp2"}


def vendor():
    return plugin(
        "vendor",
        architectures=[ArchitectureDef("dsp32", 32), ArchitectureDef("rvx64", 64, family="riscv")],
        cpus=[
            CpuDef("c906fd", "riscv64", like="sifive-u74"),
            CpuDef("dsp2", "dsp32", like="dsp1", features=["+mac2"]),
            CpuDef("dsp1", "dsp32", features="loops"),
        ],
        cpu_features=[
            CpuFeatureDef("loops", "dsp32"),
            CpuFeatureDef("mac", "dsp32"),
            CpuFeatureDef("mac2", "dsp32", implies=["mac"]),
            CpuFeatureDef("xfast", "riscv64", implies=["zbb"]),
        ],
    )


def reseller():
    return plugin("reseller", cpus=[CpuDef("c906z", "riscv64", like="c906fd", features=["xfast"])])


@pytest.fixture(scope="module")
def registry():
    return Registry([vendor(), reseller()])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("cpu", ["c906fd", "c906z"])
def test_a_real_compiler_builds_for_a_plugins_cpu(registry, tool, cpu, compiler):
    flags = registry.flags({**U74, "mcpu": cpu}, compiler)
    command = tool("clang-22" if compiler == "clang" else "riscv64-linux-gnu-gcc")
    macros = succeeded(process(command, *flags, "-Werror", "-dM", "-E", "-xc", "-", input=""))
    assert "__riscv_float_abi_double 1" in macros
    assert "__riscv_flen 64" in macros
    assert ("__riscv_zbb " in macros) == (cpu == "c906z")


@pytest.mark.parametrize("name", ["gcc", "clang", "cmake"])
def test_its_flags_are_those_of_the_cpu_that_it_is_like(registry, name):
    assert registry.check(C906) == []
    assert registry.flags(C906, name) == tvmreg.flags(U74, name)


def test_diff_knows_its_features(registry, monkeypatch):
    monkeypatch.setattr(commands, "Registry", lambda: registry)
    assert run_json("diff", json.dumps(U74), json.dumps(C906), "--json")["cpu_features"] == []
    newer = json.dumps({**U74, "mcpu": "c906z"})
    (change,) = run_json("diff", json.dumps(C906), newer, "--json")["cpu_features"]
    assert (change["gained"], change["lost"]) == (["xfast", "zbb"], [])


def test_an_architecture_has_its_own_cpus_and_features(registry):
    target = registry.target({**DSP, "mattr": ["-mac"]})
    assert (target.findings, target.cpu.architecture) == ((), Architecture("dsp32", 32, "dsp32"))
    assert target.cpu.own_features == {"loops", "mac", "mac2"}
    assert target.cpu.features == {"loops"}
    assert summary(registry.check({**DSP, "mcpu": "dsp3", "mattr": ["+neon"]})) == [
        ("error", "unknown-cpu", "mcpu"),
        ("error", "unknown-feature", "mattr[0]"),
    ]
    assert refused(registry.target, {**U74, "mcpu": "dsp2"})[0].hint.startswith(
        "It is a CPU for dsp"
    )
    assert refused(tvmreg.target, DSP)[0].code == "unknown-architecture"


def test_an_architecture_may_join_a_family(registry):
    target = registry.target({**C906, "mtriple": "rvx64-unknown-linux-gnu"})
    assert (target.findings, "d" in target.cpu.features) == ((), True)


@pytest.mark.parametrize("name", ["gcc", "clang", "cmake"])
def test_stock_compilers_get_no_flags_for_what_they_lack(registry, name):
    for spec in (DSP, {**U74, "mattr": ["+xfast"]}):
        assert refused(registry.flags, spec, name)[0].code == "not-expressible"


def test_the_order_of_plugins_does_not_count(registry):
    spec = {**U74, "mcpu": "c906z"}
    cpu = Registry([reseller(), vendor()]).target(spec).cpu
    assert (cpu, cpu.stock_name) == (registry.target(spec).cpu, "sifive-u74")


@pytest.mark.parametrize(
    "spec",
    [C906, {**U74, "mcpu": "c906z"}, {**DSP, "mattr": ["-mac2"]}, {**U74, "mattr": ["+xfast"]}],
)
def test_pickles_and_locks_need_no_plugin(registry, folder, spec):
    build = registry.build_config(spec)
    (folder / "tvmreg.lock").write_text(json.dumps(lock_of(registry.catalog, {"b": build})))
    for again in (pickle.loads(pickle.dumps(build)), tvmreg.load("tvmreg.lock")["b"]):
        assert again.target.cpu == build.target.cpu
        if spec["mcpu"].startswith("c906"):
            assert tvmreg.flags(again, "gcc") == registry.flags(build, "gcc")


def test_only_a_change_in_a_locked_cpu_is_drift(registry):
    builds = {"b": registry.build_config(C906)}
    lock = lock_of(registry.catalog, builds)
    alone = Registry([plugin("vendor", cpus=[CpuDef("c906fd", "riscv64", like="sifive-u74")])])
    assert drift(alone.catalog, lock, {"b": alone.build_config(C906)}) == []
    changed = Registry([plugin("vendor", cpus=[CpuDef("c906fd", "riscv64", like="sifive-u54")])])
    (change,) = drift(changed.catalog, lock, {"b": changed.build_config(C906)})
    assert change.difference.path == "llvm.cpus.c906fd.like"
    del lock["builds"]["b"]["llvm"]
    assert drift(registry.catalog, lock, builds) == []


@pytest.mark.parametrize("damage", [{"like": "nosuch"}, {"features": "x"}, {"family": []}])
def test_a_damaged_cpu_in_a_lock_is_refused(registry, folder, damage):
    lock = lock_of(registry.catalog, {"b": registry.build_config(C906)})
    lock["builds"]["b"]["llvm"]["cpus"]["c906fd"].update(damage)
    (folder / "tvmreg.lock").write_text(json.dumps(lock))
    assert refused(tvmreg.load, "tvmreg.lock")[0].code == "bad-lock"


@pytest.mark.parametrize(
    ("hooks", "error"),
    [
        ({"cpus": [CpuDef("a", "riscv64", like="sifive-u47")]}, 'Did you mean "sifive-u74"'),
        ({"cpus": [CpuDef("a", "riscv64", like="dsp1")]}, "no riscv64 CPU 'dsp1'"),
        ({"cpus": [CpuDef("a", "risc64")]}, 'Did you mean "riscv64"'),
        (
            {"cpus": [CpuDef("a", "x86_64", like="b"), CpuDef("b", "x86_64", like="a")]},
            "a -> b -> a",
        ),
        ({"cpu_features": [CpuFeatureDef("a", "dsp23")]}, 'Did you mean "dsp32"'),
        ({"architectures": [ArchitectureDef("riscv64", 64)]}, "has the architecture riscv64"),
    ],
)
def test_a_bad_addition_costs_only_its_plugin(hooks, error):
    registry = Registry([plugin("bad", **hooks), reseller(), vendor()])
    assert [p.status for p in registry.plugins] == ["ok", "failed", "ok", "ok"]
    assert error in registry.plugins[1].error
    assert registry.check({**U74, "mcpu": "c906z"}) == []


@pytest.mark.parametrize(
    ("name", "bits", "family"), [("a-b", 32, None), ("a", 33, None), ("a", 32, 1)]
)
def test_an_architecture_is_one_word_with_a_word_size(name, bits, family):
    with pytest.raises(ValueError, match="it needs one word"):
        ArchitectureDef(name, bits, family=family)


def test_a_registry_has_one_view(registry):
    llvm = registry.llvm
    assert (Registry([]).llvm, registry.target(C906).llvm) == (STOCK, llvm)
    assert set(llvm.cpus("riscv")) - set(STOCK.cpus("riscv")) == {"c906fd", "c906z"}
    assert set(llvm.architectures()) - set(STOCK.architectures()) == {"dsp32", "rvx64"}
    assert llvm.families() == [*STOCK.families(), "dsp32"]
    assert llvm.implied("dsp32", "mac2") == {"mac", "mac2"}


def test_unknown_names_give_nothing():
    assert (list(STOCK.cpus("../index")), list(STOCK.features("nosuch"))) == ([], [])
    assert STOCK.implied("x86", "nosuch") == frozenset()
    assert (STOCK.triple("nosuch-linux").architecture, STOCK.cpu("nosuch-linux")) == (None, None)
    assert not STOCK.cpu("aarch64-linux-gnu", "nosuch", ["", "+", "nosuch"]).is_known
    assert flags_in(["+a,-b", "", "+c,"]) == ["+a", "-b", "+c"]


def test_one_text_is_a_whole_mattr():
    assert flags_in("+a,-b") == ["+a", "-b"]
    assert "sve" in STOCK.cpu("aarch64-linux-gnu", mattr="+sve").features
