import os

import archspec.cpu
import pytest

import tvmreg
from tvmreg.builtin.cpu import detector

from helpers import errors, refused


def test_native_code_runs_here(tvm):
    import numpy as np

    target = tvmreg.target("llvm -mcpu=native")
    assert (target.attrs.get("mcpu") != "native", tvmreg.check(target)) == (True, [])
    a = tvm.te.placeholder((64,), name="a")
    function = tvm.te.create_prim_func([a, tvm.te.compute((64,), lambda i: a[i] * a[i] + 1)])
    values, result = (tvm.runtime.tensor(np.arange(64, dtype="float32")) for _ in range(2))
    tvm.tirx.build(function, target=target.to_tvm())(values, result)
    np.testing.assert_array_equal(result.numpy(), np.arange(64) ** 2 + 1)


def test_native_on_another_architecture_is_refused():
    assert refused(tvmreg.target, "llvm -mcpu=native -mtriple=wasm32-wasi")[0].code == "native-cpu"


def test_each_cpu_that_archspec_knows_gives_a_valid_target():
    systems = {
        "x86_64": "x86_64",
        "aarch64": "aarch64",
        "ppc64le": "powerpc64le",
        "riscv64": "riscv64",
    }
    found = {}
    for name, cpu in archspec.cpu.TARGETS.items():
        if system := systems.get(cpu.family.name):
            found[name] = detector.llvm_options(cpu, system)
            assert not errors(tvmreg.check({"kind": "llvm", "mtriple": system, **found[name]})), (
                name
            )
    assert [found[name] for name in ("icelake", "neoverse_n1", "m2", "armv8.2a")] == [
        {"mcpu": "icelake-client"},
        {"mcpu": "neoverse-n1"},
        {"mcpu": "apple-m2"},
        {"mattr": ["+v8.2a"]},
    ]


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("max 100000", 8)])
def test_cores_follow_affinity_and_quota(tmp_path, monkeypatch, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(detector, "CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    assert detector.cores() == cores


def native(monkeypatch, tmp_path, triple, cpuinfo):
    (tmp_path / "cpuinfo").write_text(cpuinfo)
    monkeypatch.setattr(detector, "CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(detector, "triple", lambda: triple)
    target = tvmreg.target("llvm -mcpu=native")
    return target.cpu.features, [f.code for f in target.findings if f.severity != "note"]


@pytest.mark.parametrize(
    ("cpuinfo", "has", "lacks"),
    [
        ("", "m a f d c", "v"),
        ("isa : rv64imafdc_zicntr_zba_zbb_sstc\nmvendorid : 0x489\n", "d c zba zbb", "v sstc"),
        ("isa\t: rv64imafdcv_zicbom\nmvendorid\t: 0x710\n", "d v", "zba"),
        ("isa : rv64imafdcv\nmvendorid : 0x5b7\n", "d", "v"),
        ("isa : rv64imafdcvsu\n", "d", "v"),
        ("isa : rv64imafdc_zba_zbb\nisa : rv64imafdc_zbb\n", "d zbb", "zba"),
    ],
)
def test_native_risc_v_has_the_extensions_of_all_cores(monkeypatch, tmp_path, cpuinfo, has, lacks):
    features, loud = native(monkeypatch, tmp_path, "riscv64-linux-gnu", cpuinfo)
    assert (set(has.split()) - features, set(lacks.split()) & features, loud) == (set(), set(), [])


@pytest.mark.parametrize(
    ("first", "words", "has", "lacks"),
    [
        ("armv7l", "swp half thumb vfp edsp vfpv3 vfpv3d16", "vfp3d16", "neon d32"),
        ("armv7l", "half vfp neon vfpv3 vfpv4 idiva idivt vfpd32", "neon vfp4d16 hwdiv-arm", "crc"),
        ("armv7l", None, "vfp3d16", "neon d32"),
        ("armv6", "half thumb fastmult vfp edsp", "vfp2", "neon vfp3d16"),
        ("armv8l", "fp asimd evtstrm crc32 cpuid", "neon crc", "aes sha2"),
    ],
)
def test_native_arm_gains_no_feature(monkeypatch, tmp_path, first, words, has, lacks):
    cpuinfo = f"Features\t: {words} \n" if words else ""
    features, loud = native(monkeypatch, tmp_path, f"{first}-linux-gnueabihf", cpuinfo)
    assert (set(has.split()) - features, set(lacks.split()) & features, loud) == (set(), set(), [])


@pytest.mark.parametrize("machine", ["armv5tel", "armv5tejl", "armv6l", "armv7l", "aarch64"])
def test_llvm_knows_the_arm_version_of_this_machine(monkeypatch, machine):
    monkeypatch.setattr(detector.sys, "platform", "linux")
    monkeypatch.setattr(detector.platform, "machine", lambda: machine)
    monkeypatch.setattr(detector.sysconfig, "get_config_var", lambda _: "arm-linux-gnueabi")
    assert "odd-triple" not in [f.code for f in tvmreg.check(f"llvm -mtriple={detector.triple()}")]
